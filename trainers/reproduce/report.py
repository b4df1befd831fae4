"""The results page: Markdown tables of the reproduced and the published results, with plots.

"The thesis" is Eike and Alves (2023). DT is the Decision Transformer, and GADT the Genetic
Algorithm Decision Transformer.
"""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from rts_arena.common.files import write_atomically
from rts_arena.trainers.core.metrics import PlotPanel, plot_metrics, read_metrics_csv
from rts_arena.trainers.reproduce import published
from rts_arena.trainers.reproduce.experiments import (
    CARTPOLE_LEARNERS,
    CONTEXT_LENGTHS,
    EVALUATION_EPISODES,
    RTS_LEARNERS,
    Job,
)
from rts_arena.trainers.reproduce.published import SCENARIOS
from rts_arena.trainers.reproduce.runner import load_results

PAGE_FILE_NAME = "results.md"

_INTRODUCTION = f"""# Results of `rts reproduce`

Each run was trained on one CPU core, and then evaluated for {EVALUATION_EPISODES:,} episodes on
seeds that were not used in training or tuning. With several training seeds, a value is their
mean ± standard deviation; with one, it is the mean ± standard error. "Thesis" is Eike and Alves
(2023), who trained on an A100 and an RTX 3080.

Our setup differs from theirs, so a difference is not due to the algorithm alone:

- Our observation includes the resources and the selected unit. Theirs includes neither.
- Actions that would have no effect are masked.
- The hyperparameters and networks are tuned, and our GADT selects within same-seed groups.
- The rules have corrections, which change some returns."""
_MISSING_CELL = "not run"

type TableRow = Sequence[object]


class _ResultSet:
    """The finished jobs in `directory`. A group's runs in one scenario differ only in the seed."""

    def __init__(self, directory: Path, jobs: list[Job]) -> None:
        self._directory, self._results = directory, load_results(directory, jobs)
        self._jobs = [job for job in jobs if job.name in self._results]

    def list_job_names(self, group: str, scenario: str) -> list[str]:
        return [job.name for job in self._jobs if (job.group, job.scenario) == (group, scenario)]

    def get_values(self, group: str, scenario: str, metric: str = "mean_return") -> list[float]:
        """Return `metric` for each seed."""
        return [self._results[name][metric] for name in self.list_job_names(group, scenario)]

    def format_metric(
        self, group: str, scenario: str, metric: str = "mean_return", decimals: int = 1
    ) -> str:
        """Return the mean ± standard deviation over seeds.

        With a single seed, the mean return has its standard error, and other metrics no spread.
        """
        values = self.get_values(group, scenario, metric)
        if not values:
            return _MISSING_CELL
        if len(values) > 1:
            spread = statistics.stdev(values)
        elif metric == "mean_return":
            [spread] = self.get_values(group, scenario, "stderr")
        else:
            return f"{values[0]:.{decimals}f}"
        return f"{statistics.mean(values):.{decimals}f} ± {spread:.{decimals}f}"

    def format_training_cost(self, group: str, scenario: str) -> str:
        """Return the number of runs, their mean duration, and their steps per second."""
        steps = self.get_values(group, scenario, "steps")
        seconds = self.get_values(group, scenario, "seconds")
        if not steps:
            return _MISSING_CELL
        minutes, steps_per_s = statistics.mean(seconds) / 60, sum(steps) / sum(seconds)
        return f"{len(steps)} × {minutes:.1f} min, {steps_per_s:,.0f}/s"

    def format_return_row(self, label: str, group: str) -> TableRow:
        return [label, *(self.format_metric(group, scenario) for scenario in SCENARIOS)]

    def format_cost_row(self, label: str, group: str) -> TableRow:
        return [label, *(self.format_training_cost(group, scenario) for scenario in SCENARIOS)]

    def load_curves(self, groups: Iterable[str], scenario: str) -> PlotPanel:
        return {
            group: [read_metrics_csv(self._directory / f"{name}.csv") for name in job_names]
            for group in groups
            if (job_names := self.list_job_names(group, scenario))
        }

    def save_plot(
        self,
        name: str,
        panels: dict[str, PlotPanel],
        x_column: str = "seconds",
        y_column: str = "mean_return",
    ) -> str:
        """Write `name`.png, and return the Markdown that embeds it."""
        plot_metrics(self._directory / f"{name}.png", panels, x_column, y_column)
        return f"![{name}]({name}.png)"


def _format_table(header: Sequence[str], rows: Iterable[TableRow]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def _format_scenario_table(rows: Iterable[TableRow]) -> str:
    return _format_table(["", *SCENARIOS], rows)


def _build_return_section(results: _ResultSet) -> list[str]:
    rows = []
    for group in ("random", *RTS_LEARNERS):
        rows.append(results.format_return_row(f"**{group}**", group))
        if group in published.RETURNS:
            rows.append([f"{group}, thesis", *published.RETURNS[group]])
    panels = {scenario: results.load_curves(RTS_LEARNERS, scenario) for scenario in SCENARIOS}
    return [
        "## Mean return",
        "The thesis's tables 5.1, 5.2 and 5.6. Our DT was trained on DDQN's games; theirs is the "
        "best over their datasets.",
        _format_scenario_table(rows),
        "The number of runs, the duration of each, and steps per second. The learning curves "
        "include exploration.",
        _format_scenario_table(results.format_cost_row(group, group) for group in RTS_LEARNERS),
        results.save_plot("curves", panels),
    ]


def _build_win_rate_section(results: _ResultSet) -> list[str]:
    combat_scenarios = [scenario for scenario in SCENARIOS if scenario != "harvest"]
    rows: list[TableRow] = []
    for group in RTS_LEARNERS:
        win_rates = (
            results.format_metric(group, name, "win_rate", decimals=3) for name in combat_scenarios
        )
        rows.append(
            [f"**{group}**", *win_rates, results.format_metric(group, "harvest", "gathered")]
        )
        if group in published.WIN_RATES:
            gathered = published.GATHERED_RESOURCES[group]
            rows.append([f"{group}, thesis", *published.WIN_RATES[group], gathered])
    header = ["", *(f"wins, {scenario}" for scenario in combat_scenarios), "gathered, harvest"]
    return ["## Win and harvest rates", "Tables 5.4 and 5.5.", _format_table(header, rows)]


def _build_dt_section(results: _ResultSet) -> list[str]:
    rows = []
    for dataset, published_returns in published.DT_RETURNS_BY_DATASET.items():
        group = "dt" if dataset == "pretrained" else f"dt-{dataset}"
        rows.append(results.format_return_row(f"**{dataset}**", group))
        rows.append([f"{dataset}, thesis", *published_returns])
    context_groups = [f"dt-context{length}" for length in CONTEXT_LENGTHS]
    panels = {"dt on random games of simple1v1": results.load_curves(context_groups, "simple1v1")}
    return [
        "## DT by dataset",
        "Table 5.3. Each dataset has 1,000 games, played by `random`, by our DDQN of seed 1, or "
        "half by each.",
        _format_scenario_table(rows),
        "## DT by context length",
        "On the random dataset of simple1v1. In the thesis, a longer context raised the return "
        "from -48.5 to -35.",
        _format_table(
            ["context length", *map(str, CONTEXT_LENGTHS)],
            [["return", *(results.format_metric(group, "simple1v1") for group in context_groups)]],
        ),
        results.save_plot("context", panels, y_column="loss"),
    ]


def _build_ablation_section(results: _ResultSet) -> list[str]:
    learners = "ddqn", "dt", "gadt"
    combined_groups = "builder", "fighter", "combined"
    returns = (results.format_metric(group, "full1v1") for group in combined_groups)
    win_rates = (
        results.format_metric(group, "full1v1", "win_rate", decimals=3) for group in combined_groups
    )
    return [
        "## The published settings, with our time budget",
        "These are the returns after a few minutes on one core, not at convergence.",
        _format_scenario_table(
            results.format_return_row(f"{learner}, `--preset thesis`", f"{learner}-thesis")
            for learner in learners
        ),
        _format_scenario_table(
            results.format_cost_row(learner, f"{learner}-thesis") for learner in learners
        ),
        "## GADT with and without same-seed groups",
        "Both select the same number of games, and all other settings are equal.",
        _format_scenario_table(
            [
                results.format_return_row("same-seed groups", "gadt"),
                results.format_return_row("best overall", "gadt-ungrouped"),
            ]
        ),
        "## The combined agent",
        "On full1v1. A PPO agent rewarded only for building plays the first 20 steps, and one "
        "rewarded only for fighting plays the rest.",
        _format_table(["", *combined_groups], [["return", *returns], ["wins", *win_rates]]),
    ]


def _build_cartpole_section(results: _ResultSet) -> list[str]:
    rows = [
        [
            learner,
            results.format_metric(learner, "cartpole"),
            ", ".join(f"{value:.1f}" for value in results.get_values(learner, "cartpole")),
            results.format_metric(f"{learner}-paper", "cartpole"),
            results.format_training_cost(learner, "cartpole"),
        ]
        for learner in CARTPOLE_LEARNERS
    ]
    panels = {
        learner: results.load_curves([learner, f"{learner}-paper"], "cartpole")
        for learner in CARTPOLE_LEARNERS
    }
    return [
        "## CartPole without velocities",
        "The maximum return is 500. The best single run of Upadhyay et al. (2019), with DRQN, "
        "reached 135.",
        _format_table(["", "return", "by seed", "`--preset paper`", "runs"], rows),
        results.save_plot("cartpole", panels, x_column="steps"),
    ]


def write_report(directory: Path, jobs: list[Job]) -> Path:
    """Write the results page and its plots to `directory`, and return the page's path."""
    results = _ResultSet(directory, jobs)
    paragraphs = [
        _INTRODUCTION,
        *_build_return_section(results),
        *_build_win_rate_section(results),
        *_build_dt_section(results),
        *_build_ablation_section(results),
        *_build_cartpole_section(results),
    ]
    page_path = directory / PAGE_FILE_NAME
    write_atomically(page_path, ("\n\n".join(paragraphs) + "\n").encode())
    return page_path


def select_median_checkpoints(directory: Path, jobs: list[Job]) -> dict[str, Path]:
    """Return the checkpoint with the median return for each LEARNER-SCENARIO."""
    results, checkpoints = _ResultSet(directory, jobs), {}
    for group, scenario in {(job.group, job.scenario) for job in jobs}:
        job_names = results.list_job_names(group, scenario)
        if job_names and group in (*RTS_LEARNERS, *CARTPOLE_LEARNERS):
            returns = results.get_values(group, scenario)
            _, job_name = statistics.median_low(zip(returns, job_names, strict=True))
            checkpoints[f"{group}-{scenario}"] = directory / f"{job_name}.safetensors"
    return checkpoints

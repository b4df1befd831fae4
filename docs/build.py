"""Generates documentation pages from the code, for `make reference` and `make results`.

Usage: `python docs/build.py reference`, or `python docs/build.py results RESULTS_DIRECTORY`.
"""

import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic.fields import FieldInfo

from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.learner_registry import LEARNERS
from rts_arena.trainers.learners import get_learner
from rts_arena.trainers.reproduce.experiments import create_jobs
from rts_arena.trainers.reproduce.report import select_median_checkpoints, write_report
from rts_arena.trainers.settings import LearnerSettings

DOCS_DIRECTORY = Path(__file__).parent
GENERATED_SECTION_HEADING = "## Method\n"
"""From this heading on, results.md is the page that `rts reproduce` wrote."""
LEARNER_FAMILIES = ("ddqn", "dqn", "drqn", "dtqn"), ("dt", "gadt")
"""Learners that share one table of settings. Every other learner has a separate table."""


def format_value(value: object) -> str:
    return "none" if value in (None, "") else str(value).lower().replace(",", ", ")


def get_learner_fields(learners: Iterable[str]) -> dict[str, dict[str, FieldInfo]]:
    return {learner: get_learner(learner).Settings.model_fields for learner in learners}


def format_settings_section(
    title: str, setting_names: Iterable[str], fields_by_learner: dict[str, dict[str, FieldInfo]]
) -> list[str]:
    """Return the lines of a table. A default that differs between learners is given for each."""
    lines = ["", f"## {title}", "", "| setting | default | description |", "|---|---|---|"]
    for name in setting_names:
        learners_by_default: dict[str, list[str]] = defaultdict(list)
        descriptions = []
        for learner, fields in fields_by_learner.items():
            if name in fields:
                learners_by_default[format_value(fields[name].default)].append(learner)
                descriptions.append(fields[name].description)
        defaults = "; ".join(
            value
            if len(learners) == len(fields_by_learner)
            else f"{value} for {', '.join(learners)}"
            for value, learners in learners_by_default.items()
        )
        lines.append(f"| `{name}` | {defaults} | {descriptions[0]} |")
    return lines


def format_family_section(learners: Sequence[str]) -> list[str]:
    """Return the table of the settings that `learners` add to `LearnerSettings`."""
    fields_by_learner = get_learner_fields(learners)
    setting_names = dict.fromkeys(
        name
        for fields in fields_by_learner.values()
        for name in fields
        if name not in LearnerSettings.model_fields
    )
    return format_settings_section(", ".join(learners), setting_names, fields_by_learner)


def format_presets_section() -> list[str]:
    lines = ["", "## What presets change", "", "| learner | preset | settings |", "|---|---|---|"]
    for learner in LEARNERS:
        get_presets = get_learner(learner).Settings.get_presets
        presets = get_presets("simple1v1")
        presets["tuned, on the scenarios of Eike and Alves (2023)"] = presets.pop("tuned")
        presets["tuned, on cartpole"] = get_presets("cartpole")["tuned"]
        for preset, overrides in presets.items():
            if overrides:
                values = (f"`{name}` {format_value(value)}" for name, value in overrides.items())
                lines.append(f"| {learner} | {preset} | {', '.join(values)} |")
    return lines


def build_settings_page() -> str:
    """Return the contents of settings.md."""
    league_fields = LeagueSettings.model_fields
    grouped_learners = {learner for family in LEARNER_FAMILIES for learner in family}
    families = [*LEARNER_FAMILIES, *((name,) for name in LEARNERS if name not in grouped_learners)]
    lines = [
        "# Training settings",
        "",
        "Each setting is a YAML key and a flag: `batch_size: 64` or `--batch-size 64`.",
        *format_settings_section(
            "Every learner", LearnerSettings.model_fields, get_learner_fields(LEARNERS)
        ),
        *(line for family in families for line in format_family_section(family)),
        *format_settings_section("league train", league_fields, {"league": league_fields}),
        *format_presets_section(),
    ]
    return "\n".join([*lines, ""])


def publish_results(results_directory: Path) -> None:
    """Copy a full run of `rts reproduce` into results.md, plots/ and the bundled checkpoints."""
    jobs = create_jobs(quick=False)
    _title, _, generated_text = write_report(results_directory, jobs).read_text().partition("\n")
    (DOCS_DIRECTORY / "plots").mkdir(exist_ok=True)
    for image_name in re.findall(r"\((\w+\.png)\)", generated_text):
        shutil.copy(results_directory / image_name, DOCS_DIRECTORY / "plots")
        generated_text = generated_text.replace(f"({image_name})", f"(plots/{image_name})")
    page_path = DOCS_DIRECTORY / "results.md"
    manual_text = page_path.read_text().partition(GENERATED_SECTION_HEADING)[0]
    page_path.write_text(manual_text + GENERATED_SECTION_HEADING + generated_text)
    for name, path in select_median_checkpoints(results_directory, jobs).items():
        shutil.copy(path, BUNDLED_DIRECTORY / f"{name}.safetensors")


if __name__ == "__main__":
    if sys.argv[1] == "reference":
        (DOCS_DIRECTORY / "settings.md").write_text(build_settings_page())
    else:
        publish_results(Path(sys.argv[2]))

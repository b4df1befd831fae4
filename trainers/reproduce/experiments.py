"""The jobs of `rts reproduce`.

They repeat the experiments of the thesis "Mastering DeepRTS with Transformers" (Eike and Alves,
2023), and the CartPole experiments of Upadhyay et al. (2019). A job is named GROUP.SCENARIO.SEED,
such as `gadt.harvest.2`, where the group is the experiment's name.
"""

from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Any, Literal, NamedTuple

from rts_arena.trainers.reproduce.published import SCENARIOS

RTS_LEARNERS = ("ddqn", "gadt", "ppo", "dt")
CARTPOLE_LEARNERS = ("dqn", "drqn", "dtqn")
CONTEXT_LENGTHS = (2, 10, 25, 50)
FIRST_SEED = 1
"""The default settings were tuned on seed 0, so no job uses that seed."""

TRAINING_MINUTES = {
    "simple1v1": 0.6,
    "random1v1": 0.6,
    "full1v1": 1.0,
    "harvest": 2.0,
    "cartpole": 2.0,
}
EXTENDED_TRAINING_MINUTES = {
    ("ppo", "full1v1"): 2.0,
    ("ppo", "harvest"): 3.0,
    ("gadt", "harvest"): 5.0,
}
"""By learner and scenario, for the runs that are still improving after `TRAINING_MINUTES`."""
DT_TRAINING_MINUTES = 0.6
"""For the Decision Transformer (DT), whose supervised training converges sooner."""
OVERHEAD_MINUTES = 0.07
"""The approximate time of a job apart from training."""
QUICK_TIME_FRACTION = 0.3
EVALUATION_EPISODES = 1000
EVALUATION_SEED_OFFSET = 3000
"""Added to a job's seed, so that evaluation uses no seed of training or tuning."""

INPUT_FILES = {
    "builder.yaml": "base: full1v1\nmax_steps: 20\n"
    "reward: {farm: 20, town_hall: 50, peasant: 50, barracks: 100, footman: 100}\n",
    "fighter.yaml": "base: full1v1\n"
    "reward: {win_speed: 10000, loss_time: -0.001, hit_speed: 1000, step: -1}\n",
    "combined.yaml": "opening: builder.full1v1.1.safetensors\n"
    "then: fighter.full1v1.1.safetensors\nat_step: 20\n",
}
"""The contents, by name, of the files that the combined agent's jobs read."""


class Job(NamedTuple):
    group: str
    scenario: str
    seed: int
    kind: Literal["train", "record", "evaluate"]
    """A `train` job also evaluates its checkpoint."""
    settings: dict[str, Any]
    """The job's arguments, which are stored with its result. Paths are relative to `--out`."""
    dependencies: tuple[str, ...] = ()
    """The names of the jobs whose output this job reads."""

    @property
    def name(self) -> str:
        return f"{self.group}.{self.scenario}.{self.seed}"

    @property
    def estimated_minutes(self) -> float:
        """The approximate run time on one core."""
        return float(self.settings.get("minutes", 0)) + OVERHEAD_MINUTES


def create_jobs(quick: bool) -> list[Job]:
    """Return all jobs, each after its dependencies. `quick` uses one seed and shorter runs."""
    thesis_seed_count, cartpole_seed_count = (1, 1) if quick else (3, 5)
    jobs = [
        *_generate_thesis_jobs(seeds=range(FIRST_SEED, FIRST_SEED + thesis_seed_count)),
        *_generate_cartpole_jobs(seeds=range(FIRST_SEED, FIRST_SEED + cartpole_seed_count)),
        *_generate_combined_agent_jobs(),
    ]
    if quick:
        for job in jobs:
            if job.kind == "train":
                job.settings["minutes"] = round(job.settings["minutes"] * QUICK_TIME_FRACTION, 3)
    return jobs


def select_jobs(jobs: list[Job], pattern: str) -> list[Job]:
    """Return the jobs whose names match the glob `pattern`, and their transitive dependencies."""
    selected_names: set[str] = set()
    for job in reversed(jobs):  # This visits each job before its dependencies.
        if job.name in selected_names or fnmatch(job.name, pattern.lower()):
            selected_names |= {job.name, *job.dependencies}
    return [job for job in jobs if job.name in selected_names]


def _create_training_job(
    group: str, scenario: str, seed: int, learner: str, /, **flags: Any
) -> Job:
    minutes = EXTENDED_TRAINING_MINUTES.get((learner, scenario), TRAINING_MINUTES[scenario])
    settings = {"learner": learner, "scenario": scenario, "minutes": minutes} | flags
    return Job(group, scenario, seed, "train", settings)


def _create_dt_job(group: str, dataset_job: Job, seed: int = FIRST_SEED, **flags: Any) -> Job:
    flags = {"dataset": f"{dataset_job.name}.npz", "minutes": DT_TRAINING_MINUTES} | flags
    job = _create_training_job(group, dataset_job.scenario, seed, "dt", **flags)
    return job._replace(dependencies=(dataset_job.name,))


def _create_recording_job(
    group: str, scenario: str, agents: list[str], observation: str = "planes"
) -> Job:
    """Each of `agents` is `random` or the name of a training job."""
    dependencies = tuple(agent for agent in agents if agent != "random")
    sources = [f"{agent}.safetensors" if agent in dependencies else agent for agent in agents]
    settings = {"agents": sources, "observation": observation}
    return Job(group, scenario, FIRST_SEED, "record", settings, dependencies)


def _generate_thesis_jobs(seeds: range) -> Iterator[Job]:
    for scenario in SCENARIOS:
        for seed in seeds:
            yield Job("random", scenario, seed, "evaluate", {"agent": "random"})
            for learner in ("ddqn", "gadt", "ppo"):
                yield _create_training_job(learner, scenario, seed, learner)

        teacher = f"ddqn.{scenario}.{FIRST_SEED}"
        random_data = _create_recording_job("data-random", scenario, ["random"])
        mixed_data = _create_recording_job("data-mixed", scenario, ["random", teacher])
        pretrained_data = _create_recording_job("data-pretrained", scenario, [teacher])
        classic_data = _create_recording_job("data-classic", scenario, [teacher], "classic")
        yield from (random_data, mixed_data, pretrained_data, classic_data)
        yield from (_create_dt_job("dt", pretrained_data, seed) for seed in seeds)
        # Almost all random episodes have a low return, so the target return is the maximum.
        yield _create_dt_job("dt-random", random_data, target_quantile=1)
        yield _create_dt_job("dt-mixed", mixed_data)
        if scenario == "simple1v1":
            for length in CONTEXT_LENGTHS:
                yield _create_dt_job(
                    f"dt-context{length}", random_data, target_quantile=1, context=length
                )

        yield _create_training_job(
            "gadt-ungrouped", scenario, FIRST_SEED, "gadt", selection="overall"
        )
        yield _create_training_job("ddqn-thesis", scenario, FIRST_SEED, "ddqn", preset="thesis")
        yield _create_training_job("gadt-thesis", scenario, FIRST_SEED, "gadt", preset="thesis")
        yield _create_dt_job("dt-thesis", classic_data, preset="thesis")


def _generate_cartpole_jobs(seeds: range) -> Iterator[Job]:
    for learner in CARTPOLE_LEARNERS:
        yield from (_create_training_job(learner, "cartpole", seed, learner) for seed in seeds)
        yield _create_training_job(
            f"{learner}-paper", "cartpole", FIRST_SEED, learner, preset="paper"
        )


def _generate_combined_agent_jobs() -> Iterator[Job]:
    """Yield the jobs of an agent that plays the opening with one policy, then switches policy."""
    training_jobs = [
        _create_training_job(
            group, "full1v1", FIRST_SEED, "ppo", scenario=f"{group}.yaml", minutes=0.6
        )
        for group in ("builder", "fighter")
    ]
    yield from training_jobs
    dependencies = tuple(job.name for job in training_jobs)
    yield Job(
        "combined", "full1v1", FIRST_SEED, "evaluate", {"agent": "combined.yaml"}, dependencies
    )

"""Training throughput, and the throughput of a scenario from a YAML file."""

import tempfile
from pathlib import Path

import games
from cpu_affinity import pin_to_one_core

from rts_arena.trainers.core.run import TrainingProgress, TrainingRun
from rts_arena.trainers.learners import train

TARGET_RETURN = 600


@pin_to_one_core()
def measure_training_step_rate(learner: str, step_count: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "a.safetensors")
        run = train(learner, output_path, scenario="full1v1", steps=step_count, device="cpu")
        return run.get_progress().steps_per_s


def measure_time_to_target_return(seed: int) -> float:
    """Return the seconds until PPO's recent training games of full1v1 average `TARGET_RETURN`."""
    runs: list[TrainingRun] = []

    def stop_at_target(progress: TrainingProgress) -> None:
        runs[0].stopping = (progress.mean_return or 0) >= TARGET_RETURN

    with tempfile.TemporaryDirectory() as directory:
        flags = {"scenario": "full1v1", "seed": seed, "minutes": 1, "device": "cpu"}
        output_path = Path(directory, "a.safetensors")
        run = train("ppo", output_path, on_start=runs.append, on_progress=stop_at_target, **flags)
    assert run.stopping, f"PPO did not reach a mean return of {TARGET_RETURN} with seed {seed}"
    return run.seconds


def measure_yaml_scenario_step_rate() -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "custom.yaml")
        path.write_text("base: full1v1\nreward: {footman: 3, damage_done: 0.1, damage_taken: -1}\n")
        return games.measure_vector_env_step_rate(1024, scenario=str(path))

"""What each kind of job does. Only the workers import this module, because it imports torch."""

from typing import Any

from rts_arena.arena import evaluate_agent
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.learners import train
from rts_arena.trainers.reproduce.experiments import (
    EVALUATION_EPISODES,
    EVALUATION_SEED_OFFSET,
    Job,
)


def execute_job(job: Job) -> dict[str, Any]:
    """Run `job` in the working directory, and return its metrics."""
    match job.kind:
        case "record":
            record_dataset(
                output_path=f"{job.name}.npz", scenario=job.scenario, seed=job.seed, **job.settings
            )
            return {}
        case "train":
            run = train(out=f"{job.name}.safetensors", seed=job.seed, device="cpu", **job.settings)
            return {"steps": run.steps, "seconds": run.seconds} | _evaluate_job(str(run.out), job)
        case "evaluate":
            return _evaluate_job(job.settings["agent"], job)


def _evaluate_job(agent: str, job: Job) -> dict[str, Any]:
    evaluation = evaluate_agent(
        agent,
        job.scenario,
        episodes=EVALUATION_EPISODES,
        seed=EVALUATION_SEED_OFFSET + job.seed,
        in_process=True,
    )
    return {
        "mean_return": evaluation.mean_return,
        "stderr": evaluation.stderr,
        "win_rate": evaluation.win_rate,
        "gathered": evaluation.gathered,
    }

"""League training throughput. `python benchmarks/leagues.py` prints the cost of each task type."""

import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from cpu_affinity import pin_to_one_core
from formatting import print_header, print_row

from rts_arena.arena import LocalArena, Plan
from rts_arena.league.training.state import LeagueState
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.league.train import train_league
from rts_arena.workers.pool import WorkerPool
from rts_arena.workers.worker import Worker, deserialize_result, serialize_task

WARM_UP_STEPS_PER_WORKER = 300_000
MEASUREMENT_DURATION_S = 8


@contextmanager
def _use_temporary_home() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, RTS_HOME=home):
        yield home


def _run_league(worker_count: int, duration_s: float) -> list[tuple[float, int]]:
    """Return the time and the learners' total steps at the end of each task after the warm-up.

    Evaluation tasks take time but add no steps.
    """
    samples, trainers = [], []

    def record_sample(state: LeagueState) -> None:
        step_count = sum(learner.steps for learner in state.learners)
        if step_count > WARM_UP_STEPS_PER_WORKER * worker_count:
            samples.append((time.perf_counter(), step_count))
            elapsed_s = samples[-1][0] - samples[0][0]
            trainers[0].stopping |= elapsed_s > duration_s

    with _use_temporary_home():
        train_league(
            start="novice",  # The initial policy.
            workers=worker_count,
            on_start=trainers.append,
            on_progress=record_sample,
        )
    # Omit the last `worker_count - 1` tasks, during which some workers are idle.
    return samples[: len(samples) + 1 - worker_count]


def _measure_step_rate(worker_count: int) -> float:
    samples = _run_league(worker_count, MEASUREMENT_DURATION_S)
    (start_time, start_steps), *_, (end_time, end_steps) = samples
    return (end_steps - start_steps) / (end_time - start_time)


@pin_to_one_core()
def measure_single_core_step_rate() -> float:
    return _measure_step_rate(1)


def measure_two_worker_speedup() -> float:
    return _measure_step_rate(2) / _measure_step_rate(1)


class _ProfilingPool(WorkerPool):
    """Runs serialized tasks in this process, and records their time and size by task type."""

    totals: ClassVar[dict[str, Counter[str]]] = defaultdict(Counter)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._worker = Worker()

    def should_parallelize(self, step_count: int) -> bool:
        return True

    def run_tasks(self, tasks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        start_time = time.perf_counter()
        for task in tasks:
            request = serialize_task(task)
            worker_start_time = time.perf_counter()
            response = self._worker.run_task(request)
            worker_s = time.perf_counter() - worker_start_time
            result = deserialize_result(response)
            yield task, result
            end_time = time.perf_counter()
            # `run_tasks_in_order` wraps each task.
            task_type = type(getattr(task, "task", task)).__name__
            self.totals[task_type].update(
                tasks=1,
                steps=_count_steps(result),
                worker_s=worker_s,
                coordinator_s=end_time - start_time - worker_s,
                bytes=len(request) + len(response),
            )
            start_time = end_time


def _count_steps(result: Any) -> int:
    """Return the steps in a list of game records or episodes, or in a training result."""
    if isinstance(result, list):
        return sum(getattr(game, "step_count", None) or len(game.actions) for game in result)
    return getattr(result, "step_count", 0)


def main() -> None:
    with _use_temporary_home() as home:
        with LocalArena() as arena, _ProfilingPool(1) as pool:
            agents = ["champion", "veteran", "novice", "archer"]
            arena.play(Plan(agents=agents, scenario="skirmish", games=128), worker_pool=pool)
            record_dataset(
                ["champion"],
                Path(home, "a.npz"),
                "skirmish",
                game_count=256,
                opponent="veteran",
                worker_pool=pool,
            )
        with mock.patch("rts_arena.trainers.league.train.WorkerPool", _ProfilingPool):
            _run_league(1, 2 * MEASUREMENT_DURATION_S)
    print_header(
        "task",
        "steps per task",
        "worker, us per step",
        "coordinator, us per step",
        "bytes per step",
    )
    for task_type in ("TournamentShard", "RecordingTask", "TrainingTask"):
        totals = _ProfilingPool.totals[task_type]
        step_count = totals["steps"]
        values = (
            step_count / totals["tasks"],
            1e6 * totals["worker_s"] / step_count,
            1e6 * totals["coordinator_s"] / step_count,
            totals["bytes"] / step_count,
        )
        print_row(task_type, *(f"{value:,.3g}" for value in values))


if __name__ == "__main__":
    main()

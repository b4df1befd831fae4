"""Runs jobs in dependency order on a `WorkerPool`. Each result is a file, so a run can resume."""

import contextlib
import json
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rts_arena.common.errors import UserError
from rts_arena.common.files import write_atomically
from rts_arena.trainers.reproduce.experiments import INPUT_FILES, Job
from rts_arena.workers.pool import WorkerPool

FORMAT_VERSION = 1
_MARKER_FILE = ".rts-reproduce"

type JobResult = dict[str, Any]
"""A job's metrics and settings, and two more keys. `stamp` is a random id of the execution, and
`needs` has the stamps of the dependencies, so rerunning a job invalidates its dependents."""


def load_results(directory: Path, jobs: list[Job]) -> dict[str, JobResult]:
    """Return the stored results, by job name, whose settings and inputs are still current."""
    results: dict[str, JobResult] = {}
    for job in jobs:
        result = _read_result(directory, job.name)
        stamps = [results[name]["stamp"] if name in results else None for name in job.dependencies]
        if result.get("settings") == job.settings and result.get("needs") == stamps:
            results[job.name] = result
    return results


def _read_result(directory: Path, job_name: str) -> JobResult:
    """Return the stored result, or an empty dict if the job has not finished."""
    path = directory / f"{job_name}.json"
    try:
        result: JobResult = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise UserError(f"{path} is corrupt; delete it to run that job again") from error
    return result


def run_jobs(
    directory: Path, jobs: list[Job], worker_count: int, on_progress: Callable[[float, str], None]
) -> None:
    """Run the `jobs` that have no current result in `directory`.

    An interrupted training job resumes from its last checkpoint.

    Args:
        on_progress: Called with the completed fraction and the names of the running jobs.
    """
    _prepare_directory(directory)
    completed_names = set(load_results(directory, jobs))
    pending_jobs = [job for job in jobs if job.name not in completed_names]
    running_names: list[str] = []

    def report_progress() -> None:
        minutes = sum(job.estimated_minutes for job in jobs if job.name in completed_names)
        on_progress(minutes / sum(job.estimated_minutes for job in jobs), ", ".join(running_names))

    def generate_tasks() -> Iterator[JobTask | None]:
        while pending_jobs:
            ready_jobs = (
                job for job in pending_jobs if completed_names.issuperset(job.dependencies)
            )
            if (job := next(ready_jobs, None)) is None:
                yield None  # Makes the pool wait for a running job to finish.
                continue
            pending_jobs.remove(job)
            running_names.append(job.name)
            report_progress()
            yield JobTask(directory.resolve(), job)

    # Use a subprocess even for a single worker, because a job changes the working directory.
    with WorkerPool(worker_count, force_subprocess=True) as worker_pool:
        for task, _ in worker_pool.run_tasks(generate_tasks()):
            completed_names.add(task.job.name)
            running_names.remove(task.job.name)
            report_progress()


def _prepare_directory(directory: Path) -> None:
    if directory.is_dir() and any(directory.iterdir()) and not (directory / _MARKER_FILE).exists():
        raise UserError(
            f"{directory} contains other files, which could be overwritten; "
            "set --out to a new directory",
            value=directory,
        )
    for name, text in {_MARKER_FILE: "", **INPUT_FILES}.items():
        write_atomically(directory / name, text.encode())


@dataclass(frozen=True)
class JobTask:
    """Runs `job` in `directory`, an absolute path, and writes its result there."""

    directory: Path
    job: Job

    def __call__(self) -> None:
        # Imported here to keep torch and Numba out of the parent process.
        from rts_arena.trainers.reproduce.job_execution import execute_job

        job = self.job
        result = {
            "format_version": FORMAT_VERSION,
            "settings": job.settings,
            "stamp": secrets.token_hex(8),
            "needs": [_read_result(self.directory, name)["stamp"] for name in job.dependencies],
        }
        with contextlib.chdir(self.directory):
            result |= execute_job(job)
        write_atomically(self.directory / f"{job.name}.json", json.dumps(result, indent=1).encode())

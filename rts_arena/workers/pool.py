"""`WorkerPool`: lazy task submission, retries after a worker crash, and ordered results."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import rts_arena
from rts_arena.common.closeable import Closeable
from rts_arena.common.errors import UserError
from rts_arena.workers.cache import WorkerCache
from rts_arena.workers.executors import SubprocessExecutor, WorkerExecutor, WorkerLostError
from rts_arena.workers.ray_executor import RayCluster

MAX_WORKERS = 4096
MAX_DEFAULT_WORKERS = 8
BYTES_PER_WORKER = 2 * 10**9
"""Memory reserved for each worker when choosing the default count. A worker uses up to 850 MB."""
MIN_PARALLEL_STEPS = 500_000
"""Below this many game steps, starting the workers costs more time than it saves."""
MAX_ATTEMPTS = 4
"""How many times a task, or a worker's startup, is attempted if the worker dies."""
LOOKAHEAD_PER_WORKER = 4
"""`run_tasks_in_order` runs or buffers at most this many tasks per worker."""

type Task = Callable[[], Any]

_logger = logging.getLogger(__name__)


class WorkerCrashError(UserError):
    """The worker died on each of `attempt_count` attempts at one task, or at starting."""

    def __init__(self, message: str, attempt_count: int = MAX_ATTEMPTS) -> None:
        super().__init__(message)
        self.attempt_count = attempt_count


class _Attempt(NamedTuple):
    task: Task
    executor: WorkerExecutor
    number: int
    """1 for the first attempt at `task`. 0 for a health check, which is not a startup attempt."""


@dataclass(frozen=True)
class _IndexedTask:
    index: int
    task: Task

    def __call__(self) -> Any:
        return self.task()


def get_default_worker_count() -> int:
    """Return the number of available CPUs, limited by `MAX_DEFAULT_WORKERS` and by memory."""
    limits = [os.process_cpu_count() or 1, MAX_DEFAULT_WORKERS]
    if hasattr(os, "sysconf"):  # Not on Windows.
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // BYTES_PER_WORKER)
    return max(min(limits), 1)


def _get_package_version() -> str:
    return rts_arena.__version__


class WorkerPool(Closeable):
    """Runs tasks, which are picklable callables with no arguments. Workers start on first use.

    If a worker dies, it is replaced and its task is retried. An exception in a task is re-raised
    in the caller.

    Args:
        worker_count: Defaults to `get_default_worker_count()`, or to the Ray cluster's CPU count.
        ray_address: HOST:PORT of a running Ray cluster. If None, workers are local subprocesses.
        force_subprocess: Use a subprocess even if `worker_count` is 1, instead of this process.
    """

    def __init__(
        self,
        worker_count: int | None = None,
        ray_address: str | None = None,
        force_subprocess: bool = False,
    ) -> None:
        if worker_count is not None and not 1 <= worker_count <= MAX_WORKERS:
            raise UserError(f"workers must be from 1 to {MAX_WORKERS:,}, got {worker_count}")
        self._cluster = RayCluster(ray_address) if ray_address else None
        if self._cluster:
            self.worker_count = worker_count or min(max(self._cluster.cpu_count, 1), MAX_WORKERS)
        else:
            self.worker_count = worker_count or get_default_worker_count()
        self.is_in_process = self.worker_count == 1 and not (force_subprocess or ray_address)
        self._has_explicit_workers = bool(worker_count or ray_address)
        self._in_process_cache = WorkerCache()
        # Each executor is in exactly one of these three collections. A pending worker has been
        # asked for its version, at startup or as a health check.
        self._pending: dict[Future[str], _Attempt] = {}
        self._idle: list[WorkerExecutor] = []
        self._running: dict[Future[Any], _Attempt] = {}

    @property
    def worker_pids(self) -> list[int]:
        """The process ids of the local workers."""
        return [
            executor.pid
            for executor in self._list_executors()
            if isinstance(executor, SubprocessExecutor)
        ]

    def should_parallelize(self, step_count: int) -> bool:
        """Return whether games of at most `step_count` steps in total should go to the workers."""
        if self.is_in_process:
            return False
        return bool(self._has_explicit_workers or self._idle or step_count >= MIN_PARALLEL_STEPS)

    def run_task[R](self, task: Callable[[], R]) -> R:
        """Run one task and return its result."""
        [result] = self.run_tasks_in_order([task])
        return result

    def run_tasks[T: Task](self, tasks: Iterable[T | None]) -> Generator[tuple[T, Any]]:
        """Yield `(task, result)` in order of completion.

        The next item of `tasks` is requested only when a worker is idle, so it may depend on the
        results yielded so far. An item of None means that no task is ready until another result
        has been yielded. Closing the generator early kills the workers that are still running.

        Raises:
            WorkerCrashError: If a worker dies on each of `MAX_ATTEMPTS` attempts.
        """
        if self.is_in_process:
            for task in tasks:
                assert task is not None, "the tasks are waiting for a result, but none is running"
                yield task, self._in_process_cache.run_task(task)
            return
        try:
            yield from self._run_on_workers(iter(tasks))
        finally:  # The results of abandoned tasks must not reach the next call.
            while self._running:
                self._running.popitem()[1].executor.close()

    def run_tasks_in_order[R](self, tasks: Iterable[Callable[[], R]]) -> Generator[R]:
        """Yield the results in the order of `tasks`, buffering a bounded number of them."""
        buffered_results: dict[int, R] = {}
        next_index = 0

        def generate_indexed_tasks() -> Iterator[_IndexedTask | None]:
            for index, task in enumerate(tasks):
                while index >= next_index + LOOKAHEAD_PER_WORKER * self.worker_count:
                    yield None
                yield _IndexedTask(index, task)

        with closing(self.run_tasks(generate_indexed_tasks())) as completed_tasks:
            for indexed_task, result in completed_tasks:
                buffered_results[indexed_task.index] = result
                while next_index in buffered_results:
                    yield buffered_results.pop(next_index)
                    next_index += 1

    def close(self) -> None:
        """Kill the workers."""
        for executor in self._list_executors():
            executor.close()
        self._pending, self._idle, self._running = {}, [], {}
        self._in_process_cache.close()
        if self._cluster:
            self._cluster.close()

    def _list_executors(self) -> list[WorkerExecutor]:
        attempts = *self._pending.values(), *self._running.values()
        return [*self._idle, *(attempt.executor for attempt in attempts)]

    def _run_on_workers(self, tasks: Iterator[Task | None]) -> Iterator[tuple[Any, Any]]:
        for _ in range(self.worker_count - len(self._list_executors())):
            self._start_worker()
        retries: deque[_Attempt] = deque()
        has_more_tasks = True
        while True:
            while self._idle and retries:
                failed_attempt = retries.popleft()
                self._submit_task(failed_attempt.task, failed_attempt.number + 1)
            has_more_tasks = has_more_tasks and self._submit_ready_tasks(tasks)
            if not (has_more_tasks or retries or self._running):
                return
            previous_retry_count = len(retries)
            for future in wait([*self._pending, *self._running], return_when=FIRST_COMPLETED).done:
                if future in self._pending:
                    self._handle_version_reply(future)
                    continue
                attempt = self._running.pop(future)
                if isinstance(error := future.exception(), WorkerLostError):
                    self._discard_lost_worker(attempt, error, "a task crashed its worker")
                    self._start_worker()
                    retries.append(attempt)
                else:
                    self._idle.append(attempt.executor)
                    yield attempt.task, future.result()
            if len(retries) > previous_retry_count:
                self._check_idle_workers()

    def _submit_ready_tasks(self, tasks: Iterator[Task | None]) -> bool:
        """Submit tasks while a worker is idle and a task is ready. Return False after the last."""
        while self._idle:
            try:
                task = next(tasks)
            except StopIteration:
                return False
            if task is None:
                assert self._running, "the tasks are waiting for a result, but none is running"
                break
            self._submit_task(task, attempt_number=1)
        return True

    def _submit_task(self, task: Task, attempt_number: int) -> None:
        future = self._idle[-1].submit(task)  # If pickling fails, the worker stays idle.
        self._running[future] = _Attempt(task, self._idle.pop(), attempt_number)

    def _start_worker(self, attempt_number: int = 1) -> None:
        """Start a worker, which becomes idle after it has reported its package version."""
        executor = self._cluster.create_executor() if self._cluster else SubprocessExecutor()
        self._request_version(executor, attempt_number)

    def _check_idle_workers(self) -> None:
        """Require a reply from each idle worker before its next task.

        Workers often die together, as when a node fails. Without this health check, a retried task
        could use all its attempts on workers that were already dead.
        """
        while self._idle:
            self._request_version(self._idle.pop(), attempt_number=0)

    def _request_version(self, executor: WorkerExecutor, attempt_number: int) -> None:
        attempt = _Attempt(_get_package_version, executor, attempt_number)
        self._pending[executor.submit(attempt.task)] = attempt

    def _handle_version_reply(self, future: Future[str]) -> None:
        attempt = self._pending.pop(future)
        if isinstance(error := future.exception(), WorkerLostError):
            self._discard_lost_worker(attempt, error, "a worker failed to start")
            self._start_worker(attempt.number + 1)
            return
        self._idle.append(attempt.executor)
        if (version := future.result()) != rts_arena.__version__:
            raise UserError(
                f"a worker has rts-arena {version}, expected {rts_arena.__version__}; "
                "install the same version on every node"
            )

    @staticmethod
    def _discard_lost_worker(attempt: _Attempt, error: WorkerLostError, description: str) -> None:
        """Release the worker, and raise `WorkerCrashError` if this was the last attempt."""
        attempt.executor.close()
        if attempt.number == MAX_ATTEMPTS:
            raise WorkerCrashError(
                f"{description} in {attempt.number} consecutive attempts: {error}", attempt.number
            ) from error
        _logger.warning("A worker was lost (%s); starting a replacement.", error)

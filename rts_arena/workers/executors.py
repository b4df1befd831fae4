"""The executor interface, and the executor whose worker is a local subprocess.

Each executor has one worker, so a crash fails one task and leaves the other workers running.
"""

import pickle
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor

from rts_arena.common.closeable import Closeable
from rts_arena.common.processes import kill_subprocess, start_subprocess
from rts_arena.workers.worker import deserialize_result, serialize_task


class WorkerLostError(BrokenExecutor):
    """The worker's process or node died before it returned a result."""


class WorkerExecutor(Closeable):
    """Runs tasks one at a time in a remote `Worker`."""

    def __init__(self) -> None:
        self._io_thread = ThreadPoolExecutor(1, thread_name_prefix="rts-worker")

    def submit[R](self, task: Callable[[], R]) -> Future[R]:
        """Start `task`. The future raises `WorkerLostError` if the worker dies."""
        serialized_task = serialize_task(task)
        return self._io_thread.submit(
            lambda: deserialize_result(self._call_worker(serialized_task))
        )

    def close(self) -> None:
        """Kill the worker without waiting for its task."""
        self._kill_worker()
        self._io_thread.shutdown()

    @abstractmethod
    def _call_worker(self, serialized_task: bytes) -> bytes:
        """Call `Worker.run_task` remotely, and block until it returns."""

    @abstractmethod
    def _kill_worker(self) -> None:
        """Kill the worker, so that a blocked `_call_worker` raises `WorkerLostError`."""


class SubprocessExecutor(WorkerExecutor):
    """A worker in a local subprocess, which exits when this process does."""

    def __init__(self) -> None:
        super().__init__()
        self._process = start_subprocess("rts_arena.workers")
        assert self._process.stdin
        assert self._process.stdout
        self._task_pipe, self._result_pipe = self._process.stdin, self._process.stdout
        self.pid = self._process.pid

    def _call_worker(self, serialized_task: bytes) -> bytes:
        try:
            pickle.dump(serialized_task, self._task_pipe)
            self._task_pipe.flush()
            response: bytes = pickle.load(self._result_pipe)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise WorkerLostError(f"worker process {self.pid} exited") from error
        return response

    def _kill_worker(self) -> None:
        kill_subprocess(self._process)
        self._result_pipe.close()

"""The worker's side of a task, and the serialization of tasks and results."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from rts_arena.workers.cache import WorkerCache


def serialize_task(task: Callable[[], object]) -> bytes:
    """Pickle `task`. Lambdas, closures and definitions in `__main__` are pickled by value."""
    serialized_task: bytes = cloudpickle.dumps(task)
    return serialized_task


def deserialize_result(response: bytes) -> Any:
    """Return the result in a response of `Worker.run_task`, or raise the task's exception."""
    result, error = pickle.loads(response)
    if error is not None:
        raise error
    return result


class Worker:
    """Runs serialized tasks. Each worker subprocess and each Ray actor has one instance."""

    def __init__(self) -> None:
        self._cache = WorkerCache()

    def run_task(self, serialized_task: bytes) -> bytes:
        """Return the pickled pair `(result, None)`, or `(None, exception)` if the task raises."""
        response: bytes
        try:
            result = self._cache.run_task(pickle.loads(serialized_task))
            response = cloudpickle.dumps((result, None))
        except Exception as error:  # noqa: BLE001 - deserialize_result re-raises it in the caller
            error.add_note(f"Traceback in the worker:\n{traceback.format_exc()}")
            response = cloudpickle.dumps((None, error))
        return response

"""Entry point of a worker subprocess: reads tasks from stdin and writes results to stdout."""

import os
import pickle
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import BinaryIO

from rts_arena.workers.worker import Worker


def detach_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Return the task and result pipes, moved off stdin and stdout so that no task can use them.

    Afterwards stdin is empty, and stdout is redirected to stderr.
    """
    task_pipe = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    result_pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr  # stderr is line-buffered, so a killed worker loses little output.
    return task_pipe, result_pipe


def receive_tasks(task_pipe: BinaryIO, task_queue: SimpleQueue[bytes]) -> None:
    """Queue each task. EOF means that the parent has exited, so exit too, even during a task."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            task_queue.put(pickle.load(task_pipe))
    os._exit(0)


def main() -> None:
    task_pipe, result_pipe = detach_pipes()
    task_queue: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=receive_tasks, args=[task_pipe, task_queue], daemon=True).start()
    worker = Worker()
    with suppress(BrokenPipeError), result_pipe:
        while True:
            pickle.dump(worker.run_task(task_queue.get()), result_pipe)
            result_pipe.flush()


if __name__ == "__main__":
    main()

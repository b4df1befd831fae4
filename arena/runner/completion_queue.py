"""Runs calls to agents, on threads if they block, and delivers their results to the game loop."""

import queue
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from rts_arena.agents.base import AgentFault

POLL_INTERVAL_S = 0.1

type _Callback = Callable[[Any], None]


def _run_task[T](task: Callable[[], T]) -> T | AgentFault:
    """Return the result of `task`, or the `AgentFault` that it raised."""
    try:
        return task()
    except AgentFault as fault:
        return fault


class CompletionQueue:
    """A queue of tasks whose callbacks all run on the thread that calls `process_completed`.

    With `thread_count=0` the tasks also run on that thread, in submission order. That is the
    fastest mode when the caller needs every result before it can continue.
    """

    def __init__(self, thread_count: int) -> None:
        self._executor = ThreadPoolExecutor(thread_count, "rts-agent") if thread_count else None
        self._inline_tasks: list[tuple[Callable[[], Any], _Callback]] = []
        self._completed: queue.SimpleQueue[tuple[Future[Any], _Callback]] = queue.SimpleQueue()

    def submit[T](
        self, task: Callable[[], T], callback: Callable[[T | AgentFault], None], blocking: bool
    ) -> None:
        """Schedule `task`, and `callback` with its result or its `AgentFault`.

        Only a `blocking` task, which waits for another process, runs on a thread.
        """
        if self._executor and blocking:
            future = self._executor.submit(_run_task, task)
            future.add_done_callback(lambda completed: self._completed.put((completed, callback)))
        else:
            self._inline_tasks.append((task, callback))

    def process_completed(self, wait: bool) -> None:
        """Run the inline tasks, and the callbacks of all completed tasks.

        If `wait` is true and there is nothing to run, block for up to `POLL_INTERVAL_S`.
        """
        inline_tasks, self._inline_tasks = self._inline_tasks, []
        for task, callback in inline_tasks:
            callback(_run_task(task))
        should_block = wait and not inline_tasks
        while self._executor:
            try:
                future, callback = self._completed.get(should_block, POLL_INTERVAL_S)
            except queue.Empty:
                return
            callback(future.result())
            should_block = False

    def close(self, final_tasks: Iterable[Callable[[], None]]) -> None:
        """Discard pending inline tasks, run `final_tasks`, and wait for all threads."""
        if not self._executor:
            for task in final_tasks:
                task()
            return
        for task in final_tasks:
            self._executor.submit(task)
        self._executor.shutdown()

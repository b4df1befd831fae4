import threading

import pytest

from rts_arena.agents.base import AgentFault, Ending
from rts_arena.arena.runner.completion_queue import CompletionQueue


@pytest.mark.parametrize(
    ("thread_count", "blocking", "runs_inline"),
    [(0, True, True), (1, False, True), (1, True, False)],
)
def test_submit_uses_thread_only_for_blocking_task(thread_count, blocking, runs_inline):
    completion_queue, thread_ids = CompletionQueue(thread_count), []
    completion_queue.submit(threading.get_ident, thread_ids.append, blocking)
    completion_queue.close([])
    completion_queue.process_completed(wait=False)
    assert (thread_ids[0] == threading.get_ident()) == runs_inline


def test_process_completed_passes_fault_to_callback():
    completion_queue, results = CompletionQueue(0), []
    fault = AgentFault(Ending.TIMEOUT, "no reply")

    def raise_fault():
        raise fault

    completion_queue.submit(raise_fault, results.append, blocking=True)
    completion_queue.process_completed(wait=False)
    assert results == [fault]


def test_process_completed_propagates_other_exception():
    completion_queue = CompletionQueue(1)
    completion_queue.submit(lambda: 1 / 0, print, blocking=True)
    completion_queue.close([])
    with pytest.raises(ZeroDivisionError):
        completion_queue.process_completed(wait=False)


@pytest.mark.parametrize("thread_count", [0, 1])
def test_close_runs_final_tasks(thread_count):
    event = threading.Event()
    CompletionQueue(thread_count).close([event.set])
    assert event.is_set()

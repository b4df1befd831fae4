import queue
import threading
from contextlib import contextmanager

from rts_arena.arena.tournaments.scheduler import Job, JobScheduler
from rts_arena.common.errors import UserError
from tests.support.processes import wait_until

TIMEOUT_S = 30


class FakeJobSource:
    """Lists jobs that run until the scheduler stops, and counts how often it is polled."""

    def __init__(self, keys, group="group", group_limit=10):
        self.started_keys = []
        self.poll_count = 0
        self.jobs = [Job(key, group, group_limit, self._create_function(key)) for key in keys]

    def _create_function(self, key):
        def run_job(*, should_stop):
            self.started_keys.append(key)
            wait_until(should_stop)

        return run_job

    def __call__(self):
        self.poll_count += 1
        return self.jobs

    def wait_for_polls(self):
        expected_count = self.poll_count + 5
        wait_until(lambda: self.poll_count >= expected_count)


@contextmanager
def run_scheduler(job_sources, max_running=10, poll_interval_s=0.001):
    scheduler = JobScheduler(job_sources, max_running, poll_interval_s)
    scheduler.start()
    try:
        yield scheduler
    finally:
        scheduler.stop(TIMEOUT_S)


def test_scheduler_does_not_restart_job_that_is_running():
    source = FakeJobSource(["a"])
    with run_scheduler([source]):
        source.wait_for_polls()
    assert source.started_keys == ["a"]


def test_scheduler_limits_each_group_separately():
    first = FakeJobSource("abc", group="first", group_limit=2)
    second = FakeJobSource("de", group="second", group_limit=1)
    with run_scheduler([first, second]):
        second.wait_for_polls()
    assert sorted(first.started_keys) == ["a", "b"]
    assert second.started_keys == ["d"]


def test_scheduler_prefers_earlier_source_at_total_limit():
    first, second = FakeJobSource("ab"), FakeJobSource("cd")
    with run_scheduler([first, second], max_running=3):
        first.wait_for_polls()
    assert sorted(first.started_keys) == ["a", "b"]
    assert second.started_keys == ["c"]


def test_wake_polls_before_interval_ends():
    source = FakeJobSource([])
    with run_scheduler([source], poll_interval_s=3600) as scheduler:
        wait_until(lambda: source.poll_count == 1)
        scheduler.wake()
        wait_until(lambda: source.poll_count == 2)
    assert source.poll_count == 2


def test_scheduler_retries_job_after_user_error(caplog):
    def fail(*, should_stop):
        raise UserError("agent unavailable")

    with run_scheduler([lambda: [Job("a", "group", group_limit=1, function=fail)]]):
        wait_until(lambda: len(caplog.messages) >= 2)
    assert set(caplog.messages) == {"agent unavailable"}


def test_scheduler_does_not_retry_job_after_unexpected_exception(monkeypatch):
    exception_types = queue.SimpleQueue()
    monkeypatch.setattr(threading, "excepthook", lambda args: exception_types.put(args.exc_type))
    source = FakeJobSource([])
    source.jobs = [Job("a", "group", group_limit=1, function=lambda *, should_stop: 1 / 0)]
    with run_scheduler([source]):
        assert exception_types.get(timeout=TIMEOUT_S) is ZeroDivisionError
        source.wait_for_polls()
    assert exception_types.empty()

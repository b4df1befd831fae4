"""Workers cannot import this module, so tasks are lambdas and closures, pickled by value."""

import io
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rts_arena
from rts_arena.common.errors import UserError
from rts_arena.workers.cache import get_worker_cache
from rts_arena.workers.pool import (
    LOOKAHEAD_PER_WORKER,
    MAX_ATTEMPTS,
    MAX_WORKERS,
    MIN_PARALLEL_STEPS,
    WorkerCrashError,
    WorkerPool,
    get_default_worker_count,
)
from tests.support.processes import is_process_alive, wait_until


@pytest.fixture(scope="module")
def worker_pool():
    """Two subprocesses. A pool replaces its lost workers, so tests may kill them."""
    with WorkerPool(2) as pool:
        yield pool


def create_blocking_task(release_path, result=None):
    """Return a task that returns `result` once the file `release_path` exists."""

    def wait_for_release():
        while not release_path.exists():
            time.sleep(0.005)
        return result

    return wait_for_release


@contextmanager
def start_script(directory, source):
    """Run `source`, which has no main guard, in its own process group and in `directory`."""
    script_path = directory / "scripts" / "script.py"
    script_path.parent.mkdir()
    imports = "import os, signal, sys, time\nfrom rts_arena.workers.pool import WorkerPool\n"
    script_path.write_text(imports + textwrap.dedent(source))
    with subprocess.Popen(
        [sys.executable, script_path],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("gigabytes", "expected_count"), [(1, 1), (8, 4), (64, 8)])
def test_get_default_worker_count_is_limited_by_memory(monkeypatch, gigabytes, expected_count):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 32)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 2**30, "SC_PHYS_PAGES": gigabytes}.get)
    assert get_default_worker_count() == expected_count
    assert WorkerPool().worker_count == expected_count


@pytest.mark.parametrize("worker_count", [0, MAX_WORKERS + 1])
def test_pool_rejects_worker_count_out_of_range(worker_count):
    with pytest.raises(UserError, match=f"got {worker_count}$"):
        WorkerPool(worker_count)


def test_should_parallelize_compares_steps_with_threshold_by_default(monkeypatch):
    monkeypatch.setattr("rts_arena.workers.pool.get_default_worker_count", lambda: 2)
    assert not WorkerPool().should_parallelize(MIN_PARALLEL_STEPS - 1)
    assert WorkerPool().should_parallelize(MIN_PARALLEL_STEPS)


def test_should_parallelize_follows_explicit_worker_count():
    assert WorkerPool(2).should_parallelize(1)
    assert not WorkerPool(1).should_parallelize(MIN_PARALLEL_STEPS)


def test_run_task_uses_this_process_for_one_worker():
    with WorkerPool(1) as pool:
        assert pool.run_task(os.getpid) == os.getpid()


def test_run_task_uses_subprocess_if_forced():
    with WorkerPool(1, force_subprocess=True) as pool:
        worker_pid = pool.run_task(os.getpid)
        assert worker_pid != os.getpid()
        assert pool.worker_pids == [worker_pid]


@pytest.mark.parametrize("force_subprocess", [False, True])
def test_run_task_shares_cache_between_tasks(force_subprocess):
    def append_to_cached_buffer():
        buffer = get_worker_cache().get_or_create("buffer", 0, io.StringIO)
        buffer.write("x")
        return buffer.getvalue()

    with WorkerPool(1, force_subprocess=force_subprocess) as pool:
        pool.run_task(append_to_cached_buffer)
        assert pool.run_task(append_to_cached_buffer) == "xx"


def test_close_kills_workers():
    with WorkerPool(2) as pool:
        pool.run_task(os.getpid)
        worker_pids = pool.worker_pids
    assert len(worker_pids) == 2
    assert not any(map(is_process_alive, worker_pids))


def test_run_task_propagates_exception_with_worker_traceback(worker_pool):
    with pytest.raises(ZeroDivisionError) as error_info:
        worker_pool.run_task(lambda: 1 / 0)
    assert "in <lambda>" in error_info.value.__notes__[0]


def test_run_task_gives_task_empty_stdin(worker_pool):
    assert worker_pool.run_task(lambda: sys.stdin.read()) == ""


def test_run_task_returns_exception_object_as_result(worker_pool):
    assert isinstance(worker_pool.run_task(KeyError), KeyError)


def test_run_task_raises_for_unpicklable_result(worker_pool):
    with pytest.raises(TypeError, match="lock"):
        worker_pool.run_task(lambda: threading.Lock())


def test_run_task_keeps_workers_after_unpicklable_task(worker_pool):
    lock = threading.Lock()
    with pytest.raises(TypeError, match="lock"):
        worker_pool.run_task(lambda: lock)
    assert len(worker_pool.worker_pids) == 2


def test_run_task_retries_after_worker_crash(worker_pool, tmp_path, caplog):
    def crash_once():
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return "result"

    assert worker_pool.run_task(crash_once) == "result"
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_run_task_retries_after_truncated_result(worker_pool, tmp_path):
    def crash_once_while_sending():
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            pickle = sys.modules["pickle"]

            def send_half(response, pipe):
                pipe.write(pickle.dumps(response)[: len(response) // 2])
                pipe.flush()
                os._exit(1)

            pickle.dump = send_half
        return bytes(1_000_000)

    assert len(worker_pool.run_task(crash_once_while_sending)) == 1_000_000


def test_run_task_replaces_workers_killed_while_idle(worker_pool):
    worker_pool.run_task(os.getpid)
    killed_pids = worker_pool.worker_pids
    for pid in killed_pids:
        os.kill(pid, signal.SIGKILL)
    assert worker_pool.run_task(os.getpid) not in killed_pids


@pytest.mark.slow
def test_run_task_succeeds_if_max_attempts_workers_died_while_idle(tmp_path):
    def wait_for_all_workers():
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < MAX_ATTEMPTS:
            time.sleep(0.005)

    with WorkerPool(MAX_ATTEMPTS) as pool:
        list(pool.run_tasks([wait_for_all_workers] * MAX_ATTEMPTS))
        killed_pids = pool.worker_pids
        for pid in killed_pids:
            os.kill(pid, signal.SIGKILL)
        assert pool.run_task(os.getpid) not in killed_pids
        assert len(pool.worker_pids) == MAX_ATTEMPTS


@pytest.mark.slow
def test_run_task_stops_after_max_attempts(worker_pool, tmp_path):
    def crash_always():
        (tmp_path / str(os.getpid())).touch()
        os._exit(1)

    with pytest.raises(WorkerCrashError) as error_info:
        worker_pool.run_task(crash_always)
    assert error_info.value.attempt_count == MAX_ATTEMPTS
    assert len(list(tmp_path.iterdir())) == MAX_ATTEMPTS


def test_run_task_raises_if_workers_cannot_start(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "invalid")  # The interpreter exits at startup.
    with WorkerPool(2) as pool, pytest.raises(WorkerCrashError):
        pool.run_task(os.getpid)


def test_run_task_rejects_worker_of_other_version(monkeypatch):
    monkeypatch.setattr(rts_arena, "__version__", "0.0.0")
    with WorkerPool(2) as pool, pytest.raises(UserError, match=r"0\.0\.0"):
        pool.run_task(os.getpid)


def test_run_tasks_yields_in_completion_order(worker_pool, tmp_path):
    tasks = [create_blocking_task(tmp_path / "release", "slow"), lambda: "fast"]
    completed_tasks = worker_pool.run_tasks(tasks)
    assert next(completed_tasks) == (tasks[1], "fast")
    (tmp_path / "release").touch()
    assert list(completed_tasks) == [(tasks[0], "slow")]


def test_run_tasks_requests_task_only_for_idle_worker(worker_pool):
    tasks = iter([os.getpid] * 10)
    next(worker_pool.run_tasks(tasks))
    assert len(list(tasks)) >= 10 - worker_pool.worker_count


def test_run_tasks_waits_for_result_when_no_task_is_ready(worker_pool):
    results = []

    def generate_dependent_tasks():
        yield lambda: 20
        while not results:
            yield None
        yield lambda first_result=results[0]: first_result + 1

    for _, result in worker_pool.run_tasks(generate_dependent_tasks()):
        results.append(result)
    assert results == [20, 21]


def test_run_tasks_discards_results_of_abandoned_call(worker_pool, tmp_path):
    for _ in worker_pool.run_tasks([create_blocking_task(tmp_path / "release", 0), lambda: 1]):
        break
    (tmp_path / "release").touch()
    assert [result for _, result in worker_pool.run_tasks([lambda: 2] * 3)] == [2] * 3


@given(st.lists(st.sampled_from([0, 0, 0, 0.003]), max_size=20))
def test_run_tasks_in_order_preserves_order(worker_pool, durations_s):
    tasks = (
        lambda index=index, duration_s=duration_s: time.sleep(duration_s) or index
        for index, duration_s in enumerate(durations_s)
    )
    assert list(worker_pool.run_tasks_in_order(tasks)) == list(range(len(durations_s)))


def test_run_tasks_in_order_limits_lookahead(worker_pool, tmp_path):
    max_lookahead = LOOKAHEAD_PER_WORKER * worker_pool.worker_count
    paths = [tmp_path / str(index) for index in range(1, 3 * max_lookahead)]
    wait_for_lookahead = create_blocking_task(paths[max_lookahead - 2])

    def count_later_tasks():
        wait_for_lookahead()
        time.sleep(0.1)  # Lets any task beyond the limit run.
        return len(list(tmp_path.iterdir()))

    results = list(
        worker_pool.run_tasks_in_order([count_later_tasks, *(path.touch for path in paths)])
    )
    assert results[0] == max_lookahead - 1


@pytest.mark.slow
def test_script_without_main_guard_runs_once(tmp_path):
    source = """
        def get_answer():
            return 42
        with WorkerPool(2) as pool:
            print(pool.run_task(get_answer))
    """
    with start_script(tmp_path, source) as process:
        assert process.communicate(timeout=60) == ("42\n", "")


@pytest.mark.slow
def test_task_output_goes_to_stderr(tmp_path):
    source = """
        with WorkerPool(2) as pool:
            pool.run_task(lambda: print("Python") or os.write(1, b"native"))
    """
    with start_script(tmp_path, source) as process:
        stdout, stderr = process.communicate(timeout=60)
    assert stdout == ""
    assert stderr == "Python\nnative"


@pytest.mark.slow
def test_workers_do_not_import_from_working_directory(tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit('imported from the working directory')")
    with start_script(tmp_path, "print(WorkerPool(2).run_task(int))") as process:
        assert process.communicate(timeout=60) == ("0\n", "")


@pytest.mark.slow
def test_busy_worker_exits_when_parent_is_killed(tmp_path):
    source = "WorkerPool(2).run_task(lambda: print(os.getpid()) or time.sleep(120))"
    with start_script(tmp_path, source) as process:
        worker_pid = int(process.stderr.readline())
        process.kill()
        wait_until(lambda: not is_process_alive(worker_pid))
        assert process.stderr.read() == ""


@pytest.mark.slow
def test_handled_ctrl_c_lets_running_task_finish(tmp_path):
    source = """
        def wait_for_interrupt():
            print("started")
            while not os.path.exists("interrupted"):
                time.sleep(0.005)
            return "finished"
        signal.signal(signal.SIGINT, lambda *_: os.mkdir("interrupted"))
        with WorkerPool(2) as pool:
            print(pool.run_task(wait_for_interrupt))
    """
    with start_script(tmp_path, source) as process:
        assert process.stderr.readline() == "started\n"
        os.killpg(process.pid, signal.SIGINT)  # A terminal signals the whole process group.
        assert process.communicate(timeout=60) == ("finished\n", "")


@pytest.mark.slow
def test_unhandled_ctrl_c_kills_busy_worker(tmp_path):
    source = """
        with WorkerPool(2) as pool:
            pool.run_task(lambda: print(os.getpid()) or time.sleep(120))
    """
    with start_script(tmp_path, source) as process:
        worker_pid = int(process.stderr.readline())
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
    assert not is_process_alive(worker_pid)

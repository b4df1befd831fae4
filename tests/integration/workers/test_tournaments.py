import os
import signal

import pytest

from rts_arena.arena import LocalArena, Plan
from rts_arena.workers.pool import WorkerPool
from tests.support.files import get_stored_games, write_bot_file
from tests.support.processes import run_rts_in_process


@pytest.mark.slow
def test_tournament_games_are_unchanged_by_killed_workers(tmp_path, caplog):
    agents = ["random", "hunter", "rusher", write_bot_file(tmp_path / "bot.py")]
    killed_pids = []

    def kill_workers_once(report):
        if report.games and not killed_pids:
            killed_pids.extend(parallel_pool.worker_pids)
            for pid in killed_pids:
                os.kill(pid, signal.SIGKILL)

    with LocalArena() as arena, WorkerPool(2) as parallel_pool, WorkerPool(1) as serial_pool:
        arena.play(
            Plan(name="parallel", agents=agents, games=300), kill_workers_once, parallel_pool
        )
        arena.play(Plan(name="serial", agents=agents, games=300), worker_pool=serial_pool)
        parallel_games = get_stored_games(arena, "parallel")
        assert len(parallel_games) == 1800
        assert parallel_games == get_stored_games(arena, "serial")
    assert "A worker was lost" in caplog.text


@pytest.mark.parametrize(
    ("flags", "expected_in_message"),
    [(["--ray", "auto"], "HOST:PORT"), (["--workers", "2", "--arena", "127.0.0.1:1"], "--arena")],
)
def test_tournament_command_rejects_invalid_worker_flags(flags, expected_in_message):
    process = run_rts_in_process("tournament", "random", "idle", *flags)
    assert process.returncode == 2
    assert expected_in_message in process.stderr
    assert process.stderr.count("\n") == 1

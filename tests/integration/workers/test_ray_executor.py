import json
import socket
import subprocess

import pytest

from rts_arena.arena import LocalArena
from rts_arena.league.training.state import list_league_names, read_league_state
from tests.support.files import SMALL_LEAGUE_SETTINGS, get_stored_games
from tests.support.processes import (
    RTS_EXECUTABLE,
    format_flags,
    read_json_forked,
    run_rts_forked,
    wait_until,
)
from tests.support.ray_cluster import start_ray_cluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with start_ray_cluster() as cluster:
        yield cluster


def run_with_node_failure(cluster, arguments, has_progress):
    """Run a command on `cluster`, kill a node when `has_progress()` is true, and expect success."""
    command = [RTS_EXECUTABLE, *arguments, "--json", "--ray", cluster.address]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            wait_until(has_progress, timeout_s=120)
            with cluster.kill_second_node():
                stdout, stderr = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == 0, stderr
    assert "A worker was lost" in stderr
    assert json.loads(stdout)["state"] == "finished"  # Ray's own warnings must not be on stdout.


def test_tournament_games_are_unchanged_by_node_failure(cluster):
    arguments = ["tournament", "ddqn", "hunter", "random", "--games", "1000", "--name"]
    read_json_forked(*arguments, "local", "--workers", "2")
    with LocalArena() as arena:
        run_with_node_failure(cluster, [*arguments, "ray"], lambda: get_stored_games(arena, "ray"))
        assert get_stored_games(arena, "ray") == get_stored_games(arena, "local")


def test_league_finishes_after_node_failure(cluster):
    run_with_node_failure(
        cluster,
        ["league", "train", *format_flags(SMALL_LEAGUE_SETTINGS), "--steps", "200000"],
        lambda: list_league_names() and read_league_state("duel").budget_usage.steps,
    )
    assert read_league_state("duel").champion


def test_record_command_runs_on_cluster(cluster, tmp_path):
    flags = "--games", 8, "--out", tmp_path / "games.npz", "--ray", cluster.address
    assert read_json_forked("record", "hunter", *flags)["games"] == 8


def test_record_command_rejects_address_without_cluster(tmp_path):
    with socket.socket() as reserved_port:  # Bound but not listening, so it refuses connections.
        reserved_port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved_port.getsockname()[1]}"
        process = run_rts_forked(
            "record", "hunter", "--out", tmp_path / "games.npz", "--ray", address
        )
    assert process.returncode == 2
    assert f"no Ray cluster is listening at {address}" in process.stderr

"""A file size limit simulates a full disk: a write fails partway, with an `OSError`."""

import json
import subprocess

import pytest

from rts_arena.arena import LocalArena
from tests.support.processes import (
    COMMAND_TIMEOUT_S,
    build_command_with_setup,
    build_file_size_limit_code,
    read_json_in_process,
    run_rts_in_process,
)

pytestmark = pytest.mark.slow


def run_with_size_limit(command, working_directory, limit_bytes, stdout=subprocess.PIPE):
    """Run `command`, and check that it fails with exit status 2 and no traceback."""
    process = subprocess.run(
        [*build_command_with_setup(build_file_size_limit_code(limit_bytes)), *command.split()],
        cwd=working_directory,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        timeout=COMMAND_TIMEOUT_S,
    )
    assert process.returncode == 2, process.stderr
    assert "Traceback" not in process.stderr
    return process


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "record random --games 20 --out a.npz",
        "match hunter idle --games 2 --gif a.gif",
        "train ppo --steps 1 --games 4 --out a.safetensors",
    ],
)
def test_failed_write_preserves_existing_files(command, tmp_path):
    assert run_rts_in_process(*command.split(), cwd=tmp_path).returncode == 0
    original_files = read_files(tmp_path)
    assert "cannot write a." in run_with_size_limit(command, tmp_path, limit_bytes=5000).stderr
    assert read_files(tmp_path) == original_files


def test_match_prints_result_when_gif_write_fails(tmp_path):
    process = run_with_size_limit(
        "match hunter idle --games 2 --json --gif a.gif", tmp_path, limit_bytes=5000
    )
    assert json.loads(process.stdout)["games"] == 2


def test_failed_stdout_write_is_reported_on_one_line(tmp_path):
    with (tmp_path / "result").open("w") as stdout:
        process = run_with_size_limit(
            "match hunter idle --games 2", tmp_path, limit_bytes=10, stdout=stdout
        )
    assert process.stderr.endswith("rts: cannot write the result: File too large\n")


def test_tournament_resumes_after_disk_was_full(tmp_path):
    command = "tournament hunter random --games 4000 --concurrent 64 --workers 1 --name t"
    read_json_in_process("tournament", "idle", "random", "--games", 2)
    assert "disk is full" in run_with_size_limit(command, tmp_path, limit_bytes=600_000).stderr
    assert read_json_in_process(*command.split())["games"] == 4000
    with LocalArena() as arena:
        assert arena.store.fetch_value("PRAGMA integrity_check") == "ok"
        assert arena.leaderboard().games == 4002

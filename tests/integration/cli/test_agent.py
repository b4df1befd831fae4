"""`rts agent`."""

import signal

import pytest

from rts_arena.arena import Clock, play_match
from rts_arena.trainers.learners import train
from tests.support.files import save_noisy_checkpoint, write_bot_file
from tests.support.processes import read_json_in_process, run_rts_in_process, start_rts

pytestmark = pytest.mark.slow


@pytest.fixture
def registered_agent(tmp_path):
    """Register a checkpoint under the name `mine`."""
    read_json_in_process(
        "agent", "add", "mine", save_noisy_checkpoint(tmp_path / "a.safetensors", 1)
    )


def test_new_escapes_name_that_terminal_cannot_encode(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    with start_rts("agent", "new", "é.py", cwd=tmp_path) as (_, first_line):
        assert "Wrote \\xe9.py" in first_line


def test_serve_plays_until_sigterm():
    with start_rts("agent", "serve", "hunter", "--port", 0) as (service, first_line):
        address = first_line.split()[-1]
        assert address.startswith("grpc://127.0.0.1:")
        assert (
            read_json_in_process("match", address, "idle", "--games", 4)["agents"][0]["wins"] == 4
        )
        service.terminate()
        assert service.wait(timeout=60) == 0


def test_serve_stops_while_bot_is_blocked(tmp_path):
    bot_path = write_bot_file(tmp_path / "blocked.py", "while True: pass")
    with start_rts("agent", "serve", bot_path, "--port", 0) as (service, first_line):
        clock = Clock(deadline_ms=500, bank_ms=0)
        result = play_match([first_line.split()[-1], "idle"], games=1, clock=clock)
        assert result.standings[0].forfeits_by_cause == {"timeout": 1}
        service.send_signal(signal.SIGINT)
        assert service.wait(timeout=60) == 0


@pytest.mark.usefixtures("registered_agent")
class TestRegisteredName:
    def test_eval_accepts_name(self):
        assert read_json_in_process("eval", "mine", "--episodes", 20)["win_rate"] > 0.5

    def test_record_accepts_versioned_name_case_insensitively(self, tmp_path):
        result = read_json_in_process("record", "Mine@1", "--games", 2, cwd=tmp_path)
        assert result["agents"][0]["name"] == "Mine@1"

    def test_train_accepts_name_as_opponent(self, tmp_path):
        run = train("ppo", tmp_path / "b.safetensors", steps=300, games=8, opponents="mine")
        assert run.steps >= 300

    def test_match_suggests_name_for_typo(self):
        assert "'mine'" in run_rts_in_process("match", "mien", "idle").stderr

    def test_list_shows_removed_agent_only_with_retired_flag(self):
        assert run_rts_in_process("agent", "remove", "mine").returncode == 0
        assert read_json_in_process("agent", "list")["agents"] == []
        assert run_rts_in_process("agent", "list", "--retired").stdout.split()[-1] == "retired"

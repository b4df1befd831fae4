"""`rts match` and `rts eval`."""

import json

import pytest
from PIL import Image

from tests.support.files import write_bot_file
from tests.support.processes import read_json_in_process, run_rts_forked, run_rts_in_process


def test_match_lists_agents_in_argument_order():
    result = read_json_in_process("match", "idle", "hunter", "--games", 10)
    assert result["games"] == 10
    assert result["decisions_per_s"] > 0
    idle, hunter = result["agents"]
    assert idle.items() >= {"name": "idle", "wins": 0, "losses": 10, "score": 0}.items()
    assert hunter.items() >= {"name": "hunter", "wins": 10, "losses": 0, "score": 1}.items()
    for agent in result["agents"]:
        assert agent["draws"] == 0
        assert agent["forfeits"] == 0


@pytest.mark.slow
def test_match_saves_gif(tmp_path):
    gif_path = tmp_path / "a b" / "é.gif"
    read_json_in_process("match", "idle", "hunter", "--games", 10, "--gif", gif_path)
    with Image.open(gif_path) as gif:
        assert gif.n_frames > 10


@pytest.mark.slow
def test_match_plays_complete_rounds_by_default():
    assert (
        read_json_in_process("match", "idle", "random", "hunter", "--map", "oasis")["games"] == 99
    )


def test_match_runs_sprt_if_any_sprt_flag_is_set():
    assert (
        read_json_in_process("match", "hunter", "idle", "--elo1", 200)["sprt"]["verdict"]
        == "stronger"
    )


@pytest.mark.slow
def test_match_reports_forfeits_with_escaped_name(tmp_path):
    bot_path = write_bot_file(tmp_path / "[red]\x1b[2J.py", "return 7")
    process = run_rts_in_process("match", bot_path, "idle", "--games", 4)
    assert process.returncode == 0
    assert "[red]\\x1b[2J.py forfeited 4 by illegal reply" in process.stdout
    assert "\x1b" not in process.stdout


@pytest.mark.slow
def test_match_keeps_bot_output_out_of_stdout(tmp_path):
    bot_path = write_bot_file(tmp_path / "bot.py", "print('acting')", "os.write(1, b'imported ')")
    process = run_rts_forked("match", bot_path, "idle", "--games", 2, "--in-process", "--json")
    assert json.loads(process.stdout)["games"] == 2
    assert {"imported", "acting"} <= set(process.stderr.split())


@pytest.mark.slow
def test_eval_reports_mean_return_with_standard_error():
    result = read_json_in_process("eval", "random", "--scenario", "harvest", "--episodes", 500)
    assert result["mean_return"] == pytest.approx(-154.6, abs=4 * result["stderr"])
    assert 2 < result["stderr"] < 5
    assert result["win_rate"] == 0
    assert result["gathered"] > 5


def test_eval_names_opponent_in_text_output():
    lines = run_rts_in_process(
        "eval", "hunter", "--opponent", "idle", "--episodes", 4
    ).stdout.splitlines()
    assert lines[0] == "hunter against idle, 4 episodes of duel"
    assert "win rate     100.0%" in lines


def test_match_accepts_seed_above_int64_range():
    assert (
        read_json_in_process("match", "idle", "idle", "--games", 2, "--seed", 2**64)["seed"]
        == 2**64
    )

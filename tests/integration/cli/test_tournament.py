"""`rts tournament`, and the commands that read or change its stored games."""

import csv

import pytest
from PIL import Image

from tests.support.files import write_bot_file
from tests.support.processes import read_json_in_process, run_rts_in_process

TOURNAMENT_COMMAND = ["tournament", "idle", "hunter", "random", "--games", 20, "--name", "cup"]


@pytest.fixture
def report():
    """Play and store the tournament `cup`, and return its JSON report."""
    return read_json_in_process(*TOURNAMENT_COMMAND)


def test_tournament_lists_ratings_best_first(report):
    assert report["games"] == 60
    assert report["ratings"][0]["name"] == "hunter"
    for rating in report["ratings"]:
        assert rating["low"] <= rating["elo"] <= rating["high"]


def test_tournament_plays_nothing_when_repeated(report):
    assert read_json_in_process(*TOURNAMENT_COMMAND) == report


def test_follow_prints_report_of_finished_tournament(report):
    assert read_json_in_process("follow", "cup") == report


def test_leaderboard_has_ratings_of_the_only_tournament(report):
    assert read_json_in_process("leaderboard")["ratings"] == report["ratings"]


@pytest.mark.usefixtures("report")
def test_strike_excludes_games_until_undone():
    assert run_rts_in_process("strike", "cup").returncode == 0
    assert read_json_in_process("leaderboard")["games"] == 0
    assert run_rts_in_process("strike", "cup", "--undo").returncode == 0
    assert read_json_in_process("leaderboard")["games"] > 0


@pytest.mark.usefixtures("report")
def test_games_lists_only_ids_below_before_flag():
    games = read_json_in_process("games", "--before", 10, "--limit", 3)["games"]
    assert [game["id"] for game in games] == [9, 8, 7]


@pytest.mark.slow
def test_leaderboard_csv_escapes_formula_in_name(tmp_path):
    write_bot_file(tmp_path / "=1+1.py")
    read_json_in_process("match", "=1+1.py", "hunter", "--store", "--games", 2, cwd=tmp_path)
    rows = list(
        csv.DictReader(run_rts_in_process("leaderboard", "--csv", "--payoff").stdout.splitlines())
    )
    assert [row["name"] for row in rows] == ["hunter", "'=1+1.py"]
    assert [row["nash"] for row in rows] == ["1.0", "0.0"]
    assert float(rows[1]["elo"]) < 0


@pytest.mark.slow
def test_replay_renders_saved_file_without_store(tmp_path, monkeypatch):
    read_json_in_process("tournament", "hunter", "idle", "--games", 2)
    assert run_rts_in_process("replay", 2, "--save", "a.replay", cwd=tmp_path).returncode == 0
    monkeypatch.setenv("RTS_HOME", str(tmp_path / "empty"))
    assert (
        "idle v hunter: hunter won" in run_rts_in_process("replay", "a.replay", cwd=tmp_path).stdout
    )
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames > 5

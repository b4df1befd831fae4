import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

from rts_arena.common.errors import UserError
from rts_arena.league.training.state import (
    FILE_NAME,
    get_league_directory,
    list_league_names,
    read_league_state,
    save_league,
)
from rts_arena.trainers.league.train import LeagueLockedError, LeagueMismatchError, train_league
from tests.support.files import SMALL_LEAGUE_SETTINGS, write_file
from tests.support.league import read_head_weights, train_small_league, train_small_league_in
from tests.support.league_states import build_league_state
from tests.support.processes import (
    RTS_EXECUTABLE,
    format_flags,
    read_json_in_process,
    run_rts_in_process,
    wait_until,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained_league(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("league")
    return train_small_league_in(data_directory, "first"), data_directory


@pytest.fixture
def finished_state(trained_league, home):
    """The league `first`, with a copy of its files in this test's data directory."""
    state, data_directory = trained_league
    shutil.copytree(data_directory, home, dirs_exist_ok=True)
    return state


def get_player_names(state):
    return [player.name for player in state.players]


def get_opponent_names(state):
    return [set(learner.win_rates.totals) for learner in state.learners]


@pytest.mark.usefixtures("finished_state")
def test_train_league_is_deterministic():
    train_small_league("second")
    assert np.array_equal(read_head_weights("first-main"), read_head_weights("second-main"))


def test_train_league_leaves_finished_league_unchanged(finished_state):
    assert train_small_league("first") == finished_state


def test_train_league_extends_finished_league_with_larger_budget(finished_state):
    names_before = get_player_names(finished_state)
    names_after = get_player_names(train_small_league("first", steps=40_000))
    assert len(names_after) > len(names_before)
    assert names_after[: len(names_before)] == names_before


@pytest.mark.usefixtures("finished_state")
def test_train_league_rejects_changed_setting():
    with pytest.raises(LeagueMismatchError, match="--periods 2") as error_info:
        train_small_league("first", periods=3)
    assert error_info.value.value == {"periods": 2}


def test_train_league_with_self_matchmaking_trains_one_main_agent():
    state = train_small_league(matchmaking="self")
    assert get_opponent_names(state) == [{"duel-main"}]
    assert state.champion == state.players[-1].name


@pytest.mark.usefixtures("finished_state")
def test_train_league_with_fixed_matchmaking_trains_checkpoint_against_fixed_player():
    state = train_small_league(matchmaking="fixed", fixed="first-champion", start="first-start")
    assert get_opponent_names(state) == [{"first-champion@1"}]
    assert np.array_equal(read_head_weights("first-start"), read_head_weights("duel-start"))


def test_train_league_with_full_fixed_share_plays_only_fixed_players():
    state = train_small_league(fixed_share=1, main_exploiters=0, league_exploiters=0)
    assert get_opponent_names(state) == [{"rusher@1"}]


def test_train_league_warns_about_untrained_learners(caplog):
    train_small_league(steps=1)
    assert "duel-main-exploiter, duel-league-exploiter" in caplog.text


def test_train_league_reads_config_file(tmp_path):
    text = "name: custom\r\nFixed: [idle, random]\r\nsteps: 1e0\r\n"
    config_path = write_file(tmp_path / "league.yaml", text)
    state = train_league(config=config_path, workers=1, scenario="duel", teacher_games=1)
    assert state.name == "custom"
    assert get_player_names(state)[:2] == ["idle@1", "random@1"]


@pytest.mark.parametrize(
    ("overrides", "expected_in_message"),
    [
        ({"scenario": "ffa"}, "two seats.*ffa"),
        ({"fixed": "rsher"}, "'rsher'.*'rusher'"),
        ({"teachers": "hunter"}, "hunter.*orders"),
        ({"teachers": ""}, "--teachers"),
        ({"start": "ddqn"}, "ddqn.*shape"),
        ({"matchmaking": "fixed", "fixed": ""}, "--fixed"),
        ({"name": "../a"}, r"\.\./a"),
        ({"workers": 0}, "workers.*got 0"),
    ],
)
def test_train_league_saves_nothing_for_invalid_settings(overrides, expected_in_message):
    with pytest.raises(UserError, match=expected_in_message):
        train_small_league(**overrides)
    assert list_league_names() == []


def test_train_league_rejects_corrupt_file():
    path = get_league_directory("duel") / FILE_NAME
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps("nonsense"))
    with pytest.raises(UserError) as error_info:
        train_small_league()
    assert error_info.value.source_name == str(path)


def test_status_command_rejects_newer_format():
    save_league(build_league_state(["start"]).model_copy(update={"format_version": 2}), {})
    assert "newer version" in run_rts_in_process("league", "status").stderr


def test_train_league_continues_after_worker_is_killed(caplog):
    trainers, killed_pids = [], []

    def kill_worker_once(state):
        if state.learners[0].steps and not killed_pids:
            killed_pids.append(trainers[0].worker_pool.worker_pids[0])
            os.kill(killed_pids[0], signal.SIGKILL)

    state = train_small_league(workers=2, on_start=trainers.append, on_progress=kill_worker_once)
    assert f"worker process {killed_pids[0]}" in caplog.text
    assert state.champion


def test_train_league_resumes_after_process_is_killed():
    settings = SMALL_LEAGUE_SETTINGS | {"periods": 40, "minutes": 1, "workers": 2}
    with subprocess.Popen([RTS_EXECUTABLE, "league", "train", *format_flags(settings)]) as process:
        try:
            wait_until(
                lambda: list_league_names() and len(read_league_state("duel").players) > 4,
                timeout_s=120,
            )
            with pytest.raises(LeagueLockedError):
                train_small_league()
        finally:
            process.kill()
    killed_state = read_league_state("duel")
    assert read_json_in_process("league", "status")["state"] == "stopped"
    state = train_small_league(periods=40, steps=killed_state.budget_usage.steps + 30_000)
    assert get_player_names(state)[: len(killed_state.players)] == get_player_names(killed_state)
    assert state.learners[0].steps > killed_state.learners[0].steps
    assert all(player.evaluated for player in state.players[1:])

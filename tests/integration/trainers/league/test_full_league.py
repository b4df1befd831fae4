"""Properties of one league that trains long enough for several snapshots of each role."""

import shutil

import numpy as np
import pytest
from PIL import Image

from rts_arena.arena import LocalArena, Plan
from rts_arena.league.training.status import LeagueStatus
from tests.support.league import read_head_weights, train_small_league_in
from tests.support.processes import read_json_in_process, run_rts_in_process

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained_league(tmp_path_factory):
    """The final state, and the data directory."""
    data_directory = tmp_path_factory.mktemp("league")
    return train_small_league_in(data_directory, steps=150_000, periods=4), data_directory


@pytest.fixture
def state(trained_league, home):
    """The final state, with a copy of the league's files in this test's data directory."""
    state, data_directory = trained_league
    shutil.copytree(data_directory, home, dirs_exist_ok=True)
    return state


@pytest.fixture
def status(state):
    return LeagueStatus.from_state(state)


@pytest.fixture
def learners_by_role(status):
    return {learner.role: learner for learner in status.learners}


def test_each_role_is_snapshotted_on_its_schedule(learners_by_role):
    assert learners_by_role["main"].snapshots >= 4
    assert 1 <= learners_by_role["main-exploiter"].snapshots < 4
    assert learners_by_role["league-exploiter"].snapshots >= 3


def test_nash_mixture_sums_to_one(status):
    assert sum(player.nash for player in status.players) == pytest.approx(1)


def test_every_player_is_evaluated(status):
    for player in status.players:
        assert player.games > 0
        assert player.builds["peasant"] > 0


def test_main_agent_gets_main_share_of_steps(status, learners_by_role):
    assert learners_by_role["main"].steps / status.steps == pytest.approx(0.7, abs=0.03)


def test_main_exploiter_plays_only_main_agent(learners_by_role):
    main_names = {"duel-main", *(f"duel-main@{version}" for version in range(9))}
    assert set(learners_by_role["main-exploiter"].win_rates) <= main_names


def test_main_exploiter_is_reset_after_each_snapshot(state, learners_by_role):
    snapshot_count = learners_by_role["main-exploiter"].snapshots
    assert state.get_learner("duel-main-exploiter").reset_count == snapshot_count
    snapshot_weights = read_head_weights("duel-main-exploiter@1")
    assert not np.array_equal(snapshot_weights, read_head_weights("duel-start"))


def test_snapshots_are_registered_with_their_parents(state):
    with LocalArena() as arena:
        parents = {agent.label: agent.parent for agent in arena.agents()}
    assert parents["duel-main@1"] == "duel-start@1"
    assert parents["duel-main@2"] == "duel-main@1"
    assert parents["duel-main-exploiter@1"] == "duel-start@1"
    assert parents["duel-champion@1"] == state.champion


@pytest.mark.usefixtures("state")
def test_champion_beats_random_in_tournament():
    with LocalArena() as arena:
        report = arena.play(Plan(agents=["duel-champion", "random"], games=20))
    assert report.agents[0].score > 0.7


def test_status_command_reports_champion_as_json(state):
    output = read_json_in_process("league", "status")
    assert output["state"] == "finished"
    assert output["champion"] == state.champion


def test_status_command_accepts_uppercase_league_name(state):
    assert f"champion is {state.champion}" in run_rts_in_process("league", "status", "DUEL").stdout


@pytest.mark.usefixtures("state")
def test_status_command_writes_report_image(tmp_path):
    read_json_in_process("league", "status", "--report", tmp_path / "report.png")
    with Image.open(tmp_path / "report.png") as image:
        assert image.width > 1000

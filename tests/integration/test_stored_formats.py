"""Files that version 1 of each format wrote must stay readable. They are never regenerated."""

import shutil

import pytest

from rts_arena.agents.checkpoint import read_header
from rts_arena.arena import LocalArena, Plan, Replay, play_match
from rts_arena.game import load_scenario
from rts_arena.league.training.state import read_league_state
from rts_arena.league.training.status import LeagueStatus
from rts_arena.trainers.data.dataset import Dataset
from rts_arena.trainers.learners import train
from tests.support.files import STORED_DIRECTORY

DEFEATED_COLUMN = 6  # In the `players` table of a version 1 `units` observation.


@pytest.fixture(autouse=True)
def use_copy_of_stored_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED_DIRECTORY, tmp_path / "stored"))
    monkeypatch.setenv("RTS_HOME", "home")


@pytest.fixture
def arena():
    with LocalArena() as arena:
        yield arena


def test_scenario_loads_with_its_map():
    scenario = load_scenario("scenario.yaml")
    assert scenario.map.spawns == [(1, 1), (4, 3)]
    assert scenario.options.start_gold == 900


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent", ["ddqn.safetensors", "dt.safetensors", "combined.yaml", "kept-champion"]
)
def test_agent_plays_without_forfeit(agent):
    """The golden tests check which actions the checkpoints take."""
    result = play_match([agent, "idle"], "scenario.yaml", games=2, in_process=True)
    assert result.standings[0].forfeits == 0
    assert result.standings[1].forfeits == 0
    assert result.steps.min() > 1


@pytest.mark.slow
def test_unfinished_training_run_resumes():
    saved_step_count, initial_step_counts = read_header("ddqn.safetensors").steps, []
    run = train(
        "ddqn",
        "ddqn.safetensors",
        on_start=lambda run: initial_step_counts.append(run.steps),
        scenario="scenario.yaml",
        width=2,
        steps=4000,
    )
    assert initial_step_counts == [saved_step_count]
    assert 0 < saved_step_count < run.steps


def test_dataset_episodes_match_index():
    with Dataset("games.npz") as dataset:
        assert len(dataset) == 2
        assert [len(episode.actions) for episode in dataset] == dataset.games["steps"].tolist()


@pytest.mark.parametrize("file_name", ["game.replay", "fog.replay"])
def test_replay_ends_with_one_defeated_player(file_name):
    *_, final_frame = Replay.read(file_name).scenes()
    assert final_frame["players"][:, DEFEATED_COLUMN].sum() == 1


def test_tournament_file_resumes_finished_tournament(arena):
    stored_games = arena.games(limit=100)
    assert len(stored_games) == 4
    assert arena.play(Plan.read("tournament.yaml")).games == 4
    assert arena.games(limit=100) == stored_games


def test_store_provides_leaderboard(arena):
    assert arena.leaderboard("scenario.yaml").ratings[0].name == "hunter"


def test_store_provides_replay(arena):
    assert len(list(arena.replay(1).scenes())) > 1


def test_league_status_reports_stored_champion():
    assert LeagueStatus.from_state(read_league_state("kept")).champion == "kept-main@1"

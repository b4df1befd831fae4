"""The macro bots and the tactician, in matches, tournaments and datasets."""

import numpy as np
import pytest

from rts_arena.agents.scripted import FULL_GAME_SCRIPTS
from rts_arena.agents.scripted.macro_bots import MACRO_BOT_PARAMETERS
from rts_arena.arena import LocalArena, Plan, play_match
from rts_arena.game import load_scenario
from rts_arena.trainers.data.dataset import Dataset
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.learners import train
from tests.support.files import write_file

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tactician_match():
    return play_match(["tactician", "greedy"], "skirmish", games=60)


@pytest.fixture(scope="module")
def fog_tournament(tmp_path_factory):
    """The report and the first replay of a five-player free-for-all with fog."""
    directory = tmp_path_factory.mktemp("fog")
    scenario = write_file(directory / "fog.yaml", "base: ffa\noptions: {fog: true}")
    agents = ["archer", "pusher", "tactician", "random", "idle"]
    with LocalArena(directory) as arena:
        return arena.play(Plan(agents=agents, scenario=scenario, seats=5, games=5)), arena.replay(1)


@pytest.fixture(scope="module")
def rusher_dataset_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("dataset") / "rusher.npz"
    record_dataset(["rusher"], path, "skirmish", game_count=4, opponent="idle")
    return path


@pytest.mark.parametrize("name", FULL_GAME_SCRIPTS)
def test_script_beats_random(name):
    standing = play_match([name, "random"], "skirmish", games=20).standings[0]
    assert standing.score >= 0.9
    assert standing.forfeits == 0


@pytest.mark.parametrize("name", MACRO_BOT_PARAMETERS)
def test_macro_bot_wins_on_small_map(name):
    assert play_match([name, "idle"], "duel", games=20).standings[0].score >= 0.95


@pytest.mark.parametrize(
    ("winner", "loser"), [("rusher", "turtle"), ("turtle", "pusher"), ("pusher", "rusher")]
)
def test_macro_bots_are_intransitive(winner, loser):
    assert play_match([winner, loser], "skirmish", games=200).standings[0].score > 0.5


def test_tactician_beats_macro_bot(tactician_match):
    assert tactician_match.standings[0].score > 0.5


def test_tactician_is_independent_of_batch(tactician_match):
    sequential_match = play_match(["tactician", "greedy"], "skirmish", games=2, concurrent=1)
    assert np.array_equal(sequential_match.gathered, tactician_match.gathered[:2])


def test_free_for_all_with_fog_ranks_agents(fog_tournament):
    report, _ = fog_tournament
    mean_ranks = [standing.mean_place for standing in report.agents]
    assert mean_ranks[0] < mean_ranks[-1]


def test_free_for_all_replay_stores_generated_map(fog_tournament):
    _, replay = fog_tournament
    assert len(replay.scenario.map) == 32
    assert replay.scenario.maps is None
    assert len(list(replay.scenes(every=10**6))) == 2


def test_macro_dataset_uses_overview_on_training_maps(rusher_dataset_path):
    with Dataset(rusher_dataset_path) as dataset:
        assert dataset.header.observation == "overview"
        assert dataset.scenario.maps == "training"


def test_macro_dataset_stores_masks_from_before_action(rusher_dataset_path):
    with Dataset(rusher_dataset_path) as dataset:
        for episode in dataset:
            assert episode.masks[range(len(episode.actions)), episode.actions].all()


@pytest.mark.parametrize("learner", ["dt", "ppo"])
def test_macro_checkpoint_plays_another_map(learner, rusher_dataset_path, tmp_path):
    settings = {
        "dt": {"dataset": str(rusher_dataset_path)},
        "ppo": {"scenario": "skirmish", "games": 8},
    }[learner]
    run = train(learner, tmp_path / "net.safetensors", steps=500, **settings)
    result = play_match([run.out, "rusher", "idle"], load_scenario("ffa", "crown"), games=1)
    assert result.steps[0, 0] > 1
    assert not result.forfeited.any()

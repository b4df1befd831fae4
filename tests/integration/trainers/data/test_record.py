import gymnasium
import numpy as np
import pytest

from rts_arena.game import Outcome, Plane, UserError
from rts_arena.trainers.data.dataset import Dataset
from rts_arena.trainers.data.record import record_dataset
from rts_arena.workers.pool import WorkerPool
from tests.support.arrays import assert_arrays_equal
from tests.support.datasets import read_episodes
from tests.support.files import write_bot_file, write_file
from tests.support.processes import read_json_in_process

pytestmark = pytest.mark.slow

HARVEST_STEPS = 200
HARVEST_GAMES = 12
BASIC_NOOP = 5


@pytest.fixture
def path(tmp_path):
    return tmp_path / "games.npz"


@pytest.fixture(scope="module")
def harvest_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("datasets") / "harvest.npz"
    record_dataset(["random"], path, "harvest", game_count=HARVEST_GAMES)
    return path


def test_record_dataset_matches_environment(harvest_path):
    env = gymnasium.make("RTSArena/Harvest-v0")  # It is deterministic, so the seed is irrelevant.
    for episode in read_episodes(harvest_path):
        observation, info = env.reset(seed=0)
        for step_index in range(HARVEST_STEPS + 1):
            recorded = {name: array[step_index] for name, array in episode.observations.items()}
            assert_arrays_equal(recorded, observation)
            assert np.array_equal(episode.masks[step_index], info["action_mask"])
            if step_index < HARVEST_STEPS:
                observation, reward, _, _, info = env.step(episode.actions[step_index])
                assert episode.rewards[step_index] == reward
        assert episode.outcome == Outcome.OUT_OF_TIME


def test_record_dataset_compresses_steps_below_100_bytes(harvest_path):
    assert harvest_path.stat().st_size < HARVEST_GAMES * HARVEST_STEPS * 100


def test_record_command_allocates_games_by_weight(path):
    flags = "--weights", "3,1", "--games", 20, "--scenario", "simple1v1", "--out", path
    agents = read_json_in_process("record", "random", "idle", *flags)["agents"]
    assert {agent["name"]: agent["games"] for agent in agents} == {"random": 15, "idle": 5}
    is_idle = [set(episode.actions) == {BASIC_NOOP} for episode in read_episodes(path)]
    assert is_idle == [False] * 15 + [True] * 5


def test_record_dataset_converts_actions_to_dataset_interface(path, tmp_path):
    source = """
    from rts_arena.agents import Bot
    class MoveDown(Bot):
        observation, actions = "classic", "basic"
        def act(self, view): return 3
    """
    record_dataset([write_file(tmp_path / "bot.py", source)], path, game_count=2, opponent="idle")
    # Indices in the `full` action set. Seat 1 sees the map rotated, so its directions are reversed.
    move_down, move_up = 5, 4
    for episode in read_episodes(path):
        assert set(episode.actions) == {move_up if episode.seat else move_down}
        y, _ = np.argwhere(episode.observations["planes"][-1, Plane.MY_PEASANT])[0]
        assert y == (1 if episode.seat else 5)


def test_record_dataset_keeps_existing_file_after_forfeit(path, tmp_path):
    path.write_bytes(b"existing")
    bot = write_bot_file(tmp_path / "bot.py", "return 7")
    with pytest.raises(UserError, match="forfeited") as error_info:
        record_dataset([bot], path, game_count=2)
    assert error_info.value.value == bot
    assert path.read_bytes() == b"existing"


def test_record_dataset_backs_up_existing_file(path):
    path.write_bytes(b"existing")
    record_dataset(["idle"], path, game_count=1)
    assert path.with_suffix(".old1.npz").read_bytes() == b"existing"


def test_record_dataset_does_not_depend_on_worker_count(tmp_path):
    for worker_count in (1, 2):
        with WorkerPool(worker_count) as pool:
            path = tmp_path / f"{worker_count}.npz"
            record_dataset(["random", "idle"], path, "simple1v1", game_count=600, worker_pool=pool)
    with Dataset(tmp_path / "1.npz") as serial, Dataset(tmp_path / "2.npz") as parallel:
        assert len(serial) == 600
        assert parallel.checksum == serial.checksum

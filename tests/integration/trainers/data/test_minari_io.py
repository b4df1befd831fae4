import gymnasium
import minari
import numpy as np
import pytest

from rts_arena.game import Outcome, UserError
from rts_arena.trainers.data.dataset import Dataset
from rts_arena.trainers.data.minari_io import export_to_minari, import_from_minari
from rts_arena.trainers.data.record import record_dataset
from tests.support.arrays import assert_arrays_equal
from tests.support.datasets import read_episodes

pytestmark = pytest.mark.slow

DATASET_ID = "test/games-v0"
parametrize_recordings = pytest.mark.parametrize(
    ("agent", "scenario", "observation"),
    [
        ("random", "duel", None),
        ("random", "simple1v1", "classic"),
        ("hunter", "duel", None),
        ("random", "cartpole", None),
    ],
)


@pytest.fixture(autouse=True)
def minari_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def export_recording(directory, agent, scenario, observation=None):
    """Record four games, export them as `DATASET_ID`, and return the recording's path."""
    path = directory / "original.npz"
    record_dataset([agent], path, scenario, game_count=4, observation=observation)
    export_to_minari(path, DATASET_ID)
    return path


@parametrize_recordings
def test_export_to_minari_preserves_episodes(tmp_path, agent, scenario, observation):
    path = export_recording(tmp_path, agent, scenario, observation)
    minari_dataset = minari.load_dataset(DATASET_ID)
    for original, exported in zip(read_episodes(path), minari_dataset, strict=True):
        assert_arrays_equal(exported.observations, original.observations)
        first_observation = {name: array[0] for name, array in exported.observations.items()}
        assert first_observation in minari_dataset.observation_space
        assert exported.terminations[-1] == original.outcome.terminal
        assert exported.truncations[-1] != original.outcome.terminal


@parametrize_recordings
def test_import_from_minari_inverts_export(tmp_path, agent, scenario, observation):
    path = export_recording(tmp_path, agent, scenario, observation)
    import_from_minari(DATASET_ID, tmp_path / "imported.npz")
    with Dataset(path) as original_dataset, Dataset(tmp_path / "imported.npz") as imported_dataset:
        assert imported_dataset.header == original_dataset.header
        for original, imported in zip(original_dataset, imported_dataset, strict=True):
            assert_arrays_equal(imported.to_arrays(), original.to_arrays())
            assert imported.outcome == original.outcome
            assert imported.seat == original.seat
            assert imported.agent == original.agent


def test_export_to_minari_keeps_existing_dataset(tmp_path):
    path = export_recording(tmp_path, "random", "simple1v1")
    with pytest.raises(UserError, match="already exists"):
        export_to_minari(path, DATASET_ID)
    assert len(minari.load_dataset(DATASET_ID)) == 4


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari warns that `author` is not set.
def test_import_from_minari_reads_dataset_collected_in_environment(tmp_path):
    env, noop_actions = gymnasium.make("RTSArena/Simple1v1-v0"), [5] * 50
    first_observation, first_info = env.reset(seed=0)
    observations, rewards, terminations, truncations, infos = zip(
        *map(env.step, noop_actions), strict=True
    )
    observations, infos = (first_observation, *observations), (first_info, *infos)
    buffer = minari.data_collector.EpisodeBuffer(
        observations={
            name: [observation[name] for observation in observations] for name in first_observation
        },
        actions=noop_actions,
        rewards=list(rewards),
        terminations=list(terminations),
        truncations=list(truncations),
        infos={name: np.array([info[name] for info in infos]) for name in first_info},
    )
    minari.create_dataset_from_buffers(DATASET_ID, [buffer], env, jpeg_encoding=False)
    import_from_minari(DATASET_ID, tmp_path / "imported.npz")
    [episode] = read_episodes(tmp_path / "imported.npz")
    assert episode.rewards.sum() == -50
    assert episode.outcome == Outcome.OUT_OF_TIME
    assert np.array_equal(episode.observations["planes"][0], first_observation["planes"])

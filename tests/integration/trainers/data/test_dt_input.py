"""Datasets as the input of the Decision Transformer learner."""

import tracemalloc

import pytest

from rts_arena.common.errors import UserError
from rts_arena.trainers import dt
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.learners import train

pytestmark = pytest.mark.slow


@pytest.fixture
def path(tmp_path):
    return tmp_path / "games.npz"


def test_train_holds_only_part_of_dataset_in_memory(path, tmp_path):
    record_dataset(["idle"], path, "harvest", game_count=600)  # 270 MB raw, 130 MB encoded
    flags = {"dataset": str(path), "pool_megabytes": 5, "width": 8, "batch_size": 4096}
    train("dt", tmp_path / "warm-up.safetensors", steps=1, **flags)
    tracemalloc.start()
    train("dt", tmp_path / "dt.safetensors", steps=120_000, **flags)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 50e6


@pytest.mark.parametrize(
    ("agent", "flags", "expected_in_message"),
    [
        ("hunter", {}, "orders"),
        ("idle", {"preset": "thesis"}, "--observation classic"),
        ("idle", {"scenario": "harvest"}, "duel"),
    ],
)
def test_train_rejects_incompatible_dataset(path, agent, flags, expected_in_message):
    record_dataset([agent], path, game_count=1)
    with pytest.raises(UserError, match=expected_in_message):
        train("dt", path.with_suffix(".safetensors"), dataset=str(path), **flags)


def test_get_resume_identity_depends_on_dataset_contents(path):
    def record_identity(seed):
        record_dataset(["random"], path, "simple1v1", game_count=1, seed=seed)
        return dt.Settings(dataset=str(path)).get_resume_identity()

    first_identity = record_identity(seed=0)
    assert record_identity(seed=0) == first_identity
    assert record_identity(seed=1) != first_identity

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rts_arena.common.errors import UserError
from rts_arena.trainers.data.record import record_dataset
from tests.support.arrays import assert_arrays_equal
from tests.support.datasets import read_episodes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def valid_paths(tmp_path_factory):
    """Paths of one-game simple1v1 datasets, by agent. The game of `idle` lasts all 50 steps."""
    directory = tmp_path_factory.mktemp("datasets")
    paths = {agent: directory / f"{agent}.npz" for agent in ("idle", "random")}
    for agent, path in paths.items():
        record_dataset([agent], path, "simple1v1", game_count=1)
    return paths


@pytest.mark.parametrize(
    ("name", "array", "expected_in_message"),
    [
        ("header", np.frombuffer(b'{"format_version": 2}', np.uint8), "newer version"),
        ("header", np.zeros(2_000_000, np.uint8), "header.*limit"),
        ("games", np.array([print], object), "corrupt"),
        ("0/actions", np.full(50, 6, np.int8), "actions.*0 to 5, got 6"),
        ("0/rewards", np.full(50, np.nan), "rewards.*got nan"),
        ("0/planes", np.zeros((51, 22, 9, 9), np.uint8), r"planes.*\[51, 22, 9, 9\]"),
    ],
)
def test_dataset_rejects_invalid_array(valid_paths, tmp_path, name, array, expected_in_message):
    invalid_path = tmp_path / "invalid.npz"
    with np.load(valid_paths["idle"]) as arrays:
        np.savez(invalid_path, **(dict(arrays) | {name: array}))
    with pytest.raises(UserError, match=rf"invalid\.npz.*{expected_in_message}"):
        read_episodes(invalid_path)


@settings(max_examples=300)
@given(offset=st.integers(0, 10**6), flipped_bits=st.integers(1, 255), truncate=st.booleans())
def test_dataset_never_misreads_corrupt_file(valid_paths, offset, flipped_bits, truncate):
    valid_path = valid_paths["random"]
    data = bytearray(valid_path.read_bytes())
    offset %= len(data)
    data[offset] ^= flipped_bits
    corrupt_path = valid_path.with_stem("corrupt")
    corrupt_path.write_bytes(data[:offset] if truncate else data)
    [expected] = read_episodes(valid_path)
    with contextlib.suppress(UserError):
        assert_arrays_equal(read_episodes(corrupt_path)[0].to_arrays(), expected.to_arrays())

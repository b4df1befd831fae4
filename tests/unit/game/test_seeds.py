import numpy as np
import pytest

from rts_arena.game import UserError
from rts_arena.game.seeds import generate_uint64, to_seed_array, uniform


def test_generate_uint64_matches_sequential_splitmix64():
    state, expected = 1234567, []
    for _ in range(5):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(bits ^ bits >> 31)
    assert generate_uint64(to_seed_array(1234567), np.arange(5)).tolist() == expected


def test_uniform_is_independent_of_batching():
    batched_samples = uniform(to_seed_array([3, 4, 5]), index=[7, 8, 9])
    assert batched_samples[1] == uniform(to_seed_array(4), index=8)[0]


def test_to_seed_array_preserves_largest_seed():
    assert to_seed_array([0, 2**64 - 1]).tolist() == [0, 2**64 - 1]


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, "7"])
def test_to_seed_array_rejects_invalid_seed(seed):
    with pytest.raises(UserError) as error_info:
        to_seed_array([0, seed])
    assert error_info.value.value == seed

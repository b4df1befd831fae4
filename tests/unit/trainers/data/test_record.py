import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.common.errors import UserError
from rts_arena.trainers.data.record import allocate_games


@given(st.lists(st.floats(0.001, 1000), min_size=1, max_size=5), st.integers(1, 10_000))
def test_allocate_games_is_proportional_within_one_game(weights, game_count):
    counts = allocate_games(weights, game_count)
    assert sum(counts) == game_count
    assert np.abs(counts - np.divide(weights, sum(weights)) * game_count).max() <= 1


@pytest.mark.parametrize("weights", [[2, -1], [0, 0], [1, math.nan], [1, math.inf], [1e308] * 2])
def test_allocate_games_rejects_invalid_weights(weights):
    with pytest.raises(UserError, match="weights"):
        allocate_games(weights, 10)

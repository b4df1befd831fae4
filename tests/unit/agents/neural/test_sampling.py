import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.agents.neural.sampling import sample_actions

GAME_COUNT = 20_000
SEEDS = np.arange(GAME_COUNT, dtype=np.uint64)
STEP_INDICES = np.zeros(GAME_COUNT, np.int32)


def build_inputs(*leading_shape):
    """Return scores and masks. Action 0 is best but masked; actions 1 and 2 have odds of 1:3."""
    scores = np.log(np.float32([1000, 1, 3]))
    action_mask = np.array([False, True, True])
    return np.tile(scores, (*leading_shape, 1)), np.tile(action_mask, (*leading_shape, 1))


@pytest.mark.parametrize(
    ("temperature", "epsilon", "expected_frequencies"),
    [
        (0, 0, [0, 0, 1]),
        (0, 1, [0, 1 / 2, 1 / 2]),
        (1, 0, [0, 1 / 4, 3 / 4]),
        (0.5, 0.5, [0, 0.3, 0.7]),
        (1e-300, 0, [0, 0, 1]),
    ],
)
def test_sample_actions_matches_expected_frequencies(temperature, epsilon, expected_frequencies):
    inputs = build_inputs(GAME_COUNT)
    actions = sample_actions(*inputs, SEEDS, STEP_INDICES, temperature, epsilon)
    assert actions.min() > 0
    frequencies = np.bincount(actions, minlength=3) / GAME_COUNT
    assert frequencies == pytest.approx(expected_frequencies, abs=0.015)


def test_sample_actions_applies_epsilon_per_game():
    epsilons = np.tile([[0.0], [1.0]], (GAME_COUNT // 2, 1))
    inputs = build_inputs(GAME_COUNT)
    actions = sample_actions(*inputs, SEEDS, STEP_INDICES, epsilon=epsilons)
    assert set(actions[::2]) == {2}
    assert actions[1::2].mean() == pytest.approx(1.5, abs=0.02)


def test_sample_actions_draws_factors_independently():
    actions = sample_actions(*build_inputs(GAME_COUNT, 2), SEEDS, STEP_INDICES, temperature=1)
    assert (actions == 1).all(axis=1).mean() == pytest.approx(1 / 16, abs=0.01)


@pytest.mark.parametrize("temperature", [0, 1])
def test_sample_actions_is_in_range_for_nan_scores(temperature):
    scores, action_mask = build_inputs(4)
    actions = sample_actions(scores * np.nan, action_mask, SEEDS[:4], STEP_INDICES[:4], temperature)
    assert set(actions.tolist()) <= {0, 1, 2}


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(8, 5), (8, 3, 5)]),
    temperature=st.sampled_from([0, 0.3, 1]),
    epsilon=st.sampled_from([0, 0.5]),
)
def test_sample_actions_respects_mask_and_ignores_batching(seed, shape, temperature, epsilon):
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal(shape, np.float32)
    action_mask = rng.random(shape) < 0.5
    action_mask[..., -1] = True
    seeds, step_indices = rng.integers(2**63, size=8, dtype=np.uint64), rng.integers(99, size=8)
    inputs = scores, action_mask, seeds, step_indices
    actions = sample_actions(*inputs, temperature, epsilon)
    assert np.take_along_axis(action_mask, actions[..., None], -1).all()
    subset_actions = sample_actions(*(array[3:5] for array in inputs), temperature, epsilon)
    np.testing.assert_array_equal(subset_actions, actions[3:5])

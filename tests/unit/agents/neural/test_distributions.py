import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor

from rts_arena.agents.neural.distributions import FactoredCategorical, MaskedCategorical
from tests.support.networks import DEVICES


@pytest.fixture
def categorical():
    """Probabilities 1/4, 3/4 and 0."""
    return MaskedCategorical(tensor([[1.0, 3, 99]]).log(), tensor([[True, True, False]]))


@pytest.fixture
def factored():
    """Probabilities (1/4, 3/4) and (1/2, 1/2), and a padding factor."""
    logits = tensor([[[1.0, 3], [5, 5], [1, 7]]]).log()
    return FactoredCategorical(logits, tensor([[[True, True], [True, True], [False, False]]]))


def test_categorical_log_prob_renormalizes_over_allowed_actions(categorical):
    assert categorical.log_prob(tensor([1])).tolist() == pytest.approx([math.log(3 / 4)])


def test_categorical_entropy_ignores_masked_actions(categorical):
    assert categorical.entropy().tolist() == pytest.approx([0.562335])


def test_factored_log_prob_sums_factors_without_padding(factored):
    assert factored.log_prob(tensor([[0, 1, 0]])).tolist() == pytest.approx([math.log(1 / 8)])


def test_factored_entropy_sums_factors_without_padding(factored):
    assert factored.entropy().tolist() == pytest.approx([0.562335 + math.log(2)])


@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_factored_padding_action_is_zero(factored, epsilon):
    actions = factored.select_actions(np.uint64([1]), np.int32([0]), temperature=1, epsilon=epsilon)
    assert actions.shape == (1, 3)
    assert actions[0, 2] == 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("distribution_type", "shape"), [(MaskedCategorical, (8, 5)), (FactoredCategorical, (8, 3, 5))]
)
@given(seed=st.integers(0, 2**32))
def test_sample_on_device_matches_host_sampler(distribution_type, shape, device, seed):
    rng = np.random.default_rng(seed)
    logits, action_mask = rng.standard_normal(shape, np.float32), rng.random(shape) < 0.4
    action_mask[np.arange(8), ..., rng.integers(5, size=8)] = True
    distribution = distribution_type(tensor(logits).to(device), tensor(action_mask).to(device))
    seeds, step_indices = rng.integers(2**63, size=8, dtype=np.uint64), rng.integers(99, size=8)
    actions = distribution.sample(seeds, step_indices)
    assert actions.device.type == device
    expected_actions = distribution.select_actions(seeds, step_indices, temperature=1, epsilon=0)
    assert actions.tolist() == expected_actions.tolist()


def test_sample_is_in_range_for_nan_logits(categorical):
    categorical.logits.fill_(torch.nan)
    assert categorical.sample(np.uint64([1]), np.int32([0])).tolist() == [0]

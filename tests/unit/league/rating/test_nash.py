import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.league.rating.nash import compute_nash_mixture


def test_compute_nash_mixture_gives_zero_probability_to_agent_that_loses_to_cycle():
    # Agent 0 beats 1, 1 beats 2, and 2 beats 0. All three beat agent 3.
    payoff = np.array(
        [[0.5, 0.9, 0.1, 0.6], [0.1, 0.5, 0.7, 0.6], [0.9, 0.3, 0.5, 0.6], [0.4, 0.4, 0.4, 0.5]]
    )
    assert compute_nash_mixture(payoff) == pytest.approx([0.2, 0.4, 0.4, 0])


def test_compute_nash_mixture_splits_identical_agents_evenly():
    payoff = np.array([[0.5, 0.5, 1], [0.5, 0.5, 1], [0, 0, 0.5]])
    assert compute_nash_mixture(payoff) == pytest.approx([0.5, 0.5, 0])


@given(st.integers(1, 12), st.integers(0, 1000))
def test_compute_nash_mixture_is_unexploitable(agent_count, seed):
    shape = agent_count, agent_count
    advantage = np.triu(np.random.default_rng(seed).uniform(-0.5, 0.5, shape), 1)
    payoff = 0.5 + advantage - advantage.T
    assert (payoff @ compute_nash_mixture(payoff)).max() == pytest.approx(0.5)

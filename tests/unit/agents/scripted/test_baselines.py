import numpy as np
import pytest

from rts_arena.agents.scripted.baselines import RandomAgent
from rts_arena.arena import play_match
from rts_arena.game import load_scenario
from tests.support.builders import build_step

# 160 seeds with 100 step indices each, and 16 actions.
FULLY_MASKED_STEP = build_step(
    np.zeros((16_000, 16)), np.arange(16_000) // 100, np.arange(16_000) % 100
)


def test_random_agent_is_uniform_over_masked_actions():
    action_counts = np.bincount(RandomAgent().act(FULLY_MASKED_STEP), minlength=16)
    assert abs(action_counts - 1000).max() < 120


def test_random_agent_is_independent_of_batch():
    expected_actions = RandomAgent().act(FULLY_MASKED_STEP)[500:600]
    assert np.array_equal(RandomAgent().act(FULLY_MASKED_STEP[500:600]), expected_actions)


@pytest.mark.parametrize("opponent", ["random", "idle"])
@pytest.mark.parametrize("map_name", ["thesis", "oasis"])
def test_hunter_beats_baseline(opponent, map_name):
    result = play_match(["hunter", opponent], load_scenario("duel", map_name))
    assert result.standings[0].score > 0.9

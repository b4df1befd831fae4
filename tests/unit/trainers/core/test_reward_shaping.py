import numpy as np
import pytest

from rts_arena.game import Outcome, load_scenario
from rts_arena.game.layouts import OVERVIEW_SCALES, Overview, Side
from rts_arena.trainers.core.environment import AUTORESET_STEP, TrainingEnv
from rts_arena.trainers.core.reward_shaping import (
    DiversityBonusWrapper,
    TimeLimitAsDrawWrapper,
    UnitValueBonusWrapper,
    compute_diversity_bonus,
    compute_unit_value_advantage,
    create_training_io_spec,
)
from rts_arena.trainers.settings import LearnerSettings
from tests.support.networks import build_step

PEASANT_COST = 400
UNIT_VALUE_SMOOTHING = 3000


def build_overview(counts_by_column):
    counts = np.zeros(len(OVERVIEW_SCALES))
    counts[list(counts_by_column)] = list(counts_by_column.values())
    return (counts * OVERVIEW_SCALES).astype(np.uint8)


class ScriptedEnv(TrainingEnv):
    """One game, in which the learner has `peasant_counts[i]` peasants at step i."""

    num_envs = 1

    def __init__(self, peasant_counts=(0,), step_type=Outcome.PLAYING):
        self._peasant_counts, self._step_type = list(peasant_counts), step_type

    def observe(self):
        overview = build_overview({Overview.MINE + Side.PEASANTS: self._peasant_counts[0]})
        return build_step({"overview": overview[None]}, [[True]])

    def step(self, actions):
        del self._peasant_counts[0]
        return np.zeros(1), np.int8([self._step_type])


def get_shaped_rewards(env, step_count, progress=0):
    """Return the rewards of a rollout whose unshaped rewards are all 1."""
    for _ in range(step_count):
        env.step(None)
    return env.shape_rewards(np.ones((step_count, 1)), progress)[:, 0]


def test_compute_diversity_bonus_rewards_rare_mix():
    unit_counts = np.array([[[1, 0], [1, 0]], [[1, 0], [0, 1]]], np.uint8)
    expected_bonus = np.log(3) * np.array([[-1, -1], [-1, 3]]) / 4
    assert compute_diversity_bonus(unit_counts) == pytest.approx(expected_bonus)


def test_compute_unit_value_advantage_counts_units_in_progress():
    overview = build_overview(
        {
            Overview.MINE + Side.PEASANTS: 2,
            Overview.MINE + Side.COMING_ARCHERS: 1,
            Overview.THEIRS + Side.FARMS: 1,
        }
    )
    own_cost, enemy_cost = 1350, 750
    expected_advantage = (own_cost - enemy_cost) / (own_cost + enemy_cost + UNIT_VALUE_SMOOTHING)
    assert compute_unit_value_advantage(overview) == pytest.approx(expected_advantage)


@pytest.mark.parametrize(("progress", "decay"), [(0, 1), (0.35, 0.5), (0.8, 0)])
def test_diversity_bonus_wrapper_decays_with_progress(progress, decay):
    env = DiversityBonusWrapper(ScriptedEnv([1, 1, 1, 2]), "overview", coefficient=8, discount=0.5)
    expected_rewards = 1 + decay * np.log(3) * np.array([-1, -1, -1, 3])
    assert get_shaped_rewards(env, 4, progress) == pytest.approx(expected_rewards, abs=1e-6)


def test_unit_value_bonus_wrapper_rewards_changes_across_rollouts():
    env = UnitValueBonusWrapper(ScriptedEnv([0, 0, 1, 0]), coefficient=2)
    bonus = 2 * PEASANT_COST / (PEASANT_COST + UNIT_VALUE_SMOOTHING)
    assert get_shaped_rewards(env, 2) == pytest.approx([1, 1 + bonus])
    assert get_shaped_rewards(env, 1) == pytest.approx([1 - bonus])


@pytest.mark.parametrize(
    ("step_type", "expected_step_type"),
    [
        (Outcome.OUT_OF_TIME, Outcome.DRAWN),
        (Outcome.LOST, Outcome.LOST),
        (AUTORESET_STEP, AUTORESET_STEP),
    ],
)
def test_time_limit_as_draw_wrapper_converts_only_truncation(step_type, expected_step_type):
    _, step_types = TimeLimitAsDrawWrapper(ScriptedEnv(step_type=step_type)).step(None)
    assert step_types.tolist() == [expected_step_type]


@pytest.mark.parametrize(
    ("scenario_name", "shaping", "added_weights"),
    [
        ("duel", True, {"damage_done": 0.0002}),
        ("duel", False, {}),
        ("harvest", True, {}),
        ("cartpole", True, {"loss": -1}),
    ],
)
def test_create_training_io_spec_adds_shaping_weights(scenario_name, shaping, added_weights):
    scenario = load_scenario(scenario_name)
    io_spec = create_training_io_spec(scenario, LearnerSettings(shaping=shaping), fall_reward=-1)
    assert io_spec.interface.reward.weights == scenario.reward.weights | added_weights

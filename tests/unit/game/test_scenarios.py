import gymnasium
import numpy as np
import pytest

from rts_arena.common.errors import UnknownNameError
from rts_arena.game import Outcome, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import SeatGroup
from rts_arena.game.layouts import Status
from rts_arena.game.scenarios import TICKS_PER_STEP

# Indices in the `basic` action set.
MOVE_RIGHT, MOVE_DOWN, ATTACK, NO_ACTION = 1, 3, 4, 5


def start_env(env_name, **kwargs):
    env = gymnasium.make(f"rts_arena.game:RTSArena/{env_name}-v0", **kwargs)
    env.reset(seed=0)
    return env


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected_return", "standard_error"),
    [
        ("simple1v1", -48.03, 0.08),
        ("random1v1", -40.09, 0.19),
        ("full1v1", 12.7, 1.7),
        ("harvest", -154.6, 1.4),
    ],
)
def test_random_policy_return_matches_original_engine(name, expected_return, standard_error):
    """The expected values were measured on the original engine, with its bugs corrected."""
    env = MultiAgentVectorEnv(load_scenario(name), num_envs=20_000)
    rng = np.random.default_rng(0)
    game_indices, returns = env.game_indices, np.zeros(env.num_envs)
    env.reset_games(game_indices, game_indices.astype(np.uint64))
    while len(game_indices):
        group = SeatGroup(env.controller, game_indices, np.zeros_like(game_indices))
        env.begin_step(game_indices)
        actions = rng.integers(env.controller.action_spec.size, size=len(game_indices))
        env.submit_actions(group, actions)
        (result,) = env.finish_step(game_indices, [group])
        returns[game_indices] += result.rewards
        game_indices = game_indices[result.outcomes == Outcome.PLAYING]
    combined_error = np.hypot(standard_error, returns.std() / len(returns) ** 0.5)
    assert returns.mean() == pytest.approx(expected_return, abs=3 * combined_error)


def test_simple1v1_rewards_only_first_event():
    env = start_env("Simple1v1", observation="units")
    approach = [MOVE_DOWN, NO_ACTION, MOVE_RIGHT, NO_ACTION] * 4
    assert [env.step(action)[1] for action in approach] == [-1] * 16
    assert env.step(ATTACK)[1] == pytest.approx(1000 / (17 * TICKS_PER_STEP))
    terminated = False
    while not terminated:
        observation, reward, terminated, _, info = env.step(NO_ACTION)
    ticks = observation["status"][Status.TICK]
    expected_reward = 10000 / ticks if info["outcome"] == Outcome.WON else -ticks / 1000
    assert reward == pytest.approx(expected_reward)


def test_full1v1_sums_event_rewards():
    env = start_env("Full1v1")
    build_barracks, previous_unit, next_unit, build_farm = 14, 0, 1, 13
    assert env.step(build_barracks)[1] == 100 - 1
    assert env.step(previous_unit)[1] == -1
    assert env.step(next_unit)[1] == -1
    assert env.step(build_farm)[1] == 20 - 1


def test_harvest_penalizes_time_and_selected_building():
    env = start_env("Harvest")
    no_action, build_town_hall = 15, 12
    assert env.step(no_action)[1] == pytest.approx(-TICKS_PER_STEP / 2000)
    assert env.step(build_town_hall)[1] == pytest.approx(-2 * TICKS_PER_STEP / 2000 + 20 - 1)


def test_max_steps_truncates_without_terminating():
    env = start_env("Simple1v1")
    _, _, terminated, truncated, _ = zip(*(env.step(NO_ACTION) for _ in range(50)), strict=True)
    assert terminated == (False,) * 50
    assert truncated == (False,) * 49 + (True,)


def test_load_scenario_suggests_closest_name():
    with pytest.raises(UnknownNameError, match="'harvest'") as error_info:
        load_scenario("Harvst")
    assert error_info.value.value == "Harvst"

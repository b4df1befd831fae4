import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena import play_match
from rts_arena.game import Interface, Outcome, Reward, UserError, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import SeatGroup

CARTPOLE = load_scenario("cartpole")


@given(st.integers(0, 2**32))
def test_cartpole_matches_gymnasium_without_velocities(seed):
    env = MultiAgentVectorEnv(CARTPOLE, 2, interface=Interface(observation="pole"))
    env.reset_games(env.game_indices, np.array([5, seed], np.uint64))
    assert 0 < abs(env.backend.states).max() < 0.05
    reference = gymnasium.make("RTSArena/CartPole-v0")
    reference.reset()
    reference.unwrapped.state = env.backend.states[:, 1].copy()
    group = SeatGroup(env.controller, np.array([1]), np.array([0]))
    env.begin_step(group.game_indices)
    rng, terminated = np.random.default_rng(seed), False
    while not terminated:
        action = rng.integers(2)
        expected_observation, expected_reward, terminated, _, _ = reference.step(action)
        env.submit_actions(group, np.array([action]))
        (result,) = env.finish_step(group.game_indices, [group])
        (decision,) = env.begin_step(group.game_indices, [group])
        assert decision.observation["pole"][0] == pytest.approx(expected_observation)
        assert result.rewards[0] == expected_reward
        assert result.outcomes[0] == (Outcome.LOST if terminated else Outcome.PLAYING)
    assert env.backend.step_counts[0] == 0


def test_first_only_reward_replaces_step_reward_on_termination():
    reward = Reward(weights={"step": 1, "loss": -1}, first_only=True)
    env = MultiAgentVectorEnv(CARTPOLE, 2, interface=Interface(observation=None, reward=reward))
    env.reset(seed=0)
    env.backend.terminated[0] = True
    assert env.step([[0], [0]]).rewards.tolist() == [[-1], [1]]


@pytest.mark.parametrize(
    ("agents", "expected_message"),
    [(["random", "random"], "one seat"), (["hunter"], "hunter.*DeepRTS.*cartpole")],
)
def test_play_match_rejects_incompatible_agents(agents, expected_message):
    with pytest.raises(UserError, match=expected_message):
        play_match(agents, CARTPOLE)

import pickle
from dataclasses import replace

import numpy as np
import pytest

from rts_arena.agents import Agent, Ending, load_agent
from rts_arena.agents.base import AgentFault
from rts_arena.agents.checkpoint import PolicyIOSpec
from rts_arena.game import Interface, Outcome, load_scenario
from rts_arena.trainers.core.environment import AUTORESET_STEP, OpponentWrapper
from rts_arena.trainers.core.opponents import OpponentFailedError, OpponentPool
from rts_arena.trainers.ppo import PPOSettings, create_ppo_agent

DUEL = load_scenario("duel")
TWO_STEP_DUEL = replace(DUEL, max_steps=2)
NOOP_ACTION = 15


class StubOpponent(Agent):
    """Plays `get_actions(game_count)`, and records whether it was closed."""

    def __init__(self, get_actions=lambda game_count: np.full(game_count, NOOP_ACTION)):
        self._get_actions = get_actions
        self.is_closed = False

    def interface(self, scenario):
        return Interface(observation=None)

    def act(self, step):
        return self._get_actions(len(step))

    def close(self):
        self.is_closed = True


def create_stub_pool(names=("first",), **callbacks):
    return OpponentPool(names, lambda name: StubOpponent(), **callbacks)


def create_env(pool, num_envs=4, scenario=TWO_STEP_DUEL, **options):
    io_spec = PolicyIOSpec.from_scenario(scenario, Interface(observation="overview"))
    learner = create_ppo_agent(PPOSettings(width=2), io_spec)
    return OpponentWrapper(
        scenario, seed=0, learner=learner, opponents=pool, num_envs=num_envs, **options
    )


def step_with_noop(env):
    return env.step(np.full(len(env.observe()), NOOP_ACTION))


def test_reset_gives_games_in_group_same_seat_opponent_and_seed():
    pool = OpponentPool(["random", "hunter"], lambda name: load_agent(name, DUEL))
    env = create_env(pool, num_envs=64, scenario=DUEL)
    env.reset(group_size=4)
    for _ in range(3):
        step_with_noop(env)
    groups = env.unwrapped.game_batch.states.reshape(16, 4, -1)
    assert (groups == groups[:, :1]).all()
    assert len(np.unique(groups[:, 0], axis=0)) == 16
    assert set(env.learner_seats) == {0, 1}


def test_reset_gives_games_in_group_different_learner_seeds():
    env = create_env(create_stub_pool())
    env.reset(group_size=4)
    assert len(set(env.observe().seeds)) == 4


def test_observe_does_not_advance_games():
    env = create_env(create_stub_pool(), autoreset=True)
    step, states = env.observe(), env.unwrapped.game_batch.states.copy()
    assert env.observe() is step
    np.testing.assert_array_equal(env.unwrapped.game_batch.states, states)


def test_step_without_autoreset_deactivates_finished_games():
    env = create_env(create_stub_pool())
    env.reset()
    step_with_noop(env)
    assert env.active_game_indices.tolist() == [0, 1, 2, 3]
    step_with_noop(env)
    assert env.active_game_indices.tolist() == []


def test_step_with_autoreset_shows_final_observation():
    env = create_env(create_stub_pool(), num_envs=1, autoreset=True)
    step_indices, step_types = [], []
    for _ in range(4):
        step_indices.append(env.observe().numbers.item())
        step_types.append(step_with_noop(env)[1].item())
    assert step_indices == [0, 1, 2, 0]
    assert step_types == [Outcome.PLAYING, Outcome.OUT_OF_TIME, AUTORESET_STEP, Outcome.PLAYING]


def test_on_step_excludes_autoreset_steps():
    calls = []
    env = create_env(
        create_stub_pool(),
        autoreset=True,
        on_step=lambda step_count, returns: calls.append((step_count, len(returns))),
    )
    for _ in range(4):
        step_with_noop(env)
    assert calls == [(4, 0), (4, 4), (0, 0), (4, 0)]


def test_on_results_receives_learner_points():
    results = []
    env = create_env(create_stub_pool(on_results=lambda *result: results.append(result)))
    assert env.evaluate_policy_returns() == [0] * 4
    assert results == [("first", [0.5] * 4)]


def test_opponent_is_loaded_for_each_non_learner_seat():
    scenario = load_scenario("ffa")
    env = create_env(create_stub_pool(), scenario=scenario)
    assert env.loaded_opponent_names == ["first"] * (scenario.seats - 1)


@pytest.mark.parametrize(
    ("keep_loaded", "expected_names"), [(False, ["second"]), (True, ["first", "second"])]
)
def test_opponent_removed_from_pool_is_unloaded(keep_loaded, expected_names):
    agents = {"first": StubOpponent(), "second": StubOpponent()}
    pool = OpponentPool(["first"], agents.get, keep_loaded=lambda name: keep_loaded)
    env = create_env(pool, autoreset=True)
    pool.names = ["second"]
    for _ in range(3):
        step_with_noop(env)
    assert env.loaded_opponent_names == expected_names
    assert agents["first"].is_closed == (not keep_loaded)


def test_close_closes_opponents():
    opponent = StubOpponent()
    create_env(OpponentPool(["first"], lambda name: opponent)).close()
    assert opponent.is_closed


def raise_timeout(game_count):
    raise AgentFault(Ending.TIMEOUT, "no response")


@pytest.mark.parametrize(
    "get_actions",
    [raise_timeout, lambda count: np.full(count, 99), lambda count: np.zeros(count + 1, int)],
    ids=["fault", "illegal action", "wrong shape"],
)
def test_step_error_has_name_of_failed_opponent(get_actions):
    pool = OpponentPool(["broken"], lambda name: StubOpponent(get_actions))
    with pytest.raises(OpponentFailedError) as error_info:
        step_with_noop(create_env(pool, autoreset=True))
    assert pickle.loads(pickle.dumps(error_info.value)).opponent_name == "broken"

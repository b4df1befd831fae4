from dataclasses import replace

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st

from rts_arena.game import Interface, Kind, Order, Outcome, Reward, UserError, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import StepObserver, TransitionObserver
from rts_arena.game.envs.types import SeatGroup
from rts_arena.game.layouts import Status
from tests.support.arrays import assert_arrays_equal

DUEL = load_scenario("duel")
UNITS = Interface(observation="units")
BUILD_FARM, NO_ACTION = 13, 15


def start_env(num_envs, scenario=DUEL, **kwargs):
    env = MultiAgentVectorEnv(scenario, num_envs, **kwargs)
    env.reset_games(env.game_indices, env.game_indices.astype(np.uint64))
    return env


def select_seat(controller, game_indices, seat):
    return SeatGroup(controller, game_indices, np.full_like(game_indices, seat))


class CallRecorder(StepObserver):
    """Records each callback with the tick and the step count of game 0."""

    def __init__(self, env):
        self.calls = []
        for name in vars(StepObserver):
            if not name.startswith("_"):
                setattr(self, name, self._make_callback(name, env))

    def _make_callback(self, name, env):
        return lambda *_: self.calls.append((name, env.game_batch.ticks[0], env.step_counts[0]))


class TransitionRecorder(TransitionObserver):
    def __init__(self, controller):
        self._controller = controller
        self.transitions = []

    def select_seats(self, game_indices):
        return select_seat(self._controller, game_indices, seat=0)

    def on_transition(self, group, decision, actions, result):
        self.transitions.append((decision, actions, result))


def test_begin_step_observes_before_advancing():
    env = start_env(1, interface=UNITS)
    group = select_seat(env.controller, env.game_indices, seat=0)
    (decision,) = env.begin_step(env.game_indices, [group])
    assert decision.observation["status"][0, Status.TICK] == 0
    assert env.game_batch.ticks[0] == 10


def test_begin_step_uses_interface_of_each_group():
    env = start_env(2)
    interfaces = Interface(actions="basic"), Interface(observation="units", actions="orders")
    groups = [
        select_seat(env.create_controller(interface), env.game_indices, seat)
        for seat, interface in enumerate(interfaces)
    ]
    planes_decision, units_decision = env.begin_step(env.game_indices, groups)
    assert planes_decision.observation.keys() == {"planes", "scalars"}
    assert planes_decision.action_masks.shape == (2, 6)
    assert "units" in units_decision.observation
    assert units_decision.action_masks.shape == (2, 0)


def test_finish_step_uses_reward_of_each_group():
    env = start_env(1)
    step_reward = Reward(weights={"step": 3})
    controllers = env.controller, env.create_controller(Interface(reward=step_reward))
    groups = [select_seat(controller, env.game_indices, seat=0) for controller in controllers]
    env.begin_step(env.game_indices)
    results = env.finish_step(env.game_indices, groups)
    assert [result.rewards[0] for result in results] == [0, 3]


@settings(max_examples=20)
@given(st.lists(st.sets(st.integers(0, 2), min_size=1), max_size=12))
def test_game_state_does_not_depend_on_batching(schedule):
    def run_step(env, game_indices):
        group = select_seat(env.controller, game_indices, seat=0)
        env.begin_step(game_indices, [group])
        env.submit_actions(group, (5 * env.step_counts[game_indices] + game_indices) % 16)
        env.finish_step(game_indices)

    batched, sequential = (
        start_env(3, load_scenario("full1v1"), interface=UNITS) for _ in range(2)
    )
    for game_indices in schedule:
        run_step(batched, np.array(sorted(game_indices)))
    for game_index in sorted(index for game_indices in schedule for index in game_indices):
        run_step(sequential, np.array([game_index]))
    seats = np.zeros(3, np.int64)
    assert_arrays_equal(
        batched.controller.observe(batched.game_indices, seats),
        sequential.controller.observe(sequential.game_indices, seats),
    )


def test_observer_is_called_in_step_order():
    env = MultiAgentVectorEnv(load_scenario("ffa"), 1)
    env.add_observer(recorder := CallRecorder(env))
    env.reset_games(env.game_indices, np.zeros(1, np.uint64))
    env.begin_step(env.game_indices)
    env.resign_seats(env.game_indices, np.array([1]))
    env.finish_step(env.game_indices)
    assert recorder.calls == [
        ("on_reset", 0, 0),
        ("before_step", 0, 0),
        ("before_actions", 10, 0),
        ("on_resign", 10, 0),
        ("after_actions", 10, 0),
        ("after_step", 11, 1),
    ]


def test_transition_observer_converts_action_to_its_action_set():
    env = start_env(1)
    interface = Interface(observation="units", actions="basic", reward=Reward(weights={"step": 2}))
    env.add_observer(recorder := TransitionRecorder(env.create_controller(interface)))
    full_move_right, basic_move_right = 3, 1
    env.begin_step(env.game_indices)
    env.submit_actions(
        select_seat(env.controller, env.game_indices, seat=0), np.array([full_move_right])
    )
    env.finish_step(env.game_indices)
    ((decision, actions, result),) = recorder.transitions
    assert decision.observation["status"][0, Status.TICK] == 0
    assert actions.tolist() == [basic_move_right]
    assert result.rewards.tolist() == [2]


def test_resign_seats_ends_game():
    env = start_env(1)
    env.begin_step(env.game_indices)
    env.resign_seats(env.game_indices, np.array([0]))
    group = SeatGroup(env.controller, np.array([0, 0]), np.array([0, 1]))
    (result,) = env.finish_step(env.game_indices, [group])
    assert result.outcomes.tolist() == [Outcome.LOST, Outcome.WON]


def test_cancel_step_discards_orders():
    env = start_env(1, interface=Interface(observation="units", actions="orders"))
    group = select_seat(env.controller, env.game_indices, seat=0)
    env.begin_step(env.game_indices)
    env.submit_actions(group, np.array([[Order.build(0, Kind.FARM)]]))
    env.cancel_step(env.game_indices)
    env.reset_games(env.game_indices, np.zeros(1, np.uint64))
    env.begin_step(env.game_indices)
    env.finish_step(env.game_indices)
    assert env.game_batch.records["game"]["unit_count"][0] == 2


def test_game_batch_rejects_cartpole():
    env = MultiAgentVectorEnv(load_scenario("cartpole"), 1)
    with pytest.raises(UserError) as error_info:
        _ = env.game_batch
    assert error_info.value.value == "cartpole"


def test_step_returns_arrays_by_game_and_seat():
    env = MultiAgentVectorEnv(DUEL, 3, interface=UNITS)
    env.reset(seed=0)
    actions = np.full((3, 2), NO_ACTION)
    actions[1, 0] = BUILD_FARM
    timestep = env.step(actions)
    assert timestep.observation["status"][:, :, Status.SEAT].tolist() == [[0, 1]] * 3
    assert timestep.observation["status"][:, 0, Status.UNIT_COUNT].tolist() == [2, 3, 2]
    assert timestep.action_masks.shape == (3, 2, 16)
    assert timestep.rewards.shape == (3, 2)
    assert timestep.outcomes.shape == (3, 2)


def test_step_rejects_actions_without_seat_axis():
    env = MultiAgentVectorEnv(DUEL, 3)
    env.reset(seed=0)
    with pytest.raises(UserError, match=r"\[6\]"):
        env.step(np.zeros(6, np.int64))


def test_step_requires_reset():
    with pytest.raises(ResetNeeded):
        MultiAgentVectorEnv(DUEL, 1).step([[NO_ACTION, NO_ACTION]])


@pytest.mark.parametrize(
    ("mode", "expected_ticks"),
    [(AutoresetMode.NEXT_STEP, [11, 22, 0, 11]), (AutoresetMode.SAME_STEP, [11, 0, 11, 0])],
)
def test_step_autoresets_multi_seat_game(mode, expected_ticks):
    env = MultiAgentVectorEnv(replace(DUEL, max_steps=2), 1, interface=UNITS, autoreset_mode=mode)
    env.reset(seed=0)
    timesteps = [env.step([[NO_ACTION, NO_ACTION]]) for _ in range(4)]
    ticks = [timestep.observation["status"][0, 1, Status.TICK] for timestep in timesteps]
    assert ticks == expected_ticks


def test_reset_mask_keeps_observation_of_other_games():
    env = MultiAgentVectorEnv(DUEL, 2, interface=UNITS)
    env.reset(seed=0)
    env.step(np.full((2, 2), NO_ACTION))
    timestep = env.reset(reset_mask=[False, True])
    assert timestep.observation["status"][..., Status.TICK].tolist() == [[11, 11], [0, 0]]


def test_first_reset_rejects_partial_mask():
    with pytest.raises(ResetNeeded):
        MultiAgentVectorEnv(DUEL, 2).reset(reset_mask=[False, True])


@pytest.mark.parametrize(
    ("name", "interface"),
    [
        ("duel", Interface()),
        ("skirmish", Interface(observation="overview")),
        ("cartpole", Interface(observation="pole")),
    ],
    ids=["full", "macro", "cartpole"],
)
def test_step_single_game_matches_step(name, interface):
    scenario = replace(load_scenario(name), max_steps=40)
    env, reference = (MultiAgentVectorEnv(scenario, 1, interface=interface) for _ in range(2))
    env.reset(seed=1)
    reference.reset(seed=1)
    rng, outcomes = np.random.default_rng(0), [Outcome.PLAYING]
    while Outcome.PLAYING in outcomes:
        actions = rng.integers(env.controller.action_spec.size, size=scenario.seats)
        observation, masks, rewards, outcomes = env.step_single_game(list(actions))
        expected = reference.step([actions])
        assert_arrays_equal(observation, expected.get_game_values(0)[0])
        assert masks.tolist() == expected.action_masks[0].tolist()
        assert rewards == expected.rewards[0].tolist()
        assert outcomes == expected.outcomes[0].tolist()
    with pytest.raises(ResetNeeded):
        env.step_single_game(list(actions))


def test_threads_do_not_change_results():
    envs = [MultiAgentVectorEnv(DUEL, 40, interface=Interface(), threads=count) for count in (1, 2)]
    for env in envs:
        env.reset(seed=0)
    for actions in np.random.default_rng(0).integers(16, size=(10, 40, 2)):
        expected, timestep = (env.step(actions) for env in envs)
        assert_arrays_equal(timestep.observation, expected.observation)
        np.testing.assert_array_equal(timestep.action_masks, expected.action_masks)

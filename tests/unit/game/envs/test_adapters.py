import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from pettingzoo.test import parallel_api_test, parallel_seed_test

from rts_arena.game import Kind, Order, Outcome, ParallelEnv, UserError
from rts_arena.game.layouts import Status
from tests.support.arrays import assert_arrays_equal
from tests.support.builders import parse_map

ENV_IDS = [
    name for name in gymnasium.registry if name.startswith("RTSArena/") and "Pole" not in name
]
INTERFACES = [
    {"observation": "planes"},
    {"observation": "classic", "actions": "basic"},
    {"observation": "units", "actions": "full"},
    {"observation": "units", "actions": "orders"},
]
BASIC_NO_ACTION, FULL_NO_ACTION = 5, 15
UNIT_KIND_COLUMN = 2

parametrize_interface = pytest.mark.parametrize(
    "interface", INTERFACES, ids=lambda interface: "-".join(interface.values())
)


def assert_vector_results_equal(result, expected):
    """Compare the return values of two vector environments' `reset` or `step`."""
    observation, *arrays, info = result
    expected_observation, *expected_arrays, expected_info = expected
    assert data_equivalence(dict(observation), dict(expected_observation), exact=True)
    for array, expected_array in zip(arrays, expected_arrays, strict=True):
        np.testing.assert_array_equal(array, expected_array)
    assert_infos_equal(info, expected_info)


def assert_infos_equal(info, expected):
    assert info.keys() == expected.keys()
    for key in {"action_mask", "outcome", "final_obs"} & info.keys():
        has_value = expected[f"_{key}"]
        np.testing.assert_array_equal(info[f"_{key}"], has_value)
        assert_equal = assert_arrays_equal if key == "final_obs" else np.testing.assert_array_equal
        for value, expected_value in zip(
            info[key][has_value], expected[key][has_value], strict=True
        ):
            assert_equal(value, expected_value)
    if "final_info" in info:
        assert_infos_equal(info["final_info"], expected["final_info"])


def test_single_seat_scenarios_are_registered():
    assert len(ENV_IDS) == 4


@parametrize_interface
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_env_passes_gymnasium_checker(env_id, interface):
    check_env(gymnasium.make(env_id, render_mode="rgb_array", **interface).unwrapped)


def test_env_is_random_without_seed():
    def record_observations():
        env = gymnasium.make("RTSArena/Full1v1-v0")
        env.reset()
        return [env.step(FULL_NO_ACTION)[0]["planes"].tobytes() for _ in range(10)]

    assert record_observations() != record_observations()


@pytest.mark.parametrize("action", [16, -1, 1.5, "up", None, [1, 2]])
def test_env_step_rejects_illegal_action(action):
    env = gymnasium.make("RTSArena/Full1v1-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(UserError):
        env.step(action)


def test_env_step_requires_reset_after_game_ends():
    env = gymnasium.make("RTSArena/Simple1v1-v0")
    env.reset(seed=0)
    for _ in range(50):
        env.step(BASIC_NO_ACTION)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(BASIC_NO_ACTION)


def test_env_step_accepts_list_of_orders():
    env = gymnasium.make("RTSArena/Harvest-v0", observation="units", actions="orders")
    env.reset(seed=0)
    unit_kinds = env.step([Order.build(0, Kind.FARM)])[0]["units"][:, UNIT_KIND_COLUMN]
    assert unit_kinds.tolist() == [Kind.PEASANT, Kind.FARM]
    assert len(env.step([])[0]["units"]) == 2


@pytest.mark.parametrize(("name", "value"), [("scenario", "cartpole"), ("observation", "pixels")])
def test_env_rejects_unsupported_argument(name, value):
    with pytest.raises(UserError, match=f"{name}|{value}"):
        gymnasium.make("RTSArena/Harvest-v0", **{name: value})


@parametrize_interface
@pytest.mark.parametrize("mode", AutoresetMode)
def test_vector_env_matches_sync_vector_env(mode, interface):
    env_id = "RTSArena/Random1v1-v0"
    envs = gymnasium.make_vec(env_id, 6, autoreset_mode=mode, **interface)
    reference = gymnasium.make_vec(env_id, 6, "sync", {"autoreset_mode": mode}, **interface)
    assert envs.observation_space == reference.observation_space
    assert envs.action_space == reference.action_space

    def call_both(method, *args, **kwargs):
        result = getattr(envs, method)(*args, **kwargs)
        assert result[0] in envs.observation_space
        assert_vector_results_equal(result, getattr(reference, method)(*args, **kwargs))
        return result

    call_both("reset", seed=3)
    envs.action_space.seed(0)
    episode_count = 0
    for step_index in range(120):
        _, _, terminated, truncated, _ = call_both("step", envs.action_space.sample())
        reset_mask = terminated | truncated
        episode_count += reset_mask.sum()
        if step_index == 7:  # Desynchronize one game from the others.
            reset_mask[2] = True
        if reset_mask.any() and (mode == AutoresetMode.DISABLED or step_index == 7):
            call_both("reset", options={"reset_mask": reset_mask})
    assert episode_count >= 12


def test_vector_env_returns_final_observation_before_autoreset():
    envs = gymnasium.make_vec("RTSArena/Simple1v1-v0", 2, observation="units")
    envs.reset(seed=0)
    actions = [BASIC_NO_ACTION] * 2
    for _ in range(50):
        observation, _, _, truncated, _ = envs.step(actions)
    assert truncated.all()
    assert observation["status"][:, Status.TICK].tolist() == [550, 550]
    assert envs.step(actions)[0]["status"][:, Status.TICK].tolist() == [0, 0]


def test_vector_env_does_not_overwrite_observation():
    envs = gymnasium.make_vec("RTSArena/Full1v1-v0", 64)
    observation, _ = envs.reset(seed=0)
    expected = {name: array.copy() for name, array in observation.items()}
    for _ in range(5):
        envs.step(envs.action_space.sample())
    assert_arrays_equal(observation, expected)


@parametrize_interface
@pytest.mark.parametrize("kwargs", [{}, {"map": "oasis", "players": 4}, {"scenario": "full1v1"}])
def test_parallel_env_passes_pettingzoo_checkers(kwargs, interface):
    parallel_api_test(ParallelEnv(**kwargs, **interface), num_cycles=250)
    parallel_seed_test(lambda: ParallelEnv(**kwargs, **interface))


def test_parallel_env_removes_defeated_agent():
    env = ParallelEnv(map=parse_map("SL#S.S"), players=3, observation="classic")
    env.reset(seed=0)
    move_into_lava = 3
    actions = {"player_0": move_into_lava, "player_1": FULL_NO_ACTION, "player_2": FULL_NO_ACTION}
    while len(env.agents) == 3:
        _, rewards, terminated, _, infos = env.step(actions)
    assert env.agents == ["player_1", "player_2"]
    assert list(rewards.values()) == [-1, 0, 0]
    assert list(terminated.values()) == [True, False, False]
    assert infos["player_0"]["outcome"] == Outcome.LOST
    del actions["player_0"]
    assert env.step(actions)[0].keys() == actions.keys()


def test_parallel_env_rejects_missing_action():
    env = ParallelEnv()
    env.reset(seed=0)
    with pytest.raises(UserError) as error_info:
        env.step({"player_0": FULL_NO_ACTION})
    assert error_info.value.value == "player_1"

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.game import Action, Macro, Reward, UserError
from rts_arena.game.interface import ACTION_SPECS, DISCRETE_ACTIONS, MAX_ORDERS, concatenate_padded

BASIC_SPEC, ORDERS_SPEC = ACTION_SPECS["basic"], ACTION_SPECS["orders"]


@pytest.mark.parametrize("name", DISCRETE_ACTIONS)
def test_noop_index_maps_to_no_action(name):
    assert DISCRETE_ACTIONS[name][ACTION_SPECS[name].noop_action] == Action.NO_ACTION


def test_macro_noop_index_is_no_action():
    assert ACTION_SPECS["macro"].noop_action == Macro.NO_ACTION


@pytest.mark.parametrize("name", ACTION_SPECS)
def test_create_noop_actions_returns_legal_actions(name):
    action_spec = ACTION_SPECS[name]
    noop_actions = action_spec.create_noop_actions(game_count=3)
    is_illegal = action_spec.find_illegal_actions(noop_actions, game_count=3)
    assert is_illegal.tolist() == [False] * 3


@given(st.lists(st.integers(-3, 9), min_size=1))
def test_find_illegal_actions_checks_index_range(actions):
    is_illegal = BASIC_SPEC.find_illegal_actions(np.array(actions), len(actions))
    assert is_illegal.tolist() == [action not in range(6) for action in actions]


def test_find_illegal_actions_checks_verb_and_int32_range():
    orders = np.array([[[3, 0, 0, 0]], [[4, 0, 0, 0]], [[-1, 0, 0, 0]], [[1, 2**31, 0, 0]]])
    is_illegal = ORDERS_SPEC.find_illegal_actions(orders, game_count=4)
    assert is_illegal.tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("action_spec", "actions"),
    [
        (BASIC_SPEC, np.zeros(2)),
        (BASIC_SPEC, np.zeros(3, int)),
        (ORDERS_SPEC, np.zeros((2, 4), int)),
        (ORDERS_SPEC, np.zeros((2, MAX_ORDERS + 1, 4), int)),
    ],
    ids=["floats", "wrong count", "missing axis", "too many orders"],
)
def test_find_illegal_actions_rejects_malformed_array(action_spec, actions):
    with pytest.raises(UserError):
        action_spec.find_illegal_actions(actions, game_count=2)


@pytest.mark.parametrize(
    ("action_spec", "actions", "expected"),
    [
        (BASIC_SPEC, [0, 6], 6),
        (ORDERS_SPEC, [[[0] * 4] * 2, [[1, 0, 0, 0], [9, 1, 2, 3]]], [9, 1, 2, 3]),
    ],
)
def test_check_actions_reports_illegal_value(action_spec, actions, expected):
    with pytest.raises(UserError) as error_info:
        action_spec.check_actions(np.array(actions), game_count=2)
    assert error_info.value.value == expected


def test_reward_suggests_closest_event():
    with pytest.raises(ValueError, match="'damage_done'"):
        Reward(weights={"damage_don": 1})


def test_concatenate_padded_extends_shorter_tables():
    result = concatenate_padded([np.ones((1, 1, 1), int), np.ones((1, 2, 1), int)], padding=-1)
    assert result.tolist() == [[[1], [-1]], [[1], [1]]]

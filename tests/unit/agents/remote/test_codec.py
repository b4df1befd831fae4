import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.agents import Ending
from rts_arena.agents.remote import codec
from rts_arena.agents.time_control import Clock
from rts_arena.game import Outcome
from rts_arena.game.layouts import Event
from rts_arena.game.scenarios import get_built_in_scenarios
from rts_arena.proto import agent_pb2 as pb

INT32_VALUES = st.integers(-(2**31), 2**31 - 1)
ORDERS = st.tuples(st.integers(1, 3), INT32_VALUES, INT32_VALUES, INT32_VALUES)


@pytest.mark.parametrize("name", get_built_in_scenarios())
def test_hello_round_trips_scenario(name):
    scenario = get_built_in_scenarios()[name]
    assert codec.decode_hello(codec.encode_hello(scenario, Clock())) == scenario


@given(st.lists(st.lists(ORDERS, max_size=4), min_size=1, max_size=4))
def test_reply_round_trips_orders(orders_by_game):
    orders = np.zeros((len(orders_by_game), max(map(len, orders_by_game)), 4), np.int32)
    for game_index, game_orders in enumerate(orders_by_game):
        orders[game_index, : len(game_orders)] = np.reshape(game_orders, (-1, 4))
    assert np.array_equal(codec.decode_orders([codec.encode_reply(orders)]), orders)


def test_event_enum_matches_proto():
    assert pb.Event.keys()[1:] == [f"EVENT_{event.name}" for event in Event]


def test_ending_enum_matches_proto():
    assert pb.Ending.items()[1:] == [(f"ENDING_{ending.name}", ending) for ending in Ending]


def test_outcome_enum_matches_proto():
    expected_items = [(f"OUTCOME_{outcome.name}", outcome) for outcome in Outcome]
    assert pb.Outcome.items()[1:] == expected_items[1:]

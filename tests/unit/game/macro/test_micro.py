import numpy as np
import pytest

from rts_arena.game import Activity, Kind, Macro, Order
from rts_arena.game.macro.micro import plan_micro_orders
from rts_arena.game.macro.state import MACRO_STATE_COLUMN_COUNT, MACRO_STATE_DTYPE
from rts_arena.game.rules import Verb
from tests.support.builders import build_game, make_unit

OPEN_MAP = "\n".join(["S" + "." * 14 + "S", *["." * 16] * 4])
FIRST_INDEX = np.zeros(1, np.int64)  # Selects game 0 or seat 0.


def get_final_orders(*units):
    """Return the last order for each unit of seat 0, by id, under the ATTACK stance."""
    batch = build_game(OPEN_MAP, *units).batch
    macro_states = np.zeros((1, MACRO_STATE_COLUMN_COUNT), np.int32)
    macro_states.view(MACRO_STATE_DTYPE)["stance"] = Macro.ATTACK
    orders = np.zeros((1, 30, 4), np.int32)
    plan_micro_orders(FIRST_INDEX, FIRST_INDEX, macro_states, orders, batch.states)
    return {order.unit: order for order in map(Order._make, orders[0].tolist()) if order.verb}


def get_order_under_attack(kind, health, ally_x):
    """Return the order for a unit at (5, 2) that an adjacent enemy footman (id 2) attacks."""
    unit = make_unit(owner=0, kind=kind, x=5, y=2, health=health)
    ally = make_unit(owner=0, kind=Kind.FOOTMAN, x=ally_x, y=3)
    attacker = make_unit(owner=1, kind=Kind.FOOTMAN, x=6, y=2, activity=Activity.COMBAT, target=0)
    return get_final_orders(unit, ally, attacker)[0]


def test_plan_micro_orders_focuses_fire_without_overkill():
    archers = [
        make_unit(owner=0, kind=Kind.ARCHER, x=3 + index // 3, y=1 + index % 3)
        for index in range(4)
    ]
    enemies = (
        make_unit(owner=1, kind=Kind.FOOTMAN, x=6, y=1),
        make_unit(owner=1, kind=Kind.FOOTMAN, x=6, y=3, health=5),
    )
    # Operand `a` of an attack order is the target's id.
    target_ids = [order.a for order in get_final_orders(*archers, *enemies).values()]
    assert target_ids == [5, 5, 5, 4]


@pytest.mark.parametrize(
    ("kind", "health"),
    [pytest.param(Kind.FOOTMAN, 10, id="wounded"), pytest.param(Kind.ARCHER, 40, id="archer")],
)
def test_plan_micro_orders_retreats_vulnerable_unit(kind, health):
    order = get_order_under_attack(kind, health, ally_x=6)
    assert order.verb == Verb.COMMAND
    assert order.a == 4  # The destination's x.


@pytest.mark.parametrize(
    ("health", "ally_x"),
    [
        pytest.param(60, 6, id="healthy"),
        pytest.param(3, 6, id="cannot_survive"),
        pytest.param(10, 15, id="no_support"),
    ],
)
def test_plan_micro_orders_attacks_when_retreat_does_not_apply(health, ally_x):
    assert get_order_under_attack(Kind.FOOTMAN, health, ally_x) == Order.attack(unit=0, target=2)


def test_plan_micro_orders_regroups_leading_unit():
    army = (
        make_unit(owner=0, kind=Kind.FOOTMAN, x=7, y=2),
        make_unit(owner=0, kind=Kind.FOOTMAN, x=1, y=2),
    )
    enemy = make_unit(owner=1, kind=Kind.FOOTMAN, x=15, y=2)
    assert get_final_orders(*army, enemy) == {0: Order.command(unit=0, x=6, y=2)}

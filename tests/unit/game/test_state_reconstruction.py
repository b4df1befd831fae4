import numpy as np
import pytest

from rts_arena.game import Action, Game, Options, Order, UserError
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, UNIT_ROW_DTYPE, Status
from tests.support.arrays import assert_arrays_equal


def test_from_observation_continues_like_original():
    game = Game(seed=5)
    game.act(seat=0, action=Action.BUILD_0)
    game.order(seat=1, orders=[Order.command(unit=1, x=3, y=6)])
    game.advance(37)
    reconstructed_game = Game.from_observation(game.observe(), Options())
    game.advance(200)
    reconstructed_game.advance(200)
    assert game.players[1].gathered_gold > 0
    assert_arrays_equal(reconstructed_game.observe(), game.observe())


@pytest.mark.parametrize(
    ("column_name", "value"),
    [
        ("owner", 2),
        ("kind", 2),
        ("x", 10),
        ("x", 0),
        ("health", 31),
        ("activity", 3),
        ("errand", 2),  # The activity that follows a walk.
        ("gold", 11),
        ("phase", 4),
        ("goal_x", -1),
        ("harvest_x", -5),
        ("making", 99),  # The kind in production.
    ],
)
def test_from_observation_rejects_invalid_unit_column(column_name, value):
    observation = Game().observe()
    observation["units"].view(UNIT_ROW_DTYPE)[column_name][0] = value
    with pytest.raises(UserError, match=rf"unit 0 .*\b{column_name}={value}\b"):
        Game.from_observation(observation, Options())


@pytest.mark.parametrize(
    ("array_name", "index", "value", "expected_pattern"),
    [
        ("terrain", (0, 0), 10, "`terrain`"),
        ("resources", (0, 0), 1001, "`resources`"),
        ("status", Status.TICK, -1, "tick"),
        ("status", Status.NEXT_ID, 1, "ids"),
        ("players", (0, PLAYER_ROW_DTYPE.names.index("selected")), 1, "select"),
    ],
)
def test_from_observation_rejects_invalid_array(array_name, index, value, expected_pattern):
    observation = Game().observe()
    observation[array_name][index] = value
    with pytest.raises(UserError, match=expected_pattern):
        Game.from_observation(observation, Options())


def test_from_observation_rejects_planes_observation():
    with pytest.raises(UserError, match="`units` observation"):
        Game.from_observation({"planes": np.zeros((22, 10, 10))}, Options())

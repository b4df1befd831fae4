import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.game import Action, Kind, ParallelEnv, Plane, Scalar
from rts_arena.game.layouts import FULL_SCALE
from rts_arena.game.observations.builders import build_classic_observation, build_planes_observation
from tests.support.arrays import assert_arrays_equal
from tests.support.builders import build_game, make_unit

FIRST_INDEX = np.zeros(1, np.int64)  # Selects game 0 or seat 0.
NO_ACTION_INDEX = 15


@pytest.fixture
def planes_observation():
    """Seat 0's observation of its selected, damaged archer and an enemy farm."""
    units = (
        make_unit(owner=0, kind=Kind.ARCHER, x=1, y=0, health=10),
        make_unit(owner=1, kind=Kind.FARM, x=1, y=1),
    )
    game = build_game("S.G\n#.S", *units)
    game.select(seat=0, x=1, y=0)
    symmetries = np.zeros(2, np.int64)
    return build_planes_observation(game.batch, FIRST_INDEX, FIRST_INDEX, symmetries)


def test_build_classic_observation_fills_tiles_by_x_then_y():
    units = (
        make_unit(owner=1, kind=Kind.BARRACKS, x=0, y=0, health=200),
        make_unit(owner=0, kind=Kind.PEASANT, x=4, y=1),
    )
    game = build_game("S..G.\n.....\n....S", *units)
    tiles = build_classic_observation(game.batch, FIRST_INDEX)["tiles"][0]
    assert tiles.shape == (5, 3, 10)
    assert tiles[3, 0].tolist() == [7] + [-1] * 9
    assert tiles[2, 2].tolist() == [2, 1, 1, 0, 4, 0.25, 8, 0, 0, 20]
    assert tiles[4, 1].tolist() == [2, 0, 0, 1, 1, 1, 8, 0, 13, 0]


def test_build_planes_observation_fills_planes(planes_observation):
    planes = planes_observation["planes"][0]
    saturated_cells = np.argwhere(planes == FULL_SCALE).tolist()
    assert {Plane(plane): (x, y) for plane, y, x in saturated_cells} == {
        Plane.BLOCKED: (0, 1),
        Plane.GOLD: (2, 0),
        Plane.MY_ARCHER: (1, 0),
        Plane.SELECTED: (1, 0),
        Plane.HEADING: (1, 0),
        Plane.THEIR_FARM: (1, 1),
        Plane.HEALTH: (1, 1),
    }
    assert planes[Plane.HEALTH, 0, 1] == 64


def test_build_planes_observation_fills_scalars(planes_observation):
    scalars = planes_observation["scalars"][0]
    assert scalars[Scalar.GOLD] == 60
    assert scalars[Scalar.MY_ARCHERS] == 16
    assert scalars[Scalar.THEIR_FARMS] == 16


@pytest.mark.parametrize(("map_name", "player_count"), [("thesis", 2), ("oasis", 4)])
@given(move_indices=st.lists(st.integers(2, 9), min_size=1, max_size=2))
def test_planes_are_equal_for_symmetric_seats(map_name, player_count, move_indices):
    env = ParallelEnv(map=map_name, players=player_count)
    env.reset(seed=0)
    for action in [*move_indices, NO_ACTION_INDEX]:
        observations, _, _, _, infos = env.step(dict.fromkeys(env.agents, action))
        for agent in env.agents:
            assert_arrays_equal(observations[agent], observations["player_0"])
            assert np.array_equal(infos[agent]["action_mask"], infos["player_0"]["action_mask"])


def test_action_mask_at_reset_excludes_ineffective_actions():
    _, infos = ParallelEnv().reset(seed=0)
    masked_indices = np.flatnonzero(infos["player_0"]["action_mask"] == 0)
    expected = {Action.PREVIOUS_UNIT, Action.NEXT_UNIT, Action.ATTACK, Action.HARVEST}
    assert {Action(index + 1) for index in masked_indices} == expected

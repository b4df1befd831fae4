"""Tests of `OrderController`. A unit's id is its index in the test's list of units."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena.live.commands import BuildCommand, MoveCommand, StopCommand, TrainCommand
from rts_arena.arena.live.order_controller import OrderController
from rts_arena.game import Activity, Kind, Options
from rts_arena.game.scenarios import TICKS_PER_STEP
from tests.support.builders import build_game, make_unit

MAP_TEXT = """
    S...........
    ............
    ....####....
    ............
    G..........S
"""
OWN_SEAT, ENEMY_SEAT = 0, 1
DISTANT_ENEMY = make_unit(ENEMY_SEAT, Kind.FARM, 11, 4)
TOWN_HALL = make_unit(OWN_SEAT, Kind.TOWN_HALL, 0, 0)
START_RESOURCES = {"start_gold": 2000, "start_lumber": 2000, "start_food": 9}
HARVEST_GOLD = MoveCommand(units=[0], x=0, y=4)


def play_commands(units, *commands, step_count=40, **options):
    """Send `commands` for `OWN_SEAT`, one per step. Return the game and the notices sent."""
    options |= START_RESOURCES
    game, notices = build_game(MAP_TEXT, *units, **options), []
    controller = OrderController(OWN_SEAT, Options(**options), notices.append)
    for step_index in range(step_count):
        controller.update_observation(game.observe())
        if step_index < len(commands):
            controller.handle_command(commands[step_index])
        game.order(OWN_SEAT, list(controller.generate_orders()))
        game.advance(TICKS_PER_STEP)
    return game, notices


def list_own_kinds(game):
    return game.units[game.units.owner == OWN_SEAT].kind.tolist()


def list_harvesting_flags(game):
    """Return whether each peasant harvests, or walks to do so (`errand` is its next activity)."""
    peasants = game.units[game.units.kind == Kind.PEASANT]
    return [Activity.HARVESTING in (peasant.activity, peasant.errand) for peasant in peasants]


def test_move_retries_when_units_block_each_other():
    peasants = [make_unit(OWN_SEAT, Kind.PEASANT, x, y) for x in (0, 1) for y in range(3)]
    command = MoveCommand(units=list(range(6)), x=9, y=1)
    game, _ = play_commands([*peasants, DISTANT_ENEMY], command)
    assert game.units.x[:6].min() >= 7


def test_move_sets_rally_point_of_building():
    units = TOWN_HALL, make_unit(OWN_SEAT, Kind.PEASANT, 6, 0), DISTANT_ENEMY
    game, _ = play_commands(units, HARVEST_GOLD, TrainCommand(unit=0, kind=Kind.PEASANT))
    assert list_harvesting_flags(game) == [False, True]


def test_build_succeeds_on_tile_where_peasant_is_harvesting():
    command = BuildCommand(unit=0, kind=Kind.FARM, x=1, y=4)
    units = make_unit(OWN_SEAT, Kind.PEASANT, 1, 4), DISTANT_ENEMY
    game, notices = play_commands(units, HARVEST_GOLD, command)
    farm = game.units[-1]
    assert farm.kind == Kind.FARM
    assert [farm.x, farm.y] == [1, 4]
    assert notices == []


def test_build_resumes_interrupted_harvest():
    units = make_unit(OWN_SEAT, Kind.PEASANT, 1, 4), TOWN_HALL, DISTANT_ENEMY
    game, _ = play_commands(units, HARVEST_GOLD, BuildCommand(unit=0, kind=Kind.FARM, x=3, y=4))
    assert Kind.FARM in list_own_kinds(game)
    assert list_harvesting_flags(game) == [True]


def test_build_on_blocked_site_sends_notice():
    command = BuildCommand(unit=0, kind=Kind.TOWN_HALL, x=5, y=1)
    game, notices = play_commands([make_unit(OWN_SEAT, Kind.PEASANT, 0, 0), DISTANT_ENEMY], command)
    assert list_own_kinds(game) == [Kind.PEASANT]
    assert notices == ["The site is blocked"]


def test_train_with_kind_none_removes_last_queue_entry():
    commands = [TrainCommand(unit=0, kind=kind) for kind in [Kind.PEASANT] * 3 + [None]]
    units = TOWN_HALL, make_unit(OWN_SEAT, Kind.PEASANT, 3, 0), DISTANT_ENEMY
    game, _ = play_commands(units, *commands, step_count=150, instant_building=False)
    assert list_own_kinds(game).count(Kind.PEASANT) == 3


def test_stop_moves_unit_at_most_one_more_tile():
    commands = MoveCommand(units=[0], x=11, y=0), StopCommand(units=[0])
    game, _ = play_commands([make_unit(OWN_SEAT, Kind.PEASANT, 0, 0), DISTANT_ENEMY], *commands)
    assert game.units[0].x <= 2


def test_idle_soldier_attacks_nearby_enemy_but_peasant_does_not():
    own_units = make_unit(OWN_SEAT, Kind.FOOTMAN, 8, 4), make_unit(OWN_SEAT, Kind.PEASANT, 9, 3)
    enemy_units = DISTANT_ENEMY, make_unit(ENEMY_SEAT, Kind.PEASANT, 0, 0)
    game, _ = play_commands([*own_units, *enemy_units], step_count=5)
    assert game.units.activity[:2].tolist() == [Activity.COMBAT, Activity.IDLE]


UNIT_IDS = st.integers(0, 6)
COORDINATES = st.integers(0, 63) | st.integers(0, 4)
KINDS = st.sampled_from(Kind)
COMMANDS = st.one_of(
    st.builds(
        MoveCommand,
        units=st.lists(UNIT_IDS),
        x=COORDINATES,
        y=COORDINATES,
        target=st.none() | UNIT_IDS,
        attack_move=st.booleans(),
    ),
    st.builds(BuildCommand, unit=UNIT_IDS, kind=KINDS, x=COORDINATES, y=COORDINATES),
    st.builds(TrainCommand, unit=UNIT_IDS, kind=st.none() | KINDS),
)


@pytest.mark.slow
@given(st.lists(COMMANDS, max_size=12))
def test_commands_spend_only_own_available_gold(commands):
    own_units = (
        TOWN_HALL,
        make_unit(OWN_SEAT, Kind.PEASANT, 3, 0),
        make_unit(OWN_SEAT, Kind.FOOTMAN, 3, 3),
    )
    enemy_units = (
        make_unit(ENEMY_SEAT, Kind.TOWN_HALL, 9, 0),
        make_unit(ENEMY_SEAT, Kind.PEASANT, 11, 4),
    )
    game, _ = play_commands([*own_units, *enemy_units], *commands, step_count=15)
    assert game.players[OWN_SEAT].gold >= 0
    assert game.players[ENEMY_SEAT].gold == START_RESOURCES["start_gold"]

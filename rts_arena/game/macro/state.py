"""A seat's macro state, which persists between steps, and the queries that all macros share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.geometry import (
    Bitboard,
    add_disk,
    compute_distance,
    get_center,
    is_alive_on_map,
)
from rts_arena.game.engine.state import INFINITY, GameState, Unit, get_player, get_unit
from rts_arena.game.jit import jit_inline, make_record_reader
from rts_arena.game.rules import NONE, STATS, Activity, Kind

DEFENSE_RADIUS_TILES = 5
"""The DEFEND stance attacks enemies within this distance of one of the seat's buildings."""

_FIELD_NAMES = (
    "selected_macro",  # The `Macro` of the current step.
    "macros_enabled",  # Whether the seat has submitted a macro in this game.
    "stance",  # The army's behavior: Macro.ATTACK, RAID, DEFEND or RETREAT; 0 for none.
    "peasants_armed",  # Whether the stance also applies to peasants.
    "pending_building",  # The `Kind` that a peasant is walking to construct; 0 for none.
    "builder_id",
    "site_x",
    "site_y",
    "builder_start_tile",  # The index of the tile on which the builder got its last order.
    "is_scouting",
    "scout_id",
    "order_count",  # The number of orders appended in the current step.
)
MACRO_STATE_DTYPE = np.dtype([(name, np.int32) for name in _FIELD_NAMES])
MACRO_STATE_COLUMN_COUNT = len(_FIELD_NAMES)

type MacroState = Any  # A Numba record of MACRO_STATE_DTYPE.
type Orders = NDArray[np.int32]  # [max_orders, order_fields]

read_macro_state = make_record_reader(MACRO_STATE_DTYPE)


@jit_inline
def append_order(
    macro_state: MacroState, orders: Orders, verb: int, unit: Unit, operand_a: int, operand_b: int
) -> None:
    """Write an `Order` to the next row of `orders`, or drop it if no row is left."""
    if macro_state.order_count < len(orders):
        order = orders[macro_state.order_count]
        order[0], order[1], order[2], order[3] = verb, unit.id, operand_a, operand_b
        macro_state.order_count += 1


@jit_inline
def is_hostile(game: GameState, seat: int, unit: Unit) -> bool:
    """Return whether `unit` is alive, on the map, and owned by an undefeated enemy of `seat`."""
    return bool(
        unit.owner != seat and is_alive_on_map(unit) and not get_player(game, unit.owner).defeated
    )


@jit_inline
def is_available(macro_state: MacroState, seat: int, unit: Unit) -> bool:
    """Return whether `unit` is a mobile unit of `seat` other than its builder and its scout."""
    is_reserved = (macro_state.pending_building and macro_state.builder_id == unit.id) or (
        macro_state.is_scouting and macro_state.scout_id == unit.id
    )
    return bool(
        unit.owner == seat and STATS[unit.kind].moves and is_alive_on_map(unit) and not is_reserved
    )


@jit_inline
def is_combatant(macro_state: MacroState, seat: int, unit: Unit) -> bool:
    """Return whether `unit` is an available soldier or armed peasant of `seat`."""
    return bool(
        is_available(macro_state, seat, unit)
        and (unit.kind != Kind.PEASANT or macro_state.peasants_armed)
    )


@jit_inline
def has_task(unit: Unit, activity: int) -> bool:
    """Return whether `unit` is performing `activity`, or has it pending in `errand`."""
    return bool(
        unit.activity == activity or (unit.activity == Activity.WALKING and unit.errand == activity)
    )


@jit_inline
def get_home_position(game: GameState, seat: int) -> tuple[int, int]:
    """Return the center of the oldest town hall of `seat`, or else its spawn point."""
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.owner == seat and unit.kind == Kind.TOWN_HALL and unit.x != NONE:
            return get_center(unit)
    return game.spawns[seat, 0] + 0, game.spawns[seat, 1] + 0


@jit_inline
def get_enemy_spawn(game: GameState, seat: int) -> tuple[int, int]:
    """Return the nearest spawn point of an undefeated enemy, or else the spawn of `seat`."""
    nearest_seat, min_distance = seat, INFINITY
    for other_seat in range(game.player_count):
        x, y = game.spawns[other_seat, 0], game.spawns[other_seat, 1]
        distance = compute_distance(x, y, game.spawns[seat, 0], game.spawns[seat, 1])
        is_enemy = other_seat != seat and not get_player(game, other_seat).defeated
        if is_enemy and distance < min_distance:
            nearest_seat, min_distance = other_seat, distance
    return game.spawns[nearest_seat, 0] + 0, game.spawns[nearest_seat, 1] + 0


@jit_inline
def fill_defense_zone(game: GameState, seat: int, zone: Bitboard) -> None:
    """Set `zone` to the tiles within `DEFENSE_RADIUS_TILES` of a building of `seat`."""
    for y in range(game.height):
        zone.rows[y] = 0
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.owner == seat and not STATS[unit.kind].moves and unit.x != NONE:
            x, y = get_center(unit)
            add_disk(game, zone, x, y, DEFENSE_RADIUS_TILES)

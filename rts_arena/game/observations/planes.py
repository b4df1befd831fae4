"""The `planes` observation: feature planes and scalars from one seat's point of view.

The planes are transformed by a map symmetry, so that every seat appears to start where seat 0 does.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.activities import get_next_tile
from rts_arena.game.engine.geometry import get_center
from rts_arena.game.engine.harvest import get_carried_amount
from rts_arena.game.engine.state import (
    GameState,
    Indices,
    States,
    check_seat,
    get_game,
    get_player,
    get_tile,
    get_unit,
)
from rts_arena.game.jit import BOUNDS_CHECK, jit_inline, jit_kernel
from rts_arena.game.layouts import (
    FULL_SCALE,
    KIND_INDEX,
    KIND_ORDER,
    RESOURCE_DIVISOR,
    UNIT_COUNT_SCALE,
    Plane,
    Scalar,
    Symmetry,
)
from rts_arena.game.rules import CARRY_LIMIT, NONE, STATS, Activity, Terrain

type FlatPlanes = Any
"""One game's planes, flattened."""
type Strides = tuple[int, int, int, int]
"""For `FlatPlanes`: the offset of tile (0, 0), and the strides of x, y and the plane."""

# (dx, dy), ordered so that the first size**2 entries are the footprint of a unit of that size.
_FOOTPRINT_OFFSETS = np.array(sorted(np.ndindex(3, 3), key=max))

_PLANE_BY_TERRAIN = np.full(max(Terrain) + 1, Plane.BLOCKED, np.int64)
_PLANE_BY_TERRAIN[Terrain.GRASS] = NONE
for _name in ("LUMBER", "GOLD", "STONE", "DESERT", "LAVA"):
    _PLANE_BY_TERRAIN[Terrain[_name]] = Plane[_name]

_SCALAR_BY_ACTIVITY = np.full(max(Activity) + 1, NONE, np.int64)
_SCALAR_BY_ACTIVITY[Activity.IDLE] = Scalar.SELECTED_IDLE
_SCALAR_BY_ACTIVITY[Activity.WALKING] = Scalar.SELECTED_WALKING
_SCALAR_BY_ACTIVITY[Activity.COMBAT] = Scalar.SELECTED_FIGHTING
_SCALAR_BY_ACTIVITY[Activity.HARVESTING] = Scalar.SELECTED_HARVESTING


@jit_kernel
def fill_planes_observation(
    game_indices: Indices,
    seats: Indices,
    planes: NDArray[np.uint8],
    scalars: NDArray[np.uint8],
    states: States,
    symmetries: Indices,
) -> None:
    """Fill `planes` [batch_size, channels, height, width] and `scalars` [batch_size, features].

    Only `scalars` must be zeroed first. `symmetries` [players] holds each seat's `Symmetry` bits.
    """
    for i in range(len(game_indices)):
        game, seat, flat_planes = get_game(states, game_indices[i]), seats[i], planes[i].flat
        check_seat(game, seat)
        for index in range(planes[i].size):
            flat_planes[index] = 0
        strides = _compute_strides(game, symmetries[seat])
        _fill_terrain_planes(game, strides, flat_planes)
        _fill_unit_planes(game, seat, strides, flat_planes)
        _fill_player_scalars(game, seat, scalars[i])
        _fill_selection_features(game, seat, strides, flat_planes, scalars[i])


@jit_inline
def _compute_strides(game: GameState, symmetry: int) -> Strides:
    width = game.width + 0
    x_stride, y_stride = (width, 1) if symmetry & Symmetry.TRANSPOSE else (1, width)
    origin = 0
    if symmetry & Symmetry.FLIP_X:
        origin, x_stride = origin + (game.width - 1) * x_stride, -x_stride
    if symmetry & Symmetry.FLIP_Y:
        origin, y_stride = origin + (game.height - 1) * y_stride, -y_stride
    return origin, x_stride, y_stride, game.width * game.height


@jit_inline
def _set_cell(
    flat_planes: FlatPlanes, strides: Strides, plane: int, x: int, y: int, value: int
) -> None:
    origin, x_stride, y_stride, plane_stride = strides
    offset = origin + x * x_stride + y * y_stride
    if BOUNDS_CHECK and not 0 <= offset < plane_stride:
        raise IndexError("tile (x, y) is outside the map")
    # An unsigned index lets Numba omit its handling of negative indices.
    flat_planes[np.uint64(plane * plane_stride + offset)] = value


@jit_inline
def _fill_terrain_planes(game: GameState, strides: Strides, flat_planes: FlatPlanes) -> None:
    for y in range(game.height):
        for x in range(game.width):
            plane = _PLANE_BY_TERRAIN[np.uint8(get_tile(game, x, y).terrain)]
            if plane != NONE:
                _set_cell(flat_planes, strides, plane, x, y, FULL_SCALE)


@jit_inline
def _scale_health(kind: int, health: int) -> int:
    """Scale `health` to [0, FULL_SCALE], rounding up so that only a dead unit has 0."""
    return int((health * FULL_SCALE + STATS[kind].health - 1) // STATS[kind].health)


@jit_inline
def _fill_unit_planes(
    game: GameState, seat: int, strides: Strides, flat_planes: FlatPlanes
) -> None:
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.x == NONE:
            continue
        first_plane = Plane.MY_PEASANT.value if unit.owner == seat else Plane.THEIR_PEASANT.value
        kind_plane = first_plane + KIND_INDEX[unit.kind]
        busy_value = FULL_SCALE * (unit.activity != Activity.IDLE)
        health_value, size = _scale_health(unit.kind, unit.health), STATS[unit.kind].size
        for index in range(size * size):
            x, y = unit.x + _FOOTPRINT_OFFSETS[index, 0], unit.y + _FOOTPRINT_OFFSETS[index, 1]
            _set_cell(flat_planes, strides, kind_plane, x, y, FULL_SCALE)
            _set_cell(flat_planes, strides, Plane.HEALTH.value, x, y, health_value)
            _set_cell(flat_planes, strides, Plane.BUSY.value, x, y, busy_value)


@jit_inline
def _scale_count(count: int) -> int:
    return min(count * UNIT_COUNT_SCALE, FULL_SCALE)


@jit_inline
def _fill_player_scalars(game: GameState, seat: int, scalars: NDArray[np.uint8]) -> None:
    """Set the time, the resources of `seat`, and the unit counts of both sides."""
    player = get_player(game, seat)
    scalars[Scalar.TIME.value] = game.tick * FULL_SCALE // game.tick_limit
    scalars[Scalar.GOLD.value] = min(player.gold // RESOURCE_DIVISOR, FULL_SCALE)
    scalars[Scalar.LUMBER.value] = min(player.lumber // RESOURCE_DIVISOR, FULL_SCALE)
    scalars[Scalar.STONE.value] = min(player.stone // RESOURCE_DIVISOR, FULL_SCALE)
    scalars[Scalar.FOOD.value] = _scale_count(min(player.food, game.food_limit))
    scalars[Scalar.EATEN.value] = _scale_count(player.eaten)
    for kind_index in range(len(KIND_ORDER)):
        own_count, total_count = player.unit_counts[KIND_ORDER[kind_index]], 0
        for other_seat in range(game.player_count):
            total_count += get_player(game, other_seat).unit_counts[KIND_ORDER[kind_index]]
        scalars[Scalar.MY_PEASANTS.value + kind_index] = _scale_count(own_count)
        scalars[Scalar.THEIR_PEASANTS.value + kind_index] = _scale_count(total_count - own_count)


@jit_inline
def _fill_selection_features(
    game: GameState,
    seat: int,
    strides: Strides,
    flat_planes: FlatPlanes,
    scalars: NDArray[np.uint8],
) -> None:
    """Set the scalars and planes that describe the selected unit of `seat`, if any."""
    slot = get_player(game, seat).selected
    if slot == NONE:
        return
    unit = get_unit(game, slot)
    scalars[Scalar.SELECTED_PEASANT.value + KIND_INDEX[unit.kind]] = FULL_SCALE
    if _SCALAR_BY_ACTIVITY[unit.activity] != NONE:
        scalars[_SCALAR_BY_ACTIVITY[unit.activity]] = FULL_SCALE
    scalars[Scalar.SELECTED_HEALTH.value] = _scale_health(unit.kind, unit.health)
    scalars[Scalar.SELECTED_LOAD.value] = get_carried_amount(unit) * FULL_SCALE // CARRY_LIMIT
    if unit.x == NONE:
        return
    x, y = get_center(unit)
    _set_cell(flat_planes, strides, Plane.SELECTED.value, x, y, FULL_SCALE)
    if unit.activity == Activity.WALKING and unit.path_length > 0:
        x, y = get_next_tile(game, unit)
    _set_cell(flat_planes, strides, Plane.HEADING.value, x, y, FULL_SCALE)

"""Shortest paths, by breadth-first search from the goal on bitboards (one uint64 per map row)."""

from typing import Any

import numpy as np

from rts_arena.game.engine.geometry import find_first_free_tile, get_bit_mask, is_adjacent, is_free
from rts_arena.game.engine.state import INFINITY, GameState, Unit, get_path_step
from rts_arena.game.jit import jit_function, jit_inline, make_stack_allocator
from rts_arena.game.rules import MAX_MAP_SIZE, NEIGHBOR_OFFSETS, NONE

# A step changes the distance to the goal by at most 1, so the distance modulo 3 identifies the
# steps that lead closer. `layers[d % 3]` holds the tiles at distance d.
_LAYER_COUNT = 3
_PADDED_ROW_COUNT = MAX_MAP_SIZE + 2  # Map row y is at index y + 1, between two empty rows.
_SIMD_LANES = 8
_BITBOARD_NAMES = "free", "unvisited", "frontier", "next_frontier"
_allocate_search_buffers = make_stack_allocator(
    np.dtype(
        [
            *((name, np.uint64, (_PADDED_ROW_COUNT,)) for name in _BITBOARD_NAMES),
            ("layers", np.uint64, (_LAYER_COUNT, _PADDED_ROW_COUNT)),
        ]
    )
)


@jit_inline
def plan_path(game: GameState, unit: Unit, x: int, y: int) -> None:
    """Store in `unit` a path to (x, y), or to a nearby free tile if (x, y) is not free.

    The path is empty if the goal is unreachable.
    """
    if not is_free(game, x, y):
        x, y = find_first_free_tile(game, x, y)
    unit.goal_x, unit.goal_y = x, y
    if x == NONE:
        unit.path_length = 0
    elif is_adjacent(unit.x, unit.y, x, y):
        unit.path_length = 1
        # The index in the 3x3 block around the unit. NEIGHBOR_OFFSETS omits its center, 4.
        block_index = (y - unit.y + 1) * 3 + (x - unit.x + 1)
        get_path_step(game, unit, 0).direction = block_index - (block_index > 4)
    else:
        _search_path(game, unit)


@jit_function
def _search_path(game: GameState, unit: Unit) -> None:
    """Store a shortest path to the goal of `unit`. Ties go to the step nearest to the goal."""
    buffers = _allocate_search_buffers()
    unit.path_length = _fill_distance_layers(game, unit, buffers)
    x, y = unit.x + 0, unit.y + 0
    for remaining_steps in range(unit.path_length - 1, -1, -1):
        best_direction, min_squared_distance = 0, INFINITY
        for direction in range(len(NEIGHBOR_OFFSETS)):
            next_x, next_y = x + NEIGHBOR_OFFSETS[direction, 0], y + NEIGHBOR_OFFSETS[direction, 1]
            if not is_free(game, next_x, next_y):
                continue
            layer = remaining_steps % _LAYER_COUNT
            is_closer = buffers.layers[layer, next_y + 1] & get_bit_mask(next_x)
            # A diagonal step needs one of these two tiles free. For a straight step, one of them
            # is the destination.
            if is_closer and (is_free(game, next_x, y) or is_free(game, x, next_y)):
                dx, dy = next_x - unit.goal_x, next_y - unit.goal_y
                if dx * dx + dy * dy < min_squared_distance:
                    best_direction, min_squared_distance = direction, dx * dx + dy * dy
        get_path_step(game, unit, remaining_steps).direction = best_direction
        x, y = x + NEIGHBOR_OFFSETS[best_direction, 0], y + NEIGHBOR_OFFSETS[best_direction, 1]


@jit_inline
def _shift_sideways(row: np.uint64) -> np.uint64:
    """Return the tiles that are directly left or right of a tile in `row`."""
    return (row << np.uint64(1)) | (row >> np.uint64(1))


@jit_inline
def _fill_distance_layers(game: GameState, unit: Unit, buffers: Any) -> int:
    """Search from the goal to `unit`. Return the path length, or 0 if there is no path."""
    row_count = (game.height + _SIMD_LANES - 1) // _SIMD_LANES * _SIMD_LANES
    for row in range(row_count + 2):
        buffers.free[row] = buffers.unvisited[row] = buffers.frontier[row] = 0
        for layer in range(_LAYER_COUNT):
            buffers.layers[layer, row] = 0
    for y in range(game.height):
        buffers.free[y + 1] = buffers.unvisited[y + 1] = game.free_rows[y]
    goal_row = unit.goal_y + 1
    buffers.frontier[goal_row] = buffers.layers[0, goal_row] = get_bit_mask(unit.goal_x)
    buffers.unvisited[goal_row] &= ~buffers.frontier[goal_row]
    buffers.unvisited[unit.y + 1] |= get_bit_mask(unit.x)

    distance = 1
    while _expand_frontier(buffers, row_count, distance % _LAYER_COUNT):
        if buffers.frontier[unit.y + 1] & get_bit_mask(unit.x):
            return distance
        distance += 1
    return 0


@jit_inline
def _expand_frontier(buffers: Any, row_count: int, layer: int) -> bool:
    """Advance the frontier one step and add it to `layer`. Return False if it is empty.

    The loops have no branches, so that LLVM vectorizes them.
    """
    free, frontier, any_reached = buffers.free, buffers.frontier, np.uint64(0)
    for y in range(row_count):
        above, current, below = frontier[y], frontier[y + 1], frontier[y + 2]
        # A diagonal step is two straight steps, of which the first is onto a free tile.
        vertical = above | below
        reached = vertical | _shift_sideways(current | (vertical & free[y + 1]))
        reached |= (_shift_sideways(above) & free[y]) | (_shift_sideways(below) & free[y + 2])
        buffers.next_frontier[y + 1] = reached & buffers.unvisited[y + 1]
    for y in range(row_count):
        reached = frontier[y + 1] = buffers.next_frontier[y + 1]
        buffers.unvisited[y + 1] &= ~reached
        buffers.layers[layer, y + 1] |= reached
        any_reached |= reached
    return bool(any_reached)

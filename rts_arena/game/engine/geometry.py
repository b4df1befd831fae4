"""Tile queries, bitboards, distances and breadth-first tile searches."""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rts_arena.game.engine.state import INFINITY, GameState, Unit, get_tile, get_unit, is_on_map
from rts_arena.game.jit import jit_function, jit_inline, make_stack_allocator
from rts_arena.game.rules import (
    MAX_MAP_SIZE,
    MOVE_DELAY_TICKS,
    NEIGHBOR_OFFSETS,
    NONE,
    STATS,
    Kind,
    Terrain,
)

type Bitboard = Any
"""A set of tiles, with (x, y) as bit x of `rows[y]`. A new bitboard is uninitialized."""

allocate_bitboard = make_stack_allocator(np.dtype([("rows", np.uint64, (MAX_MAP_SIZE,))]))
_allocate_search_buffers = make_stack_allocator(
    np.dtype(
        [
            ("visited", np.uint64, (MAX_MAP_SIZE,)),
            ("queue", np.int8, (MAX_MAP_SIZE * MAX_MAP_SIZE, 2)),
        ]
    )
)

_RADII = np.arange(MAX_MAP_SIZE)
# [radius, dy]: the largest dx for which the distance of (dx, dy) is at most the radius.
_DISK_HALF_WIDTHS = np.sqrt(((_RADII[:, None] + 1) ** 2 - 1 - _RADII**2).clip(0)).astype(np.int8)


@jit_inline
def get_bit_mask(x: int) -> np.uint64:
    return np.uint64(1) << np.uint64(x)


@jit_inline
def pop_lowest_bit(bits: np.uint64) -> tuple[int, np.uint64]:
    """Return the index of the lowest set bit, and `bits` with that bit cleared."""
    return int(np.int64(trailing_zeros(bits))), bits & (bits - np.uint64(1))


@jit_inline
def is_free(game: GameState, x: int, y: int) -> bool:
    """Return whether (x, y) is on the map, walkable and unoccupied."""
    return is_on_map(game, x, y) and bool(game.free_rows[y] & get_bit_mask(x))


@jit_inline
def is_resource(game: GameState, x: int, y: int) -> bool:
    return is_on_map(game, x, y) and bool(
        Terrain.LUMBER <= get_tile(game, x, y).terrain <= Terrain.STONE
    )


@jit_inline
def get_enemy_slot(game: GameState, seat: int, x: int, y: int) -> int:
    """Return the slot of the unit on (x, y) if `seat` does not own it, or else NONE."""
    if not is_on_map(game, x, y):
        return NONE
    slot = int(get_tile(game, x, y).occupant)
    return slot if slot != NONE and get_unit(game, slot).owner != seat else NONE


@jit_inline
def set_occupant(game: GameState, x: int, y: int, slot: int) -> None:
    """Set the occupant of (x, y) to `slot`, which may be NONE, and update `game.free_rows`."""
    tile = get_tile(game, x, y)
    tile.occupant = slot
    if slot == NONE and MOVE_DELAY_TICKS[tile.terrain] > 0:
        game.free_rows[y] |= get_bit_mask(x)
    else:
        game.free_rows[y] &= ~get_bit_mask(x)


@jit_inline
def set_footprint_occupant(game: GameState, unit: Unit, slot: int) -> None:
    """Call `set_occupant` with `slot` for each tile that `unit` covers."""
    size = STATS[unit.kind].size
    for dy in range(size):
        for dx in range(size):
            set_occupant(game, unit.x + dx, unit.y + dy, slot)


@jit_inline
def compute_distance(x: int, y: int, other_x: int, other_y: int) -> int:
    """Return the Euclidean distance in tiles, rounded down."""
    dx, dy = x - other_x, y - other_y
    return int(math.sqrt(dx * dx + dy * dy))


@jit_inline
def add_disk(game: GameState, bitboard: Bitboard, x: int, y: int, radius: int) -> None:
    """Add to `bitboard` the tiles whose distance from (x, y) is at most `radius`."""
    for row in range(max(y - radius, 0), min(y + radius + 1, game.height)):
        half_width = _DISK_HALF_WIDTHS[radius, abs(row - y)]
        min_x, max_x = max(x - half_width, 0), min(x + half_width, game.width - 1)
        # Sets bits min_x to max_x without a shift by 64, which is undefined.
        bitboard.rows[row] |= get_bit_mask(max_x) - get_bit_mask(min_x) + get_bit_mask(max_x)


@jit_inline
def contains_tile(bitboard: Bitboard, x: int, y: int) -> bool:
    return bool(bitboard.rows[y] & get_bit_mask(x))


@jit_inline
def is_adjacent(x: int, y: int, other_x: int, other_y: int) -> bool:
    """Return whether two tiles are equal or are neighbors, diagonals included."""
    return abs(x - other_x) <= 1 and abs(y - other_y) <= 1


@jit_inline
def is_alive_on_map(unit: Unit) -> bool:
    return bool(unit.x != NONE and unit.health > 0)


@jit_inline
def get_center(unit: Unit) -> tuple[int, int]:
    radius = STATS[unit.kind].size // 2
    return unit.x + radius, unit.y + radius


@jit_inline
def compute_distance_to_unit(unit: Unit, target: Unit) -> int:
    """Return the distance from `unit` to the center of `target`, minus the target's radius."""
    radius = int(STATS[target.kind].size) // 2
    return compute_distance(unit.x, unit.y, target.x + radius, target.y + radius) - radius


@jit_function
def compute_distance_to_town_hall(game: GameState, seat: int, x: int, y: int) -> int:
    """Return the distance from (x, y) to the nearest town hall center of `seat`, or INFINITY."""
    min_distance = INFINITY
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.owner == seat and unit.kind == Kind.TOWN_HALL and unit.x != NONE:
            hall_x, hall_y = get_center(unit)
            min_distance = min(min_distance, compute_distance(x, y, hall_x, hall_y))
    return min_distance


@jit_function
def find_nearest_adjacent_tile(
    game: GameState, unit: Unit, x: int, y: int, size: int
) -> tuple[int, int]:
    """Return the free tile nearest to `unit` that borders the square of side `size` at (x, y)."""
    best_x, best_y, min_squared_distance = NONE, NONE, INFINITY
    for tile_y in range(y - 1, y + size + 1):
        for tile_x in range(x - 1, x + size + 1):
            squared_distance = (tile_x - unit.x) ** 2 + (tile_y - unit.y) ** 2
            if squared_distance < min_squared_distance and is_free(game, tile_x, tile_y):
                best_x, best_y, min_squared_distance = tile_x, tile_y, squared_distance
    return best_x, best_y


@jit_function
def _find_first_tile(game: GameState, x: int, y: int, match_resource: bool) -> tuple[int, int]:
    """Search breadth-first from (x, y), through all terrain, for a resource or a free tile."""
    if is_resource(game, x, y) if match_resource else is_free(game, x, y):
        return x, y
    buffers = _allocate_search_buffers()
    visited, queue = buffers.visited, buffers.queue
    for row in range(game.height):
        visited[row] = 0
    visited[y] = get_bit_mask(x)
    queue[0, 0], queue[0, 1] = x, y
    head, tail = 0, 1
    while head < tail:
        for direction in range(len(NEIGHBOR_OFFSETS)):
            x = queue[head, 0] + NEIGHBOR_OFFSETS[direction, 0]
            y = queue[head, 1] + NEIGHBOR_OFFSETS[direction, 1]
            if not is_on_map(game, x, y) or visited[y] & get_bit_mask(x):
                continue
            if is_resource(game, x, y) if match_resource else is_free(game, x, y):
                return x, y
            visited[y] |= get_bit_mask(x)
            queue[tail, 0], queue[tail, 1] = x, y
            tail += 1
        head += 1
    return NONE, NONE


@jit_inline
def find_first_free_tile(game: GameState, x: int, y: int) -> tuple[int, int]:
    """Return the first free tile in breadth-first order from (x, y), including (x, y)."""
    return _find_first_tile(game, x, y, False)


@jit_inline
def find_first_resource_tile(game: GameState, x: int, y: int) -> tuple[int, int]:
    """Return the first resource tile in breadth-first order from (x, y), including (x, y)."""
    return _find_first_tile(game, x, y, True)

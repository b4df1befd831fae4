"""Building site search, and the flood fill that finds blocked peasants.

Both use bitboards, which store tile (x, y) as bit x of the uint64 for row y.
"""

from typing import Any

import numpy as np

from rts_arena.game.engine.geometry import (
    Bitboard,
    compute_distance,
    get_bit_mask,
    get_center,
    is_resource,
)
from rts_arena.game.engine.state import (
    INFINITY,
    GameState,
    Unit,
    get_player,
    get_tile,
    get_unit,
    is_on_map,
)
from rts_arena.game.jit import jit_function, jit_inline, make_stack_allocator
from rts_arena.game.macro.state import get_enemy_spawn, get_home_position
from rts_arena.game.rules import MAX_MAP_SIZE, NONE, STATS, Kind, Terrain

_GOLD_RADIUS_TILES = 4  # A site is near gold if its center is within this Chebyshev distance.
_MIN_TOWN_HALL_SPACING_TILES = 7

# A site's cost is these penalties plus its squared distance from home, the seat's first town hall.
_BLOCKS_GOLD_COST = 60  # A barracks or a farm near gold.
_NO_GOLD_COST = 600  # A town hall that is not near gold.
_SHARED_GOLD_COST = 300  # A town hall near gold and near another town hall.
_EXPOSURE_COST_PER_TILE = 10  # For each tile that the site is closer to the enemy than home is.
_ENEMY_HALF_COST = 1000  # The site is in the enemy's half of the map.
_TOUCHES_RESOURCE_COST = 100_000  # A last resort, which small maps need.

_allocate_bitboards = make_stack_allocator(
    np.dtype(
        [(name, np.uint64, (MAX_MAP_SIZE,)) for name in ("passable", "reachable", "near_gold")]
    )
)


@jit_inline
def _dilate_row(row: np.uint64) -> np.uint64:
    return row | row << np.uint64(1) | row >> np.uint64(1)


@jit_inline
def _fill_reachable_tiles(game: GameState, builder: Unit, bitboards: Any) -> None:
    """Fill the `passable` and `reachable` bitboards, and clear the `near_gold` bitboard.

    A tile is passable if it is free or holds a mobile unit, and reachable if a path of passable
    tiles leads to it from `builder`.
    """
    for y in range(game.height):
        bitboards.passable[y] = game.free_rows[y]
        bitboards.reachable[y], bitboards.near_gold[y] = 0, 0
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if STATS[unit.kind].moves and unit.x != NONE:
            bitboards.passable[unit.y] |= get_bit_mask(unit.x)
    bitboards.reachable[builder.y] = get_bit_mask(builder.x)
    while _expand_reachable_tiles(game, bitboards):
        pass


@jit_inline
def _fill_tiles_near_gold(game: GameState, bitboards: Any) -> None:
    for y in range(game.first_resource_rows[Terrain.GOLD.value], game.height):
        gold_row = np.uint64(0)
        for x in range(game.width):
            if get_tile(game, x, y).terrain == Terrain.GOLD:
                gold_row |= get_bit_mask(x)
        for _ in range(_GOLD_RADIUS_TILES):
            gold_row = _dilate_row(gold_row)
        start_y = max(y - _GOLD_RADIUS_TILES, 0)
        for nearby_y in range(start_y, min(y + _GOLD_RADIUS_TILES + 1, game.height)):
            bitboards.near_gold[nearby_y] |= gold_row


@jit_inline
def _expand_reachable_tiles(game: GameState, bitboards: Any) -> bool:
    """Run one downward and one upward pass of the flood fill. Return whether tiles were added."""
    has_changed, reachable = False, bitboards.reachable
    for scan_index in range(2 * game.height):
        y = scan_index if scan_index < game.height else 2 * game.height - 1 - scan_index
        row = reachable[y] | reachable[max(y - 1, 0)] | reachable[min(y + 1, game.height - 1)]
        row &= bitboards.passable[y]
        while _dilate_row(row) & bitboards.passable[y] != row:
            row = _dilate_row(row) & bitboards.passable[y]
        has_changed |= row != reachable[y]
        reachable[y] = row
    return has_changed


@jit_inline
def _find_free_centers(game: GameState, y: int, radius: int) -> np.uint64:
    """Return the bits of the tiles in row `y` that are the center of a free square of `radius`."""
    if not radius <= y < game.height - radius:
        return np.uint64(0)
    row = np.uint64(game.free_rows[y])
    for other_y in range(y - radius, y + radius + 1):
        row &= game.free_rows[other_y]
    for _ in range(radius):
        row &= row << np.uint64(1) & row >> np.uint64(1)
    return row


@jit_function
def fill_unblocked_tiles(game: GameState, unblocked_tiles: Bitboard) -> None:
    """Set `unblocked_tiles` to the tiles with a path over free tiles to a free 3x3 area."""
    bitboards = _allocate_bitboards()
    reachable = bitboards.reachable
    for y in range(game.height):
        bitboards.passable[y], reachable[y] = game.free_rows[y], _find_free_centers(game, y, 1)
    while _expand_reachable_tiles(game, bitboards):
        pass
    for y in range(game.height):
        above, below = reachable[max(y - 1, 0)], reachable[min(y + 1, game.height - 1)]
        unblocked_tiles.rows[y] = _dilate_row(above | reachable[y] | below)


@jit_inline
def _is_valid_site(game: GameState, bitboards: Any, x: int, y: int, radius: int) -> bool:
    """Return whether a building of `radius` may be centered on (x, y).

    The center must not be lava, and the surrounding ring must have no gold and no large building.
    The passable tiles of the ring must be contiguous, so that the building disconnects nothing.
    """
    transition_count, was_passable, ring_radius = 0, False, radius + 1
    dx, dy, step_x, step_y = -ring_radius, -ring_radius, 1, 0
    for ring_index in range(8 * ring_radius + 1):  # Clockwise, ending on the first corner again.
        ring_x, ring_y = x + dx, y + dy
        is_passable = is_on_map(game, ring_x, ring_y) and bool(
            bitboards.passable[ring_y] & get_bit_mask(ring_x)
        )
        if is_on_map(game, ring_x, ring_y) and not is_passable:
            tile = get_tile(game, ring_x, ring_y)
            is_large = tile.occupant != NONE and STATS[get_unit(game, tile.occupant).kind].size > 1
            if is_large or tile.terrain == Terrain.GOLD:
                return False
        transition_count += ring_index > 0 and is_passable != was_passable
        was_passable, dx, dy = is_passable, dx + step_x, dy + step_y
        if abs(dx) == abs(dy):
            step_x, step_y = -step_y, step_x
    return transition_count <= 2 and get_tile(game, x, y).terrain != Terrain.LAVA


@jit_inline
def _touches_resource(game: GameState, x: int, y: int, radius: int) -> bool:
    for tile_y in range(y - radius - 1, y + radius + 2):
        for tile_x in range(x - radius - 1, x + radius + 2):
            if is_resource(game, tile_x, tile_y):
                return True
    return False


@jit_inline
def _is_near_town_hall(game: GameState, x: int, y: int) -> bool:
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.kind == Kind.TOWN_HALL and unit.x != NONE:
            hall_x, hall_y = get_center(unit)
            if compute_distance(x, y, hall_x, hall_y) < _MIN_TOWN_HALL_SPACING_TILES:
                return True
    return False


@jit_function
def find_building_site(
    game: GameState, builder: Unit, kind: int, accept_first: bool
) -> tuple[int, int]:
    """Return the center of the lowest-cost valid site for `kind` that `builder` can reach.

    With `accept_first`, return the first valid site instead, which is enough for an action mask.
    """
    bitboards, radius = _allocate_bitboards(), STATS[kind].size // 2
    _fill_reachable_tiles(game, builder, bitboards)
    if not accept_first:
        _fill_tiles_near_gold(game, bitboards)
    home_x, home_y = get_home_position(game, builder.owner)
    enemy_x, enemy_y = get_enemy_spawn(game, builder.owner)
    enemy_distance = compute_distance(home_x, home_y, enemy_x, enemy_y)
    # Until there is a town hall, other buildings may touch resources. This leaves the open area
    # for the town hall, which needs that whole area on a small map.
    has_town_hall = get_player(game, builder.owner).unit_counts[Kind.TOWN_HALL.value] > 0
    best_x, best_y, min_cost = NONE, NONE, INFINITY
    for y in range(game.height):
        candidates = bitboards.reachable[y] & _find_free_centers(game, y, radius)
        for x in range(game.width if candidates else 0):
            if not candidates & get_bit_mask(x):
                continue
            if accept_first:
                if _is_valid_site(game, bitboards, x, y, radius):
                    return x, y
                continue
            cost = (x - home_x) ** 2 + (y - home_y) ** 2
            is_near_gold = bool(bitboards.near_gold[y] & get_bit_mask(x))
            if kind == Kind.TOWN_HALL:
                cost += _NO_GOLD_COST * (not is_near_gold)
            else:
                cost += _BLOCKS_GOLD_COST * is_near_gold
            exposure_tiles = enemy_distance - compute_distance(x, y, enemy_x, enemy_y)
            cost += _EXPOSURE_COST_PER_TILE * max(exposure_tiles, 0)
            cost += _ENEMY_HALF_COST * (2 * exposure_tiles >= enemy_distance)
            if cost >= min_cost:
                continue
            if kind == Kind.TOWN_HALL and is_near_gold and _is_near_town_hall(game, x, y):
                cost += _SHARED_GOLD_COST
            if has_town_hall and _touches_resource(game, x, y, radius):
                cost += _TOUCHES_RESOURCE_COST
            if cost < min_cost and _is_valid_site(game, bitboards, x, y, radius):
                best_x, best_y, min_cost = x, y, cost
    return best_x, best_y

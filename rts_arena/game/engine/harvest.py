"""The harvesting state machine: approach a resource, gather, and deliver to a town hall.

`unit.errand` is the activity that follows the current walk. With the option `near_side`, units walk
to the nearest side of their target.
"""

from rts_arena.game.engine.activities import NO_STEP_LIMIT, begin_walk, begin_walk_to_unit
from rts_arena.game.engine.geometry import (
    compute_distance,
    compute_distance_to_unit,
    find_first_free_tile,
    find_first_resource_tile,
    find_nearest_adjacent_tile,
    get_bit_mask,
    is_adjacent,
    set_occupant,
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
from rts_arena.game.jit import jit_function, jit_inline
from rts_arena.game.rules import (
    CARRY_LIMIT,
    HARVEST_TICKS,
    HARVEST_WAIT_TICKS,
    NEIGHBOR_OFFSETS,
    NONE,
    Activity,
    HarvestPhase,
    Kind,
    Terrain,
)


@jit_inline
def begin_harvest(unit: Unit) -> None:
    unit.activity, unit.errand = Activity.HARVESTING, Activity.IDLE
    unit.phase, unit.harvest_timer = HarvestPhase.APPROACH, 0


@jit_inline
def set_harvest_target(game: GameState, unit: Unit, x: int, y: int) -> None:
    # The unit stores the resource type, because a depleted tile still yields one more point.
    unit.harvest_x, unit.harvest_y, unit.resource = x, y, get_tile(game, x, y).terrain


@jit_inline
def get_carried_amount(unit: Unit) -> int:
    return int(unit.gold + unit.lumber + unit.stone)


@jit_inline
def step_harvesting(game: GameState, unit: Unit) -> None:
    if unit.phase == HarvestPhase.APPROACH:
        _approach_resource(game, unit)
    elif unit.phase == HarvestPhase.GATHER:
        _gather_resource(game, unit)
    elif unit.phase == HarvestPhase.DELIVER:
        _deliver_cargo(game, unit)
    elif unit.harvest_timer < HARVEST_WAIT_TICKS:
        unit.harvest_timer += 1
    else:
        is_full = get_carried_amount(unit) >= CARRY_LIMIT
        unit.phase = HarvestPhase.DELIVER if is_full else HarvestPhase.APPROACH
        unit.harvest_timer = 0


@jit_inline
def _begin_wait(unit: Unit) -> None:
    unit.activity, unit.errand = Activity.HARVESTING, Activity.IDLE
    unit.phase, unit.harvest_timer = HarvestPhase.WAIT, 0


@jit_inline
def _retarget_harvest(game: GameState, unit: Unit, x: int, y: int) -> bool:
    """Target a resource tile near (x, y). If the map has none left, go idle and return False."""
    x, y = find_first_resource_tile(game, x, y)
    if x == NONE:
        unit.activity = Activity.IDLE
        return False
    set_harvest_target(game, unit, x, y)
    return True


@jit_function
def _approach_resource(game: GameState, unit: Unit) -> None:
    unit.phase = HarvestPhase.GATHER
    if is_adjacent(unit.x, unit.y, unit.harvest_x, unit.harvest_y):
        return
    if game.near_side:
        _approach_nearest_side(game, unit)
        return
    x, y = find_first_free_tile(game, unit.harvest_x, unit.harvest_y)
    if x == NONE:
        unit.activity = Activity.IDLE
    elif is_adjacent(x, y, unit.harvest_x, unit.harvest_y) or _retarget_harvest(game, unit, x, y):
        begin_walk(game, unit, x, y, Activity.HARVESTING, NO_STEP_LIMIT)


@jit_inline
def _approach_nearest_side(game: GameState, unit: Unit) -> None:
    """Walk to the nearest free tile adjacent to the same resource, within 2 tiles of the target.

    If all such tiles are occupied, walk to within 2 tiles of the target and wait.
    """
    target_x, target_y, min_cost = unit.harvest_x + 0, unit.harvest_y + 0, INFINITY
    goal_x = goal_y = NONE
    for y in range(max(target_y - 2, 0), min(target_y + 3, game.height)):
        for x in range(max(target_x - 2, 0), min(target_x + 3, game.width)):
            if get_tile(game, x, y).terrain != unit.resource and (x != target_x or y != target_y):
                continue
            adjacent_x, adjacent_y = unit.x + 0, unit.y + 0
            if not is_adjacent(adjacent_x, adjacent_y, x, y):
                adjacent_x, adjacent_y = find_nearest_adjacent_tile(game, unit, x, y, 1)
            cost = (adjacent_x - unit.x) ** 2 + (adjacent_y - unit.y) ** 2
            if adjacent_x != NONE and cost < min_cost:
                goal_x, goal_y, min_cost = adjacent_x, adjacent_y, cost
                unit.harvest_x, unit.harvest_y = x, y
    if goal_x == NONE and compute_distance(unit.x, unit.y, target_x, target_y) > 2:
        goal_x, goal_y = find_first_free_tile(game, target_x, target_y)
        is_in_range = goal_x != NONE and compute_distance(goal_x, goal_y, target_x, target_y) <= 2
        min_cost = INFINITY * is_in_range  # A cost of 0 suppresses the walk below.
    if min_cost == 0 and is_adjacent(unit.x, unit.y, unit.harvest_x, unit.harvest_y):
        return
    if goal_x != NONE and min_cost > 0:
        begin_walk(game, unit, goal_x, goal_y, Activity.HARVESTING, NO_STEP_LIMIT)
    if unit.activity != Activity.WALKING or unit.path_length == 0:
        _begin_wait(unit)


@jit_inline
def _transfer_cargo(game: GameState, unit: Unit) -> None:
    """Pass the cargo of a blocked `unit` to an adjacent harvester that cannot reach its target."""
    for direction in range(len(NEIGHBOR_OFFSETS)):
        x, y = unit.x + NEIGHBOR_OFFSETS[direction, 0], unit.y + NEIGHBOR_OFFSETS[direction, 1]
        if not is_on_map(game, x, y) or get_tile(game, x, y).occupant == NONE:
            continue
        other = get_unit(game, get_tile(game, x, y).occupant)
        is_harvester = other.activity == Activity.HARVESTING or other.errand == Activity.HARVESTING
        is_waiting = (
            is_harvester
            and get_carried_amount(other) == 0
            and not is_adjacent(x, y, other.harvest_x, other.harvest_y)
        )
        if other.owner == unit.owner and other.health > 0 and is_waiting:
            other.gold, other.lumber, other.stone = unit.gold, unit.lumber, unit.stone
            if other.phase != HarvestPhase.WAIT:
                other.phase = HarvestPhase.DELIVER
            unit.gold = unit.lumber = unit.stone = 0
            begin_harvest(unit)
            return


@jit_inline
def _gather_resource(game: GameState, unit: Unit) -> None:
    if not is_adjacent(unit.x, unit.y, unit.harvest_x, unit.harvest_y):
        unit.phase = HarvestPhase.APPROACH
    elif unit.harvest_timer < HARVEST_TICKS:
        unit.harvest_timer += 1
    elif get_carried_amount(unit) >= CARRY_LIMIT:
        unit.phase = HarvestPhase.DELIVER
    else:
        _extract_resource(game, unit)


@jit_inline
def _extract_resource(game: GameState, unit: Unit) -> None:
    """Move one point of resource from the target tile to the cargo of `unit`."""
    player = get_player(game, unit.owner)
    if unit.resource == Terrain.GOLD:
        unit.gold += 1
        player.gathered_gold += 1
    elif unit.resource == Terrain.LUMBER:
        unit.lumber += 1
        player.gathered_lumber += 1
    else:
        unit.stone += 1
        player.gathered_stone += 1
    unit.harvest_timer = 0
    tile = get_tile(game, unit.harvest_x, unit.harvest_y)
    tile.resources = max(tile.resources - 1, 0)
    game.harvested_rows[unit.harvest_y] |= get_bit_mask(unit.harvest_x)
    if tile.resources == 0:
        tile.terrain = Terrain.GRASS
        set_occupant(game, unit.harvest_x, unit.harvest_y, tile.occupant)
        _retarget_harvest(game, unit, unit.harvest_x, unit.harvest_y)


@jit_inline
def _find_nearest_town_hall(game: GameState, unit: Unit) -> int:
    """Return the slot of the owner's town hall whose top-left tile is nearest to `unit`."""
    best_slot, min_distance = NONE, INFINITY
    for slot in range(game.unit_count):
        other = get_unit(game, slot)
        if other.kind == Kind.TOWN_HALL and other.owner == unit.owner and other.x != NONE:
            distance = compute_distance(unit.x, unit.y, other.x, other.y)
            if distance < min_distance:
                best_slot, min_distance = slot, distance
    return best_slot


@jit_function
def _deliver_cargo(game: GameState, unit: Unit) -> None:
    hall_slot = _find_nearest_town_hall(game, unit)
    if hall_slot == NONE:
        unit.activity = Activity.IDLE
        return
    town_hall = get_unit(game, hall_slot)
    if compute_distance_to_unit(unit, town_hall) > 1:
        begin_walk_to_unit(game, unit, town_hall, Activity.HARVESTING, NO_STEP_LIMIT)
        if game.near_side and unit.path_length == 0:
            _begin_wait(unit)
            _transfer_cargo(game, unit)
        return
    player, harvest_multiplier = get_player(game, unit.owner), game.load_worth
    player.gold += unit.gold * harvest_multiplier
    player.lumber += unit.lumber * harvest_multiplier
    player.stone += unit.stone * harvest_multiplier
    unit.gold = unit.lumber = unit.stone = 0
    if game.harvest_forever:
        begin_harvest(unit)
    else:
        unit.activity = Activity.IDLE

"""The macros that train units, construct buildings and assign harvesters."""

from rts_arena.game.engine.geometry import (
    allocate_bitboard,
    compute_distance,
    compute_distance_to_town_hall,
    contains_tile,
    is_adjacent,
    is_alive_on_map,
)
from rts_arena.game.engine.harvest import get_carried_amount
from rts_arena.game.engine.orders import OrderEffect, plan_build
from rts_arena.game.engine.state import (
    INFINITY,
    GameState,
    Unit,
    get_player,
    get_tile,
    get_unit,
    is_on_map,
)
from rts_arena.game.engine.unit_lifecycle import find_unit_slot
from rts_arena.game.jit import jit_function, jit_inline
from rts_arena.game.macro.building_placement import fill_unblocked_tiles, find_building_site
from rts_arena.game.macro.state import (
    MacroState,
    Orders,
    append_order,
    get_home_position,
    has_task,
    is_available,
)
from rts_arena.game.rules import (
    BUILD_MENU_LENGTH,
    CARRY_LIMIT,
    MOVE_DELAY_TICKS,
    NEIGHBOR_OFFSETS,
    NONE,
    STATS,
    Activity,
    Kind,
    Terrain,
    Verb,
)

_BLOCKED_PEASANT_COST = 100  # Greater than the cost of any amount of cargo.


@jit_inline
def _is_on_build_menu(game: GameState, producer_kind: int, kind: int) -> bool:
    menu_index = 0
    while menu_index < BUILD_MENU_LENGTH and game.build_menus[producer_kind, menu_index] != kind:
        menu_index += 1
    return menu_index < BUILD_MENU_LENGTH


@jit_inline
def _can_afford(game: GameState, seat: int, macro_state: MacroState, kind: int) -> bool:
    """Return whether `seat` can pay for `kind` after reserving the cost of its pending building."""
    player, cost, reserved = (
        get_player(game, seat),
        STATS[kind],
        STATS[macro_state.pending_building],
    )
    return bool(
        player.gold >= cost.gold + reserved.gold and player.lumber >= cost.lumber + reserved.lumber
    )


@jit_inline
def find_production_building(game: GameState, seat: int, macro_state: MacroState, kind: int) -> int:
    """Return the slot of a building of `seat` that can start training `kind`, or NONE."""
    if _can_afford(game, seat, macro_state, kind):
        for slot in range(game.unit_count):
            unit = get_unit(game, slot)
            is_idle = unit.activity == Activity.IDLE
            can_train = is_idle and unit.owner == seat and _is_on_build_menu(game, unit.kind, kind)
            if can_train and plan_build(game, unit, kind)[0] == OrderEffect.BUILD:
                return slot
    return NONE


@jit_inline
def can_build(game: GameState, seat: int, macro_state: MacroState, kind: int) -> bool:
    """Return whether `seat` has the resources, a peasant and a site for a building of `kind`."""
    is_allowed = (
        _is_on_build_menu(game, Kind.PEASANT, kind)
        and _can_afford(game, seat, macro_state, kind)
        and not macro_state.pending_building
    )
    slot = find_first_peasant(game, seat, macro_state, NONE) if is_allowed else NONE
    return slot != NONE and find_building_site(game, get_unit(game, slot), kind, True)[0] != NONE


@jit_function
def find_best_peasant(
    game: GameState, seat: int, macro_state: MacroState, excluded_resource: int
) -> int:
    """Return the slot of the best peasant to reassign that is not harvesting `excluded_resource`.

    Peasants that are not harvesting rank first, then harvesters by increasing cargo. Blocked
    peasants rank last, because harvesters between the gold and a town hall never move aside.
    """
    best_slot, min_cost, unblocked_tiles = NONE, INFINITY, allocate_bitboard()
    fill_unblocked_tiles(game, unblocked_tiles)
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if _is_assignable_peasant(macro_state, seat, unit, excluded_resource):
            cost = has_task(unit, Activity.HARVESTING) * (1 + get_carried_amount(unit))
            cost += _BLOCKED_PEASANT_COST * (not contains_tile(unblocked_tiles, unit.x, unit.y))
            if cost < min_cost:
                best_slot, min_cost = slot, cost
    return best_slot


@jit_inline
def find_first_peasant(
    game: GameState, seat: int, macro_state: MacroState, excluded_resource: int
) -> int:
    """Return the slot of the first available peasant that is not harvesting `excluded_resource`."""
    for slot in range(game.unit_count):
        if _is_assignable_peasant(macro_state, seat, get_unit(game, slot), excluded_resource):
            return slot
    return NONE


@jit_inline
def _is_assignable_peasant(
    macro_state: MacroState, seat: int, unit: Unit, excluded_resource: int
) -> bool:
    if unit.kind != Kind.PEASANT or not is_available(macro_state, seat, unit):
        return False
    return not (unit.resource == excluded_resource and has_task(unit, Activity.HARVESTING))


@jit_inline
def _find_replacement_builder(game: GameState, macro_state: MacroState, builder_slot: int) -> Unit:
    """Return the next available peasant after `builder_slot`, or else the builder itself."""
    builder = get_unit(game, builder_slot)
    for offset in range(1, game.unit_count):
        unit = get_unit(game, (builder_slot + offset) % game.unit_count)
        if unit.kind == Kind.PEASANT and is_available(macro_state, builder.owner, unit):
            return unit
    return builder


@jit_function
def update_construction(
    game: GameState, macro_state: MacroState, orders: Orders, is_new: bool
) -> None:
    """Send the builder to a site for the pending building, and build once it has arrived.

    `is_new` is true in the step that selected the building. If the builder stops before it can
    build, the site is selected again.
    """
    slot = find_unit_slot(game, macro_state.builder_id)
    if slot == NONE or not is_alive_on_map(get_unit(game, slot)):
        macro_state.pending_building = 0
        return
    builder, kind = get_unit(game, slot), macro_state.pending_building
    # `errand` is the activity that follows the walk, so IDLE means a plain move to the site.
    if builder.activity == Activity.WALKING and builder.errand == Activity.IDLE and not is_new:
        return
    has_arrived = not is_new and builder.x == macro_state.site_x and builder.y == macro_state.site_y
    if has_arrived and plan_build(game, builder, kind)[0] == OrderEffect.BUILD:
        append_order(macro_state, orders, Verb.BUILD, builder, kind, 0)
        macro_state.pending_building = 0
        return
    if not is_new and macro_state.builder_start_tile == builder.y * game.width + builder.x:
        # The builder has not moved since its last order, so it is blocked.
        builder = _find_replacement_builder(game, macro_state, slot)
    macro_state.builder_id = builder.id
    macro_state.builder_start_tile = builder.y * game.width + builder.x
    site_x, site_y = find_building_site(game, builder, kind, False)
    macro_state.site_x, macro_state.site_y = site_x, site_y
    if site_x == NONE:
        macro_state.pending_building = 0
    else:
        append_order(macro_state, orders, Verb.COMMAND, builder, site_x, site_y)


@jit_inline
def _has_walkable_neighbor(game: GameState, x: int, y: int) -> bool:
    for direction in range(len(NEIGHBOR_OFFSETS)):
        next_x, next_y = x + NEIGHBOR_OFFSETS[direction, 0], y + NEIGHBOR_OFFSETS[direction, 1]
        if (
            is_on_map(game, next_x, next_y)
            and MOVE_DELAY_TICKS[get_tile(game, next_x, next_y).terrain]
        ):
            return True
    return False


@jit_inline
def _count_harvesters(
    game: GameState, macro_state: MacroState, orders: Orders, x: int, y: int
) -> int:
    """Count the units that are harvesting (x, y), or that `orders` sends there in this step."""
    count = 0
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        count += has_task(unit, Activity.HARVESTING) and unit.harvest_x == x and unit.harvest_y == y
    for order_index in range(macro_state.order_count):
        count += orders[order_index, 2] == x and orders[order_index, 3] == y
    return count


@jit_inline
def has_accessible_resource(game: GameState, resource: int) -> bool:
    """Return whether a tile of the `Terrain` `resource` has a walkable neighbor."""
    for y in range(game.first_resource_rows[resource], game.height):
        for x in range(game.width):
            if get_tile(game, x, y).terrain == resource and _has_walkable_neighbor(game, x, y):
                return True
    return False


@jit_function
def _order_harvest(
    game: GameState, macro_state: MacroState, orders: Orders, peasant: Unit, resource: int
) -> None:
    """Order `peasant` to the tile of `resource` that is near a town hall and has few harvesters."""
    home_x, home_y = get_home_position(game, peasant.owner)
    best_x, best_y, min_cost = NONE, NONE, INFINITY
    for y in range(game.first_resource_rows[resource], game.height):
        for x in range(game.width):
            if get_tile(game, x, y).terrain == resource and _has_walkable_neighbor(game, x, y):
                distance = compute_distance_to_town_hall(game, peasant.owner, x, y)
                if distance == INFINITY:
                    distance = compute_distance(x, y, home_x, home_y)
                cost = 4 * distance
                if cost < min_cost:  # Counting is the expensive term, so skip it if possible.
                    cost += 5 * _count_harvesters(game, macro_state, orders, x, y)
                if cost < min_cost:
                    best_x, best_y, min_cost = x, y, cost
    append_order(macro_state, orders, Verb.COMMAND, peasant, best_x, best_y)


@jit_inline
def assign_harvesters(
    game: GameState, seat: int, macro_state: MacroState, orders: Orders, resource: int
) -> None:
    """Release the peasants from the army's stance, and send some of them to harvest `resource`.

    For gold, every peasant that is not harvesting is sent. For lumber and stone, or if all peasants
    are harvesting, a single peasant is reassigned.
    """
    macro_state.peasants_armed = False
    for slot in range(game.unit_count if resource == Terrain.GOLD else 0):
        unit = get_unit(game, slot)
        is_assignable = _is_assignable_peasant(macro_state, seat, unit, NONE)
        if is_assignable and not has_task(unit, Activity.HARVESTING):
            _order_harvest(game, macro_state, orders, unit, resource)
    slot = NONE if macro_state.order_count else find_best_peasant(game, seat, macro_state, resource)
    if slot != NONE:
        _order_harvest(game, macro_state, orders, get_unit(game, slot), resource)


@jit_inline
def _is_stalled_harvester(unit: Unit) -> bool:
    """Return whether `unit` has stopped before reaching the resource that it must harvest."""
    needs_resource = unit.activity == Activity.HARVESTING and get_carried_amount(unit) < CARRY_LIMIT
    return needs_resource and not is_adjacent(unit.x, unit.y, unit.harvest_x, unit.harvest_y)


@jit_function
def _swap_harvest_tasks(
    game: GameState, macro_state: MacroState, orders: Orders, unit: Unit
) -> None:
    """If `unit` is blocked, send it to gold and give its resource to an unblocked peasant."""
    unblocked_tiles = allocate_bitboard()
    fill_unblocked_tiles(game, unblocked_tiles)
    is_blocked = not contains_tile(unblocked_tiles, unit.x, unit.y)
    if is_blocked and has_accessible_resource(game, Terrain.GOLD.value):
        slot = find_best_peasant(game, unit.owner, macro_state, unit.resource)
        if slot == NONE:
            return
        replacement = get_unit(game, slot)
        if contains_tile(unblocked_tiles, replacement.x, replacement.y):
            _order_harvest(game, macro_state, orders, replacement, unit.resource)
            _order_harvest(game, macro_state, orders, unit, Terrain.GOLD.value)


@jit_inline
def reassign_blocked_harvester(
    game: GameState, seat: int, macro_state: MacroState, orders: Orders
) -> None:
    """Replace the first lumber or stone harvester whose path is blocked by gold harvesters."""
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.owner == seat and unit.resource != Terrain.GOLD and _is_stalled_harvester(unit):
            if not macro_state.order_count and has_accessible_resource(game, unit.resource):
                _swap_harvest_tasks(game, macro_state, orders, unit)
            return

"""Order validation and execution.

The `plan_*` functions resolve an action, a click or an order to an `OrderPlan` without changing
the game, and `execute_plan` applies it. Action masks are computed from the same plans, so a mask
always agrees with the action's effect.
"""

from enum import IntEnum

from rts_arena.game.engine.activities import NO_STEP_LIMIT, begin_combat, begin_walk
from rts_arena.game.engine.geometry import (
    find_first_free_tile,
    get_enemy_slot,
    is_alive_on_map,
    is_free,
    is_resource,
)
from rts_arena.game.engine.harvest import begin_harvest, set_harvest_target
from rts_arena.game.engine.state import GameState, Unit, get_player, get_tile, get_unit, is_on_map
from rts_arena.game.engine.ticks import is_running
from rts_arena.game.engine.timers import add_to_timer, get_skipped_ticks, schedule_unit
from rts_arena.game.engine.unit_lifecycle import create_unit, enter_map, find_unit_slot, leave_map
from rts_arena.game.engine.visibility import is_hidden
from rts_arena.game.jit import jit_function, jit_inline
from rts_arena.game.rules import (
    BUILD_MENU_LENGTH,
    MOVE_OFFSETS,
    NEIGHBOR_OFFSETS,
    NONE,
    STATS,
    Action,
    Activity,
    Kind,
    Verb,
)


class OrderEffect(IntEnum):
    """What an order does. The comments name the operands of its `OrderPlan`."""

    NOTHING = 0
    SELECT = 1  # slot
    WALK = 2  # x, y
    ATTACK = 3  # target slot
    HARVEST = 4  # x, y
    BUILD = 5  # kind


type OrderPlan = tuple[OrderEffect, int, int]
"""An effect and its two operands."""


@jit_inline
def can_give_orders(game: GameState, seat: int) -> bool:
    return is_running(game) and not get_player(game, seat).defeated


@jit_inline
def _can_receive_orders(game: GameState, slot: int) -> bool:
    return bool(slot != NONE and is_alive_on_map(get_unit(game, slot)))


@jit_inline
def plan_action(game: GameState, seat: int, action: int) -> OrderPlan:
    """Resolve `action`, an `Action`, for the selected unit of `seat`."""
    selected_slot = get_player(game, seat).selected
    if action <= Action.NEXT_UNIT:
        slot = _cycle_selection(game, seat, 1 if action == Action.NEXT_UNIT else -1)
        return OrderEffect.NOTHING if slot == selected_slot else OrderEffect.SELECT, slot, 0
    if action == Action.NO_ACTION or not _can_receive_orders(game, selected_slot):
        return OrderEffect.NOTHING, 0, 0
    unit = get_unit(game, selected_slot)
    if action >= Action.BUILD_0:
        return plan_build(game, unit, game.build_menus[unit.kind, action - Action.BUILD_0])
    if not STATS[unit.kind].moves:
        return OrderEffect.NOTHING, 0, 0
    if action >= Action.ATTACK:
        return _plan_adjacent_action(game, unit, action == Action.ATTACK)
    move_index = action - Action.MOVE_LEFT
    x, y = unit.x + MOVE_OFFSETS[move_index, 0], unit.y + MOVE_OFFSETS[move_index, 1]
    return _plan_move(game, unit, x, y)


@jit_inline
def _cycle_selection(game: GameState, seat: int, direction: int) -> int:
    """Return the slot of the next unit of `seat` (`direction` 1) or the previous unit (-1).

    Without a selection, the search starts from the seat's first unit.
    """
    slot = int(get_player(game, seat).selected) + 0
    if slot == NONE:
        slot = _find_next_owned_slot(game, seat, -1, 1)
    return _find_next_owned_slot(game, seat, slot, direction)


@jit_inline
def _find_next_owned_slot(game: GameState, seat: int, slot: int, direction: int) -> int:
    """Return the next slot from `slot` in `direction` that `seat` owns, wrapping around."""
    for _ in range(game.unit_count):
        slot += direction
        if slot < 0:
            slot = game.unit_count - 1
        elif slot == game.unit_count:
            slot = 0
        if get_unit(game, slot).owner == seat:
            return slot
    return NONE


@jit_inline
def _plan_move(game: GameState, unit: Unit, x: int, y: int) -> OrderPlan:
    if is_free(game, x, y):
        return OrderEffect.WALK, x, y
    enemy_slot = get_enemy_slot(game, unit.owner, x, y)
    if enemy_slot != NONE and game.auto_attack:
        return OrderEffect.ATTACK, enemy_slot, 0
    if game.harvest_forever and unit.kind == Kind.PEASANT and is_resource(game, x, y):
        return OrderEffect.HARVEST, x, y
    return OrderEffect.NOTHING, 0, 0


@jit_inline
def _plan_adjacent_action(game: GameState, unit: Unit, is_attack: bool) -> OrderPlan:
    """Attack or harvest the last matching tile in the order of `NEIGHBOR_OFFSETS`."""
    for direction in range(len(NEIGHBOR_OFFSETS) - 1, -1, -1):
        x, y = unit.x + NEIGHBOR_OFFSETS[direction, 0], unit.y + NEIGHBOR_OFFSETS[direction, 1]
        if is_attack:
            enemy_slot = get_enemy_slot(game, unit.owner, x, y)
            if enemy_slot != NONE:
                return OrderEffect.ATTACK, enemy_slot, 0
        elif unit.kind == Kind.PEASANT and is_resource(game, x, y):
            return OrderEffect.HARVEST, x, y
    return OrderEffect.NOTHING, 0, 0


@jit_inline
def can_place_building(game: GameState, peasant: Unit, kind: int) -> bool:
    """Return whether a building of `kind` centered on `peasant` covers only free tiles."""
    radius = STATS[kind].size // 2
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1):
            if (dx != 0 or dy != 0) and not is_free(game, peasant.x + dx, peasant.y + dy):
                return False
    return True


@jit_inline
def _has_free_tile(game: GameState) -> bool:
    y = 0
    while y < game.height and not game.free_rows[y]:
        y += 1
    return bool(y < game.height)


@jit_inline
def plan_build(game: GameState, producer: Unit, kind: int) -> OrderPlan:
    """Resolve an order to produce `kind`, an entry of the producer's build menu (0 if empty)."""
    player, stats = get_player(game, producer.owner), STATS[kind]
    if kind == 0 or producer.activity != Activity.IDLE:
        return OrderEffect.NOTHING, 0, 0
    if player.gold < stats.gold or player.lumber < stats.lumber:
        return OrderEffect.NOTHING, 0, 0
    if stats.moves:
        # `eaten` is the player's food consumption, and `eats` is the new unit's.
        has_food = player.eaten + stats.eats <= min(player.food, game.food_limit)
        is_possible = has_food and _has_free_tile(game)
    else:
        is_possible = can_place_building(game, producer, kind)
    return OrderEffect.BUILD if is_possible else OrderEffect.NOTHING, kind, 0


@jit_inline
def plan_command(game: GameState, seat: int, x: int, y: int) -> OrderPlan:
    """Resolve a right click on (x, y) for the selected unit of `seat`."""
    selected_slot = get_player(game, seat).selected
    if not _can_receive_orders(game, selected_slot) or not is_on_map(game, x, y):
        return OrderEffect.NOTHING, 0, 0
    unit = get_unit(game, selected_slot)
    if not STATS[unit.kind].moves or (x == unit.x and y == unit.y):
        return OrderEffect.NOTHING, 0, 0
    if is_resource(game, x, y):
        return OrderEffect.HARVEST if unit.kind == Kind.PEASANT else OrderEffect.NOTHING, x, y
    enemy_slot = get_enemy_slot(game, seat, x, y)
    if enemy_slot != NONE and not is_hidden(game, seat, get_unit(game, enemy_slot)):
        return OrderEffect.ATTACK, enemy_slot, 0
    return OrderEffect.WALK, x, y


@jit_inline
def plan_select(game: GameState, seat: int, x: int, y: int) -> OrderPlan:
    """Resolve a left click on (x, y). A tile with no unit of `seat` clears the selection."""
    if not is_on_map(game, x, y):
        return OrderEffect.NOTHING, 0, 0
    is_enemy = get_enemy_slot(game, seat, x, y) != NONE
    return OrderEffect.SELECT, NONE if is_enemy else get_tile(game, x, y).occupant + 0, 0


@jit_inline
def select_unit_by_id(game: GameState, seat: int, unit_id: int) -> bool:
    """Select `unit_id` if it belongs to `seat` and can receive orders. Return False otherwise."""
    slot = find_unit_slot(game, unit_id)
    if not _can_receive_orders(game, slot) or get_unit(game, slot).owner != seat:
        return False
    get_player(game, seat).selected = slot
    return True


@jit_inline
def plan_order(game: GameState, seat: int, verb: int, operand_a: int, operand_b: int) -> OrderPlan:
    """Resolve an `Order` for the unit that `select_unit_by_id` has just selected."""
    unit = get_unit(game, get_player(game, seat).selected)
    if verb == Verb.COMMAND:
        return plan_command(game, seat, operand_a, operand_b)
    if verb == Verb.ATTACK:
        target_slot = find_unit_slot(game, operand_a)
        if target_slot != NONE and get_unit(game, target_slot).owner != seat:
            target = get_unit(game, target_slot)
            if not is_hidden(game, seat, target):
                return plan_command(game, seat, target.x, target.y)
    elif verb == Verb.BUILD:
        for menu_index in range(BUILD_MENU_LENGTH):
            if game.build_menus[unit.kind, menu_index] == operand_a:
                return plan_build(game, unit, operand_a)
    return OrderEffect.NOTHING, 0, 0


@jit_inline
def execute_plan(game: GameState, seat: int, plan: OrderPlan) -> None:
    effect, operand_a, operand_b = plan
    player = get_player(game, seat)
    if effect == OrderEffect.SELECT:
        player.selected = operand_a
    elif effect == OrderEffect.BUILD:
        player.gold -= STATS[operand_a].gold
        player.lumber -= STATS[operand_a].lumber
        start_production(game, player.selected, operand_a)
    elif effect != OrderEffect.NOTHING:
        unit = get_unit(game, player.selected)
        add_to_timer(unit, -get_skipped_ticks(game, unit))
        if effect == OrderEffect.WALK:
            begin_walk(game, unit, operand_a, operand_b, Activity.IDLE, NO_STEP_LIMIT)
        elif effect == OrderEffect.ATTACK:
            begin_combat(unit, operand_a)
        else:
            set_harvest_target(game, unit, operand_a, operand_b)
            begin_harvest(unit)
        schedule_unit(game, unit)


@jit_function
def start_production(game: GameState, producer_slot: int, kind: int) -> None:
    """Start training or constructing `kind`. The caller checks the space and pays the cost."""
    producer = get_unit(game, producer_slot)
    slot = create_unit(game, producer.owner, kind)
    unit = get_unit(game, slot)
    get_player(game, producer.owner).units_created += 1
    producer.activity, producer.making, producer.build_timer = Activity.BUILDING, kind, 0
    if STATS[kind].moves:
        radius = STATS[producer.kind].size // 2
        unit.site_x, unit.site_y = producer.x + radius, producer.y + radius
        unit.exit_x, unit.exit_y = find_first_free_tile(game, unit.site_x, unit.site_y)
    else:
        radius = STATS[kind].size // 2
        producer.site_x, producer.site_y = producer.x - radius, producer.y - radius
        leave_map(game, producer_slot)
        enter_map(game, slot, producer.site_x, producer.site_y)
    schedule_unit(game, producer)
    schedule_unit(game, unit)

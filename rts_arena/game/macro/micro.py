"""Per-unit combat orders (micromanagement): retreating, focus fire and regrouping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.geometry import compute_distance, compute_distance_to_unit, is_free
from rts_arena.game.engine.state import (
    INFINITY,
    GameState,
    Indices,
    States,
    Unit,
    get_game,
    get_unit,
)
from rts_arena.game.jit import jit_function, jit_inline, jit_kernel, make_stack_allocator
from rts_arena.game.layouts import Macro
from rts_arena.game.macro.state import (
    MacroState,
    Orders,
    append_order,
    has_task,
    is_combatant,
    is_hostile,
    read_macro_state,
)
from rts_arena.game.rules import MAX_MAP_SIZE, NEIGHBOR_OFFSETS, NONE, STATS, Activity, Kind, Verb

MAX_ORDERS_PER_UNIT = 3

_MELEE_DAMAGE = 12  # Approximate damage of one melee hit. An arrow does half as much.
_SUPPORT_RADIUS_TILES = 4
_FALLBACK_TARGET_RADIUS_TILES = 8
# A unit regroups if its distance to the enemy is in this range, and it is at least _MIN_LEAD_TILES
# closer to the enemy than the army's center is.
_MIN_REGROUP_TILES, _MAX_REGROUP_TILES = 7, 9
_MIN_LEAD_TILES = 2

_allocate_damage_buffer = make_stack_allocator(
    np.dtype([("planned_damage", np.int16, (MAX_MAP_SIZE * MAX_MAP_SIZE,))])
)


@jit_kernel
def plan_micro_orders(
    game_indices: Indices,
    seats: Indices,
    macro_states: NDArray[np.int32],
    orders: NDArray[np.int32],
    states: States,
) -> None:
    """Fill `orders` [len(seats), max_orders, order_fields], which must be zeroed.

    The caller applies these orders after the orders of `plan_macros`, to override them.
    """
    planned_damage = _allocate_damage_buffer().planned_damage  # By target slot.
    for i in range(len(game_indices)):
        game, seat = get_game(states, game_indices[i]), seats[i]
        macro_state = read_macro_state(macro_states[i], 0)
        army_size, sum_x, sum_y, macro_state.order_count = 0, 0, 0, 0
        for slot in range(min(game.unit_count, len(planned_damage))):
            unit, planned_damage[slot] = get_unit(game, slot), 0
            if is_combatant(macro_state, seat, unit):
                army_size, sum_x, sum_y = army_size + 1, sum_x + unit.x, sum_y + unit.y
        for slot in range(game.unit_count if game.unit_count <= len(planned_damage) else 0):
            unit = get_unit(game, slot)
            if not is_combatant(macro_state, seat, unit):
                continue
            if _order_retreat(game, macro_state, orders[i], slot):
                continue
            if not _order_focus_fire(game, macro_state, orders[i], unit, planned_damage):
                center_x, center_y = sum_x // army_size, sum_y // army_size
                _order_regroup(game, macro_state, orders[i], unit, center_x, center_y)


@jit_inline
def _is_mobile_enemy(game: GameState, unit: Unit, other: Unit) -> bool:
    return bool(STATS[other.kind].moves and is_hostile(game, unit.owner, other))


@jit_function
def _order_retreat(game: GameState, macro_state: MacroState, orders: Orders, slot: int) -> bool:
    """Order the unit in `slot` one tile away from melee attackers. Return whether it retreats.

    Only archers, and wounded units that can still survive, retreat. An ally must be nearby.
    """
    unit, attacker_count, has_support = get_unit(game, slot), 0, False
    for other_slot in range(game.unit_count):
        other = get_unit(game, other_slot)
        if other_slot != slot and is_combatant(macro_state, unit.owner, other):
            has_support |= compute_distance_to_unit(other, unit) <= _SUPPORT_RADIUS_TILES
        elif _is_mobile_enemy(game, unit, other) and other.kind != Kind.ARCHER:
            is_attacker = other.target == slot and has_task(other, Activity.COMBAT)
            attacker_count += is_attacker and compute_distance_to_unit(other, unit) <= 2
    is_wounded = _MELEE_DAMAGE // 2 * attacker_count < unit.health <= _MELEE_DAMAGE
    if not (has_support and attacker_count and (is_wounded or unit.kind == Kind.ARCHER)):
        return False
    best_x, best_y, max_clearance = NONE, NONE, 1
    for direction in range(len(NEIGHBOR_OFFSETS)):
        x, y = unit.x + NEIGHBOR_OFFSETS[direction, 0], unit.y + NEIGHBOR_OFFSETS[direction, 1]
        clearance = _compute_clearance(game, unit, x, y) if is_free(game, x, y) else 0
        if clearance > max_clearance:
            best_x, best_y, max_clearance = x, y, clearance
    if best_x != NONE:
        append_order(macro_state, orders, Verb.COMMAND, unit, best_x, best_y)
    return best_x != NONE


@jit_inline
def _compute_clearance(game: GameState, unit: Unit, x: int, y: int) -> int:
    """Return the squared distance from (x, y) to the nearest enemy that is not harvesting."""
    min_squared_distance = INFINITY
    for slot in range(game.unit_count):
        enemy = get_unit(game, slot)
        if _is_mobile_enemy(game, unit, enemy) and not has_task(enemy, Activity.HARVESTING):
            squared_distance = (enemy.x - x) ** 2 + (enemy.y - y) ** 2
            min_squared_distance = min(min_squared_distance, squared_distance)
    return min_squared_distance


@jit_inline
def _compute_target_cost(enemy: Unit, planned_damage: int) -> int:
    """Return weighted health, which is lowest for archers and highest for harvesters.

    An enemy that `planned_damage` will already kill gets a penalty, to avoid overkill.
    """
    weight = 3 if enemy.kind == Kind.ARCHER else 20 if has_task(enemy, Activity.HARVESTING) else 5
    return int(weight * (enemy.health + 200 * (planned_damage >= enemy.health + _MELEE_DAMAGE)))


@jit_function
def _order_focus_fire(
    game: GameState, macro_state: MacroState, orders: Orders, unit: Unit, planned_damage: Any
) -> bool:
    """Order `unit` to attack the lowest-cost enemy in range. Return False if none is in range.

    The target may die before the order is applied, which voids the order. Fallback orders against a
    nearby healthy enemy and the second-best target are therefore appended first.
    """
    best_slot, second_slot, fallback_slot = NONE, NONE, NONE
    best_cost, second_cost, fallback_cost = INFINITY, INFINITY, 64 * _FALLBACK_TARGET_RADIUS_TILES
    attack_range = STATS[unit.kind].range
    for slot in range(game.unit_count):
        enemy = get_unit(game, slot)
        if not _is_mobile_enemy(game, unit, enemy):
            continue
        distance = compute_distance_to_unit(unit, enemy)
        cost = _compute_target_cost(enemy, planned_damage[slot])
        distance_cost = 64 * max(distance, attack_range) + enemy.health
        if enemy.health > _MELEE_DAMAGE and distance_cost < fallback_cost:
            fallback_slot, fallback_cost = slot, distance_cost
        if distance <= attack_range and cost < best_cost:
            best_slot, second_slot, best_cost, second_cost = slot, best_slot, cost, best_cost
        elif distance <= attack_range and cost < second_cost:
            second_slot, second_cost = slot, cost
    if best_slot == NONE:
        return False
    for slot in (fallback_slot, second_slot, best_slot):
        if slot != NONE:
            append_order(macro_state, orders, Verb.ATTACK, unit, get_unit(game, slot).id, 0)
    planned_damage[best_slot] += _MELEE_DAMAGE // 2 if unit.kind == Kind.ARCHER else _MELEE_DAMAGE
    return True


@jit_function
def _order_regroup(
    game: GameState,
    macro_state: MacroState,
    orders: Orders,
    unit: Unit,
    center_x: int,
    center_y: int,
) -> None:
    """If `unit` leads an attack and is about to engage, move it a tile toward the army's center."""
    enemy_distance, lead_tiles = INFINITY, 0
    for slot in range(game.unit_count if macro_state.stance == Macro.ATTACK else 0):
        enemy = get_unit(game, slot)
        if (
            _is_mobile_enemy(game, unit, enemy)
            and compute_distance_to_unit(unit, enemy) < enemy_distance
        ):
            enemy_distance = compute_distance_to_unit(unit, enemy)
            lead_tiles = compute_distance(center_x, center_y, enemy.x, enemy.y) - enemy_distance
    is_in_regroup_range = _MIN_REGROUP_TILES <= enemy_distance <= _MAX_REGROUP_TILES
    if lead_tiles < _MIN_LEAD_TILES or not is_in_regroup_range:
        return
    best_x, best_y, min_squared_distance = NONE, NONE, INFINITY
    for direction in range(len(NEIGHBOR_OFFSETS)):
        x, y = unit.x + NEIGHBOR_OFFSETS[direction, 0], unit.y + NEIGHBOR_OFFSETS[direction, 1]
        squared_distance = (x - center_x) ** 2 + (y - center_y) ** 2
        if squared_distance < min_squared_distance and is_free(game, x, y):
            best_x, best_y, min_squared_distance = x, y, squared_distance
    if best_x != NONE:
        append_order(macro_state, orders, Verb.COMMAND, unit, best_x, best_y)

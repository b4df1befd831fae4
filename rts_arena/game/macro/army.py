"""Army stances and scouting.

A stance is a behavior that the army keeps until the stance changes: ATTACK, RAID, DEFEND or
RETREAT. `unit.errand` is the activity that follows a unit's current walk.
"""

import numpy as np

from rts_arena.game.engine.geometry import (
    Bitboard,
    allocate_bitboard,
    compute_distance,
    compute_distance_to_unit,
    contains_tile,
    find_first_free_tile,
)
from rts_arena.game.engine.rng import mix_uint64
from rts_arena.game.engine.state import INFINITY, GameState, Unit, get_unit
from rts_arena.game.engine.unit_lifecycle import find_unit_slot
from rts_arena.game.jit import jit_function, jit_inline
from rts_arena.game.layouts import Macro
from rts_arena.game.macro.state import (
    DEFENSE_RADIUS_TILES,
    MacroState,
    Orders,
    append_order,
    fill_defense_zone,
    get_enemy_spawn,
    get_home_position,
    has_task,
    is_available,
    is_combatant,
    is_hostile,
)
from rts_arena.game.rules import NONE, STATS, Activity, Kind, Verb

_RALLY_DISTANCE_TILES = 4
_ARRIVAL_RADIUS_TILES = 3

# [is_raid, Kind]: tiles added to a target's distance, which lowers its priority.
_TARGET_PENALTY_TILES = np.zeros((2, len(STATS)), np.int64)
_TARGET_PENALTY_TILES[:, [Kind.TOWN_HALL, Kind.BARRACKS, Kind.FARM]] = 9, 8, 14
_TARGET_PENALTY_TILES[0, Kind.PEASANT] = 1
_TARGET_PENALTY_TILES[1, [Kind.FOOTMAN, Kind.ARCHER]] = 6


@jit_inline
def _select_target(
    game: GameState, macro_state: MacroState, defense_zone: Bitboard, unit: Unit
) -> int:
    """Return the slot of the enemy with the lowest cost for `unit`, or NONE.

    Distance beyond attack range dominates the cost. Ties go to low health, with a bonus for the
    current target.
    """
    best_slot, min_cost, attack_range = NONE, INFINITY, STATS[unit.kind].range
    for slot in range(game.unit_count):
        enemy = get_unit(game, slot)
        if not is_hostile(game, unit.owner, enemy):
            continue
        excess_distance = max(compute_distance_to_unit(unit, enemy) - attack_range, 0)
        penalty = _TARGET_PENALTY_TILES[int(macro_state.stance == Macro.RAID), enemy.kind]
        cost = 64 * (excess_distance + penalty)
        cost += min(enemy.health, 63) - 16 * (slot == unit.target)
        if cost >= min_cost:
            continue
        if macro_state.stance == Macro.DEFEND and (excess_distance or unit.kind == Kind.PEASANT):
            # A defender ignores an enemy outside the zone, unless that enemy is near and attacking.
            is_in_zone = contains_tile(defense_zone, enemy.x, enemy.y)
            if not is_in_zone and not (
                has_task(enemy, Activity.COMBAT)
                and excess_distance <= DEFENSE_RADIUS_TILES // 2 + 1
            ):
                continue
        best_slot, min_cost = slot, cost
    return best_slot


@jit_inline
def _order_attack(
    game: GameState, macro_state: MacroState, orders: Orders, unit: Unit, target_slot: int
) -> None:
    """Order `unit` to attack `target_slot`, unless its current order is still valid."""
    target = get_unit(game, target_slot)
    is_order_current = has_task(unit, Activity.COMBAT) and unit.target == target_slot
    if is_order_current and unit.activity == Activity.WALKING and STATS[target.kind].moves:
        # A path is fixed when it is planned, so the order is repeated once the target has moved.
        excess_distance = compute_distance_to_unit(unit, target) - STATS[unit.kind].range
        is_order_current = (
            excess_distance >= unit.step_limit
            and compute_distance(unit.goal_x, unit.goal_y, target.x, target.y) < 3
        )
    if not is_order_current:
        append_order(macro_state, orders, Verb.ATTACK, unit, target.id, 0)


@jit_inline
def _order_move(
    game: GameState, macro_state: MacroState, orders: Orders, unit: Unit, x: int, y: int
) -> None:
    """Order `unit` to (x, y), unless it has arrived or is already walking there."""
    is_moving = unit.activity == Activity.WALKING and unit.errand == Activity.IDLE
    if is_moving and compute_distance(unit.goal_x, unit.goal_y, x, y) <= _ARRIVAL_RADIUS_TILES:
        return
    distance = compute_distance(unit.x, unit.y, x, y)
    if distance > _ARRIVAL_RADIUS_TILES or has_task(unit, Activity.COMBAT):
        x, y = find_first_free_tile(game, x, y)
        append_order(macro_state, orders, Verb.COMMAND, unit, x, y)


@jit_inline
def _order_exploration(
    game: GameState, macro_state: MacroState, orders: Orders, unit: Unit
) -> None:
    """Order `unit` to the enemy's spawn point or, once it has arrived, to a pseudorandom tile."""
    x, y = get_enemy_spawn(game, unit.owner)
    if compute_distance(unit.x, unit.y, x, y) <= _ARRIVAL_RADIUS_TILES:
        random_value = np.int64(mix_uint64(np.uint64(game.tick + unit.id)) >> np.uint64(32))
        x, y = random_value % game.width, random_value // game.width % game.height
    _order_move(game, macro_state, orders, unit, x, y)


@jit_inline
def _get_rally_point(game: GameState, seat: int) -> tuple[int, int]:
    """Return the tile `_RALLY_DISTANCE_TILES` from the home of `seat`, toward the enemy."""
    (x, y), (enemy_x, enemy_y) = get_home_position(game, seat), get_enemy_spawn(game, seat)
    distance = max(compute_distance(x, y, enemy_x, enemy_y), _RALLY_DISTANCE_TILES)
    dx = int((enemy_x - x) * _RALLY_DISTANCE_TILES / distance)
    dy = int((enemy_y - y) * _RALLY_DISTANCE_TILES / distance)
    return x + dx, y + dy


@jit_function
def apply_stance(game: GameState, seat: int, macro_state: MacroState, orders: Orders) -> None:
    """Append the orders of the current stance for each soldier and each armed peasant."""
    is_retreating, defense_zone = macro_state.stance == Macro.RETREAT, allocate_bitboard()
    fill_defense_zone(game, seat, defense_zone)
    x, y = get_home_position(game, seat) if is_retreating else _get_rally_point(game, seat)
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if not is_combatant(macro_state, seat, unit):
            continue
        target_slot = (
            NONE if is_retreating else _select_target(game, macro_state, defense_zone, unit)
        )
        if target_slot != NONE:
            _order_attack(game, macro_state, orders, unit, target_slot)
        elif is_retreating or macro_state.stance == Macro.DEFEND:
            if is_retreating or not has_task(unit, Activity.HARVESTING):
                _order_move(game, macro_state, orders, unit, x, y)
        elif unit.activity != Activity.WALKING or unit.errand != Activity.IDLE:
            _order_exploration(game, macro_state, orders, unit)


@jit_inline
def find_scout(game: GameState, seat: int, macro_state: MacroState) -> int:
    """Return the slot of the newest available soldier, or else of the newest available peasant.

    Returns NONE without fog, or while a scout is active.
    """
    best_slot = NONE
    for slot in range(game.unit_count if game.fog and not macro_state.is_scouting else 0):
        unit = get_unit(game, slot)
        is_better = (
            best_slot == NONE
            or unit.kind != Kind.PEASANT
            or get_unit(game, best_slot).kind == Kind.PEASANT
        )
        if is_available(macro_state, seat, unit) and is_better:
            best_slot = slot
    return best_slot


@jit_inline
def send_scout(game: GameState, macro_state: MacroState, orders: Orders, unit: Unit) -> None:
    macro_state.is_scouting, macro_state.scout_id = True, unit.id
    _order_exploration(game, macro_state, orders, unit)


@jit_inline
def release_scout(game: GameState, macro_state: MacroState) -> None:
    """End scouting if the scout has stopped walking or has died."""
    slot = find_unit_slot(game, macro_state.scout_id) if macro_state.is_scouting else NONE
    macro_state.is_scouting = slot != NONE and get_unit(game, slot).activity == Activity.WALKING

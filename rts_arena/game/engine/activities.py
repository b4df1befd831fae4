"""Per-tick updates of spawning, building, walking and combat. Harvesting is in `harvest.py`.

The record fields have their public names: `errand` is the activity that follows the current walk,
`making` is the kind in production, and `eaten` and `eats` are food consumption.
"""

import numpy as np

from rts_arena.game.engine.geometry import (
    compute_distance_to_town_hall,
    compute_distance_to_unit,
    find_first_free_tile,
    find_nearest_adjacent_tile,
    is_free,
    set_occupant,
)
from rts_arena.game.engine.pathfinding import plan_path
from rts_arena.game.engine.rng import generate_damage_bits
from rts_arena.game.engine.state import (
    GameState,
    Unit,
    get_path_step,
    get_player,
    get_tile,
    get_unit,
)
from rts_arena.game.engine.timers import get_build_ticks, wake_unit
from rts_arena.game.engine.unit_lifecycle import enter_map
from rts_arena.game.engine.visibility import is_hidden
from rts_arena.game.jit import jit_inline
from rts_arena.game.rules import (
    ARMOR_FACTOR,
    COMBAT_TICKS,
    HOME_RADIUS_TILES,
    MOVE_DELAY_TICKS,
    NEIGHBOR_OFFSETS,
    NONE,
    STATS,
    Activity,
    Kind,
)

NO_STEP_LIMIT = 0


@jit_inline
def begin_walk(
    game: GameState, unit: Unit, x: int, y: int, next_activity: int, step_limit: int
) -> None:
    """Start a walk to (x, y) of at most `step_limit` tiles, followed by `next_activity`."""
    unit.activity, unit.errand, unit.step_limit = Activity.WALKING, next_activity, step_limit
    plan_path(game, unit, x, y)


@jit_inline
def begin_walk_to_unit(
    game: GameState, unit: Unit, target: Unit, next_activity: int, step_limit: int
) -> None:
    """Start a walk to `target`: to its top-left tile or, with `near_side`, to its nearest side."""
    x, y = NONE, NONE
    if game.near_side:
        x, y = find_nearest_adjacent_tile(game, unit, target.x, target.y, STATS[target.kind].size)
    if x == NONE:
        x, y = target.x + 0, target.y + 0
    begin_walk(game, unit, x, y, next_activity, step_limit)


@jit_inline
def begin_combat(unit: Unit, target_slot: int) -> None:
    unit.activity, unit.errand, unit.target = Activity.COMBAT, Activity.IDLE, target_slot


@jit_inline
def _finish_activity(unit: Unit) -> None:
    """Switch to the pending activity, which is stored in `errand` and is IDLE by default."""
    unit.activity, unit.errand = unit.errand, Activity.IDLE


@jit_inline
def apply_damage(game: GameState, unit: Unit, damage: int) -> None:
    unit.health = max(unit.health - damage, 0)
    if unit.health == 0:
        unit.activity = Activity.DEAD
        wake_unit(game, unit)


@jit_inline
def _spawn_near_site(game: GameState, slot: int) -> bool:
    """Place the unit on a free tile near (site_x, site_y). Return False if no tile is free."""
    unit = get_unit(game, slot)
    x, y = find_first_free_tile(game, unit.site_x, unit.site_y)
    if x == NONE:
        return False
    enter_map(game, slot, x, y)
    unit.activity = Activity.IDLE
    return True


@jit_inline
def step_spawning(game: GameState, unit: Unit, slot: int) -> None:
    """Update a unit that is being trained or constructed."""
    if unit.build_timer < get_build_ticks(game, unit.kind):
        unit.build_timer += 1
    elif not STATS[unit.kind].moves:
        unit.activity = Activity.IDLE
    elif is_free(game, unit.exit_x, unit.exit_y):
        enter_map(game, slot, unit.exit_x, unit.exit_y)
        unit.activity = Activity.IDLE
    else:
        _spawn_near_site(game, slot)


@jit_inline
def step_building(game: GameState, unit: Unit, slot: int) -> None:
    """Update a producer: a building that trains a unit, or a peasant that is off the map."""
    unit.build_timer += 1
    if unit.build_timer < get_build_ticks(game, unit.making):
        return
    if unit.x != NONE:
        unit.activity = Activity.IDLE
    elif _spawn_near_site(game, slot):
        get_player(game, unit.owner).eaten += STATS[unit.kind].eats


@jit_inline
def get_next_tile(game: GameState, unit: Unit) -> tuple[int, int]:
    """Return (x, y) of the next tile on the path of `unit`, which must not be empty."""
    direction = get_path_step(game, unit, unit.path_length - 1).direction
    return unit.x + NEIGHBOR_OFFSETS[direction, 0], unit.y + NEIGHBOR_OFFSETS[direction, 1]


@jit_inline
def step_walking(game: GameState, unit: Unit, slot: int) -> None:
    if unit.path_length == 0:
        _finish_activity(unit)
        return
    if unit.walk_timer < MOVE_DELAY_TICKS[get_tile(game, unit.x, unit.y).terrain]:
        unit.walk_timer += 1
        return
    x, y = get_next_tile(game, unit)
    if not is_free(game, x, y):
        _finish_activity(unit)
        return
    set_occupant(game, unit.x, unit.y, NONE)
    set_occupant(game, x, y, slot)
    unit.x, unit.y, unit.walk_timer = x, y, 0
    unit.path_length -= 1
    if unit.step_limit != NO_STEP_LIMIT:
        unit.step_limit -= 1
        if unit.step_limit == 0:
            _finish_activity(unit)


@jit_inline
def step_combat(game: GameState, unit: Unit, slot: int) -> None:
    """Once the attack cooldown has elapsed, hit the target, or chase it if it is out of range."""
    unit.combat_timer = min(unit.combat_timer + 1, COMBAT_TICKS)
    if unit.combat_timer < COMBAT_TICKS:
        return
    if unit.target == NONE or get_unit(game, unit.target).x == NONE:
        _finish_activity(unit)
        return
    target = get_unit(game, unit.target)
    excess_distance = compute_distance_to_unit(unit, target) - STATS[unit.kind].range
    if excess_distance > 0 and is_hidden(game, unit.owner, target):
        _finish_activity(unit)
        return
    if excess_distance > 0:
        begin_walk_to_unit(game, unit, target, Activity.COMBAT, excess_distance)
        if game.near_side and unit.path_length == 0:
            unit.combat_timer = COMBAT_TICKS // 2  # Avoids a failed path search on every tick.
        return
    damage = _roll_damage(game, unit.kind, target.kind)
    if game.away_percent != 100 and unit.kind == Kind.PEASANT:
        home_distance = compute_distance_to_town_hall(game, unit.owner, unit.x, unit.y)
        damage = damage * game.away_percent // 100 if home_distance > HOME_RADIUS_TILES else damage
    get_player(game, unit.owner).damage_done += damage
    get_player(game, target.owner).damage_taken += damage
    apply_damage(game, target, damage)
    if target.activity == Activity.DEAD:
        _finish_activity(unit)
        return
    unit.combat_timer = 0
    if target.activity == Activity.IDLE and STATS[target.kind].moves:
        begin_combat(target, slot)
        wake_unit(game, target)


@jit_inline
def _roll_damage(game: GameState, attacker_kind: int, target_kind: int) -> int:
    """Sample the damage of one hit. As in DeepRTS, `min_damage` is counted twice."""
    stats = STATS[attacker_kind]
    roll_range = np.uint64(stats.max_damage - stats.min_damage + 1)
    roll = stats.min_damage + np.int64(generate_damage_bits(game) % roll_range)
    uniform_sample = (generate_damage_bits(game) >> np.uint64(11)) * 2.0**-53
    base_damage = (
        stats.min_damage + roll - ARMOR_FACTOR * STATS[target_kind].armour + stats.piercing
    )
    damage = int(max(base_damage, 0.0) * (1 + uniform_sample / 2))
    return int(damage * game.archer_percent // 100) if attacker_kind == Kind.ARCHER else damage

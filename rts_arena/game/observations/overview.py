"""The `overview` observation: a fixed-size feature vector for the `macro` action set.

`Overview` and `Side` in `layouts.py` describe the features.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.geometry import (
    Bitboard,
    allocate_bitboard,
    compute_distance,
    contains_tile,
    is_alive_on_map,
)
from rts_arena.game.engine.state import (
    GameState,
    Indices,
    States,
    Unit,
    check_seat,
    get_game,
    get_player,
    get_unit,
)
from rts_arena.game.jit import jit_inline, jit_kernel, make_stack_allocator
from rts_arena.game.layouts import FULL_SCALE, KIND_INDEX, OVERVIEW_SCALES, Macro, Overview, Side
from rts_arena.game.macro.state import (
    DEFENSE_RADIUS_TILES,
    MacroState,
    fill_defense_zone,
    get_enemy_spawn,
    get_home_position,
    has_task,
    read_macro_state,
)
from rts_arena.game.rules import MAX_MAP_SIZE, NONE, STATS, Activity, Kind, Terrain

_FRONT_RADIUS_TILES = 6
_FEATURE_COUNT = len(OVERVIEW_SCALES)

# Groups of mobile units. A fighter is a soldier, or a peasant that is not harvesting.
_OWN_FIGHTERS, _ENEMY_FIGHTERS, _ENEMY_HARVESTERS = range(3)
_MEMBER_DTYPE = np.dtype([(name, np.int8) for name in ("x", "y", "health", "is_soldier")])

_allocate_features = make_stack_allocator(np.dtype([("values", np.int64, (_FEATURE_COUNT,))]))
_allocate_groups = make_stack_allocator(
    np.dtype([("sizes", np.int64, (3,)), ("members", _MEMBER_DTYPE, (3, MAX_MAP_SIZE**2))])
)


@jit_kernel
def fill_overview_observation(
    game_indices: Indices,
    seats: Indices,
    macro_states: NDArray[np.int32],
    overview: NDArray[np.uint8],
    states: States,
) -> None:
    """Fill `overview` [batch_size, features], given `macro_states` [batch_size, columns]."""
    features, groups = _allocate_features().values, _allocate_groups()
    defense_zone = allocate_bitboard()
    for i in range(len(game_indices)):
        game, seat = get_game(states, game_indices[i]), seats[i]
        check_seat(game, seat)
        for index in range(_FEATURE_COUNT):
            features[index] = 0
        _fill_player_features(game, seat, read_macro_state(macro_states[i], 0), features)
        _count_units(game, seat, groups, features)
        _fill_position_features(game, seat, groups, defense_zone, features)
        _fill_front_features(groups, features)
        for index in range(_FEATURE_COUNT):
            overview[i, index] = min(np.ceil(features[index] * OVERVIEW_SCALES[index]), FULL_SCALE)


@jit_inline
def _fill_player_features(
    game: GameState, seat: int, macro_state: MacroState, features: Any
) -> None:
    """Set the time, the resources, the macro state and the number of enemies."""
    player = get_player(game, seat)
    features[Overview.TIME.value] = game.tick * FULL_SCALE // game.tick_limit
    features[Overview.GOLD.value], features[Overview.LUMBER.value] = player.gold, player.lumber
    features[Overview.SPARE_FOOD.value] = max(min(player.food, game.food_limit) - player.eaten, 0)
    if macro_state.stance:
        features[Overview.ATTACKING.value + macro_state.stance - Macro.ATTACK.value] = 1
    features[Overview.ARMED.value] = macro_state.peasants_armed
    if macro_state.pending_building:
        building_index = KIND_INDEX[macro_state.pending_building] - Macro.TOWN_HALL.value
        features[Overview.SITING_TOWN_HALL.value + building_index] = 1
    for other_seat in range(game.player_count):
        is_enemy = other_seat != seat and not get_player(game, other_seat).defeated
        features[Overview.ENEMIES.value] += is_enemy


@jit_inline
def _count_units(game: GameState, seat: int, groups: Any, features: Any) -> None:
    """Set each side's unit counts and health totals, and sort the mobile units into `groups`."""
    for group in range(len(groups.sizes)):
        groups.sizes[group] = 0
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        is_enemy, stats = unit.owner != seat, STATS[unit.kind]
        if is_enemy and get_player(game, unit.owner).defeated:
            continue
        side_offset = Overview.THEIRS.value if is_enemy else Overview.MINE.value
        count_offset = Side.COMING_PEASANTS.value if unit.activity == Activity.SPAWNING else 0
        features[side_offset + count_offset + KIND_INDEX[unit.kind]] += 1
        if not is_alive_on_map(unit):
            continue
        if not stats.moves:
            features[side_offset + Side.BUILDING_DAMAGE.value] += stats.health - unit.health
            is_idle_producer = unit.activity == Activity.IDLE and stats.size > 1
            features[side_offset + Side.IDLE_TRAINERS.value] += is_idle_producer
        elif unit.kind != Kind.PEASANT:
            features[side_offset + Side.ARMY_HEALTH.value] += unit.health
            _add_to_group(groups, _ENEMY_FIGHTERS if is_enemy else _OWN_FIGHTERS, unit)
        elif not has_task(unit, Activity.HARVESTING):
            features[side_offset + Side.PEASANTS_OFF_WORK.value] += 1
            _add_to_group(groups, _ENEMY_FIGHTERS if is_enemy else _OWN_FIGHTERS, unit)
        elif is_enemy:
            _add_to_group(groups, _ENEMY_HARVESTERS, unit)
        else:
            features[Overview.ON_GOLD.value + (unit.resource != Terrain.GOLD)] += 1


@jit_inline
def _add_to_group(groups: Any, group: int, unit: Unit) -> None:
    member = groups.members[group, groups.sizes[group]]
    member.x, member.y, member.health = unit.x, unit.y, unit.health
    member.is_soldier = unit.kind != Kind.PEASANT
    groups.sizes[group] += 1


@jit_inline
def _fill_position_features(
    game: GameState, seat: int, groups: Any, defense_zone: Bitboard, features: Any
) -> None:
    """Count each side's fighters at the opposing base, and set their distances to both bases.

    Distances are measured from the fighters' centroid, or from the side's base if it has none.
    """
    home_x, home_y = get_home_position(game, seat)
    enemy_x, enemy_y = get_enemy_spawn(game, seat)
    features[Overview.HOMES_APART.value] = compute_distance(home_x, home_y, enemy_x, enemy_y)
    if groups.sizes[_ENEMY_FIGHTERS]:
        fill_defense_zone(game, seat, defense_zone)
    for group in range(_ENEMY_FIGHTERS + 1):
        is_enemy, group_size, x, y = group == _ENEMY_FIGHTERS, groups.sizes[group], 0, 0
        side_offset = Overview.THEIRS.value if is_enemy else Overview.MINE.value
        for index in range(group_size):
            member = groups.members[group, index]
            x, y = x + member.x, y + member.y
            features[side_offset + Side.INTRUDING_PEASANTS.value + member.is_soldier] += (
                contains_tile(defense_zone, member.x, member.y)
                if is_enemy
                else compute_distance(member.x, member.y, enemy_x, enemy_y)
                <= DEFENSE_RADIUS_TILES + 2
            )
        if group_size:
            x, y = x // group_size, y // group_size
        else:
            x, y = (enemy_x, enemy_y) if is_enemy else (home_x, home_y)
        features[side_offset + Side.FROM_MY_HOME.value] = compute_distance(x, y, home_x, home_y)
        enemy_distance = compute_distance(x, y, enemy_x, enemy_y)
        features[side_offset + Side.FROM_THEIR_HOME.value] = enemy_distance


@jit_inline
def _compute_squared_distance(member: Any, other: Any) -> int:
    return int((member.x - other.x) ** 2 + (member.y - other.y) ** 2)


@jit_inline
def _fill_front_features(groups: Any, features: Any) -> None:
    """Set the distance between the sides, and the health of each side's fighters near the front.

    The front is the position of the seat's fighter that is nearest to a mobile enemy.
    """
    front_index, front_squared_distance = NONE, MAX_MAP_SIZE**2
    for index in range(groups.sizes[_OWN_FIGHTERS]):
        fighter, squared_distance = groups.members[_OWN_FIGHTERS, index], front_squared_distance
        for group in range(_ENEMY_FIGHTERS, _ENEMY_HARVESTERS + 1):
            for enemy_index in range(groups.sizes[group]):
                enemy = groups.members[group, enemy_index]
                squared_distance = min(squared_distance, _compute_squared_distance(fighter, enemy))
        if squared_distance < front_squared_distance:
            front_index, front_squared_distance = index, squared_distance
    front_distance = features[Overview.GAP.value] = int(math.sqrt(front_squared_distance))
    for group in range(_ENEMY_FIGHTERS + 1 if front_index != NONE else 0):
        is_enemy, front = group == _ENEMY_FIGHTERS, groups.members[_OWN_FIGHTERS, front_index]
        side_offset = Overview.THEIRS.value if is_enemy else Overview.MINE.value
        radius = _FRONT_RADIUS_TILES + front_distance * is_enemy
        for index in range(groups.sizes[group]):
            member = groups.members[group, index]
            if _compute_squared_distance(member, front) < (radius + 1) ** 2:
                features[side_offset + Side.FRONT_HEALTH.value] += member.health

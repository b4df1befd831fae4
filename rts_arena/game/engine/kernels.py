"""The engine's entry points. Callers validate the shapes and values of the arguments."""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.geometry import (
    find_first_free_tile,
    get_bit_mask,
    is_resource,
    set_footprint_occupant,
    set_occupant,
)
from rts_arena.game.engine.orders import (
    can_give_orders,
    can_place_building,
    execute_plan,
    plan_action,
    plan_command,
    plan_order,
    plan_select,
    select_unit_by_id,
    start_production,
)
from rts_arena.game.engine.pathfinding import plan_path
from rts_arena.game.engine.rng import mix_uint64, sample_tick_integer
from rts_arena.game.engine.state import (
    PLAYER_BYTES,
    GameState,
    Indices,
    States,
    check_seat,
    copy_bytes,
    get_game,
    get_player,
    get_previous_player,
    get_tile,
    get_unit,
)
from rts_arena.game.engine.ticks import advance_ticks, is_running
from rts_arena.game.engine.timers import schedule_unit
from rts_arena.game.engine.unit_lifecycle import (
    count_undefeated_players,
    create_unit,
    defeat_player,
    enter_map,
    find_unit_slot,
)
from rts_arena.game.jit import jit_function, jit_inline, jit_kernel, make_stack_allocator
from rts_arena.game.rules import MAX_PLAYERS, NONE, RESOURCE_PER_TILE, Action, Activity, Kind, Verb

_allocate_seat_buffers = make_stack_allocator(
    np.dtype([(name, np.int64, MAX_PLAYERS) for name in ("shuffled_seats", "actions")])
)


@jit_inline
def _reset_tiles(game: GameState) -> None:
    """Clear all occupants, and compute `free_rows` and `harvested_rows` from the tiles."""
    for y in range(game.height):
        for x in range(game.width):
            set_occupant(game, x, y, NONE)
            if is_resource(game, x, y) and get_tile(game, x, y).resources < RESOURCE_PER_TILE:
                game.harvested_rows[y] |= get_bit_mask(x)


@jit_kernel
def initialize_game(states: States, start_town_hall: bool, extra_peasants: int) -> None:
    """Create each player's starting units in `states` [1, bytes], which has no units yet."""
    game = get_game(states, 0)
    _reset_tiles(game)
    for seat in range(game.player_count):
        slot = _add_peasant(game, seat, game.spawns[seat, 0], game.spawns[seat, 1])
        if start_town_hall and can_place_building(game, get_unit(game, slot), Kind.TOWN_HALL):
            start_production(game, slot, Kind.TOWN_HALL)
        get_player(game, seat).selected = slot
    for peasant_index in range(extra_peasants * game.player_count):
        seat = peasant_index % game.player_count
        x, y = find_first_free_tile(game, game.spawns[seat, 0], game.spawns[seat, 1])
        if x != NONE:
            _add_peasant(game, seat, x, y)


@jit_inline
def _add_peasant(game: GameState, seat: int, x: int, y: int) -> int:
    slot = create_unit(game, seat, Kind.PEASANT)
    get_unit(game, slot).activity = Activity.IDLE
    enter_map(game, slot, x, y)
    schedule_unit(game, get_unit(game, slot))
    return slot


@jit_kernel
def rebuild_derived_state(seeds: NDArray[np.uint64], states: States) -> None:
    """Complete `states` [games, bytes], whose tiles, players and units came from observations.

    Converts unit ids to slots, recomputes occupancy, paths and schedules, and seeds the random
    generators with `seeds` [games].
    """
    for game_index in range(len(states)):
        _seed_game(get_game(states, game_index), seeds[game_index])
        _rebuild_game(get_game(states, game_index))


@jit_inline
def _seed_game(game: GameState, seed: np.uint64) -> None:
    game.damage_rng_state, game.order_seed = seed, mix_uint64(~seed)


@jit_inline
def _rebuild_game(game: GameState) -> None:
    _reset_tiles(game)
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        unit.target = find_unit_slot(game, unit.target)
        get_player(game, unit.owner).unit_counts[unit.kind] += 1
        if unit.x != NONE:
            set_footprint_occupant(game, unit, slot)
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        has_arrived = unit.goal_x == unit.x and unit.goal_y == unit.y
        if unit.activity == Activity.WALKING and unit.goal_x != NONE and not has_arrived:
            plan_path(game, unit, unit.goal_x, unit.goal_y)
        schedule_unit(game, unit)
    for seat in range(game.player_count):
        player = get_player(game, seat)
        player.selected = find_unit_slot(game, player.selected)
    game.over = count_undefeated_players(game) <= min(game.player_count - 1, 1)


@jit_kernel
def reset_games(
    game_indices: Indices, seeds: NDArray[np.uint64], states: States, initial_states: States
) -> None:
    """Overwrite each game with `initial_states[seed % len(initial_states)]`, and seed it."""
    for i in range(len(game_indices)):
        game = get_game(states, game_indices[i])
        initial = get_game(initial_states, int(np.int64(seeds[i] % np.uint64(len(initial_states)))))
        slot_count = game.slot_count
        copy_bytes(initial, game, initial.slots_offset + initial.unit_count * initial.slot_bytes)
        game.slot_count = slot_count
        _seed_game(game, seeds[i])


@jit_kernel
def copy_valid_actions(source: NDArray[np.int64], destination: NDArray[np.int8]) -> bool:
    """Copy `source` to `destination` if every value is an `Action`. Return False otherwise.

    This is a kernel because the same check in NumPy takes as long as the step itself.
    """
    all_valid = True
    for action in source.flat:
        all_valid &= bool(Action.PREVIOUS_UNIT <= action <= Action.NO_ACTION)
    for index in range(source.size * all_valid):
        destination.flat[index] = source.flat[index]
    return all_valid


@jit_kernel
def advance_games(
    game_indices: Indices,
    states: States,
    actions: NDArray[np.int8],
    orders: NDArray[np.int32],
    random_actions: NDArray[np.int8],
    random_seat_mask: int,
    tick_count: int,
    save_previous_players: bool,
) -> int:
    """Apply and clear the pending actions and orders, then run `tick_count` ticks.

    Args:
        game_indices: The games to advance, as indices into `states`, `actions` and `orders`.
        states: [games, bytes], updated in place.
        actions: [games, players] of `Action`.
        orders: [games, players, max_orders, order_fields] of `Order`.
        random_actions: The choices of a random seat, which samples an action before every tick.
        random_seat_mask: Bit `seat` is set if that seat acts at random.
        tick_count: May be 0, which only applies the actions and orders.
        save_previous_players: Whether a step begins here. Rewards are computed relative to the
            saved player records.

    Returns:
        The largest number of units that any of the games held.
    """
    max_unit_count = 0
    for i in range(len(game_indices)):
        game_index = game_indices[i]
        game = get_game(states, game_index)
        if save_previous_players:
            byte_count = game.player_count * PLAYER_BYTES
            copy_bytes(get_player(game, 0), get_previous_player(game, 0), byte_count)
        ticks_per_iteration = 1 if random_seat_mask else tick_count
        remaining_ticks = tick_count
        while is_running(game):
            _apply_seat_inputs(game, game_index, actions, orders, random_actions, random_seat_mask)
            max_unit_count = max(max_unit_count, game.unit_count)
            advance_ticks(game, ticks_per_iteration)
            remaining_ticks -= ticks_per_iteration
            if remaining_ticks <= 0:
                break
    return max_unit_count


@jit_inline
def _apply_seat_inputs(
    game: GameState,
    game_index: int,
    actions: NDArray[np.int8],
    orders: NDArray[np.int32],
    random_actions: NDArray[np.int8],
    random_seat_mask: int,
) -> None:
    """Apply each seat's action and orders, with the seats in a seeded Fisher-Yates shuffle."""
    buffers = _allocate_seat_buffers()
    shuffled_seats, seat_actions = buffers.shuffled_seats, buffers.actions
    for seat in range(game.player_count):
        swap_index = sample_tick_integer(game, seat, seat + 1) if seat else 0
        shuffled_seats[seat] = shuffled_seats[swap_index]
        shuffled_seats[swap_index] = seat
        seat_actions[seat], actions[game_index, seat] = actions[game_index, seat], Action.NO_ACTION
        if random_seat_mask >> seat & 1:
            action_index = sample_tick_integer(game, MAX_PLAYERS + seat, len(random_actions))
            seat_actions[seat] = random_actions[action_index]
    for i in range(game.player_count):
        seat, action = shuffled_seats[i], seat_actions[shuffled_seats[i]]
        if can_give_orders(game, seat):
            if action != Action.NO_ACTION:
                execute_plan(game, seat, plan_action(game, seat, action))
            if orders.shape[2]:
                _apply_orders(game, seat, game_index, orders)


@jit_function
def _apply_orders(game: GameState, seat: int, game_index: int, orders: NDArray[np.int32]) -> None:
    for i in range(orders.shape[2]):
        verb = orders[game_index, seat, i, 0]
        if verb != Verb.NOTHING and select_unit_by_id(game, seat, orders[game_index, seat, i, 1]):
            operand_a, operand_b = orders[game_index, seat, i, 2], orders[game_index, seat, i, 3]
            execute_plan(game, seat, plan_order(game, seat, verb, operand_a, operand_b))
        orders[game_index, seat, i, 0] = Verb.NOTHING


@jit_kernel
def apply_click(
    states: States, game_index: int, seat: int, x: int, y: int, is_right_click: bool
) -> None:
    """Select the unit on (x, y) or, for a right click, command the selected unit to (x, y)."""
    game = get_game(states, game_index)
    check_seat(game, seat)
    if can_give_orders(game, seat):
        plan = plan_command(game, seat, x, y) if is_right_click else plan_select(game, seat, x, y)
        execute_plan(game, seat, plan)


@jit_kernel
def resign_seats(game_indices: Indices, seats: Indices, states: States) -> None:
    """Defeat `seats`. A `defeat_tick` of NONE makes them lose even if no player is left."""
    for i in range(len(game_indices)):
        game = get_game(states, game_indices[i])
        check_seat(game, seats[i])
        defeat_player(game, get_player(game, seats[i]), NONE)

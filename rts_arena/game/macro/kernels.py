"""Entry points of the `macro` action set: action masks, and expansion of macros into orders.

`game_indices` and `seats` have length `batch_size`, and each pair selects one seat of one game.
"""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.state import (
    GameState,
    Indices,
    States,
    check_seat,
    get_game,
    get_player,
    get_unit,
)
from rts_arena.game.jit import jit_function, jit_inline, jit_kernel
from rts_arena.game.layouts import Macro
from rts_arena.game.macro.army import apply_stance, find_scout, release_scout, send_scout
from rts_arena.game.macro.economy import (
    assign_harvesters,
    can_build,
    find_best_peasant,
    find_first_peasant,
    find_production_building,
    has_accessible_resource,
    reassign_blocked_harvester,
    update_construction,
)
from rts_arena.game.macro.state import MacroState, Orders, append_order, read_macro_state
from rts_arena.game.rules import NONE, Kind, Terrain, Verb

# For each macro before Macro.ATTACK: the `Kind` that it produces or the `Terrain` that it harvests.
_MACRO_OPERANDS = np.array(
    [(Kind if macro < Macro.GOLD else Terrain)[macro.name] for macro in list(Macro)[: Macro.ATTACK]]
)


@jit_function
def _is_macro_allowed(game: GameState, seat: int, macro_state: MacroState, macro: int) -> bool:
    """Return whether `macro` would have an effect. Macro.NO_ACTION is always allowed."""
    if macro == Macro.NO_ACTION or game.over or get_player(game, seat).defeated:
        return bool(macro == Macro.NO_ACTION)
    if macro < Macro.TOWN_HALL:
        return find_production_building(game, seat, macro_state, _MACRO_OPERANDS[macro]) != NONE
    if macro < Macro.GOLD:
        return can_build(game, seat, macro_state, _MACRO_OPERANDS[macro])
    if macro < Macro.ATTACK:
        resource = _MACRO_OPERANDS[macro]
        affects_peasants = (
            macro_state.peasants_armed
            or find_first_peasant(game, seat, macro_state, resource) != NONE
        )
        return bool(affects_peasants and has_accessible_resource(game, resource))
    if macro <= Macro.RETREAT:
        return bool(macro_state.stance != macro)
    if macro == Macro.ARM_PEASANTS:
        return (
            not macro_state.peasants_armed
            and find_first_peasant(game, seat, macro_state, NONE) != NONE
        )
    if macro == Macro.SCOUT:
        return find_scout(game, seat, macro_state) != NONE
    return bool(macro_state.pending_building or macro_state.stance)


@jit_inline
def _start_macro(
    game: GameState, seat: int, macro_state: MacroState, orders: Orders, macro: int
) -> None:
    """Apply `macro`, which must be allowed, to `macro_state`, and append its immediate orders."""
    if macro < Macro.TOWN_HALL:
        kind = _MACRO_OPERANDS[macro]
        producer = get_unit(game, find_production_building(game, seat, macro_state, kind))
        append_order(macro_state, orders, Verb.BUILD, producer, kind, 0)
    elif macro < Macro.GOLD:
        macro_state.builder_id = get_unit(game, find_best_peasant(game, seat, macro_state, NONE)).id
        macro_state.pending_building = _MACRO_OPERANDS[macro]
    elif macro < Macro.ATTACK:
        assign_harvesters(game, seat, macro_state, orders, _MACRO_OPERANDS[macro])
    elif macro <= Macro.RETREAT:
        macro_state.stance = macro
    elif macro == Macro.ARM_PEASANTS:
        macro_state.peasants_armed = True
        macro_state.stance = macro_state.stance or Macro.DEFEND.value
    elif macro == Macro.SCOUT:
        send_scout(game, macro_state, orders, get_unit(game, find_scout(game, seat, macro_state)))
    elif macro == Macro.CANCEL and macro_state.pending_building:
        macro_state.pending_building = 0
    elif macro == Macro.CANCEL:
        macro_state.stance = macro_state.peasants_armed = 0


@jit_kernel
def fill_macro_masks(
    game_indices: Indices,
    seats: Indices,
    macro_states: NDArray[np.int32],
    masks: NDArray[np.bool_],
    states: States,
) -> None:
    """Fill `masks` [batch_size, macros], given `macro_states` [batch_size, columns]."""
    for i in range(len(game_indices)):
        game, macro_state = get_game(states, game_indices[i]), read_macro_state(macro_states[i], 0)
        check_seat(game, seats[i])
        for macro in range(masks.shape[1]):
            masks[i, macro] = _is_macro_allowed(game, seats[i], macro_state, macro)


@jit_kernel
def plan_macros(
    game_indices: Indices,
    seats: Indices,
    macro_states: NDArray[np.int32],
    orders: NDArray[np.int32],
    states: States,
) -> int:
    """Start each seat's `selected_macro`, and continue its stance and its pending building.

    Updates `macro_states` [batch_size, columns] in place, and fills `orders` [batch_size,
    max_orders, order_fields], which must be zeroed. Returns the largest order count of any seat.
    """
    max_order_count = 0
    for i in range(len(game_indices)):
        game, seat = get_game(states, game_indices[i]), seats[i]
        macro_state = read_macro_state(macro_states[i], 0)
        check_seat(game, seat)
        previous_building, was_scouting = macro_state.pending_building, macro_state.is_scouting
        macro_state.order_count = 0
        if _is_macro_allowed(game, seat, macro_state, macro_state.selected_macro):
            _start_macro(game, seat, macro_state, orders[i], macro_state.selected_macro)
        if was_scouting:
            release_scout(game, macro_state)
        if macro_state.stance:
            apply_stance(game, seat, macro_state, orders[i])
        if macro_state.pending_building:
            update_construction(game, macro_state, orders[i], not previous_building)
        if not macro_state.pending_building:
            reassign_blocked_harvester(game, seat, macro_state, orders[i])
        max_order_count = max(max_order_count, macro_state.order_count)
    return max_order_count

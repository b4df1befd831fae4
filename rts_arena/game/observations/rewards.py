"""A step's reward and outcome, from the change in the player's record during the step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.state import (
    GameState,
    Indices,
    Player,
    States,
    check_seat,
    get_game,
    get_player,
    get_previous_player,
    get_unit,
)
from rts_arena.game.engine.unit_lifecycle import count_undefeated_players
from rts_arena.game.jit import jit_inline, jit_kernel, make_stack_allocator
from rts_arena.game.layouts import Event, Outcome
from rts_arena.game.rules import NONE, STATS, Kind

_allocate_events = make_stack_allocator(np.dtype([("values", np.float64, (len(Event),))]))
# [kinds, 2]: the `Event` for producing each `Kind`, and that kind.
_PRODUCTION_EVENTS = np.array([(Event[kind.name], kind) for kind in Kind])


@jit_kernel
def fill_rewards_and_outcomes(
    game_indices: Indices,
    seats: Indices,
    rewards: NDArray[np.float64],
    outcomes: NDArray[np.int8],
    states: States,
    weights: NDArray[np.float64],
    first_event_only: bool,
) -> None:
    """Fill `rewards` and `outcomes`, both [batch_size], for the step that has just ended.

    A reward is the dot product of `weights` [events] and the step's `Event` values. With
    `first_event_only`, the reward is only the first nonzero term.
    """
    event_values = _allocate_events().values
    for i in range(len(game_indices)):
        game, seat = get_game(states, game_indices[i]), seats[i]
        check_seat(game, seat)
        player = get_player(game, seat)
        outcome = _get_outcome(game, player)
        _fill_event_values(game, player, get_previous_player(game, seat), outcome, event_values)
        reward = 0.0
        for event in range(len(weights)):
            reward += weights[event] * event_values[event]
            if first_event_only and reward != 0:
                break
        rewards[i], outcomes[i] = reward, outcome


@jit_inline
def _get_outcome(game: GameState, player: Player) -> Outcome:
    if player.defeated:
        all_defeated = game.player_count > 1 and count_undefeated_players(game) == 0
        return Outcome.DRAWN if all_defeated and player.defeat_tick == game.tick else Outcome.LOST
    if game.over:
        return Outcome.WON
    return Outcome.OUT_OF_TIME if game.tick >= game.tick_limit else Outcome.PLAYING


@jit_inline
def _fill_event_values(
    game: GameState, player: Player, previous: Player, outcome: int, values: Any
) -> None:
    """Fill `values` [events] from the differences between `previous` and `player`."""
    tick_count = max(game.tick, 1)
    has_won, has_lost = outcome == Outcome.WON, outcome == Outcome.LOST
    values[Event.WIN.value] = has_won
    values[Event.WIN_SPEED.value] = has_won / tick_count
    values[Event.LOSS.value] = has_lost
    values[Event.LOSS_TIME.value] = has_lost * tick_count
    values[Event.HIT_SPEED.value] = (player.damage_done > previous.damage_done) / tick_count
    values[Event.DAMAGE_DONE.value] = player.damage_done - previous.damage_done
    values[Event.DAMAGE_TAKEN.value] = player.damage_taken - previous.damage_taken
    values[Event.GOLD.value] = player.gathered_gold > previous.gathered_gold
    values[Event.LUMBER.value] = player.gathered_lumber > previous.gathered_lumber
    values[Event.STONE.value] = player.gathered_stone > previous.gathered_stone
    for i in range(len(_PRODUCTION_EVENTS)):
        event, kind = _PRODUCTION_EVENTS[i, 0], _PRODUCTION_EVENTS[i, 1]
        values[event] = player.unit_counts[kind] > previous.unit_counts[kind]
    values[Event.NO_MOVER_SELECTED.value] = (
        player.selected == NONE or not STATS[get_unit(game, player.selected).kind].moves
    )
    values[Event.TIME.value] = tick_count
    values[Event.STEP.value] = 1

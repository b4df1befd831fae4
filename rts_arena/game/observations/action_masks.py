"""Action masks for the `basic` and `full` action sets."""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.orders import OrderEffect, plan_action
from rts_arena.game.engine.state import Indices, States, check_seat, get_game, get_player
from rts_arena.game.jit import jit_kernel
from rts_arena.game.rules import Action


@jit_kernel
def fill_action_masks(
    game_indices: Indices,
    seats: Indices,
    masks: NDArray[np.bool_],
    states: States,
    action_lookup: NDArray[np.int8],
) -> None:
    """Fill `masks` [batch_size, actions] with whether each action has an effect or is the no-op.

    `action_lookup` [players, actions] maps each seat's action indices to `Action` values.
    """
    for i in range(len(game_indices)):
        game, seat = get_game(states, game_indices[i]), seats[i]
        check_seat(game, seat)
        # The tick limit is ignored, so that a learner can bootstrap from a truncated game's mask.
        can_act = not game.over and not get_player(game, seat).defeated
        for action_index in range(masks.shape[1]):
            action = action_lookup[seat, action_index]
            masks[i, action_index] = action == Action.NO_ACTION or (
                can_act and plan_action(game, seat, action)[0] != OrderEffect.NOTHING
            )

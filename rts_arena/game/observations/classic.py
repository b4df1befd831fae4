"""The `classic` observation: the array of the original DeepRTS."""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.harvest import get_carried_amount
from rts_arena.game.engine.state import Indices, States, Unit, get_game, get_tile, get_unit
from rts_arena.game.jit import jit_inline, jit_kernel
from rts_arena.game.rules import NONE, STATS


@jit_kernel
def fill_classic_observation(
    game_indices: Indices, tiles: NDArray[np.float32], states: States
) -> None:
    """Fill `tiles` [batch_size, width, height, channels], which must be initialized to -1."""
    for i in range(len(game_indices)):
        game = get_game(states, game_indices[i])
        for x in range(game.width):
            for y in range(game.height):
                tile = get_tile(game, x, y)
                tiles[i, x, y, 0] = tile.terrain
                if tile.occupant != NONE:
                    _fill_unit_channels(get_unit(game, tile.occupant), tiles[i, x, y])


@jit_inline
def _fill_unit_channels(unit: Unit, channels: NDArray[np.float32]) -> None:
    stats = STATS[unit.kind]
    channels[1] = unit.owner
    channels[2] = not stats.moves
    channels[3] = stats.moves
    channels[4] = unit.kind
    channels[5] = unit.health / stats.health
    channels[6] = unit.activity
    channels[7] = get_carried_amount(unit)
    channels[8] = stats.min_damage + stats.max_damage + stats.piercing
    channels[9] = stats.armour

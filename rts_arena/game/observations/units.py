"""The `units` observation: the game's units, players and tiles as integer tables."""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.state import (
    WORD_BYTES,
    Indices,
    States,
    check_seat,
    copy_bytes,
    get_game,
    get_player,
    get_tile,
    get_unit,
)
from rts_arena.game.engine.timers import add_to_timer, get_skipped_ticks
from rts_arena.game.engine.unit_lifecycle import get_unit_id
from rts_arena.game.jit import jit_kernel, make_record_reader
from rts_arena.game.layouts import (
    PLAYER_COLUMN_COUNT,
    PLAYER_ROW_DTYPE,
    UNIT_COLUMN_COUNT,
    UNIT_ROW_DTYPE,
    Status,
)

_read_unit_row = make_record_reader(UNIT_ROW_DTYPE)
_read_player_row = make_record_reader(PLAYER_ROW_DTYPE)


@jit_kernel
def get_max_unit_count(game_indices: Indices, states: States) -> int:
    max_unit_count = 0
    for i in range(len(game_indices)):
        max_unit_count = max(max_unit_count, get_game(states, game_indices[i]).unit_count)
    return max_unit_count


@jit_kernel
def fill_units_observation(
    game_indices: Indices,
    seats: Indices,
    units: NDArray[np.int32],
    players: NDArray[np.int32],
    terrain: NDArray[np.uint8],
    resources: NDArray[np.int16],
    status: NDArray[np.int32],
    states: States,
) -> None:
    """Fill the observation's arrays. Rows of `units` beyond a game's unit count are not written.

    After the batch axis, the shapes are `units` [max_unit_count, columns], `players` [players,
    columns], `terrain` and `resources` [height, width], and `status` [len(Status)].
    """
    for i in range(len(game_indices)):
        game = get_game(states, game_indices[i])
        check_seat(game, seats[i])
        status[i, Status.SEAT.value] = seats[i]
        status[i, Status.TICK.value] = game.tick
        status[i, Status.UNIT_COUNT.value] = game.unit_count
        status[i, Status.NEXT_ID.value] = game.next_id
        for slot in range(game.unit_count):
            unit, unit_row = get_unit(game, slot), _read_unit_row(units[i, slot], 0)
            copy_bytes(unit, unit_row, UNIT_COLUMN_COUNT * WORD_BYTES)
            unit_row.target = get_unit_id(game, unit.target)
            add_to_timer(unit_row, -get_skipped_ticks(game, unit))
        for seat in range(game.player_count):
            player, player_row = get_player(game, seat), _read_player_row(players[i, seat], 0)
            copy_bytes(player, player_row, PLAYER_COLUMN_COUNT * WORD_BYTES)
            player_row.selected = get_unit_id(game, player.selected)
        for y in range(game.height):
            for x in range(game.width):
                tile = get_tile(game, x, y)
                terrain[i, y, x], resources[i, y, x] = tile.terrain, tile.resources

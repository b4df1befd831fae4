"""Fog of war, as a copy of the state that holds only what one seat can see.

A seat's observations, action masks and macros are all computed from that copy, so none of them
can leak hidden information.
"""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.engine.geometry import (
    Bitboard,
    add_disk,
    allocate_bitboard,
    contains_tile,
    is_resource,
    pop_lowest_bit,
    set_footprint_occupant,
    set_occupant,
)
from rts_arena.game.engine.state import (
    PLAYER_BYTES,
    UNIT_BYTES,
    WORD_BYTES,
    GameState,
    Indices,
    States,
    Unit,
    check_seat,
    clear_bytes,
    copy_bytes,
    get_game,
    get_player,
    get_tile,
    get_unit,
)
from rts_arena.game.engine.unit_lifecycle import find_unit_slot, get_unit_id
from rts_arena.game.engine.visibility import get_sight_circle
from rts_arena.game.jit import jit_inline, jit_kernel
from rts_arena.game.layouts import VISIBLE_UNIT_COLUMN_COUNT
from rts_arena.game.rules import NONE, RESOURCE_PER_TILE, Activity


@jit_kernel
def apply_fog(
    game_indices: Indices, seats: Indices, visible_states: States, states: States
) -> None:
    """Fill `visible_states` [batch_size, bytes] with the part of each game that its seat can see.

    The seat's own units come first. Enemy units follow in row-major order of their tiles, which
    hides their order of creation.
    """
    visible_tiles = allocate_bitboard()
    for i in range(len(game_indices)):
        game, seat = get_game(states, game_indices[i]), seats[i]
        visible_game = get_game(visible_states, i)
        check_seat(game, seat)
        copy_bytes(game, visible_game, game.slots_offset)
        visible_game.unit_count = visible_game.next_id = 0
        _fill_visible_tiles(game, seat, visible_tiles)
        _hide_tile_changes(game, visible_game, visible_tiles)
        _hide_enemy_players(visible_game, seat)
        for slot in range(game.unit_count):
            if get_unit(game, slot).owner == seat:
                unit = get_unit(game, slot)
                _append_unit(visible_game, unit, UNIT_BYTES + unit.path_length)
        own_unit_count = visible_game.unit_count + 0
        _append_visible_enemies(game, visible_game, visible_tiles)
        for slot in range(own_unit_count):
            unit = get_unit(visible_game, slot)
            unit.target = find_unit_slot(visible_game, get_unit_id(game, unit.target))
        selected_id = get_unit_id(game, get_player(game, seat).selected)
        get_player(visible_game, seat).selected = find_unit_slot(visible_game, selected_id)


@jit_kernel
def fill_visibility_masks(
    game_indices: Indices, seats: Indices, masks: NDArray[np.bool_], states: States
) -> None:
    """Fill `masks` [batch_size, height, width] with whether the seat can see each tile."""
    visible_tiles = allocate_bitboard()
    for i in range(len(game_indices)):
        game = get_game(states, game_indices[i])
        _fill_visible_tiles(game, seats[i], visible_tiles)
        for y in range(game.height):
            for x in range(game.width):
                masks[i, y, x] = contains_tile(visible_tiles, x, y)


@jit_inline
def _fill_visible_tiles(game: GameState, seat: int, visible_tiles: Bitboard) -> None:
    for y in range(game.height):
        visible_tiles.rows[y] = 0
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.owner == seat and unit.x != NONE:
            x, y, radius = get_sight_circle(unit)
            add_disk(game, visible_tiles, x, y, radius)


@jit_inline
def _hide_tile_changes(game: GameState, visible_game: GameState, visible_tiles: Bitboard) -> None:
    """Clear all occupants, and restore the initial terrain and resources of hidden tiles."""
    for slot in range(game.unit_count):
        if get_unit(game, slot).x != NONE:
            set_footprint_occupant(visible_game, get_unit(game, slot), NONE)
    for y in range(visible_game.height):
        hidden_bits = game.harvested_rows[y] & ~visible_tiles.rows[y]
        while hidden_bits:
            x, hidden_bits = pop_lowest_bit(hidden_bits)
            tile = get_tile(visible_game, x, y)
            tile.terrain = tile.initial_terrain
            tile.resources = RESOURCE_PER_TILE * is_resource(visible_game, x, y)
            set_occupant(visible_game, x, y, NONE)
        visible_game.harvested_rows[y] &= visible_tiles.rows[y]


@jit_inline
def _hide_enemy_players(visible_game: GameState, seat: int) -> None:
    """Clear the records of the players other than `seat`, except for the `defeated` field."""
    for other_seat in range(visible_game.player_count):
        player = get_player(visible_game, other_seat)
        if other_seat != seat:
            defeated = player.defeated
            clear_bytes(player, PLAYER_BYTES)
            player.defeated, player.selected = defeated, NONE


@jit_inline
def _append_unit(visible_game: GameState, unit: Unit, byte_count: int) -> Unit:
    """Append and return a copy of the first `byte_count` bytes of `unit`, zeroing other fields."""
    slot = visible_game.unit_count + 0
    visible_game.unit_count += 1
    visible_unit = get_unit(visible_game, slot)
    clear_bytes(visible_unit, UNIT_BYTES)
    copy_bytes(unit, visible_unit, byte_count)
    if visible_unit.x != NONE:
        set_footprint_occupant(visible_game, visible_unit, slot)
    return visible_unit


@jit_inline
def _append_visible_enemies(
    game: GameState, visible_game: GameState, visible_tiles: Bitboard
) -> None:
    for y in range(game.height):
        blocked_bits = visible_tiles.rows[y] & ~game.free_rows[y]
        while blocked_bits:
            x, blocked_bits = pop_lowest_bit(blocked_bits)
            slot = get_tile(game, x, y).occupant
            if slot != NONE and get_tile(visible_game, x, y).occupant == NONE:
                byte_count = VISIBLE_UNIT_COLUMN_COUNT * WORD_BYTES
                enemy = _append_unit(visible_game, get_unit(game, slot), byte_count)
                enemy.target = enemy.goal_x = enemy.goal_y = NONE
                enemy.errand = Activity.IDLE  # The activity that follows a walk.
                get_player(visible_game, enemy.owner).unit_counts[enemy.kind] += 1

"""The memory layout of a game's state, and the accessors that compiled code uses.

A state is one contiguous byte array:

    game header | 8 players | 8 players as of the start of the step | tiles | unit slots

Sizes are values in the header rather than part of a type, so one compilation serves every map,
and a state grows by appending slots. A slot is a unit record followed by its path, at one byte
per step. Units occupy the first `unit_count` slots, in order of creation.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.jit import BOUNDS_CHECK, jit_inline, make_record_reader
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, UNIT_ROW_DTYPE
from rts_arena.game.rules import BUILD_MENU_LENGTH, MAX_MAP_SIZE, MAX_PLAYERS, STATS, Terrain

# Numba records of the dtypes below. A type checker cannot see their fields.
type GameState = Any
type Player = Any
type Tile = Any
type Unit = Any

type States = NDArray[np.uint8]  # [games, bytes]
type Indices = NDArray[np.int64]

INFINITY = 2**31 - 1
"""An int32 that is greater than any tick, distance or cost."""

# A field that has the name of an `Options` field is initialized from that option.
GAME_DTYPE = np.dtype(
    [
        ("damage_rng_state", np.uint64),
        ("order_seed", np.uint64),  # Seeds the seat shuffle, random actions, and ids under fog.
        ("tick", np.int32),
        ("tick_limit", np.int32),
        ("next_due_tick", np.int32),  # A lower bound on the `due_tick` of all units.
        ("unit_count", np.int32),
        ("next_id", np.int32),
        ("width", np.int32),
        ("height", np.int32),
        ("player_count", np.int32),
        ("slot_count", np.int32),
        ("slots_offset", np.int32),
        ("slot_bytes", np.int32),
        ("food_limit", np.int32),
        ("lava_damage", np.int32),
        ("load_worth", np.int32),  # Harvest multiplier.
        ("archer_percent", np.int32),  # Damage multiplier of archers.
        ("away_percent", np.int32),  # Damage multiplier of peasants far from their town halls.
        ("over", np.bool_),
        ("fog", np.bool_),
        ("near_side", np.bool_),  # Whether units walk to the nearest side of a target.
        ("instant_building", np.bool_),
        ("harvest_forever", np.bool_),
        ("auto_attack", np.bool_),
        # By the producer's `Kind`: the kinds that it can produce, padded with zeros.
        ("build_menus", np.int8, (len(STATS), BUILD_MENU_LENGTH)),
        # By `Terrain`: the first map row that initially has that resource. Scans start there.
        ("first_resource_rows", np.int8, (max(Terrain) + 1,)),
        ("spawns", np.int8, (MAX_PLAYERS, 2)),
        # Bitboards, with tile (x, y) as bit x of row y.
        ("free_rows", np.uint64, (MAX_MAP_SIZE,)),  # Walkable and unoccupied tiles.
        ("harvested_rows", np.uint64, (MAX_MAP_SIZE,)),  # Tiles harvested at least once.
    ],
    align=True,
)
# In the state, `selected`, `target` and `occupant` are slots. Observations convert them to ids.
PLAYER_DTYPE = np.dtype(
    [*PLAYER_ROW_DTYPE.descr, ("defeat_tick", np.int32), ("unit_counts", np.int16, (len(STATS),))],
    align=True,
)
TILE_DTYPE = np.dtype(
    [
        ("terrain", np.int8),
        ("initial_terrain", np.int8),
        ("occupant", np.int16),
        ("resources", np.int16),
    ]
)
UNIT_DTYPE = np.dtype(
    [*UNIT_ROW_DTYPE.descr, ("due_tick", np.int32), ("path_length", np.int32)], align=True
)
_PATH_STEP_DTYPE = np.dtype([("direction", np.int8)])  # An index into NEIGHBOR_OFFSETS.
_WORD_DTYPE = np.dtype([("bits", np.int32)], align=True)

WORD_BYTES = _WORD_DTYPE.itemsize
PLAYER_BYTES = PLAYER_DTYPE.itemsize
TILE_BYTES = TILE_DTYPE.itemsize
UNIT_BYTES = UNIT_DTYPE.itemsize
PLAYERS_OFFSET = GAME_DTYPE.itemsize
PREVIOUS_PLAYERS_OFFSET = PLAYERS_OFFSET + MAX_PLAYERS * PLAYER_BYTES
TILES_OFFSET = PREVIOUS_PLAYERS_OFFSET + MAX_PLAYERS * PLAYER_BYTES

_read_game = make_record_reader(GAME_DTYPE)
_read_player = make_record_reader(PLAYER_DTYPE)
_read_tile = make_record_reader(TILE_DTYPE)
_read_unit = make_record_reader(UNIT_DTYPE)
_read_path_step = make_record_reader(_PATH_STEP_DTYPE)
_read_word = make_record_reader(_WORD_DTYPE)


@functools.lru_cache(256)
def get_state_dtype(width: int, height: int, slot_count: int) -> np.dtype[np.void]:
    """Return a structured dtype over a whole state, for access from NumPy.

    Its fields are `game`, `players` [MAX_PLAYERS], `tiles` [height, width] and `units`
    [slot_count].
    """
    padded_tile_count = -(-width * height // 8) * 8  # Also bounds the length of a path.
    slot_dtype = np.dtype([*UNIT_DTYPE.descr, ("path", np.int8, (padded_tile_count,))])
    slots_offset = TILES_OFFSET + padded_tile_count * TILE_BYTES
    return np.dtype(
        {
            "names": ["game", "players", "tiles", "units"],
            "formats": [
                GAME_DTYPE,
                (PLAYER_DTYPE, (MAX_PLAYERS,)),
                (TILE_DTYPE, (height, width)),
                (slot_dtype, (slot_count,)),
            ],
            "offsets": [0, PLAYERS_OFFSET, TILES_OFFSET, slots_offset],
        }
    )


# Messages raised from compiled code are constants, because formatting a value would allocate.
@jit_inline
def get_game(states: States, game_index: int) -> GameState:
    if not 0 <= game_index < len(states):
        raise IndexError("game index is out of range for this batch")
    return _read_game(states, game_index * states.shape[1])


@jit_inline
def check_seat(game: GameState, seat: int) -> None:
    if not 0 <= seat < game.player_count:
        raise IndexError("seat is out of range for this game")


@jit_inline
def get_player(game: GameState, seat: int) -> Player:
    if BOUNDS_CHECK:
        check_seat(game, seat)
    return _read_player(game, PLAYERS_OFFSET + seat * PLAYER_BYTES)


@jit_inline
def get_previous_player(game: GameState, seat: int) -> Player:
    """Return the player record of `seat` as of the start of the current step."""
    if BOUNDS_CHECK:
        check_seat(game, seat)
    return _read_player(game, PREVIOUS_PLAYERS_OFFSET + seat * PLAYER_BYTES)


@jit_inline
def is_on_map(game: GameState, x: int, y: int) -> bool:
    return bool(0 <= x < game.width and 0 <= y < game.height)


@jit_inline
def get_tile(game: GameState, x: int, y: int) -> Tile:
    if BOUNDS_CHECK and not is_on_map(game, x, y):
        raise IndexError("tile (x, y) is outside the map")
    return _read_tile(game, TILES_OFFSET + (y * game.width + x) * TILE_BYTES)


@jit_inline
def get_unit(game: GameState, slot: int) -> Unit:
    if BOUNDS_CHECK and not 0 <= slot < min(game.unit_count, game.slot_count):
        raise IndexError("unit slot is out of range for this game")
    return _read_unit(game, game.slots_offset + slot * game.slot_bytes)


@jit_inline
def get_path_step(game: GameState, unit: Unit, index: int) -> Any:
    """Return entry `index` of the path of `unit`. Paths are reversed: 0 is the last step."""
    if BOUNDS_CHECK and not 0 <= index < game.slot_bytes - UNIT_BYTES:
        raise IndexError("path index is out of range for this slot")
    return _read_path_step(unit, UNIT_BYTES + index)


@jit_inline
def copy_bytes(source: Any, destination: Any, byte_count: int) -> None:
    """Copy `byte_count` bytes, rounded up to whole words, between the starts of two records."""
    for word_index in range((byte_count + WORD_BYTES - 1) // WORD_BYTES):
        offset = word_index * WORD_BYTES
        _read_word(destination, offset).bits = _read_word(source, offset).bits


@jit_inline
def clear_bytes(record: Any, byte_count: int) -> None:
    """Zero the first `byte_count` bytes of `record`. `byte_count` must be a multiple of 4."""
    for word_index in range(byte_count // WORD_BYTES):
        _read_word(record, word_index * WORD_BYTES).bits = 0

"""Procedural generation of connected, rotationally symmetric maps.

A stored game identifies its generated map only by its seed, so the output must never change.
"""

import functools
import math
from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rts_arena.common.errors import UserError
from rts_arena.game.maps import SPAWN_SYMBOL, Map
from rts_arena.game.rules import MAX_PLAYERS
from rts_arena.game.seeds import derive_seed, uniform

MapPool = Literal["evaluation", "training"]

MAP_POOL_SIZE = 1024
"""A game is played on the map whose number is the game's seed modulo `MAP_POOL_SIZE`."""

_SPAWN_MARGIN_TILES = 2  # The distance from the island's edge to a spawn point.
_BASE_RADIUS_TILES = 7  # No random terrain is drawn within this distance of a spawn point.
# Offsets from a spawn point. Positive values point toward the center of the map.
_GOLD_OFFSETS = [(4, -2), (4, -1), (4, 0), (4, 1)]
_LUMBER_OFFSETS = [(-2, 4), (-1, 4), (0, 4), (-2, 5), (-1, 5)]

type SymbolGrid = NDArray[np.str_]


@functools.lru_cache(4 * MAP_POOL_SIZE)
def generate_map(players: int, number: int, pool: MapPool = "evaluation") -> Map:
    """Generate an island, padded with water to 24x24, or to 32x32 for more than 4 players.

    Args:
        players: The number of spawn points, from 2 to 8. The map is exactly symmetric for 2 or 4
            players, and otherwise approximately symmetric.
        number: The index of the map in its pool.
        pool: The pool of maps. The two pools are disjoint.
    """
    if not 2 <= players <= MAX_PLAYERS:
        message = f"players must be from 2 to {MAX_PLAYERS} for a generated map, got {players}"
        raise UserError(message, value=players)
    attempt = 0
    while True:
        seed = np.array([derive_seed(f"{pool} map", players, number, attempt)], np.uint64)
        island = _generate_island(players, iter(uniform(seed, np.arange(64)).tolist()))
        is_connected = _fill_unreachable_tiles(island)
        padding = ((24 if players <= 4 else 32) - len(island)) // 2
        rows = tuple(map("".join, np.pad(island, padding, constant_values="~").tolist()))
        # Two seeds can generate the same map, so a hash of the map itself assigns it to a pool.
        assigned_pool = get_args(MapPool)[derive_seed("".join(rows)) % 2]
        if is_connected and assigned_pool == pool:
            return Map(rows)
        attempt += 1


def _generate_island(player_count: int, samples: Iterator[float]) -> SymbolGrid:
    """Return a square grid of terrain symbols, consuming uniform `samples` in [0, 1)."""
    sizes = range(16, 25, 2) if player_count == 2 else [24] if player_count <= 4 else [32]
    size = sizes[int(next(samples) * len(sizes))]
    island, center = np.full((size, size), "."), (size - 1) / 2
    # Positions are complex numbers relative to the center, so a rotation is a multiplication.
    positions = np.arange(size) - center + 1j * (np.arange(size)[:, None] - center)
    rotations = np.exp(2j * math.pi * np.arange(player_count) / player_count)

    spawn_radius = center - _SPAWN_MARGIN_TILES
    first_spawn = spawn_radius * np.exp(2j * math.pi * next(samples))
    if player_count in (2, 4):  # Spawn in or near a corner instead.
        corner_offset = int(next(samples) * (size - 12) / 2)
        quarter_turns = int(next(samples) * 4)
        first_spawn = complex(spawn_radius - corner_offset, spawn_radius) * 1j**quarter_turns
    spawn_positions = np.round(first_spawn * rotations + center * (1 + 1j))
    spawns = [(int(position.real), int(position.imag)) for position in spawn_positions]
    is_outside_bases = np.all(
        [abs(positions - positions[y, x]) >= _BASE_RADIUS_TILES for x, y in spawns], axis=0
    )

    def draw_symmetric_disks(symbol: str, position: complex, radius: float) -> None:
        distances = abs(positions[..., None] - position * rotations).min(axis=2).round(6)
        island[is_outside_bases & (distances < radius)] = symbol

    feature_count = 2 + int(next(samples) * size * size / (50 * player_count))
    for symbol in ":#~T#:~"[:feature_count]:
        feature_position = positions.flat[int(next(samples) * positions.size)]
        draw_symmetric_disks(symbol, feature_position, 1.2 + 1.6 * next(samples))

    # Each player also gets a gold mine outside its base, in a clearing.
    is_interior = np.maximum(abs(positions.real), abs(positions.imag)) < center - 1
    candidates = positions[is_outside_bases & is_interior & (abs(positions) > size / 5)]
    mine_position = 0j
    if len(candidates):
        mine_position = candidates[int(next(samples) * len(candidates))] + (0.5 + 0.5j)
    draw_symmetric_disks(".", mine_position, 3.5)
    draw_symmetric_disks("G", mine_position, 1)

    _draw_bases(island, spawns, is_mirrored=next(samples) < 0.5)
    return island


def _draw_bases(island: SymbolGrid, spawns: list[tuple[int, int]], is_mirrored: bool) -> None:
    """Draw each spawn point in `island`, with its gold and lumber."""
    center = (len(island) - 1) / 2
    for x, y in spawns:
        x_sign, y_sign = (1 if x < center else -1), (1 if y < center else -1)
        is_transposed = is_mirrored ^ (x_sign == y_sign)
        for symbol, offsets in (("G", _GOLD_OFFSETS), ("T", _LUMBER_OFFSETS)):
            for offset in offsets:
                dx, dy = offset[::-1] if is_transposed else offset
                island[y + y_sign * dy, x + x_sign * dx] = symbol
        island[y, x] = SPAWN_SYMBOL


def _fill_unreachable_tiles(island: SymbolGrid) -> bool:
    """Turn the tiles that seat 0 cannot reach into walls. Return whether all spawns connect."""
    is_walkable = np.isin(island, [".", ":", SPAWN_SYMBOL])
    reached = np.zeros(island.shape, np.bool_)
    expanded = reached.copy()
    expanded.flat[np.argmax(island == SPAWN_SYMBOL)] = True
    # A flood fill in NumPy, because importing `scipy.ndimage` would slow every command's start.
    while (expanded != reached).any():
        reached, expanded = expanded, expanded.copy()
        for destination, source in ((expanded, reached), (expanded.T, reached.T)):
            destination[1:] |= source[:-1]
            destination[:-1] |= source[1:]
        expanded &= is_walkable
    is_connected = bool(reached[island == SPAWN_SYMBOL].all())
    island[is_walkable & ~reached] = "#"
    return is_connected

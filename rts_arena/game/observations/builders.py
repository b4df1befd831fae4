"""Functions that allocate the arrays of each observation and fill them with its kernel.

The arrays have one entry for each pair of `game_indices` and `seats`. The functions do not
apply fog: pass the batch and the indices from `GameBatch.get_visible_state`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.batch import GameBatch
from rts_arena.game.engine.state import Indices
from rts_arena.game.layouts import (
    CLASSIC_CHANNEL_COUNT,
    OVERVIEW_SCALES,
    PLAYER_COLUMN_COUNT,
    UNIT_COLUMN_COUNT,
    Plane,
    Scalar,
    Status,
)
from rts_arena.game.observations.classic import fill_classic_observation
from rts_arena.game.observations.overview import fill_overview_observation
from rts_arena.game.observations.planes import fill_planes_observation
from rts_arena.game.observations.units import fill_units_observation, get_max_unit_count
from rts_arena.game.rules import NONE

type ObservationArrays = dict[str, NDArray[Any]]
type ObservationBuilder = Callable[[GameBatch, Indices, Indices, Indices], ObservationArrays]
"""Takes `batch`, `game_indices`, `seats` and `symmetries` [players], not all of which it needs."""

# Precomputed, because `len` of an enum is a Python-level call.
_PLANE_COUNT, _SCALAR_COUNT, _STATUS_COUNT = len(Plane), len(Scalar), len(Status)


def build_planes_observation(
    batch: GameBatch, game_indices: Indices, seats: Indices, symmetries: Indices
) -> ObservationArrays:
    planes = np.empty((len(game_indices), _PLANE_COUNT, batch.height, batch.width), np.uint8)
    scalars = np.zeros((len(game_indices), _SCALAR_COUNT), np.uint8)
    kernel = batch.parallelize(fill_planes_observation, 4)  # 4 per-game arrays.
    kernel(game_indices, seats, planes, scalars, batch.states, symmetries)
    return {"planes": planes, "scalars": scalars}


def build_units_observation(
    batch: GameBatch, game_indices: Indices, seats: Indices, symmetries: object = None
) -> ObservationArrays:
    """Build the `units` observation. Unit tables are padded to the same length with rows of -1."""
    game_count = len(game_indices)
    grid_shape = game_count, batch.height, batch.width
    max_unit_count = get_max_unit_count(game_indices, batch.states)
    arrays: ObservationArrays = {
        "units": np.full((game_count, max_unit_count, UNIT_COLUMN_COUNT), NONE, np.int32),
        "players": np.empty((game_count, batch.players, PLAYER_COLUMN_COUNT), np.int32),
        "terrain": np.empty(grid_shape, np.uint8),
        "resources": np.empty(grid_shape, np.int16),
        "status": np.empty((game_count, _STATUS_COUNT), np.int32),
    }
    kernel = batch.parallelize(fill_units_observation, 2 + len(arrays))
    kernel(game_indices, seats, *arrays.values(), batch.states)
    return arrays


def build_spectator_observation(batch: GameBatch, game_indices: Indices) -> ObservationArrays:
    """Build the `units` observation without fog. Its `status` array reports seat 0."""
    return build_units_observation(batch, game_indices, np.zeros_like(game_indices))


def build_classic_observation(
    batch: GameBatch, game_indices: Indices, seats: object = None, symmetries: object = None
) -> ObservationArrays:
    shape = len(game_indices), batch.width, batch.height, CLASSIC_CHANNEL_COUNT
    tiles = np.full(shape, -1, np.float32)
    kernel = batch.parallelize(fill_classic_observation, 2)  # 2 per-game arrays.
    kernel(game_indices, tiles, batch.states)
    return {"tiles": tiles}


def build_overview_observation(
    batch: GameBatch, game_indices: Indices, seats: Indices, macro_states: NDArray[np.int32]
) -> ObservationArrays:
    overview = np.empty((len(game_indices), len(OVERVIEW_SCALES)), np.uint8)
    kernel = batch.parallelize(fill_overview_observation, 4)  # 4 per-game arrays.
    kernel(game_indices, seats, macro_states, overview, batch.states)
    return {"overview": overview}


def build_empty_observation(
    batch: GameBatch, game_indices: Indices, seats: Indices, symmetries: Indices
) -> ObservationArrays:
    return {}


OBSERVATION_BUILDERS: dict[str | None, ObservationBuilder] = {
    "planes": build_planes_observation,
    "units": build_units_observation,
    "classic": build_classic_observation,
    None: build_empty_observation,
}
"""Builders by observation name. `SeatController` builds `overview`, which needs macro states."""

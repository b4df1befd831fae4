"""Reconstruction of engine states from `units` observations.

A user may have edited the observation, and compiled code does not check bounds, so every value
that compiled code uses as an index is validated here.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rts_arena.common.errors import UserError
from rts_arena.game.batch import create_blank_states
from rts_arena.game.engine.kernels import rebuild_derived_state
from rts_arena.game.engine.state import Indices, States, get_state_dtype
from rts_arena.game.interface import Observation
from rts_arena.game.layouts import (
    PLAYER_COLUMN_COUNT,
    PLAYER_ROW_DTYPE,
    UNIT_COLUMN_COUNT,
    UNIT_ROW_DTYPE,
    Status,
)
from rts_arena.game.rules import (
    CARRY_LIMIT,
    MAX_MAP_SIZE,
    MAX_PLAYERS,
    MAX_TICKS,
    MOVE_DELAY_TICKS,
    NONE,
    RESOURCE_PER_TILE,
    STATS,
    Activity,
    HarvestPhase,
    Kind,
    Options,
    Terrain,
)
from rts_arena.game.seeds import Seeds

_KINDS = np.array(list(Kind))
_ACTIVITIES = np.array(list(set(Activity) - {Activity.REMOVED}))
# The valid values of the `errand` column: the activity that follows the current walk.
_PENDING_ACTIVITIES = np.array([Activity.IDLE, Activity.COMBAT, Activity.HARVESTING])
_MOBILE_ONLY_ACTIVITIES = np.array([Activity.WALKING, Activity.COMBAT, Activity.HARVESTING])
_OFF_MAP_ACTIVITIES = np.array([Activity.SPAWNING, Activity.BUILDING])


def reconstruct_states(observation: Observation, options: Options, seeds: Seeds) -> States:
    """Return states [games, bytes] for a batched `units` observation and `seeds` [games].

    Raises:
        UserError: If `observation` has the wrong arrays, or values that no game could produce.
    """
    game_count = len(seeds)
    try:
        status = np.asarray(observation["status"], np.int32).reshape(game_count, len(Status))
        units = np.array(observation["units"], np.int32).reshape(game_count, -1, UNIT_COLUMN_COUNT)
        players = np.array(observation["players"], np.int32)
        players = players.reshape(game_count, -1, PLAYER_COLUMN_COUNT)
        terrain, resources = np.asarray(observation["terrain"]), observation["resources"]
    except (KeyError, ValueError) as error:
        raise UserError(f"expected a `units` observation: {error}") from error
    _check_tiles(terrain, resources, game_count)
    player_count, (_, height, width) = players.shape[1], terrain.shape
    _check_condition(
        1 <= player_count <= MAX_PLAYERS, f"`players` must have 1 to {MAX_PLAYERS} rows"
    )
    ticks = status[:, Status.TICK]
    _check_condition((ticks >= 0) & (ticks <= MAX_TICKS), f"the tick must be from 0 to {MAX_TICKS}")

    is_unit = units[..., 0] != NONE  # The other rows are padding.
    game_indices, unit_rows = np.nonzero(is_unit)[0], units[is_unit]
    unit_records = unit_rows.view(UNIT_ROW_DTYPE)[:, 0]
    _check_ids(unit_records["id"], game_indices, None if options.fog else status[:, Status.NEXT_ID])
    _check_unit_fields(unit_records, player_count, height, width)
    _check_positions(unit_records, game_indices, terrain)
    selected_ids = players.view(PLAYER_ROW_DTYPE)["selected"][game_indices, :, 0]
    is_selected = selected_ids == unit_records["id"][:, None]  # [units, players]
    is_owner = np.arange(player_count) == unit_records["owner"][:, None]
    _check_condition(~is_selected | is_owner, "a player can select only its own units")

    slot_count = units.shape[1] + MAX_PLAYERS
    states = create_blank_states(terrain, player_count, options, slot_count)
    records = states.view(get_state_dtype(width, height, slot_count))[:, 0]
    header = records["game"]
    header["tick"], header["next_id"] = ticks, status[:, Status.NEXT_ID]
    header["unit_count"], records["tiles"]["resources"] = is_unit.sum(axis=1), resources
    # The observation's columns are the leading int32 words of the unit and player records.
    unit_words = records["units"][..., None].view(np.int32)
    slots = (is_unit.cumsum(axis=1) - 1)[is_unit]
    unit_words[game_indices, slots, :UNIT_COLUMN_COUNT] = unit_rows
    records["players"][..., None].view(np.int32)[:, :player_count, :PLAYER_COLUMN_COUNT] = players
    rebuild_derived_state(seeds, states)
    return states


def _is_member(values: NDArray[np.int32], allowed_values: Indices) -> NDArray[np.bool_]:
    """Like `np.isin`, whose overhead on small arrays would dominate a search bot's time."""
    return np.asarray((values[:, None] == allowed_values).any(axis=1))


def _check_condition(is_valid: ArrayLike, requirement: str) -> None:
    if not np.asarray(is_valid).all():
        raise UserError(f"invalid `units` observation: {requirement}")


def _check_column(units: NDArray[np.void], is_valid: NDArray[np.bool_], *column_names: str) -> None:
    """Raise `UserError` for the first invalid unit, with its values of `column_names`."""
    if not is_valid.all():
        unit = units[is_valid.argmin()]
        values = ", ".join(f"{name}={unit[name]}" for name in column_names)
        _check_condition(False, f"unit {unit['id']} cannot have {values}")


def _check_tiles(terrain: NDArray[np.uint8], resources: NDArray[np.int16], game_count: int) -> None:
    shape = terrain.shape
    _check_condition(
        len(shape) == 3
        and shape[0] == game_count
        and min(shape) > 0
        and max(shape[1:]) <= MAX_MAP_SIZE,
        f"`terrain` must be a grid of 1 to {MAX_MAP_SIZE} tiles per side, got {shape[1:]}",
    )
    is_terrain_valid = min(Terrain) <= terrain.min() and terrain.max() <= max(Terrain)
    _check_condition(is_terrain_valid, "`terrain` must contain only values of `Terrain`")
    _check_condition(np.shape(resources) == shape, "`resources` must have the shape of `terrain`")
    _check_condition(
        np.min(resources) >= 0 and np.max(resources) <= RESOURCE_PER_TILE,
        f"`resources` must be from 0 to {RESOURCE_PER_TILE}",
    )


def _check_ids(
    ids: NDArray[np.int32], game_indices: Indices, next_ids: NDArray[np.int32] | None
) -> None:
    """Check `ids` against `next_ids` [games], which is None under fog, where ids are random."""
    _check_condition(ids >= 0, "unit ids must not be negative")
    sort_keys = game_indices << 32 | ids
    if next_ids is None:
        _check_condition(np.diff(np.sort(sort_keys)) > 0, "unit ids must be unique")
    else:
        is_valid = (np.diff(sort_keys) > 0).all() and (ids < next_ids[game_indices]).all()
        _check_condition(
            is_valid, "unit ids must increase, and be less than the next id in `status`"
        )


def _check_unit_fields(units: NDArray[np.void], player_count: int, height: int, width: int) -> None:
    def is_in_range(column_name: str, max_value: ArrayLike) -> NDArray[np.bool_]:
        return np.array((units[column_name] >= 0) & (units[column_name] <= max_value))

    check_column = partial(_check_column, units)
    check_column(is_in_range("owner", player_count - 1), "owner")
    check_column(_is_member(units["kind"], _KINDS), "kind")
    check_column(is_in_range("making", max(Kind)), "making")  # The kind in production.
    stats, activities = STATS[units["kind"]], units["activity"]
    check_column(_is_member(activities, _ACTIVITIES), "activity")
    check_column(_is_member(units["errand"], _PENDING_ACTIVITIES), "errand")
    check_column(
        (stats["moves"] > 0) | ~_is_member(activities, _MOBILE_ONLY_ACTIVITIES), "kind", "activity"
    )
    check_column(is_in_range("phase", max(HarvestPhase)), "phase")
    check_column(is_in_range("health", stats["health"]), "kind", "health")
    remaining_capacity = np.full(len(units), CARRY_LIMIT)
    for resource in ("gold", "lumber", "stone"):
        check_column(is_in_range(resource, remaining_capacity), "gold", "lumber", "stone")
        remaining_capacity -= units[resource]
    for prefix in ("harvest", "site", "exit", "goal"):
        x_name, y_name = f"{prefix}_x", f"{prefix}_y"
        is_valid = is_in_range(x_name, width - 1) & is_in_range(y_name, height - 1)
        if prefix == "goal":
            is_valid |= (units[x_name] == NONE) & (units[y_name] == NONE)
        check_column(is_valid, x_name, y_name)


def _check_positions(
    units: NDArray[np.void], game_indices: Indices, terrain: NDArray[np.uint8]
) -> None:
    """Check that each unit on the map covers only walkable tiles that no other unit covers."""
    stats, (_, height, width) = STATS[units["kind"]], terrain.shape
    is_off_map = (stats["moves"] > 0) & _is_member(units["activity"], _OFF_MAP_ACTIVITIES)
    _check_column(units, is_off_map == (units["x"] == NONE), "activity", "x")
    units, game_indices = units[~is_off_map], game_indices[~is_off_map]
    x, y, sizes = units["x"], units["y"], stats["size"][~is_off_map]
    is_inside = (x >= 0) & (y >= 0) & (x <= width - sizes) & (y <= height - sizes)
    _check_column(units, is_inside, "x", "y")
    dy, dx = np.indices((STATS["size"].max(),) * 2).reshape(2, -1)
    unit_indices, offset_indices = np.nonzero(np.maximum(dx, dy) < sizes[:, None])
    tile_x, tile_y = x[unit_indices] + dx[offset_indices], y[unit_indices] + dy[offset_indices]
    tile_indices = (game_indices[unit_indices] * height + tile_y) * width + tile_x
    is_walkable = MOVE_DELAY_TICKS[terrain.ravel()[tile_indices]] > 0
    is_exclusive = np.bincount(tile_indices)[tile_indices] == 1
    _check_column(units[unit_indices], is_walkable & is_exclusive, "x", "y")

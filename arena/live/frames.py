"""Game state as JSON for the browser. `web/static/types.js` declares the same layouts."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.batch import GameBatch
from rts_arena.game.interface import Observation, get_game_observation
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, UNIT_ROW_DTYPE, Status, view_as_records
from rts_arena.game.observations.builders import build_units_observation
from rts_arena.game.observations.fog import fill_visibility_masks
from rts_arena.game.rules import BUILD_MENUS, NEIGHBOR_OFFSETS, NONE, STATS, Activity
from rts_arena.game.scenarios import Scenario

type Json = dict[str, Any]

_FIRST_GAME = np.zeros(1, np.int64)
_GOLD_CARGO, _LUMBER_CARGO, _STONE_CARGO = 1, 2, 3
_PLAYER_COLUMNS = list(PLAYER_ROW_DTYPE.names or ())


def build_game_info(scenario: Scenario, names: list[str]) -> Json:
    """Return the data that is constant during a game. `names` are the players, by seat."""
    options = scenario.options
    return {
        "scenario": scenario.name,
        "width": scenario.map.width,
        "height": scenario.map.height,
        "maxSteps": scenario.max_steps,
        "names": names,
        "fog": options.fog,
        "loadValue": options.load_worth,  # The harvest multiplier.
        "foodLimit": options.food_limit,
        "buildMenus": {producer: options.get_build_menu(producer) for producer in BUILD_MENUS},
    }


def build_frame(observation: Observation, headings: NDArray[np.int64] | None = None) -> Json:
    """Convert one game's `units` observation to a frame, without the units that are off the map.

    A frame is the JSON snapshot that the browser draws. `headings` [units, 2] is the (dx, dy)
    offset to each unit's next tile, which the browser uses to interpolate movement.
    """
    units = view_as_records(observation["units"], UNIT_ROW_DTYPE)
    # `making` is the `Kind` that a unit is producing. Index 0 of `STATS` is all zeros.
    produced_kinds = np.where(units.activity == Activity.BUILDING, units.making, 0)
    kinds_in_progress = np.where(units.activity == Activity.SPAWNING, units.kind, produced_kinds)
    build_ticks = STATS["build_ticks"][kinds_in_progress]
    progress_percent = np.minimum(100 * units.build_timer // build_ticks.clip(1), 100)
    cargo_types = np.select(
        [units.gold > 0, units.lumber > 0, units.stone > 0],
        [_GOLD_CARGO, _LUMBER_CARGO, _STONE_CARGO],
    )
    # `errand` is the activity that follows the current walk.
    goal_activities = np.where(units.errand != Activity.IDLE, units.errand, units.activity)
    positions = np.column_stack([units.x, units.y])
    # `decodeUnit` in `web/static/types.js` reads the columns in this order.
    table = np.column_stack(
        [
            *(units[name] for name in ("id", "owner", "kind", "x", "y", "health", "activity")),
            np.where(units.activity == Activity.COMBAT, units.target, NONE),
            produced_kinds,
            np.where(build_ticks, progress_percent, 0),
            cargo_types,
            np.where(goal_activities == Activity.HARVESTING, units.harvest_x, NONE),
            positions if headings is None else positions + headings,
        ]
    )
    return {
        "tick": int(observation["status"][Status.TICK]),
        "units": table[units.x != NONE].tolist(),
        "players": [
            dict(zip(_PLAYER_COLUMNS, row, strict=True)) for row in observation["players"].tolist()
        ],
        "terrain": (observation["terrain"] + ord("0")).tobytes().decode(),
    }


def capture_frame(batch: GameBatch, seat: int | None = None) -> tuple[Observation, Json]:
    """Return the `units` observation and the frame of game 0, as `seat` sees it.

    If `seat` is None, fog is not applied.
    """
    seats = np.array([seat or 0])
    visible_batch, game_indices = (
        (batch, _FIRST_GAME) if seat is None else batch.get_visible_state(_FIRST_GAME, seats)
    )
    observations = build_units_observation(visible_batch, game_indices, seats)
    observation = get_game_observation(observations, 0)
    units = visible_batch.records["units"][0, : len(observation["units"])]
    is_walking = (units["activity"] == Activity.WALKING) & (units["path_length"] > 0)
    # A path is stored in reverse, so its last entry is the direction of the next move.
    directions = units["path"][np.arange(len(units)), (units["path_length"] - 1) * is_walking]
    headings = NEIGHBOR_OFFSETS[directions * is_walking] * is_walking[:, None]
    frame = build_frame(observation, headings)
    if batch.fog:
        viewer_seats = range(batch.players) if seat is None else [seat]
        frame["visibility"] = {
            viewer_seat: _encode_visibility(batch, viewer_seat) for viewer_seat in viewer_seats
        }
    return observation, frame


def _encode_visibility(batch: GameBatch, seat: int) -> str:
    """Return the tiles that `seat` can see, as a base64 bitmap in row-major order."""
    is_visible = np.zeros((1, batch.height, batch.width), np.bool_)
    fill_visibility_masks(_FIRST_GAME, np.array([seat]), is_visible, batch.states)
    return base64.b64encode(np.packbits(is_visible, bitorder="little").tobytes()).decode()

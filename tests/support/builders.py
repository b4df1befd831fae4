"""Builders of maps, game states and agent steps for tests."""

import numpy as np

from rts_arena.agents import Step
from rts_arena.game import STATS, Activity, Game, Map, Options
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, UNIT_COLUMN_COUNT, UNIT_ROW_DTYPE, Status
from rts_arena.game.rules import COMBAT_TICKS, NONE


def parse_map(map_text):
    return Map.from_text(map_text)


def build_game(map_text, *units, players=2, seed=0, **option_values):
    """Return a game that has only `units`, which are results of `make_unit`.

    Their ids count from 0, and no unit is selected.
    """
    options = Options(**option_values)
    observation = Game(parse_map(map_text), players=players, options=options).observe()
    unit_records = np.zeros(len(units), UNIT_ROW_DTYPE)
    for unit_id, fields in enumerate(units):
        for name, value in (fields | {"id": unit_id}).items():
            unit_records[unit_id][name] = value
    observation["units"] = unit_records.view(np.int32).reshape(-1, UNIT_COLUMN_COUNT)
    observation["status"][[Status.UNIT_COUNT, Status.NEXT_ID]] = len(units)
    observation["players"].view(PLAYER_ROW_DTYPE)["selected"] = NONE
    return Game.from_observation(observation, options, seed)


def make_unit(owner, kind, x, y, **fields):
    """Return the columns of an idle unit with full health, overridden by `fields`."""
    return {
        "owner": owner,
        "kind": kind,
        "x": x,
        "y": y,
        "health": STATS[kind]["health"],
        "activity": Activity.IDLE,
        "errand": Activity.IDLE,  # The activity that follows a walk.
        "target": NONE,
        "combat_timer": COMBAT_TICKS,
    } | fields


def build_step(masks, seeds=None, step_numbers=None):
    """Return a `Step` with `masks` [games, actions], zero rewards and no observation."""
    masks = np.array(masks, np.bool_)
    game_ids = np.arange(len(masks))
    seeds = np.array(game_ids if seeds is None else seeds, np.uint64)
    step_numbers = np.array([0] * len(masks) if step_numbers is None else step_numbers, np.int32)
    return Step(game_ids, seeds, step_numbers, np.zeros(len(masks), np.float32), masks, {})

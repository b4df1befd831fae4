"""Compares the engine with games recorded from the original DeepRTS. See traces/README.md."""

import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from rts_arena.game import Activity, Game, Map, Options
from rts_arena.game.layouts import UNIT_ROW_DTYPE, Status
from rts_arena.game.rules import RESOURCE_PER_TILE, RESOURCE_TERRAINS

TRACE_DIRECTORY = Path(os.environ.get("RTS_TRACES") or Path(__file__).parent / "traces")
TRACE_PATHS = sorted(TRACE_DIRECTORY.glob("*.npz"))
RECORDED_UNIT_COLUMN_COUNT = 10
ACTIVITY_COLUMN = UNIT_ROW_DTYPE.names.index("activity")
ACTION_INPUT, SELECT_INPUT, COMMAND_INPUT = range(3)


def group_rows_by_tick(table):
    rows_by_tick = defaultdict(list)
    for tick, *row in table.tolist():
        rows_by_tick[tick].append(row)
    return rows_by_tick


class Trace:
    """A recorded game, with the expected state as of the last call of `apply_changes`."""

    def __init__(self, path):
        with np.load(path, allow_pickle=False) as arrays:
            self.metadata = json.loads(str(arrays["meta"]))
            self.inputs = group_rows_by_tick(arrays["orders"])
            self.changes = {
                name: group_rows_by_tick(arrays[name]) for name in ("units", "players", "tiles")
            }
        self.map = Map(tuple(self.metadata["map"]))
        self.units, self.players = {}, {}
        self.terrain = self.map.terrain.copy()
        is_resource = np.isin(self.terrain, RESOURCE_TERRAINS)
        self.resources = (is_resource * RESOURCE_PER_TILE).astype(np.int16)

    def create_game(self):
        metadata = self.metadata
        options = Options(**metadata["options"])
        return Game(self.map, players=metadata["players"], options=options, seed=metadata["seed"])

    def apply_changes(self, tick):
        for row in self.changes["units"][tick]:
            self.units[row[0]] = row
            if row[ACTIVITY_COLUMN] == Activity.REMOVED:
                del self.units[row[0]]
        for seat, *row in self.changes["players"][tick]:
            self.players[seat] = row
        for tile_index, terrain, resources in self.changes["tiles"][tick]:
            self.terrain.flat[tile_index], self.resources.flat[tile_index] = terrain, resources

    def assert_matches(self, game, tick):
        observation = game.observe()
        units = observation["units"][:, :RECORDED_UNIT_COLUMN_COUNT].tolist()
        assert observation["status"][Status.TICK] == tick
        assert units == sorted(self.units.values()), tick
        assert dict(enumerate(observation["players"].tolist())) == self.players, tick
        assert observation["terrain"].tobytes() == self.terrain.tobytes(), tick
        assert observation["resources"].tobytes() == self.resources.tobytes(), tick

    def apply_inputs(self, game, tick):
        for seat, input_type, operand_a, operand_b in self.inputs[tick]:
            if input_type == ACTION_INPUT:
                game.act(seat, operand_a)
            elif input_type == SELECT_INPUT:
                game.select(seat, operand_a, operand_b)
            else:
                game.command(seat, operand_a, operand_b)


def test_trace_directory_is_not_empty():
    assert TRACE_PATHS, f"no traces in {TRACE_DIRECTORY}"


@pytest.mark.slow
@pytest.mark.parametrize("path", TRACE_PATHS, ids=lambda path: path.stem)
def test_advance_by_many_ticks_matches_trace(path):
    """Reach each tick with one call of `advance` from the last input, which tests tick skipping."""
    trace = Trace(path)
    last_input_game, last_input_tick = trace.create_game(), 0
    for tick in range(trace.metadata["ticks"] + 1):
        game = last_input_game.copy()
        game.advance(tick - last_input_tick)
        trace.apply_changes(tick)
        trace.assert_matches(game, tick)
        if trace.inputs[tick]:
            trace.apply_inputs(game, tick)
            last_input_game, last_input_tick = game, tick
    assert game.over == trace.metadata["ended"]


@pytest.mark.parametrize("path", TRACE_PATHS, ids=lambda path: path.stem)
def test_advance_by_single_ticks_matches_trace(path):
    trace = Trace(path)
    game = trace.create_game()
    for tick in range(trace.metadata["ticks"] + 1):
        game.advance(1 if tick else 0)
        trace.apply_changes(tick)
        trace.assert_matches(game, tick)
        trace.apply_inputs(game, tick)
    assert game.over == trace.metadata["ended"]

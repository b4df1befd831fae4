"""The backend for the original DeepRTS engine (github.com/cair/deep-rts, commit 448623b).

That engine's objects are copied into our state layout whenever a game advances, so both engines
share the code for observations, action masks and rewards. The only supported map is `thesis`, from
Eike and Alves's thesis (2023).
"""

import importlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rts_arena.common.errors import UserError
from rts_arena.game.engine.kernels import rebuild_derived_state
from rts_arena.game.engine.state import (
    PLAYERS_OFFSET,
    PREVIOUS_PLAYERS_OFFSET,
    TILES_OFFSET,
    Indices,
)
from rts_arena.game.maps import load_map
from rts_arena.game.rules import NONE, RESOURCE_TERRAINS, Action, Activity, Options, Terrain
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import to_seed_array
from rts_arena.game.stepping import ScenarioBatch

REPOSITORY_URL = "https://github.com/cair/deep-rts"

_THESIS_MAP_FILE = "10x10-2p-ffa-Eblil.json"
_DESPAWNED_STATE_ID = 3
# The original engine has these two directions reversed.
_SWAPPED_ACTIONS = {
    Action.MOVE_UP_RIGHT.value: Action.MOVE_DOWN_LEFT.value,
    Action.MOVE_DOWN_LEFT.value: Action.MOVE_UP_RIGHT.value,
}
# Options that have the same name and meaning in both engines.
_SUPPORTED_OPTIONS = {
    *("start_gold", "start_lumber", "start_stone", "start_food", "instant_building"),
    *("harvest_forever", "auto_attack", "farm", "barracks", "footman", "archer"),
}
# The original's attribute for each field of our player record.
_PLAYER_ATTRIBUTES = {
    **{name: name for name in ("gold", "lumber", "stone", "food")},
    **{f"gathered_{name}": f"statistic_gathered_{name}" for name in ("gold", "lumber", "stone")},
    **{name: f"statistic_{name}" for name in ("damage_done", "damage_taken", "units_created")},
    "eaten": "food_consumption",
}
_UNIT_FIELDS = (
    *("id", "owner", "kind", "health", "activity", "gold", "lumber", "stone"),
    *("x", "y", "goal_x", "goal_y", "target", "errand"),
)


def import_engine() -> Any:
    """Return the original's `Engine` module, or raise `UserError` if it is not installed."""
    try:
        return importlib.import_module("DeepRTS").Engine
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"the original DeepRTS cannot be imported ({error}); build it from {REPOSITORY_URL}, "
            "or omit --engine"
        ) from error


def _create_engine_config(engine: Any, scenario: Scenario) -> Any:
    if scenario.maps or scenario.map.rows != load_map("thesis").rows:
        raise UserError("the original DeepRTS supports only the thesis map")
    config, default_options = engine.Config.defaults(), Options()
    config.set_gui("")
    for name, value in scenario.options:
        if name in _SUPPORTED_OPTIONS:
            getattr(config, f"set_{name}")(value)
        elif value != getattr(default_options, name):
            raise UserError(f"the original DeepRTS does not support the option {name}", value=name)
    return config


def _get_unit_row(unit: Any) -> tuple[int, ...]:
    """Return the values of `_UNIT_FIELDS` for one of the original's units.

    The original exposes neither `target` nor `errand` (the activity that follows a walk), so they
    are constant. The goal is the next tile of the path.
    """
    tile, activity = unit.tile, int(unit.state.id)
    next_tiles = unit.walking_path[-1:] if activity == Activity.WALKING else ()
    return (
        *(unit.id, unit.get_player().get_id(), int(unit.type), unit.health, activity),
        *(unit.gold_carry, unit.lumber_carry, unit.stone_carry),
        *((tile.x, tile.y) if tile else (NONE, NONE)),
        *((next_tiles[0].x, next_tiles[0].y) if next_tiles else (NONE, NONE)),
        *(NONE, Activity.IDLE.value),
    )


class _DeepRtsGame:
    """One game in the original engine."""

    def __init__(self, engine: Any, config: Any, scenario: Scenario) -> None:
        self._game = engine.Game(_THESIS_MAP_FILE, config)
        self._game.set_max_fps(0)
        self._players = [self._game.add_player() for _ in range(scenario.players)]
        self._game.start()
        self._defeated_state = engine.Constants.PlayerState.Defeat
        self._resource_indices = np.nonzero(np.isin(scenario.map.terrain, RESOURCE_TERRAINS))
        positions = zip(*self._resource_indices, strict=True)
        self._resource_tiles = [self._game.tilemap.get_tile(x, y) for y, x in positions]
        self.rng = np.random.default_rng(0)

    def reset(self, seed: int) -> None:
        self._game.reset()
        self.rng = np.random.default_rng(seed)

    def run_ticks(self, actions: NDArray[np.int8]) -> None:
        """Run a tick for each row of `actions` [ticks, players], with seats in random order."""
        seat_orders = self.rng.random(actions.shape).argsort(axis=1)
        for tick_actions, seats in zip(actions.tolist(), seat_orders.tolist(), strict=True):
            if self._game.is_terminal():
                return
            for seat in seats:
                action = tick_actions[seat]
                self._players[seat].do_action(_SWAPPED_ACTIONS.get(action, action))
            self._game.update()

    def get_unit_rows(self) -> list[tuple[int, ...]]:
        units = self._game.units
        return [_get_unit_row(unit) for unit in units if int(unit.state.id) != _DESPAWNED_STATE_ID]

    def write_state(self, record: np.void, unit_rows: list[tuple[int, ...]]) -> None:
        """Copy the game into `record`, one element of `GameBatch.records`."""
        game_record, tiles, tick = record["game"], record["tiles"], self._game.get_ticks()
        game_record["tick"] = tick
        game_record["unit_count"], game_record["next_id"] = len(unit_rows), len(self._game.units)
        for name, column in zip(_UNIT_FIELDS, zip(*unit_rows, strict=True), strict=False):
            record["units"][name][: len(unit_rows)] = column
        amounts = np.array([tile.get_resources() for tile in self._resource_tiles])
        tiles["resources"][self._resource_indices] = amounts.clip(0)
        depleted_indices = tuple(axis[amounts <= 0] for axis in self._resource_indices)
        tiles["terrain"][depleted_indices] = Terrain.GRASS
        for player_record, player in zip(record["players"], self._players, strict=False):
            for field, attribute in _PLAYER_ATTRIBUTES.items():
                player_record[field] = getattr(player, attribute)
            selected_unit = player.get_targeted_unit()
            player_record["selected"] = selected_unit.id if selected_unit else NONE
            player_record["unit_counts"] = 0  # `rebuild_derived_state` counts the units.
            is_defeated = player.evaluate_player_state() == self._defeated_state
            if is_defeated and not player_record["defeated"]:
                player_record["defeated"], player_record["defeat_tick"] = True, tick


class DeepRtsBatch(ScenarioBatch):
    """Games in the original engine. Seeds determine built-in opponents, but not damage rolls."""

    def __init__(self, scenario: Scenario, seeds: ArrayLike) -> None:
        engine = import_engine()
        config = _create_engine_config(engine, scenario)
        self._games = [_DeepRtsGame(engine, config, scenario) for _ in to_seed_array(seeds)]
        super().__init__(scenario, seeds)

    def reset_games(self, game_indices: ArrayLike, seeds: ArrayLike) -> None:
        super().reset_games(game_indices, seeds)
        for game_index, seed in zip(np.asarray(game_indices), to_seed_array(seeds), strict=True):
            self._games[game_index].reset(seed)

    def advance_games(
        self,
        game_indices: Indices,
        tick_count: int,
        orders: NDArray[np.int32] | None = None,
        starts_step: bool = False,
    ) -> None:
        if starts_step:
            player_bytes = self.states[game_indices, PLAYERS_OFFSET:PREVIOUS_PLAYERS_OFFSET]
            self.states[game_indices, PREVIOUS_PLAYERS_OFFSET:TILES_OFFSET] = player_bytes
        random_seats = [seat for seat in range(self.players) if self._random_seat_bits >> seat & 1]
        for game_index in game_indices[~self.over[game_indices]].tolist():
            game = self._games[game_index]
            actions = np.full((tick_count, self.players), Action.NO_ACTION, np.int8)
            actions[:1] = self.actions[game_index]
            random_shape = tick_count, len(random_seats)
            actions[:, random_seats] = game.rng.choice(self._random_actions, random_shape)
            game.run_ticks(actions)
            self._copy_state(game_index)
        self.actions[game_indices] = Action.NO_ACTION

    def _copy_state(self, game_index: int) -> None:
        game = self._games[game_index]
        unit_rows = game.get_unit_rows()
        self.max_unit_count = max(self.max_unit_count, len(unit_rows))
        if len(unit_rows) > self._slot_count:
            self._resize_unit_slots(2 * len(unit_rows))
        game.write_state(self.records[game_index], unit_rows)
        rebuild_derived_state(np.zeros(1, np.uint64), self.states[game_index : game_index + 1])

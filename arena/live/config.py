"""The settings of a live game, from the browser's lobby page or from `rts play`."""

import secrets
from typing import Self

from pydantic import Field, model_validator

from rts_arena.arena.live.commands import ClientMessage, Speed
from rts_arena.arena.live.human_agent import HumanActionSet
from rts_arena.arena.replay import validate_step_limit
from rts_arena.common.errors import make_unknown_name_error
from rts_arena.game.map_generator import MAP_POOL_SIZE
from rts_arena.game.maps import list_built_in_maps
from rts_arena.game.rules import MAX_PLAYERS
from rts_arena.game.scenarios import Scenario, load_scenario
from rts_arena.league.store.database import Store
from rts_arena.league.store.scenarios import get_scenario_by_label


class SeatConfig(ClientMessage):
    """The player in one seat: the name of either an agent or a human."""

    agent: str = ""
    human: str = ""
    actions: HumanActionSet = "orders"
    """The action set of a human."""

    @model_validator(mode="after")
    def _validate_player(self) -> Self:
        if bool(self.agent) == bool(self.human):
            raise ValueError("each seat needs exactly one name, of an agent or of a human")
        return self


class MapSelection(ClientMessage):
    """The scenario and map of a game."""

    scenario: str = "skirmish"
    map: str = ""
    """The name of a built-in map, to replace the scenario's map."""
    map_index: int | None = Field(default=None, ge=0, lt=MAP_POOL_SIZE)
    """An index into the scenario's generated maps. None selects a random map."""
    fog: bool | None = None
    """Overrides the scenario's fog of war."""

    def load_scenario(self, store: Store, seat_count: int) -> Scenario:
        """Return the selected scenario. Names are never read as paths, so they may be untrusted."""
        if self.map and self.map.lower() not in list_built_in_maps():
            raise make_unknown_name_error("map", self.map[:100], list_built_in_maps())
        scenario = load_scenario(get_scenario_by_label(store, self.scenario), self.map or None)
        return configure_live_scenario(scenario, seat_count, self.fog)

    def generate_seed(self) -> int:
        """Return a random game seed that selects the map at `map_index`.

        The seed determines the damage of every attack, so players must not be able to predict it.
        """
        map_index = secrets.randbelow(MAP_POOL_SIZE) if self.map_index is None else self.map_index
        return secrets.randbits(48) * MAP_POOL_SIZE + map_index


class LiveGameConfig(MapSelection):
    """All the settings of a live game."""

    seats: list[SeatConfig] = Field(min_length=2, max_length=MAX_PLAYERS)
    speed: Speed = 1
    host_seat: int | None = None
    """The seat of the human who creates the game."""


def configure_live_scenario(scenario: Scenario, seat_count: int, fog: bool | None) -> Scenario:
    """Return `scenario` with `seat_count` seats. `fog` overrides its fog of war, unless None."""
    validate_step_limit(scenario.max_steps)
    return (scenario if fog is None else scenario.with_fog(fog)).for_agent_count(seat_count)

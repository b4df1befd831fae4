"""The settings of a tournament, from flags, a YAML file or a request."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from rts_arena.agents.spec import BUILT_IN_NAMES
from rts_arena.agents.time_control import Clock
from rts_arena.arena.runner.schedule import DEFAULT_CONCURRENT, MAX_CONCURRENT, MAX_GAMES
from rts_arena.arena.sprt import Sprt, validate_sprt_agent_count
from rts_arena.common.config import normalize_keyword, read_settings
from rts_arena.common.errors import UserError
from rts_arena.game.engine.state import Indices
from rts_arena.game.maps import list_built_in_maps
from rts_arena.game.rules import MAX_PLAYERS
from rts_arena.league.store.tournaments import Tournament

MAX_AGENTS = 2000
MAX_PAIRINGS = 500_000
DEFAULT_GAME_COUNT = 100

_AGENT_BLOCK_SIZE = 16
"""Half of `MAX_OPEN_PARTICIPANTS`. Do not change it: stored games depend on the pairing order."""


def compute_default_game_count(seat_count: int) -> int:
    """Return `DEFAULT_GAME_COUNT`, rounded down to whole rounds of `seat_count` games."""
    return DEFAULT_GAME_COUNT // seat_count * seat_count


def _normalize_format(value: Any) -> Any:
    keyword = normalize_keyword(value)
    return keyword.replace("_", "-").replace(" ", "-") if isinstance(keyword, str) else keyword


def _split_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _resolve_relative_path(name: str, directory: Path) -> str:
    """Return `name` relative to `directory` if it is a file name, and otherwise unchanged."""
    is_file = ("." in name or "/" in name) and "://" not in name
    is_built_in = name.lower() in (*BUILT_IN_NAMES, *list_built_in_maps())
    return str(directory / Path(name).expanduser()) if is_file and not is_built_in else name


class Plan(Clock):
    """The settings of a tournament, including its time control."""

    version: int = Field(default=1, ge=1, le=1, description="Format version of the YAML file.")
    name: str = Field(
        default="", description="Tournament name. If it exists, resume it. Default: generated."
    )
    agents: Annotated[list[str], BeforeValidator(_split_names)] = Field(
        default=[], max_length=MAX_AGENTS, description="Agent names, files or addresses."
    )
    scenario: str = Field(default="duel", description="Scenario name or YAML file.")
    map: str | None = Field(default=None, description="Map name or file. Default: the scenario's.")
    seats: int | None = Field(
        default=None,
        ge=2,
        le=MAX_PLAYERS,
        description="Agents per game. Default: the scenario's seats, and at least 2.",
    )
    format: Annotated[Literal["round-robin", "gauntlet"], BeforeValidator(_normalize_format)] = (
        Field(
            default="round-robin",
            description="round-robin plays all pairings, and gauntlet those with the first agent.",
        )
    )
    games: int | None = Field(
        default=None,
        ge=1,
        le=MAX_GAMES,
        description=f"Games per pairing. Default: {DEFAULT_GAME_COUNT}, rounded to whole rounds.",
    )
    seed: int = Field(default=0, ge=-(2**63), lt=2**63, description="Random seed.")
    concurrent: int = Field(
        default=DEFAULT_CONCURRENT,
        ge=1,
        le=MAX_CONCURRENT,
        description="Maximum number of games that one agent plays at once.",
    )
    sprt: Sprt | None = Field(
        default=None, description="Settings of a sequential probability ratio test (SPRT)."
    )

    @classmethod
    def read(cls, path: str | Path | None = None, **flags: Any) -> Self:
        """Read the YAML file at `path`, and override its settings with `flags`.

        Paths in the file are relative to the file's directory.
        """
        config_path = Path(path).expanduser() if path else None
        plan = read_settings(cls, config_path, flags)
        if not config_path:
            return plan
        directory = config_path.parent
        resolved: dict[str, Any] = {
            "agents": [_resolve_relative_path(name, directory) for name in plan.agents],
            "scenario": _resolve_relative_path(plan.scenario, directory),
            "map": plan.map and _resolve_relative_path(plan.map, directory),
        }
        file_keys = plan.model_fields_set - flags.keys()
        return plan.model_copy(update={key: resolved[key] for key in resolved.keys() & file_keys})

    @classmethod
    def from_tournament(cls, tournament: Tournament) -> Self:
        """Return the plan that is stored with `tournament`."""
        return cls.model_validate_json(tournament.plan_json)

    def resolve_defaults(self, scenario_seat_count: int) -> Self:
        """Return a copy with `seats` and `games` set.

        Raises:
            UserError: If the settings are inconsistent, or the tournament is too large.
        """
        seat_count = self.seats or max(scenario_seat_count, 2)
        game_count = self.games or compute_default_game_count(seat_count)
        if len(self.agents) < seat_count:
            raise UserError(
                f"agents must list at least {seat_count} agents, one per seat, "
                f"got {len(self.agents)}",
                "agents",
            )
        if game_count % seat_count:
            next_multiple = math.ceil(game_count / seat_count) * seat_count
            raise UserError(
                f"games must be a multiple of {seat_count}, so that each agent takes each seat "
                f"equally often, got {game_count}; try {next_multiple}",
                "games",
                value=game_count,
            )
        if self.sprt:
            validate_sprt_agent_count(len(self.agents))
        plan = self.model_copy(update={"seats": seat_count, "games": game_count})
        if plan.count_pairings() > MAX_PAIRINGS or plan.total_game_count > MAX_GAMES:
            raise UserError(
                f"a tournament may have {MAX_PAIRINGS:,} pairings and {MAX_GAMES:,} games, got "
                f"{plan.count_pairings():,} and {plan.total_game_count:,}; "
                "use the gauntlet format, or fewer agents or games",
                value=plan.total_game_count,
            )
        return plan

    def count_pairings(self) -> int:
        # In a gauntlet, the first agent is in every pairing.
        fixed_agent_count = int(self.format == "gauntlet")
        free_seat_count = (self.seats or 2) - fixed_agent_count
        return math.comb(len(self.agents) - fixed_agent_count, free_seat_count)

    @property
    def total_game_count(self) -> int:
        return self.count_pairings() * (self.games or 0)

    def build_pairings(self) -> Indices:
        """Return indices [pairings, seats] into `agents`.

        Pairings are sorted by blocks of agents, so that few agents must be running at once.
        """
        # Combinations with agent 0 come first, so a gauntlet is a prefix of a round robin.
        combinations = itertools.combinations(range(len(self.agents)), self.seats or 2)
        pairings = np.array(list(itertools.islice(combinations, self.count_pairings())))
        return pairings[np.lexsort((pairings // _AGENT_BLOCK_SIZE).T[::-1])]

    def get_clock(self) -> Clock:
        """Return only the time control settings."""
        return Clock(**self.model_dump(include=set(Clock.model_fields)))

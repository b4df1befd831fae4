"""A league's training state, and its safetensors file.

The file holds `LeagueState` as JSON metadata, and the learners' weights as tensors. Snapshots are
registered agents in the store, so the state holds only their ids and names.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import safetensors
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rts_arena.agents.checkpoint import Weights
from rts_arena.common.errors import UserError, make_unknown_name_error
from rts_arena.common.files import get_data_directory, write_atomically
from rts_arena.game.rules import RULES_VERSION, STATS
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.versions import VersionHeader
from rts_arena.league.store.agents import validate_name
from rts_arena.league.store.database import Store
from rts_arena.league.training.pfsp import Role, WinRateTracker

FORMAT_VERSION = 1
FILE_NAME = "ledger.safetensors"
MAX_NAME_LENGTH = 40
"""Leaves room for a suffix such as `-league-exploiter-12` in the names of the league's agents."""

_METADATA_KEY = "rts_arena_league"
_STORED_KEYS = {
    "budget_usage": "spent",
    "progress": "done",
    "task_count": "jobs",
    "pair_results": "meetings",
    "evaluated": "examined",
    "game_count": "games",
    "unit_counts": "built",
    "last_snapshot_at": "since",
    "steps_at_last_snapshot": "steps_frozen",
    "reset_count": "resets",
    "win_rates": "record",
    "first_index": "first",
    "second_index": "second",
    "round_counts": "rounds",
}
"""The JSON key in format version 1, for each field whose name differs from it."""

Count = Annotated[int, Field(ge=0, le=2**53)]


class _StoredModel(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda field_name: _STORED_KEYS.get(field_name, field_name),
        validate_by_name=True,
        serialize_by_alias=True,
    )


class BudgetUsage(_StoredModel):
    """The environment steps and the wall time that a league has used."""

    model_config = ConfigDict(frozen=True)

    steps: Count = 0
    seconds: float = Field(default=0, ge=0, le=1e12)


class Player(_StoredModel):
    """A frozen player, whose policy no longer changes."""

    id: Count
    """Its agent id in the store."""
    name: str
    """NAME@VERSION, as registered."""
    role: Literal["fixed", "start"] | Role
    """A snapshot has its learner's role. The initial policy has "start", and an opponent from
    outside the league has "fixed"."""
    learner: str = ""
    """For a snapshot, the name of its learner."""
    frozen_at: BudgetUsage = BudgetUsage()
    evaluated: bool = False
    """Whether it has played its initial evaluation against the earlier players."""
    replaced: bool = False
    """Whether its file or service has a newer version. A replaced player cannot play."""
    game_count: Count = 0
    """Evaluation games played, not counting forfeited ones."""
    unit_counts: list[Count] = []
    """Units produced in its evaluation games, indexed by `Kind`."""


class Learner(_StoredModel):
    """A policy in training."""

    name: str
    role: Role
    parent: str
    """The name of the learner's last snapshot, or of the initial policy after a reset."""
    last_snapshot_at: BudgetUsage = BudgetUsage()
    steps: int = 0
    steps_at_last_snapshot: int = 0
    reset_count: int = 0
    win_rates: WinRateTracker = WinRateTracker()


class PairResults(_StoredModel):
    """The evaluation results of two frozen players, given as indices into `LeagueState.players`."""

    first_index: Count
    second_index: Count
    round_counts: list[Count] = Field(default=[0] * 5, min_length=5, max_length=5)
    """The numbers of two-game rounds in which the first player scored 0, 0.5, 1, 1.5 and 2."""


class LeagueState(_StoredModel):
    """Everything that is needed to resume a league, except for the learners' weights."""

    format_version: int = FORMAT_VERSION
    rules_version: int = RULES_VERSION
    name: str
    scenario: ScenarioConfig
    settings: dict[str, Any]
    """The settings that must not change on resuming."""
    budget_usage: BudgetUsage = BudgetUsage()
    progress: float = 0
    """The fraction of the budget that is used, from 0 to 1."""
    task_count: int = 0
    """The number of worker tasks created so far. Each task's seed is derived from this counter."""
    players: list[Player] = []
    learners: list[Learner] = []
    pair_results: list[PairResults] = []
    champion: str = ""
    """The NAME@VERSION of the best final player, or empty until the league has finished."""

    @model_validator(mode="after")
    def _validate_players(self) -> Self:
        if (start_count := sum(player.role == "start" for player in self.players)) != 1:
            raise ValueError(f"expected one player with the role 'start', got {start_count}")
        for player in self.players:
            if player.game_count and len(player.unit_counts) != len(STATS):
                raise ValueError(f"expected {len(STATS)} unit counts for {player.name}")
        for pair in self.pair_results:
            if (index := max(pair.first_index, pair.second_index)) >= len(self.players):
                raise ValueError(f"player index {index} is out of range")
        return self

    def get_start_index(self) -> int:
        """Return the index in `players` of the initial policy."""
        return [player.role for player in self.players].index("start")

    def get_learner(self, name: str) -> Learner:
        return next(learner for learner in self.learners if learner.name == name)


def get_league_directory(name: str) -> Path:
    """Return the directory of the league `name`, which is validated and case-insensitive."""
    return _get_leagues_directory() / validate_name(name, "a league", MAX_NAME_LENGTH).lower()


def _get_leagues_directory() -> Path:
    return get_data_directory() / "leagues"


def list_league_names() -> list[str]:
    """Return the names of the saved leagues, most recently saved first."""
    paths = _get_leagues_directory().glob(f"*/{FILE_NAME}")
    return [path.parent.name for path in sorted(paths, key=lambda path: -path.stat().st_mtime)]


def acquire_league_lock(
    store: Store, name: str, timeout_s: float = 0.5
) -> AbstractContextManager[bool]:
    """Try to hold the lock for training the league, and yield whether it was acquired."""
    return store.acquire_lock(f"league-{get_league_directory(name).name}", timeout_s)


def is_training(name: str) -> bool:
    """Return whether some process is training the league `name`."""
    with closing(Store()) as store, acquire_league_lock(store, name, timeout_s=0) as lock_acquired:
        return not lock_acquired


def save_league(state: LeagueState, weights_by_learner: Mapping[str, Weights]) -> None:
    """Replace the league's file atomically."""
    tensors = {
        f"{learner_name}/{parameter_name}": array
        for learner_name, weights in weights_by_learner.items()
        for parameter_name, array in weights.items()
    }
    data = safetensors.numpy.save(tensors, {_METADATA_KEY: state.model_dump_json()})
    write_atomically(get_league_directory(state.name) / FILE_NAME, data)


def read_league_state(name: str) -> LeagueState:
    return read_league(name)[0]


def read_league(name: str) -> tuple[LeagueState, dict[str, Weights]]:
    """Return the state of the league `name`, and its weights by learner name."""
    path = get_league_directory(name) / FILE_NAME
    if not path.exists():
        if known_names := list_league_names():
            raise make_unknown_name_error("league", name, known_names)
        raise UserError("no league exists yet; create one with `rts league train`")
    weights_by_learner: dict[str, Weights] = {}
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            state_json, keys = (file.metadata() or {}).get(_METADATA_KEY, ""), file.keys()
            VersionHeader.check_supported(state_json, FORMAT_VERSION, str(path))
            for key in keys:
                learner_name, _, parameter_name = key.partition("/")
                weights = weights_by_learner.setdefault(learner_name, {})
                weights[parameter_name] = file.get_tensor(key)
        return LeagueState.model_validate_json(state_json), weights_by_learner
    except (OSError, safetensors.SafetensorError, ValidationError) as error:
        raise UserError(
            f"{path} is corrupt; the league's snapshots are still registered", source_name=str(path)
        ) from error

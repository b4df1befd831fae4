"""The serialized form of a scenario, used in YAML files, checkpoints, datasets and replays."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, field_validator

from rts_arena.common.config import ConfigModel, normalize_keyword
from rts_arena.game.interface import Reward, Weight
from rts_arena.game.map_generator import MapPool
from rts_arena.game.rules import MAX_PLAYERS, Options

SCENARIO_FORMAT_VERSION = 1

BuiltInOpponent = Literal["idle", "random"]
ScenarioActionSet = Literal["basic", "full", "macro", "push"]


class ScenarioConfig(ConfigModel):
    """A scenario's settings. A field that is None is inherited from the `base` scenario.

    The field names are YAML keys and are part of the stored scenario hash, so they cannot change.
    """

    version: int = SCENARIO_FORMAT_VERSION
    name: str | None = Field(default=None, max_length=100, pattern=r"^[^/\\]+$")
    base: str | None = None
    map: list[str] | str | None = None
    """The map's rows. A YAML file may also give the name of a built-in map, or a path."""
    maps: Annotated[MapPool | None, BeforeValidator(normalize_keyword)] = None
    """The pool of generated maps to use instead of `map`."""
    options: Options = Options()
    seats: int | None = Field(default=None, ge=1, le=MAX_PLAYERS)
    """The number of player slots for agents. `opponents` take the slots after them."""
    opponents: list[Annotated[BuiltInOpponent, BeforeValidator(normalize_keyword)]] | None = None
    max_steps: int | None = None
    actions: Annotated[ScenarioActionSet | None, BeforeValidator(normalize_keyword)] = None
    reward: dict[str, Weight] | None = None
    """Reward weights, by the lowercase name of an `Event`."""
    first_only: bool | None = None
    """Whether the reward is only the first nonzero term, instead of the sum of all terms."""

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        if version != SCENARIO_FORMAT_VERSION:
            raise ValueError(
                f"this release reads version {SCENARIO_FORMAT_VERSION}, got {version}; "
                "upgrade rts-arena"
            )
        return version

    @field_validator("opponents", mode="before")
    @classmethod
    def _parse_opponents(cls, raw_opponents: Any) -> Any:
        names = raw_opponents.split(",") if isinstance(raw_opponents, str) else raw_opponents
        for name in names if isinstance(names, list) else ():
            if normalize_keyword(name) not in get_args(BuiltInOpponent):
                raise ValueError(
                    f"a built-in opponent must be idle or random, got {name!r}; for another agent, "
                    "add a seat and use `rts train --opponents` or `rts eval --opponent`"
                )
        return names

    @field_validator("reward")
    @classmethod
    def _check_events(cls, weights: dict[str, float] | None) -> dict[str, float] | None:
        return Reward.check_events(weights) if weights else weights

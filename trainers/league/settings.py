"""The settings of `rts league train`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rts_arena.agents.scripted.macro_bots import MACRO_BOT_PARAMETERS
from rts_arena.trainers import ppo
from rts_arena.trainers.settings import (
    BatchSize,
    CaseInsensitive,
    DiscountFactor,
    EnvCount,
    HiddenWidth,
    LearningRate,
    MaxGradientNorm,
    NameList,
    ScenarioName,
)

DEFAULT_MINUTES = 10.0
_MACRO_BOT_NAMES = ",".join(MACRO_BOT_PARAMETERS)
_MUTABLE_ON_RESUME = {"minutes", "steps", "device"}


class LeagueSettings(ppo.PPOSettings):
    """PPO's settings with defaults for the full game, and the composition of the league."""

    scenario: ScenarioName = "skirmish"
    minutes: float | None = Field(
        default=None,
        gt=0,
        description=f"Time budget in minutes; {DEFAULT_MINUTES:g} if --steps is not set either.",
    )
    learning_rate: LearningRate = 2e-3
    max_gradient: MaxGradientNorm = 0.5
    width: HiddenWidth = 192
    games: EnvCount = 1024
    rollout: ppo.RolloutLength = 48
    batch_size: BatchSize = 4096
    discount: DiscountFactor = 0.999
    trace_decay: ppo.GaeLambda = 0.94
    entropy: ppo.EntropyCoefficient = 0.02
    variety: ppo.DiversityCoefficient = 0
    lead: ppo.UnitValueCoefficient = 2
    value_weight: ppo.ValueLossCoefficient = 10
    play_temperature: ppo.PlayTemperature = 1

    name: str | None = Field(default=None, description="League name; by default the scenario's.")
    matchmaking: Annotated[Literal["league", "self", "fixed"], CaseInsensitive] = Field(
        default="league",
        description="league: prioritized fictitious self-play (PFSP) with exploiters. "
        "self: one main agent in self-play. fixed: one main agent against the fixed players.",
    )
    fixed: NameList = Field(
        default=_MACRO_BOT_NAMES, description="Fixed players: opponents that do not learn."
    )
    teachers: NameList = Field(
        default=_MACRO_BOT_NAMES,
        description="Behavior cloning teachers of the initial policy, with macro actions.",
    )
    teacher_games: int = Field(
        default=500, ge=1, le=100_000, description="Number of games among the teachers to clone."
    )
    datasets: NameList = Field(
        default="", description="Additional behavior cloning datasets, with macro actions."
    )
    mains: int = Field(default=1, ge=1, le=16, description="Number of main agents.")
    main_exploiters: int = Field(
        default=1, ge=0, le=16, description="Number of main exploiters per main agent."
    )
    league_exploiters: int = Field(
        default=1, ge=0, le=64, description="Number of league exploiters."
    )
    main_share: float = Field(
        default=0.7, gt=0, lt=1, description="Fraction of the training steps for the main agents."
    )
    fixed_share: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="Fraction of a main agent's games that is reserved for the fixed players.",
    )
    periods: int = Field(
        default=8, ge=1, le=100, description="Number of snapshots of each main agent in the budget."
    )
    exam_games: int = Field(
        default=16,
        ge=2,
        le=1000,
        multiple_of=2,
        description="Evaluation games between a new snapshot and each of its opponents.",
    )

    @model_validator(mode="after")
    def _reject_conflicting_settings(self) -> Self:
        if self.start and self.datasets:
            raise ValueError("--start skips behavior cloning, so it conflicts with --datasets")
        if self.matchmaking != "league" and self.mains > 1:
            raise ValueError(
                f"--matchmaking {self.matchmaking} trains one main agent, got --mains {self.mains}"
            )
        return self

    def get_resume_identity(self) -> dict[str, Any]:
        """Return the settings that must not change on resuming. The scenario is not included."""
        return self.model_dump(
            mode="json", exclude=_MUTABLE_ON_RESUME | {"name", "scenario", "map"}
        )

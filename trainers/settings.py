"""Settings shared by all learners.

Each field is a YAML key, a flag and a row of docs/settings.md. Field names are stored in resume
files and league files, so they cannot change.
"""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rts_arena.agents.checkpoint import MAX_LAYERS, MAX_WIDTH, MAX_WINDOW
from rts_arena.common.config import ConfigModel, normalize_keyword, read_settings
from rts_arena.common.errors import UnknownSettingError, UserError, make_unknown_name_error
from rts_arena.game.interface import get_default_observation
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import Scenario, load_scenario

DEFAULT_MINUTES = 2.0
DEFAULT_OPPONENTS = "random,random,random,hunter,idle,self"
_CHANGEABLE_ON_RESUME = {"minutes", "steps", "device", "threads", "tensorboard", "resume"}

type Presets = dict[str, dict[str, Any]]
"""For each preset, the settings whose defaults it overrides."""


def _join_names(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def split_names(names: str) -> list[str]:
    """Return the items of a `NameList`."""
    return [name.strip() for name in names.split(",") if name.strip()]


CaseInsensitive = BeforeValidator(normalize_keyword)
NameList = Annotated[str, BeforeValidator(_join_names)]
"""Comma-separated names, which a YAML file may give as a list."""

# Field types with limits and help, for settings whose default differs between learners. They do
# not use the `type` statement, because pydantic ignores the description in such an alias.
ScenarioName = Annotated[str, Field(description="A built-in scenario or a YAML file.")]
LearningRate = Annotated[float, Field(gt=0, description="Initial learning rate.")]
MaxGradientNorm = Annotated[
    float, Field(ge=0, description="Gradient norm limit; 0 disables clipping.")
]
FrameStackSize = Annotated[
    int, Field(ge=1, le=MAX_WINDOW, description="Frame stack: observations per network input.")
]
HiddenWidth = Annotated[int, Field(ge=1, le=MAX_WIDTH, description="Units per hidden layer.")]
LayerCount = Annotated[
    int, Field(ge=1, le=MAX_LAYERS, description="Hidden layers, or transformer blocks.")
]
HeadCount = Annotated[
    int, Field(ge=1, le=MAX_WIDTH, description="Attention heads of a transformer.")
]
EnvCount = Annotated[int, Field(ge=1, le=65536, description="Number of parallel environments.")]
BatchSize = Annotated[int, Field(ge=1, le=65536, description="Steps per gradient update.")]
DiscountFactor = Annotated[float, Field(ge=0, le=1, description="Discount factor (gamma).")]


class BaseTrainingSettings(ConfigModel):
    """Settings of both `rts train` and `rts league train`."""

    scenario: ScenarioName = "duel"
    map: str | None = Field(
        default=None, description="A built-in map or a map file that replaces the scenario's."
    )
    minutes: float | None = Field(
        default=None, gt=0, description="Time budget; 2 if --steps is not given either."
    )
    steps: int | None = Field(
        default=None,
        gt=0,
        description="Step budget; training stops at the first update past it. Reproducible.",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**63, description="Seed for the initial weights and the games."
    )
    start: str | None = Field(
        default=None, description="Initial weights: a checkpoint with the same architecture."
    )
    learning_rate: LearningRate = 1e-3
    final_rate: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="Final learning rate, as a fraction of the initial one. The decay is linear.",
    )
    max_gradient: MaxGradientNorm = 0
    device: Annotated[Literal["auto", "cpu", "cuda"], CaseInsensitive] = Field(
        default="auto", description="cpu, cuda, or auto to use CUDA if it is available."
    )

    @classmethod
    def from_config(cls, config_path: Path | None, flags: dict[str, Any]) -> Self:
        """Return the settings in the YAML file `config_path`, if any, overridden by `flags`."""
        try:
            return read_settings(cls, config_path, flags)
        except UnknownSettingError as error:
            if config_path and error.key in ScenarioConfig.model_fields:
                raise UserError(
                    f"{config_path} looks like a scenario; pass it to --scenario"
                ) from error
            raise

    def find_changed_settings(
        self, saved_identity: dict[str, Any], current_identity: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the saved value of each setting that differs between the two identities.

        An identity is the result of `get_resume_identity`. A setting that is missing from
        `saved_identity` counts as having its default.
        """
        saved_values = self.model_construct().model_dump(mode="json") | saved_identity
        return {
            key: saved_values.get(key)
            for key, value in current_identity.items()
            if saved_values.get(key) != value
        }

    def load_scenario(self) -> Scenario:
        return load_scenario(self.scenario, self.map)

    def get_learning_rate(self, progress: float) -> float:
        """Return the learning rate after the fraction `progress` of the budget."""
        return self.learning_rate * (1 - (1 - self.final_rate) * progress)

    def to_flags(self) -> list[str]:
        """Return the settings as command-line arguments, including defaults, which may change."""
        return [
            argument
            for name, value in self.model_dump(exclude_none=True).items()
            for argument in (f"--{name.replace('_', '-')}", str(value))
        ]


class LearnerSettings(BaseTrainingSettings):
    """Settings of every `rts train` learner."""

    preset: Annotated[str, CaseInsensitive] = Field(
        default="tuned", description="A set of defaults: tuned, or the learner's published one."
    )
    opponents: NameList = Field(
        default=DEFAULT_OPPONENTS,
        description="Opponents, sampled uniformly for each game; `self` is self-play.",
    )
    league: str | None = Field(
        default=None,
        description="Train against this league's players instead, the harder ones more often.",
    )
    shaping: bool = Field(
        default=True,
        description="Reward shaping: add a small damage reward if only the result is rewarded.",
    )
    observation: Annotated[Literal["planes", "classic", "overview"] | None, CaseInsensitive] = (
        Field(
            default=None,
            description="planes, overview or classic; by default planes, or overview for macros.",
        )
    )
    masks: bool = Field(
        default=True, description="Action masking: exclude actions that would have no effect."
    )
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for torch.")
    tensorboard: bool = Field(default=False, description="Also log to NAME.tensorboard/.")
    resume: bool = Field(
        default=True, description="Resume an unfinished run that has the same settings."
    )

    @classmethod
    def get_presets(cls, scenario_name: str) -> Presets:
        """Return the learner's presets for the scenario `scenario_name`."""
        return {"tuned": {}}

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, raw_settings: Any) -> Any:
        presets = cls.get_presets(str(normalize_keyword(raw_settings.get("scenario"))))
        preset_name = str(normalize_keyword(raw_settings.get("preset", "tuned")))
        return presets.get(preset_name, {}) | raw_settings

    @field_validator("preset")
    @classmethod
    def _validate_preset(cls, name: str) -> str:
        if name not in (presets := cls.get_presets("")):
            raise make_unknown_name_error("preset", name, presets)
        return name

    def get_observation_name(self, action_set: str) -> str:
        """Return the name of the observation to train with."""
        default_name = get_default_observation(action_set)
        if default_name == "pole":  # CartPole has no other observation.
            return default_name
        return self.observation or default_name

    def get_resume_identity(self) -> dict[str, Any]:
        """Return the settings that must be unchanged for a run to resume."""
        return self.model_dump(mode="json", exclude=_CHANGEABLE_ON_RESUME)

    def format_command(self, learner: str) -> str:
        """Return the shell command that trains `learner` with these settings."""
        return shlex.join(["rts", "train", learner, *self.to_flags()])

"""`AgentSpec`, the parsed description of an agent, and the parser for agent names.

Parse a name once, where it enters the program, and pass the spec on. Parsing runs no user code and
opens no connection. `factory.create_agent` turns a spec into an agent.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

from rts_arena.agents import checkpoint
from rts_arena.agents.combined_agent import CombinedAgentConfig
from rts_arena.agents.scripted import FULL_GAME_SCRIPTS, SCRIPTED_AGENTS
from rts_arena.common.config import YAML_SUFFIXES, add_line_numbers, read_settings
from rts_arena.common.errors import UserError, attribute_errors_to, make_unknown_name_error
from rts_arena.game.scenarios import Scenario, build_scenario, load_scenario
from rts_arena.rpc.address import SCHEME, Address, redact_token

BUNDLED_DIRECTORY = Path(__file__).parent / "bundled"

# A bundled file is named LEARNER-SCENARIO, or NAME for a league snapshot that plays any scenario.
_BUNDLED_STEMS = sorted(path.stem for path in BUNDLED_DIRECTORY.glob(f"*{checkpoint.SUFFIX}"))
_BUNDLED_LEARNERS = sorted({stem.partition("-")[0] for stem in _BUNDLED_STEMS if "-" in stem})
_BUNDLED_SNAPSHOTS = [stem for stem in _BUNDLED_STEMS if "-" not in stem]

BUILT_IN_NAMES = (*SCRIPTED_AGENTS, *_BUNDLED_LEARNERS, *_BUNDLED_SNAPSHOTS)
FULL_GAME_NAMES = (*FULL_GAME_SCRIPTS, *_BUNDLED_SNAPSHOTS)
"""The built-in agents that are designed for scenarios with the `macro` action set."""

type SpecKind = Literal["built-in", "checkpoint", "file", "address", "connected"]
"""An agent's category in the store: a scripted agent, a checkpoint, a bot or YAML file, a service
at an address, or a bot that connects to the arena."""

PORTABLE_KINDS = frozenset({"built-in", "checkpoint"})
"""The kinds that need no local file, connection or time control, and so run on any worker."""


class AgentSourceError(UserError):
    """The file that an agent was registered from is missing or invalid."""


@dataclass(frozen=True, kw_only=True)
class AgentSpec(ABC):
    """Identifies an agent, without saying where it runs. Immutable, hashable and picklable."""

    kind: ClassVar[SpecKind]

    name: str
    """The name for display. It never contains a token."""
    version: str | None = None
    """The version that a registered agent must report, or None to accept any."""

    @property
    @abstractmethod
    def source(self) -> str:
        """The text that the store keeps to recreate the spec. It may contain a token."""

    @property
    def is_portable(self) -> bool:
        """Whether the agent can run on another machine, once its checkpoint is embedded."""
        return self.kind in PORTABLE_KINDS

    def check_compatibility(self, scenario: Scenario) -> None:
        """Raise `UserError` if a checkpoint's header rules out `scenario`. Runs no agent."""

    def embed_checkpoint(self) -> Self:
        """Return this spec with any checkpoint path replaced by the file's bytes."""
        return self


@dataclass(frozen=True)
class ScriptedSpec(AgentSpec):
    """A built-in scripted agent."""

    kind = "built-in"

    script: str
    """A key of `SCRIPTED_AGENTS`."""

    @property
    def source(self) -> str:
        return self.script


@dataclass(frozen=True)
class CheckpointSpec(AgentSpec):
    """A neural agent. `content` is the checkpoint's path or its bytes."""

    kind = "checkpoint"

    content: Path | bytes = field(repr=False)

    @property
    def source(self) -> str:
        return ""  # The store finds a checkpoint by its hash.

    def read_header(self) -> checkpoint.Header:
        return checkpoint.read_header(self.content, self.name)

    def check_compatibility(self, scenario: Scenario) -> None:
        self.read_header().io_spec.check_compatibility(scenario)

    def embed_checkpoint(self) -> Self:
        if isinstance(self.content, bytes):
            return self
        try:
            return replace(self, content=self.content.read_bytes())
        except OSError as error:
            raise UserError(
                f"cannot read {self.content}: {error.strerror}", source_name=str(self.content)
            ) from error


@dataclass(frozen=True)
class BotFileSpec(AgentSpec):
    """A `Bot` or `Agent` subclass in a Python file."""

    kind = "file"

    path: Path
    class_name: str | None = None
    """May be None if the file defines exactly one agent class."""

    @property
    def source(self) -> str:
        return f"{self.path.absolute()}" + (f":{self.class_name}" if self.class_name else "")


@dataclass(frozen=True)
class CombinedSpec(AgentSpec):
    """A combined agent, read from the YAML file at `path`."""

    kind = "file"

    path: Path
    first_spec: AgentSpec
    second_spec: AgentSpec
    switch_step: int

    @property
    def source(self) -> str:
        return str(self.path.absolute())


@dataclass(frozen=True)
class AddressSpec(AgentSpec):
    """An agent service that the arena connects to."""

    kind = "address"

    address: Address = field(repr=False)

    @property
    def source(self) -> str:
        return self.address.url


@dataclass(frozen=True)
class InboundSpec(AgentSpec):
    """A registered bot that connects to the arena's server with `rts agent connect`."""

    kind = "connected"

    agent_id: int

    @property
    def source(self) -> str:
        return ""


def parse_agent_spec(name: str, scenario: Scenario) -> AgentSpec:
    """Parse a built-in name, a checkpoint path, `FILE.py[:CLASS]`, a YAML path or a gRPC address.

    `scenario` selects among a learner's bundled checkpoints. For names that may be registered,
    use `league.agent_resolution.resolve_agent_spec`.

    Raises:
        UserError: If `name` has none of these forms, or its file is missing or invalid.
    """
    lowercase_name, display_name = name.lower(), redact_token(name)
    if lowercase_name in SCRIPTED_AGENTS:
        return ScriptedSpec(lowercase_name, name=name)
    if lowercase_name in _BUNDLED_LEARNERS:
        return CheckpointSpec(_get_learner_checkpoint(lowercase_name, scenario), name=name)
    if lowercase_name in _BUNDLED_SNAPSHOTS:
        return CheckpointSpec(_get_bundled_path(lowercase_name), name=name)
    if lowercase_name.startswith(SCHEME):
        return AddressSpec(Address.parse(name), name=display_name)
    if bot_match := re.fullmatch(r"(.+\.py)(?::(\w+))?", name):
        path = Path(bot_match[1]).expanduser()
        if not path.is_file():
            raise UserError(f"cannot read {path}: no such file", value=name, source_name=str(path))
        return BotFileSpec(path, bot_match[2], name=display_name)
    path = Path(name).expanduser()
    if path.suffix.lower() in YAML_SUFFIXES:
        return _read_combined_spec(path, display_name, scenario)
    if re.fullmatch(r"[\w.@-]+:\d+|\w+://.*", name):
        raise UserError(
            f"{display_name!r} is not an agent; write an address as grpc://host:port",
            value=display_name,
            source_name=display_name,
        )
    if path.suffix or path.name != name or path.is_file():
        checkpoint.read_header(path)
        return CheckpointSpec(path, name=display_name)
    raise make_unknown_name_error("agent", name, [*BUILT_IN_NAMES, "a file", "grpc://host:port"])


def find_training_scenario(name: str) -> Scenario | None:
    """Return the scenario that `name` was trained on, or None if it is not a checkpoint."""
    lowercase_name = name.lower()
    if lowercase_name in _BUNDLED_LEARNERS:
        return load_scenario(_list_bundled_scenarios(lowercase_name)[0])
    if lowercase_name in _BUNDLED_SNAPSHOTS:
        path = _get_bundled_path(lowercase_name)
    elif lowercase_name.endswith(checkpoint.SUFFIX) and "://" not in name:
        path = Path(name).expanduser()
    else:
        return None
    return build_scenario(checkpoint.read_header(path).scenario)


def get_default_scenario(*names: str) -> Scenario:
    """Return the training scenario of the first checkpoint among `names`, or else `duel`."""
    return next(filter(None, map(find_training_scenario, names)), None) or load_scenario("duel")


def _get_bundled_path(stem: str) -> Path:
    return BUNDLED_DIRECTORY / f"{stem}{checkpoint.SUFFIX}"


def _list_bundled_scenarios(learner: str) -> list[str]:
    """Return the scenarios that `learner` has a bundled checkpoint for, with `duel` first."""
    prefix = f"{learner}-"
    names = [stem.removeprefix(prefix) for stem in _BUNDLED_STEMS if stem.startswith(prefix)]
    return sorted(names, key=lambda name: (name != "duel", name))


def _get_learner_checkpoint(learner: str, scenario: Scenario) -> Path:
    bundled_scenarios = _list_bundled_scenarios(learner)
    # A checkpoint with the macro action set works on any map.
    scenario_name = "skirmish" if scenario.actions == "macro" else scenario.name
    if scenario_name not in bundled_scenarios:
        raise UserError(
            f"{learner} is bundled for {', '.join(bundled_scenarios)}, not {scenario.name}; choose "
            f"one with --scenario, or run `rts train {learner}` and pass its checkpoint",
            value=scenario.name,
            source_name=learner,
        )
    return _get_bundled_path(f"{learner}-{scenario_name}")


def _read_combined_spec(path: Path, display_name: str, scenario: Scenario) -> CombinedSpec:
    config = read_settings(CombinedAgentConfig, path)

    def parse_component(key: str, name: str) -> AgentSpec:
        with add_line_numbers(path), attribute_errors_to(key):
            if name.lower().startswith(SCHEME) or name.lower().endswith(YAML_SUFFIXES):
                raise UserError(
                    f"{key} must be a built-in agent, a checkpoint or a bot file, "
                    f"got {redact_token(name)!r}"
                )
            if "." in name:
                name = str(path.absolute().parent / Path(name).expanduser())
            return parse_agent_spec(name, scenario)

    first_spec = parse_component("opening", config.opening)
    second_spec = parse_component("then", config.then)
    return CombinedSpec(path, first_spec, second_spec, config.at_step, name=display_name)

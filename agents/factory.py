"""Creates agents from specs. `LaunchOptions` decides where each kind of agent runs.

torch and gRPC are slow to import, so each is imported only for an agent that needs it.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rts_arena.agents.base import Agent
from rts_arena.agents.bot_loader import load_bot
from rts_arena.agents.combined_agent import CombinedAgent
from rts_arena.agents.scripted import SCRIPTED_AGENTS
from rts_arena.agents.spec import (
    AddressSpec,
    AgentSpec,
    BotFileSpec,
    CheckpointSpec,
    CombinedSpec,
    InboundSpec,
    ScriptedSpec,
    SpecKind,
    parse_agent_spec,
)
from rts_arena.agents.time_control import Clock
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario

if TYPE_CHECKING:
    from rts_arena.agents.remote.checkpoint_server import CheckpointServer
    from rts_arena.agents.remote.launchers import Launcher


@dataclass(frozen=True)
class LaunchOptions:
    """Where and how `create_agent` runs agents."""

    subprocess_kinds: frozenset[SpecKind] = frozenset()
    """The spec kinds that run in a subprocess. Other local agents run in the calling process."""
    device: str = "cpu"
    """The torch device for checkpoints in the calling process."""
    command_prefix: tuple[str, ...] = ()
    """Arguments before a subprocess's Python command; see `SubprocessLauncher`."""
    environment: Mapping[str, str] | None = None
    """A subprocess's environment variables; see `SubprocessLauncher`."""
    address_timeout_ms: int | None = None
    """If set, replaces the clock's `start_up_ms` for agents at an address."""
    checkpoint_server: CheckpointServer | None = None
    """If set, serves the checkpoints in its directory from one shared process."""
    create_inbound_launcher: Callable[[InboundSpec], Launcher] | None = None
    """Set by a server that accepts inbound bots, which open the connection themselves."""


IN_PROCESS = LaunchOptions()
"""Runs every local agent in the calling process."""

SUBPROCESS = LaunchOptions(subprocess_kinds=frozenset({"file", "checkpoint"}))
"""Runs each bot file, combined agent and checkpoint in its own subprocess."""

WORKER = LaunchOptions(subprocess_kinds=frozenset({"file"}), address_timeout_ms=3000)
"""For `WorkerPool` tasks: checkpoints run in process, and an address times out quickly."""


class VersionMismatchError(UserError):
    """An agent's version differs from `AgentSpec.version`. `value` is the reported version."""


def create_agent(
    spec: AgentSpec, options: LaunchOptions = SUBPROCESS, clock: Clock | None = None
) -> Agent:
    """Create the agent that `spec` describes. The caller must `close` it.

    An agent outside the calling process is a `RemoteAgent`, timed by `clock`. It connects in its
    `interface` method, so several agents can start concurrently.
    """
    if spec.kind not in {"address", "connected", *options.subprocess_kinds}:
        return _load_in_process(spec, options.device)

    from rts_arena.agents.remote.client import RemoteAgent

    clock = clock or Clock()
    if isinstance(spec, AddressSpec) and options.address_timeout_ms:
        clock = clock.model_copy(update={"start_up_ms": options.address_timeout_ms})
    return RemoteAgent(_create_launcher(spec, options), clock)


def create_verified_agent(spec: AgentSpec, scenario: Scenario, options: LaunchOptions) -> Agent:
    """Create the agent, perform its handshake for `scenario`, and check its version.

    Raises:
        VersionMismatchError: If `spec.version` is set and the agent reports another version.
    """
    with ExitStack() as cleanup:
        agent = cleanup.enter_context(closing(create_agent(spec, options)))
        agent.interface(scenario)
        if spec.version not in (None, agent.version):
            raise VersionMismatchError(
                f"{spec.name} has changed since it was registered: expected version "
                f"{spec.version!r}, got {agent.version!r}",
                value=agent.version,
                source_name=spec.name,
            )
        cleanup.pop_all()
    return agent


def load_agent(
    name: str, scenario: Scenario, *, device: str = "cpu", clock: Clock | None = None
) -> Agent:
    """Load an agent into this process, or connect to it if `name` is an address.

    `name` is a built-in agent, a checkpoint, `my_bot.py:MyBot`, a combined agent's YAML file or
    `grpc://host:port`. A learner's name selects its bundled checkpoint for `scenario`.
    """
    return create_agent(parse_agent_spec(name, scenario), replace(IN_PROCESS, device=device), clock)


def launch_agent(name: str, scenario: Scenario, *, clock: Clock | None = None) -> Agent:
    """Like `load_agent`, but run an agent from a file as a service in a subprocess.

    Call `close` on the agent to terminate the subprocess.
    """
    spec = parse_agent_spec(name, scenario)
    spec.check_compatibility(scenario)
    return create_agent(spec, SUBPROCESS, clock)


def _load_in_process(spec: AgentSpec, device: str) -> Agent:
    match spec:
        case ScriptedSpec(script):
            return SCRIPTED_AGENTS[script]()
        case BotFileSpec(path, class_name):
            return load_bot(path, class_name)
        case CombinedSpec(_, first_spec, second_spec, switch_step):
            first_agent = _load_in_process(first_spec, device)
            return CombinedAgent(first_agent, _load_in_process(second_spec, device), switch_step)
        case CheckpointSpec(content):
            from rts_arena.agents.neural.loading import load_checkpoint

            return load_checkpoint(content, device, spec.name)
    raise TypeError(f"cannot load a {type(spec).__name__} in process")


def _create_launcher(spec: AgentSpec, options: LaunchOptions) -> Launcher:
    from rts_arena.agents.remote import launchers

    server = options.checkpoint_server
    match spec:
        case AddressSpec(address):
            return launchers.AddressLauncher(address)
        case InboundSpec() if options.create_inbound_launcher:
            return options.create_inbound_launcher(spec)
        case InboundSpec():
            raise UserError(
                f"{spec.name} plays by connecting to a server; pass --arena ADDRESS",
                source_name=spec.name,
            )
        case CheckpointSpec(Path() as path) if server and path.parent == server.source:
            return launchers.SharedServerLauncher(server, path)
    return launchers.SubprocessLauncher(spec, options.command_prefix, options.environment)

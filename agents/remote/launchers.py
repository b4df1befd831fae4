"""Launchers: one class for each way to start or reach the service of a `RemoteAgent`.

To add a launcher, subclass `Launcher` and select it in `factory._create_launcher`.
`arena/inbound_agents.py` has the launcher for bots that connect to the arena.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rts_arena.agents.remote.checkpoint_server import CheckpointServer
from rts_arena.agents.remote.process import ProcessSupervisor
from rts_arena.agents.remote.stream import GrpcTransport, Transport
from rts_arena.agents.spec import AgentSpec
from rts_arena.common.errors import UserError
from rts_arena.rpc.address import Address


@dataclass(frozen=True)
class FaultPolicy:
    """How a match treats an agent's delays and failures."""

    enforces_time_control: bool = True
    """Whether the time bank and the match's start-up timeout apply."""
    voids_games: bool = False
    """Whether failures count as the arena's fault. If so, the agent's running games are replayed
    instead of forfeited, and a failure to connect raises an error."""
    max_consecutive_failures: int = 1
    """After more failures than this with no finished game in between, the agent is withdrawn: it
    forfeits all its remaining games."""
    retries_connection: bool = True
    """Whether to retry an unavailable service until the start-up timeout."""


class Launcher(ABC):
    """Opens connections to one agent's service, and owns any process that runs it."""

    fault_policy = FaultPolicy()
    agent_name = ""
    """The value of `Hello.agent`, for a service that has several agents."""

    @abstractmethod
    def connect(self, timeout_s: float) -> Transport:
        """Return a new transport, waiting up to `timeout_s` for a process to start.

        Raises:
            AgentUnavailableError: If the service is unreachable.
            AgentRejectedError: If retrying cannot succeed.
        """

    @abstractmethod
    def make_unavailable_error(self) -> UserError:
        """Return the error to show the user when the service is unreachable."""

    def restart(self, is_repeated_failure: bool) -> None:
        """Prepare for the next `connect` after a fault."""

    def close(self) -> None:
        """Terminate any process that the launcher owns. Any thread may call this."""


class GrpcLauncher(Launcher):
    """Base class for services that listen at an address."""

    @abstractmethod
    def get_address(self, timeout_s: float) -> Address:
        """Return the service's address, waiting up to `timeout_s` for a process to start."""

    def connect(self, timeout_s: float) -> Transport:
        return GrpcTransport(self.get_address(timeout_s))


class AddressLauncher(GrpcLauncher):
    """Connects to a service that is started and stopped externally."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.agent_name = address.agent

    def get_address(self, timeout_s: float) -> Address:
        return self._address

    def make_unavailable_error(self) -> UserError:
        target = self._address.target
        token_hint = "" if self._address.token else ", or pass its token as grpc://TOKEN@host:port"
        return UserError(
            f"no agent responds at {target}; start one with `rts agent serve`{token_hint}",
            value=target,
        )


class SubprocessLauncher(GrpcLauncher):
    """Runs one agent in its own subprocess, which starts immediately.

    Args:
        spec: A scripted agent, a checkpoint, a bot file or a combined agent.
        command_prefix: Arguments to put before the Python command, such as a sandbox program.
            The program must pass standard input and output through, and keep the directory
            `{socket_directory}` accessible; that placeholder is replaced in each argument.
        environment: The subprocess's environment variables. The default is this process's
            environment without `RTS_TOKEN`. Thread counts default to 1 in either case.
    """

    fault_policy = FaultPolicy(retries_connection=False)

    def __init__(
        self,
        spec: AgentSpec,
        command_prefix: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._supervisor = ProcessSupervisor(spec, command_prefix, environment)
        self._supervisor.ensure_started()

    @property
    def process_id(self) -> int | None:
        return self._supervisor.process_id

    def get_address(self, timeout_s: float) -> Address:
        return self._supervisor.ensure_started().wait_for_address(timeout_s)

    def make_unavailable_error(self) -> UserError:
        return UserError("the agent's process has exited")

    def restart(self, is_repeated_failure: bool) -> None:
        self._supervisor.kill_process()  # The process may be deadlocked, so it is never reused.

    def close(self) -> None:
        self._supervisor.close()


class SharedServerLauncher(GrpcLauncher):
    """Runs the checkpoint at `path` in the shared `server`.

    After repeated failures the checkpoint moves to a dedicated server, in case that checkpoint is
    what crashes the shared server.
    """

    fault_policy = FaultPolicy(
        enforces_time_control=False, voids_games=True, max_consecutive_failures=5
    )

    def __init__(self, server: CheckpointServer, path: Path) -> None:
        self._server = server
        self._dedicated_server = CheckpointServer(path)
        self.agent_name = path.stem
        server.ensure_started()

    def get_address(self, timeout_s: float) -> Address:
        return self._server.get_address(timeout_s)

    def make_unavailable_error(self) -> UserError:
        return UserError("the checkpoint server is restarting")

    def restart(self, is_repeated_failure: bool) -> None:
        if is_repeated_failure:
            self._server = self._dedicated_server

    def close(self) -> None:
        self._dedicated_server.close()

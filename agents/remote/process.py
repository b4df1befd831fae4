"""Subprocesses that run an agent service. `__main__.py` is their entry point."""

import contextlib
import json
import os
import pickle
import shutil
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rts_arena.agents.remote.stream import AgentRejectedError
from rts_arena.agents.spec import AgentSpec
from rts_arena.agents.time_control import get_active_time_s
from rts_arena.common.errors import UserError
from rts_arena.common.processes import kill_subprocess, start_subprocess
from rts_arena.rpc.address import Address

SOCKET_DIRECTORY_PLACEHOLDER = "{socket_directory}"
"""In a command prefix, this text is replaced by the directory of the service's Unix socket."""

_SECRET_VARIABLES = frozenset({"RTS_TOKEN"})
_SOCKET_NAME = "agent.sock"
_MAX_TEMPORARY_ROOT_BYTES = 75  # A socket's whole path is limited to 103 bytes on macOS.


class CheckpointCacheSpec(NamedTuple):
    """The arguments of a `CheckpointCache` in a subprocess."""

    source: Path
    megabytes: float
    name: str = "checkpoint-server"


type ServiceSpec = AgentSpec | CheckpointCacheSpec


def get_default_environment() -> dict[str, str]:
    """Return this process's environment variables, except for the arena's credentials."""
    return {name: value for name, value in os.environ.items() if name not in _SECRET_VARIABLES}


class AgentProcess:
    """One subprocess that serves `spec`. The constructor does not wait for it to be ready.

    It listens on a Unix socket in a directory that only the current user can access. On Windows it
    listens on a loopback TCP port.
    """

    def __init__(
        self, spec: ServiceSpec, command_prefix: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        self._socket_directory = _create_socket_directory()
        self._socket_path = self._socket_directory and f"{self._socket_directory}/{_SOCKET_NAME}"
        command_prefix = [
            argument.replace(SOCKET_DIRECTORY_PLACEHOLDER, self._socket_directory)
            for argument in command_prefix
        ]
        try:
            self._process = start_subprocess(
                "rts_arena.agents.remote",
                self._socket_path,
                spec.name,
                command_prefix=command_prefix,
                environment=environment,
            )
        except OSError as error:
            self._remove_socket_directory()
            raise UserError(f"cannot start a process: {error}", value=error.filename) from error
        self._report: dict[str, str] = {}
        self._startup_thread = threading.Thread(
            target=self._exchange_startup_messages, args=(spec,), daemon=True
        )
        self._startup_thread.start()

    @property
    def process_id(self) -> int:
        return self._process.pid

    def wait_for_address(self, timeout_s: float) -> Address:
        """Return the service's address once it is listening.

        Raises:
            AgentRejectedError: If the process fails, exits or is not ready within `timeout_s`.
        """
        deadline = get_active_time_s() + timeout_s
        while self._startup_thread.is_alive() and (remaining := deadline - get_active_time_s()) > 0:
            self._startup_thread.join(remaining)
        report = self._report
        if "address" not in report:
            detail = report.get("error", f"the process exited, or was not ready in {timeout_s:g} s")
            raise AgentRejectedError(detail, report.get("source_name", ""))
        if self._socket_path:
            return Address.from_socket_path(self._socket_path)
        return Address.parse(report["address"])

    def kill(self) -> None:
        kill_subprocess(self._process)
        self._remove_socket_directory()

    def _exchange_startup_messages(self, spec: ServiceSpec) -> None:
        """Send `spec` and read the report, which is JSON because the subprocess is untrusted."""
        assert self._process.stdin
        assert self._process.stdout
        # On any error the report stays empty, which `wait_for_address` treats as an early exit.
        with self._process.stdout as report_pipe, contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(pickle.dumps(spec))
            self._process.stdin.flush()
            self._report = json.loads(report_pipe.readline())

    def _remove_socket_directory(self) -> None:
        if self._socket_directory:
            shutil.rmtree(self._socket_directory, ignore_errors=True)


class ProcessSupervisor:
    """Holds at most one `AgentProcess` for `spec`, and starts a new one on demand. Thread-safe."""

    def __init__(
        self,
        spec: ServiceSpec,
        command_prefix: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._spec = spec
        self._command_prefix = command_prefix
        self._environment = environment
        self._lock = threading.Lock()
        self._process: AgentProcess | None = None
        self._is_closed = False

    @property
    def process_id(self) -> int | None:
        """The id of the current process, or None if there is none."""
        process = self._process
        return process.process_id if process else None

    def ensure_started(self) -> AgentProcess:
        """Return the current process, starting one if there is none."""
        with self._lock:
            if self._is_closed:
                raise AgentRejectedError("the arena is shutting down")
            if self._process is None:
                environment = self._environment
                if environment is None:
                    environment = get_default_environment()
                self._process = AgentProcess(self._spec, self._command_prefix, environment)
            return self._process

    def kill_process(self, expected: AgentProcess | None = None) -> None:
        """Kill the current process. If `expected` is given, do so only if it is still current."""
        with self._lock:
            if self._process and expected in (None, self._process):
                self._process.kill()
                self._process = None

    def close(self) -> None:
        """Kill the current process, and start no more."""
        self._is_closed = True
        self.kill_process()


def _create_socket_directory() -> str:
    """Create a directory with mode 0700 for a Unix socket. On Windows, return ""."""
    if sys.platform == "win32":
        return ""
    try:
        root = tempfile.gettempdir()
        is_too_long = len(os.fsencode(root)) > _MAX_TEMPORARY_ROOT_BYTES
        return tempfile.mkdtemp(prefix="rts-", dir="/tmp" if is_too_long else root)
    except OSError as error:
        raise UserError(
            f"cannot create a temporary directory for the agent's socket: {error.strerror}; "
            "set TMPDIR to a writable directory"
        ) from error

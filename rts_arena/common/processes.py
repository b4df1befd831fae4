"""Starts Python subprocesses, each in its own process group, and kills those groups."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

_ENVIRONMENT_DEFAULTS = {
    # Several subprocesses share the cores, so thread pools would oversubscribe them.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "GRPC_VERBOSITY": "NONE",
}
"""Environment variables for a subprocess, unless its environment already sets them."""


def start_subprocess(
    module: str,
    *arguments: str,
    command_prefix: Sequence[str] = (),
    environment: Mapping[str, str] = os.environ,
) -> subprocess.Popen[bytes]:
    """Run `python -m module` in a new process group, with pipes for standard input and output.

    `module` must exit when its standard input reaches EOF, or it will outlive this process. The
    operating system closes that pipe when this process exits, even after SIGKILL.
    """
    return subprocess.Popen(
        [*command_prefix, sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**_ENVIRONMENT_DEFAULTS, **environment},
        start_new_session=True,
    )


def kill_subprocess(process: subprocess.Popen[bytes]) -> None:
    """Kill a process from `start_subprocess` and its descendants, and wait for it. Idempotent."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        elif process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert process.stdin
    with contextlib.suppress(OSError):  # Closing flushes any input that the process did not read.
        process.stdin.close()


def kill_own_process_group() -> NoReturn:
    """Send SIGKILL to this process's group. On Windows, exit only this process.

    Call this only in a process that `start_subprocess` started, whose group contains just that
    process and its descendants.
    """
    if sys.platform != "win32":
        os.killpg(os.getpgrp(), signal.SIGKILL)
    os._exit(0)

"""Entry point of an `AgentProcess`: serves agents until its standard input closes.

Usage: python -m rts_arena.agents.remote SOCKET_PATH NAME

An empty SOCKET_PATH selects a loopback TCP port. NAME is only for process listings. The process
reads a pickled `ServiceSpec` from standard input, and writes one JSON line to standard output:
`{"address": ...}` or `{"error": ..., "source_name": ...}`.
"""

import contextlib
import gc
import json
import os
import pickle
import sys
import threading
from pathlib import Path
from typing import BinaryIO, NoReturn

from rts_arena.agents.base import Agent
from rts_arena.agents.factory import IN_PROCESS, create_agent
from rts_arena.agents.remote.checkpoint_cache import CheckpointCache
from rts_arena.agents.remote.process import CheckpointCacheSpec, ServiceSpec
from rts_arena.agents.remote.service import serve_agent
from rts_arena.common.errors import UserError
from rts_arena.common.processes import kill_own_process_group


def main(socket_path: str) -> None:
    # Reserve both pipes: the bot's standard input is empty, and its output goes to standard error.
    parent_pipe, report_fd = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    gc.set_threshold(10_000)  # Fewer collections make importing torch faster.
    try:
        spec: ServiceSpec = pickle.load(parent_pipe)
    except EOFError, pickle.UnpicklingError:  # The parent exited before it sent the spec.
        _exit_with_parent(parent_pipe, socket_path)
    parent_monitor = threading.Thread(
        target=_exit_with_parent, args=(parent_pipe, socket_path), daemon=True
    )
    parent_monitor.start()
    try:
        server = serve_agent(_load_agents(spec), socket_path=socket_path)
        report = {"address": server.address}
    except UserError as error:
        report = {"error": str(error), "source_name": error.source_name}
    with contextlib.suppress(BrokenPipeError):
        os.write(report_fd, json.dumps(report).encode() + b"\n")
    parent_monitor.join()


def _load_agents(spec: ServiceSpec) -> Agent | CheckpointCache:
    if isinstance(spec, CheckpointCacheSpec):
        return CheckpointCache([spec.source], spec.megabytes)
    return create_agent(spec, IN_PROCESS)


def _exit_with_parent(parent_pipe: BinaryIO, socket_path: str) -> NoReturn:
    """Wait for the parent to close `parent_pipe`, then remove the socket's directory and exit."""
    os.read(parent_pipe.fileno(), 1)  # A blocked buffered read would abort interpreter shutdown.
    if socket_path:
        with contextlib.suppress(OSError):
            Path(socket_path).unlink(missing_ok=True)
            Path(socket_path).parent.rmdir()
    kill_own_process_group()


if __name__ == "__main__":
    main(sys.argv[1])

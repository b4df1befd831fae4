"""Ports for the servers that the benchmarks start."""

import socket


def find_free_port() -> int:
    """Return a loopback TCP port that is unused at the time of the call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]

import pytest

from rts_arena.agents.remote.service import serve_agent


@pytest.fixture
def start_service():
    """A function that serves an agent until the test ends, and returns its `host:port`."""
    servers = []

    def start_server(agent, **kwargs):
        servers.append(serve_agent(agent, **kwargs))
        return servers[-1].address

    yield start_server
    for server in servers:
        server.stop()

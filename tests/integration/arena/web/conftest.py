import pytest

from rts_arena.arena.server import ArenaServer


@pytest.fixture
def server():
    """A server with only a web listener, as `rts play` starts."""
    with ArenaServer(port=None, web_port=0) as server:
        yield server

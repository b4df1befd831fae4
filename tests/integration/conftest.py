import pytest

from rts_arena.arena import LocalArena


@pytest.fixture
def arena():
    """A local arena on the test's own empty store."""
    with LocalArena() as local_arena:
        yield local_arena

import pytest

from rts_arena.league.store.database import Store
from tests.support.stores import SyntheticMatch


@pytest.fixture
def store():
    with Store() as store:
        yield store


@pytest.fixture
def match(store):
    return SyntheticMatch(store)

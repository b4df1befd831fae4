import itertools
import threading
from unittest.mock import Mock

import pytest

from rts_arena.arena.live.broadcaster import Broadcaster


@pytest.fixture
def broadcaster():
    """A broadcaster whose messages have an `index` that increases with each message built."""
    counter = itertools.count()
    return Broadcaster(lambda seat: {"seat": seat, "index": next(counter)}, threading.RLock())


def test_get_message_caches_per_seat(broadcaster):
    assert broadcaster.get_message(seat=0) == '{"seat":0,"index":0}'
    assert broadcaster.get_message(seat=None) == '{"seat":null,"index":1}'
    assert broadcaster.get_message(seat=0) == '{"seat":0,"index":0}'


def test_notify_subscribers_invalidates_cache(broadcaster):
    broadcaster.get_message(seat=0)
    broadcaster.notify_subscribers()
    assert broadcaster.get_message(seat=0) == '{"seat":0,"index":1}'


def test_notify_subscribers_skips_removed_subscriber(broadcaster):
    notify_active, notify_removed = Mock(), Mock()
    broadcaster.add_subscriber(seat=0, notify=notify_active)
    broadcaster.add_subscriber(seat=0, notify=notify_removed)
    broadcaster.remove_subscriber(notify_removed)
    broadcaster.notify_subscribers()
    notify_active.assert_called_once()
    notify_removed.assert_not_called()


def test_subscriber_counts_groups_by_seat(broadcaster):
    for seat in (0, None, None):
        broadcaster.add_subscriber(seat, Mock())
    assert broadcaster.subscriber_counts == {0: 1, None: 2}


def test_idle_since_is_set_only_without_subscribers(broadcaster):
    notify = Mock()
    broadcaster.add_subscriber(seat=None, notify=notify)
    assert broadcaster.idle_since is None
    broadcaster.remove_subscriber(notify)
    assert broadcaster.idle_since is not None

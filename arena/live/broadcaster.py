"""The subscribers of a live game, and the cached messages that they read."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any


class Broadcaster:
    """Notifies subscribers of changes, and serializes each seat's message at most once per change.

    `seat` is a subscriber's player slot, or None for a spectator. Each message holds the whole
    state, so a slow subscriber skips to the latest message and needs no queue.
    """

    def __init__(
        self, build_message: Callable[[int | None], dict[str, Any]], lock: threading.RLock
    ) -> None:
        """`build_message` is called with `lock` held, so `lock` must guard the state it reads."""
        self.idle_since: float | None = time.monotonic()
        """The `time.monotonic` value when the last subscriber left; None while there are any."""
        self._build_message, self._lock = build_message, lock
        self._seats_by_callback: dict[Callable[[], None], int | None] = {}
        self._messages_by_seat: dict[int | None, str] = {}

    @property
    def subscriber_counts(self) -> Counter[int | None]:
        """The number of subscribers by seat."""
        with self._lock:
            return Counter(self._seats_by_callback.values())

    def add_subscriber(self, seat: int | None, notify: Callable[[], None]) -> None:
        """Register `notify`, which must not block, to be called after each change."""
        with self._lock:
            self._seats_by_callback[notify] = seat
            self.idle_since = None

    def remove_subscriber(self, notify: Callable[[], None]) -> None:
        with self._lock:
            del self._seats_by_callback[notify]
            if not self._seats_by_callback:
                self.idle_since = time.monotonic()

    def notify_subscribers(self) -> None:
        """Invalidate the cached messages, and tell every subscriber that the state has changed."""
        with self._lock:
            self._messages_by_seat.clear()
            for notify in self._seats_by_callback:
                notify()

    def get_message(self, seat: int | None) -> str:
        """Return the current JSON message for `seat`."""
        with self._lock:
            if seat not in self._messages_by_seat:
                message = self._build_message(seat)
                self._messages_by_seat[seat] = json.dumps(message, separators=(",", ":"))
            return self._messages_by_seat[seat]

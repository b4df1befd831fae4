"""Time limits for agents, the time bank, and the suspend-aware clock that measures them."""

import functools
import threading
import time

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rts_arena.common.config import ConfigModel

DAY_MS = 86_400_000

_HEARTBEAT_INTERVAL_S = 0.05
_MAX_HEARTBEAT_GAP_S = 0.2


class Clock(ConfigModel):
    """The time control of a match: the limits on each agent's response times."""

    deadline_ms: int = Field(
        default=1000,
        ge=1,
        le=DAY_MS,
        description="Time limit for one decision; a reply's time is divided among its games.",
    )
    bank_ms: int = Field(
        default=5000,
        ge=0,
        le=DAY_MS,
        description="Time bank: the total time per game by which decisions may exceed the limit.",
    )
    start_up_ms: int = Field(
        default=60_000,
        ge=1,
        le=DAY_MS,
        description="Timeout for an agent's start-up and handshake, and for reconnecting.",
    )

    def get_response_timeout_s(self, game_count: int) -> float:
        """Return the time after which a reply for `game_count` games forfeits all of them."""
        return (game_count * self.deadline_ms + self.bank_ms) / 1000


class TimeBank:
    """The time by which one agent has exceeded the deadline, in each of `game_count` games."""

    def __init__(self, clock: Clock, game_count: int) -> None:
        self.clock = clock
        self._overtime_s = np.zeros(game_count)

    def reset_games(self, game_indices: NDArray[np.int64]) -> None:
        self._overtime_s[game_indices] = 0

    def charge_time(
        self, game_indices: NDArray[np.int64], decision_times_s: NDArray[np.float64]
    ) -> NDArray[np.bool_]:
        """Charge each game for one decision. Return [games]: True where the bank is exhausted."""
        deadline_s, bank_s = self.clock.deadline_ms / 1000, self.clock.bank_ms / 1000
        self._overtime_s[game_indices] += np.maximum(decision_times_s - deadline_s, 0)
        return self._overtime_s[game_indices] > bank_s


class _SuspendAwareClock:
    """Detects suspension as a gap between the heartbeats of a background thread."""

    def __init__(self) -> None:
        self._last_heartbeat = time.monotonic(), 0.0
        threading.Thread(target=self._run_heartbeat, daemon=True, name="rts-heartbeat").start()

    def read_times(self) -> tuple[float, float]:
        """Return the monotonic time, and the time spent not suspended, in seconds."""
        (heartbeat_time, active_time_s), now = self._last_heartbeat, time.monotonic()
        return now, active_time_s + min(now - heartbeat_time, _MAX_HEARTBEAT_GAP_S)

    def _run_heartbeat(self) -> None:
        while True:
            time.sleep(_HEARTBEAT_INTERVAL_S)
            self._last_heartbeat = self.read_times()


_get_process_clock = functools.cache(_SuspendAwareClock)
_process_clock_lock = threading.Lock()


def get_active_time_s() -> float:
    """Return a monotonic time that excludes the periods in which this process was suspended.

    Agents are timed with this clock, so suspending the arena does not cause them to time out.
    """
    with _process_clock_lock:
        return _get_process_clock().read_times()[1]

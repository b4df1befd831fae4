"""Real-time pacing of a live game."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rts_arena.game.scenarios import TICKS_PER_SECOND, TICKS_PER_STEP

MIN_SPEED, MAX_SPEED = 0.25, 8


class StepTimer:
    """Sets the deadline of each step. It starts paused.

    The game's thread calls `begin_step`, `wait_for_deadline` and `end_step`. Any thread may call
    the other methods.
    """

    def __init__(self, speed: float, get_time_s: Callable[[], float] = time.monotonic) -> None:
        self.speed = speed
        """A multiple of real time."""
        self.paused = True
        self.fast_forward = False
        """Whether steps end without waiting, even when paused."""
        self.deadline_s = 0.0
        """The value of `get_time_s` at which the current step ends."""
        self._get_time_s = get_time_s
        self._should_skip_wait = False
        self._condition = threading.Condition()

    @property
    def step_duration_s(self) -> float:
        return TICKS_PER_STEP / TICKS_PER_SECOND / self.speed

    @contextmanager
    def _update_settings(self) -> Iterator[None]:
        """Hold the lock, and then wake the game's thread so that it reads the new settings."""
        with self._condition:
            yield
            self._condition.notify_all()

    def pause(self) -> None:
        with self._update_settings():
            self.paused = True

    def resume(self) -> None:
        """End a pause, and set the deadline to half a step from now."""
        with self._update_settings():
            if self.paused:
                self.paused = False
                self.deadline_s = self._get_time_s() + self.step_duration_s / 2

    def set_speed(self, speed: float) -> None:
        """Set the speed of the following steps."""
        with self._update_settings():
            self.speed = speed

    def enable_fast_forward(self) -> None:
        """End this and all following steps without waiting."""
        with self._update_settings():
            self.fast_forward = True

    def skip_wait(self) -> None:
        """End only the current step without waiting, even when paused."""
        with self._update_settings():
            self._should_skip_wait = True

    def begin_step(self) -> None:
        # Deadlines are evenly spaced. After a delay, the lower bound prevents a burst of steps.
        with self._condition:
            min_deadline_s = self._get_time_s() + self.step_duration_s / 2
            self.deadline_s = max(self.deadline_s + self.step_duration_s, min_deadline_s)

    def wait_for_deadline(self) -> None:
        """Block until the current step should end."""
        with self._condition:
            while not (self.fast_forward or self._should_skip_wait):
                remaining_s = self.deadline_s - self._get_time_s()
                if remaining_s <= 0 and not self.paused:
                    return
                self._condition.wait(None if self.paused else remaining_s)

    def end_step(self) -> None:
        self._should_skip_wait = False

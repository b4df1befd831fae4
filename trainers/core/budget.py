"""The step and time limits of a training run."""

import time
from collections.abc import Callable


class Budget:
    """Counts steps and seconds until `max_steps` or `max_minutes` is reached."""

    def __init__(
        self,
        max_steps: int | None,
        max_minutes: float | None,
        *,
        default_minutes: float,
        steps: int = 0,
        seconds: float = 0.0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """
        Args:
            max_steps: The step limit, if any.
            max_minutes: The time limit, if any.
            default_minutes: The time limit if neither limit is given.
            steps: The steps that a resumed run has already used.
            seconds: The time that a resumed run has already used.
            clock: Returns the current time in seconds.
        """
        minutes = max_minutes or (None if max_steps else default_minutes)
        self._max_steps = max_steps
        self._max_seconds = 60 * minutes if minutes else None
        self._clock = clock
        self._accumulated_seconds = seconds
        self._started_at: float | None = None
        self.steps = steps

    def start_clock(self) -> None:
        """Start counting time, unless the clock is already running."""
        if self._started_at is None:
            self._started_at = self._clock()

    def stop_clock(self) -> None:
        self._accumulated_seconds, self._started_at = self.seconds, None

    def record_steps(self, step_count: int) -> None:
        """Add `step_count` steps. The clock starts at the first call, after JIT compilation."""
        self.start_clock()
        self.steps += step_count

    @property
    def seconds(self) -> float:
        if self._started_at is None:
            return self._accumulated_seconds
        return self._accumulated_seconds + (self._clock() - self._started_at)

    def compute_progress(self, steps: int, seconds: float) -> float:
        """Return the fraction of the budget, from 0 to 1, that `steps` and `seconds` would use."""
        step_fraction = steps / self._max_steps if self._max_steps else 0.0
        time_fraction = seconds / self._max_seconds if self._max_seconds else 0.0
        return min(max(step_fraction, time_fraction), 1.0)

    @property
    def progress(self) -> float:
        """The fraction of the budget that is used, from 0 to 1."""
        return self.compute_progress(self.steps, self.seconds)

    @property
    def is_exhausted(self) -> bool:
        return self.progress >= 1

    @property
    def is_out_of_time(self) -> bool:
        return self._max_seconds is not None and self.seconds >= self._max_seconds

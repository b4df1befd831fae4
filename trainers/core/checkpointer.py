"""Periodic saving, and the header of a checkpoint that is being trained."""

import time
from collections.abc import Callable

from rts_arena.agents.checkpoint import Header
from rts_arena.agents.neural.agent import NeuralAgent
from rts_arena.game.scenarios import Scenario


class Checkpointer:
    """Calls `write` on request, or when `interval_s` seconds have passed since the last call."""

    def __init__(
        self,
        write: Callable[[], None],
        interval_s: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.interval_s = interval_s
        self._write = write
        self._clock = clock
        self._saved_at = clock()

    def save(self) -> None:
        self._write()
        self._saved_at = self._clock()

    def save_if_due(self) -> bool:
        """Save if the interval has passed, and return whether a save happened."""
        is_due = self._clock() - self._saved_at > self.interval_s
        if is_due:
            self.save()
        return is_due


def build_header(
    agent: NeuralAgent, *, learner: str, scenario: Scenario, command: str, steps: int
) -> Header:
    """Return the checkpoint header of `agent`, which `command` has trained for `steps` steps."""
    return Header(
        learner=learner,
        scenario=scenario.to_config(),
        command=command,
        steps=steps,
        io_spec=agent.io_spec,
        network=agent.spec,
    )

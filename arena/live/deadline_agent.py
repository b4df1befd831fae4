"""Runs a bot in real time. A bot that misses a step's deadline takes the no-op action."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, Result, Start, Step
from rts_arena.arena.live.step_timer import StepTimer
from rts_arena.game.interface import ActionSpec, Interface
from rts_arena.game.scenarios import Scenario

_FAST_FORWARD_TIMEOUT_S = 1
_SHUTDOWN_GRACE_S = 1


class DeadlineAgent(Agent):
    """Wraps the agent of one live game, and calls it on a separate thread."""

    def __init__(self, agent: Agent, timer: StepTimer) -> None:
        self.missed_step_count = 0
        self._agent, self._timer = agent, timer
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="rts-bot")
        self._last_request: Future[NDArray[Any]] | None = None
        self._unreported_rewards = np.zeros(1, np.float32)
        """The sum of the rewards of the steps that were skipped while the agent was busy."""

    def interface(self, scenario: Scenario) -> Interface:
        return self._agent.interface(scenario)

    def start(self, starts: Sequence[Start]) -> None:
        self._agent.start(starts)

    def act(self, step: Step) -> NDArray[Any]:
        return self.request_actions(step)()

    def request_actions(self, step: Step) -> Callable[[], NDArray[Any]]:
        self._unreported_rewards = self._unreported_rewards + step.rewards
        request, is_for_this_step = self._last_request, False
        if not request or (request.done() and not request.exception()):
            request = self._last_request = self._executor.submit(
                self._agent.act, replace(step, rewards=self._unreported_rewards)
            )
            self._unreported_rewards = np.zeros(1, np.float32)
            is_for_this_step = True

        def wait_for_actions() -> NDArray[Any]:
            self._timer.wait_for_deadline()
            if self._timer.fast_forward:  # No human is playing, so the game can wait for the bot.
                wait([request], _FAST_FORWARD_TIMEOUT_S)
            # An earlier step's request has its actions discarded, but its exception raised.
            if request.done() and (is_for_this_step or request.exception()):
                return request.result()
            self.missed_step_count += 1
            return ActionSpec(size=step.masks.shape[1]).create_noop_actions(game_count=1)

        return wait_for_actions

    def finish(self, results: Sequence[Result]) -> None:
        self._executor.submit(self._agent.finish, results)

    def close(self) -> None:
        # The empty task completes after all queued calls, including `finish`.
        wait([self._executor.submit(lambda: None)], _SHUTDOWN_GRACE_S)
        self._agent.close()
        self._executor.shutdown(wait=False, cancel_futures=True)

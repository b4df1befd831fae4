"""Shares an agent between streams, merging their concurrent requests into batches."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, SequentialAgent, Step
from rts_arena.common.errors import UserError
from rts_arena.game.interface import ActionSpec
from rts_arena.game.scenarios import Scenario

_PARTIAL_REPLY_INTERVAL_S = 0.02


class _Request(NamedTuple):
    step: Step
    scenario: Scenario
    future: Future[NDArray[Any]]


class RequestBatcher:
    """Serializes access to `agent`: a thread must hold `lock` to call the agent's methods."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.lock = threading.Lock()
        self._pending_requests: deque[_Request] = deque()

    @property
    def pending_count(self) -> int:
        """The number of requests that are waiting for the agent."""
        return len(self._pending_requests)

    def iterate_actions(self, step: Step, scenario: Scenario) -> Iterator[NDArray[Any]]:
        """Yield the actions for consecutive slices of `step`. Each slice is sent as one reply."""
        if not isinstance(self.agent, SequentialAgent):
            yield self.compute_actions(step, scenario)
            return
        while len(step):
            with self.lock:
                actions = self.agent.act_within(step, _PARTIAL_REPLY_INTERVAL_S)
            step = step[len(actions) :]
            yield actions

    def compute_actions(self, step: Step, scenario: Scenario) -> NDArray[Any]:
        """Return the agent's actions for `step`.

        The thread that acquires the lock runs all pending requests for its scenario as one batch.
        It never waits for more requests, so batching adds no latency.
        """
        request = _Request(step, scenario, Future())
        self._pending_requests.append(request)
        with self.lock:
            if not request.future.done():
                pending = [self._pending_requests.popleft() for _ in range(self.pending_count)]
                self._pending_requests.extend(item for item in pending if item.scenario != scenario)
                self._run_batch([item for item in pending if item.scenario == scenario])
        return request.future.result()

    def _run_batch(self, requests: list[_Request]) -> None:
        try:
            step = Step.concatenate([request.step for request in requests])
            actions = np.asarray(self.agent.act(step))
            # This raises for a wrong shape or dtype. The arena handles out-of-range values.
            ActionSpec(step.masks.shape[1]).find_illegal_actions(actions, len(step))
        except (Exception, SystemExit) as error:  # noqa: BLE001 - re-raised in each stream
            for request in requests:
                request.future.set_exception(error)
            return
        for request in requests:
            request.future.set_result(actions[: len(request.step)])
            actions = actions[len(request.step) :]


class AgentProvider(Protocol):
    """The agents of one service."""

    def acquire_agent(self, name: str) -> AbstractContextManager[RequestBatcher]:
        """Hold the agent that `Hello.agent` names for the duration of a stream."""


class SingleAgentProvider:
    """Provides `agent` under the empty name."""

    def __init__(self, agent: Agent) -> None:
        self._batcher = RequestBatcher(agent)

    def acquire_agent(self, name: str) -> AbstractContextManager[RequestBatcher]:
        if name:
            raise UserError(
                f"this service has one agent; remove /{name[:100]} from its address", value=name
            )
        return nullcontext(self._batcher)

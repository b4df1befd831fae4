"""An agent in a running match: its handshake, its requests, and the handling of its faults."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, AgentFault, Ending, Step
from rts_arena.agents.bot import BOT_FAILED
from rts_arena.agents.factory import LaunchOptions, create_agent
from rts_arena.agents.remote.client import RemoteAgent
from rts_arena.agents.remote.launchers import FaultPolicy
from rts_arena.agents.scripted.baselines import IdleAgent
from rts_arena.agents.seat_binding import AgentBinding
from rts_arena.agents.spec import AgentSourceError, AgentSpec
from rts_arena.agents.time_control import Clock, TimeBank
from rts_arena.arena.runner.completion_queue import CompletionQueue
from rts_arena.common.errors import UserError, prefix_error
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import DecisionInput, SeatGroup
from rts_arena.game.interface import ActionSpec, Interface
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import Seeds

NO_FAULT = 0
VOID = -1
"""The fault code for a failure of the arena's own process. The game restarts, with no forfeit."""

_IN_PROCESS_POLICY = FaultPolicy(enforces_time_control=False)


class AgentResponse(NamedTuple):
    """The result of one request. The legal actions have already been passed to the environment."""

    game_indices: Indices
    faults: NDArray[np.int8]
    """[games]: NO_FAULT, VOID, or the `Ending` by which the agent forfeits."""
    decision_time_s: NDArray[np.float64] | float
    """[games], or one value for all games."""
    connection_failed: bool = False
    """Whether a single fault forfeits all of the agent's running games."""


class Participant:
    """Runs one agent's calls on a `CompletionQueue`, one call at a time.

    Requests that are enqueued during a call are merged into the next call.

    Args:
        name: The name for results and error messages.
        agent: An agent that the caller owns, or a factory. A factory is called by each `open`, and
            `release` closes its agent.
        version: The version that a registered agent must report. The handshake waits for such an
            agent, and withdraws it if it stays unavailable or reports another version. With None,
            an unavailable agent raises `UserError`.
    """

    def __init__(
        self, name: str, agent: Agent | Callable[[], Agent], version: str | None = None
    ) -> None:
        self.name = name
        self.first_fault: str | None = None
        """The description of the first fault that forfeited a game."""
        self.is_withdrawn = False
        """Whether the agent forfeits all remaining games without being called."""
        self.is_busy = False
        """Whether a call to the agent is in the completion queue."""
        self._agent_or_factory = agent
        self._expected_version = version
        self._agent: Agent | None = None
        self._remote_agent: RemoteAgent | None = None
        """The same object as `_agent` if the agent runs in another process, and otherwise None."""
        self._policy = _IN_PROCESS_POLICY
        self._time_bank: TimeBank | None = None
        self._binding: AgentBinding | None = None
        self._fault: AgentFault | None = None
        self._consecutive_failures = 0
        self._queued_requests: list[tuple[SeatGroup, Step]] = []
        self._response: AgentResponse | None = None

    @classmethod
    def from_spec(cls, spec: AgentSpec, options: LaunchOptions, clock: Clock | None = None) -> Self:
        """Return a participant that creates its agent from `spec` when it is opened."""
        return cls(spec.name, partial(create_agent, spec, options, clock), spec.version)

    @property
    def binding(self) -> AgentBinding:
        """The agent's seats. Valid from the end of the handshake until `release`."""
        assert self._binding
        return self._binding

    @property
    def is_ready(self) -> bool:
        """Whether new games can be assigned. A withdrawn agent is ready, and forfeits them."""
        return bool(self._binding and (self.is_withdrawn or not self._fault))

    @property
    def connection_failed(self) -> bool:
        """Whether the agent is withdrawn, or has a current fault that forfeits its games."""
        return self.is_withdrawn or bool(self._fault and not self._policy.voids_games)

    def open(self, env: MultiAgentVectorEnv, completion_queue: CompletionQueue) -> None:
        """Create the agent and start its handshake. `is_ready` is true once that completes."""
        self._env = env
        if self.is_withdrawn:
            self._binding = AgentBinding(IdleAgent(), env)
            return
        self._fault = None
        source = self._agent_or_factory
        try:
            agent = self._agent = source if isinstance(source, Agent) else source()
        except AgentSourceError as error:
            self._complete_handshake(AgentFault(Ending.DISCONNECT, str(error)))
            return
        if isinstance(agent, RemoteAgent):
            self._remote_agent, self._policy = agent, agent.launcher.fault_policy
            if self._policy.enforces_time_control:
                self._time_bank = TimeBank(agent.clock, env.num_envs)
        self.is_busy = True
        handshake = partial(self._perform_handshake, agent, self._remote_agent, env.scenario)
        completion_queue.submit(
            handshake, self._complete_handshake, blocking=bool(self._remote_agent)
        )

    def recover(self, completion_queue: CompletionQueue) -> None:
        """Start reconnecting after a fault, or withdraw if the policy's limit is exceeded."""
        assert self._agent
        assert self._fault
        if self._consecutive_failures > self._policy.max_consecutive_failures:
            self._withdraw(self._fault)
            return
        reconnect: Callable[[], None] = self._agent.reconnect
        if self._remote_agent:
            is_repeated_failure = self._consecutive_failures > 1
            reconnect = partial(self._remote_agent.reconnect, is_repeated_failure)
        self.is_busy = True
        completion_queue.submit(reconnect, self._complete_recovery, blocking=True)

    def assign_seats(self, game_indices: Indices, seats: Indices, seeds: Seeds) -> None:
        """Take `seats` in games that have just been reset."""
        if self._time_bank:
            self._time_bank.reset_games(game_indices)
        self.binding.assign_seats(game_indices, seats, seeds)

    def enqueue_request(self, group: SeatGroup, decision: DecisionInput) -> None:
        """Queue the request for `decision`, which `send_requests` will send."""
        self._queued_requests.append((group, self.binding.build_step(group, decision)))

    def send_requests(self, completion_queue: CompletionQueue) -> None:
        """Send the queued requests as one batch, unless a call is in progress."""
        if self.is_busy or not self._queued_requests:
            return
        groups, steps = zip(*self._queued_requests, strict=True)
        self._queued_requests, self.is_busy = [], True
        group = groups[0]
        if len(groups) > 1:
            game_indices = np.concatenate([group.game_indices for group in groups])
            group = self.binding.get_seat_group(game_indices)
        if self._fault:
            completion_queue.submit(
                lambda: None, partial(self._complete_request, group), blocking=False
            )
            return
        get_actions = self.binding.agent.request_actions(Step.concatenate(steps))
        completion_queue.submit(
            partial(_time_call, get_actions),
            partial(self._complete_request, group),
            blocking=bool(self._remote_agent),
        )

    def pop_response(self) -> AgentResponse | None:
        """Remove and return the response to the last batch, or None if it has not arrived."""
        response, self._response = self._response, None
        return response

    def record_finished_game(self) -> None:
        """Reset the failure count if the game ended without a fault."""
        if not self._fault:
            self._consecutive_failures = 0

    def release(self) -> Callable[[], None]:
        """Detach the agent, and return a function that closes it. That function may block."""
        agent = self._agent
        self._agent = self._remote_agent = self._binding = None
        return agent.close if agent and agent is not self._agent_or_factory else lambda: None

    def _perform_handshake(
        self, agent: Agent, remote_agent: RemoteAgent | None, scenario: Scenario
    ) -> Interface:
        """Return the agent's resolved interface. For a remote agent, this runs in a thread."""
        try:
            if self._expected_version is None:
                return scenario.resolve_interface(agent.interface(scenario))
            get_interface = remote_agent.wait_for_interface if remote_agent else agent.interface
            interface = get_interface(scenario)
        except UserError as error:
            raise prefix_error(self.name, error) from error
        except AgentFault as fault:
            self._raise_if_arena_failure(fault)
            raise
        if agent.version != self._expected_version:
            raise AgentFault(Ending.DISCONNECT, "the agent has changed to another version")
        try:
            return scenario.resolve_interface(interface)
        except UserError as error:
            raise AgentFault(Ending.ILLEGAL_REPLY, str(error)) from error

    def _complete_handshake(self, result: Interface | AgentFault) -> None:
        self.is_busy = False
        if isinstance(result, AgentFault):
            self._withdraw(result)
            self._binding = AgentBinding(IdleAgent(), self._env)
        else:
            assert self._agent
            self._binding = AgentBinding(self._agent, self._env, result)

    def _complete_recovery(self, fault: AgentFault | None) -> None:
        self.is_busy = False
        if fault:
            self._raise_if_arena_failure(fault)
            self._withdraw(fault)
        else:
            self._fault = None

    def _raise_if_arena_failure(self, fault: AgentFault) -> None:
        """Raise `UserError` for a failure to connect that must not count against the agent."""
        if self._policy.voids_games:
            raise UserError(f"{self.name}: {fault.detail}", source_name=self.name) from fault

    def _withdraw(self, fault: AgentFault) -> None:
        self.is_withdrawn = True
        self._fault = self._fault or fault
        self.first_fault = self.first_fault or str(self._fault)

    def _complete_request(
        self, group: SeatGroup, result: tuple[Any, float] | AgentFault | None
    ) -> None:
        """Store the response. `result` is None if an earlier fault prevented the call."""
        self.is_busy = False
        if isinstance(result, tuple):
            actions, elapsed_s = result
            try:
                self._response = self._submit_actions(group, np.asarray(actions), elapsed_s)
                return
            except UserError as error:
                result = AgentFault(Ending.ILLEGAL_REPLY, str(error))
        if result is not None:
            self._fault = result
            self._consecutive_failures += 1
        self._response = self._create_fault_response(group.game_indices)

    def _submit_actions(
        self, group: SeatGroup, actions: NDArray[Any], elapsed_s: float
    ) -> AgentResponse:
        """Submit `actions`, with illegal actions replaced by the no-op, and charge the time bank.

        Raises:
            UserError: If `actions` has the wrong shape or dtype.
        """
        game_indices, action_spec = group.game_indices, group.controller.action_spec
        is_illegal = action_spec.find_illegal_actions(actions, len(game_indices))
        if is_illegal.any():
            description = _describe_illegal_action(actions[is_illegal][0], action_spec)
            self.first_fault = self.first_fault or description
            actions = actions.copy()
            actions[is_illegal] = action_spec.noop_action
        self._env.submit_actions(group, actions)
        faults = is_illegal * np.int8(Ending.ILLEGAL_REPLY)
        if not self._remote_agent:
            return AgentResponse(game_indices, faults, elapsed_s / len(game_indices))
        decision_times_s = self._remote_agent.decision_times_s
        if self._time_bank:
            is_exhausted = self._time_bank.charge_time(game_indices, decision_times_s)
            faults[is_exhausted] = Ending.TIMEOUT
            if not self.first_fault and is_exhausted.any():
                self.first_fault = _describe_exhausted_bank(self._time_bank.clock)
        return AgentResponse(game_indices, faults, decision_times_s)

    def _create_fault_response(self, game_indices: Indices) -> AgentResponse:
        assert self._fault
        if not self.connection_failed:
            return AgentResponse(game_indices, np.full(len(game_indices), VOID, np.int8), 0)
        self.first_fault = self.first_fault or str(self._fault)
        faults = np.full(len(game_indices), self._fault.ending, np.int8)
        return AgentResponse(game_indices, faults, 0, connection_failed=True)


def _time_call[T](function: Callable[[], T]) -> tuple[T, float]:
    """Return the result of `function`, and its duration in seconds."""
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


def _describe_illegal_action(action: NDArray[Any], action_spec: ActionSpec) -> str:
    if (action == BOT_FAILED).any():
        return "illegal reply: the bot raised an error or returned an invalid value; see its output"
    if action_spec.is_discrete:
        return f"illegal reply: action {action} is not from 0 to {action_spec.size - 1}"
    return "illegal reply: an order's verb is not from 0 to 3, or a field exceeds 32 bits"


def _describe_exhausted_bank(clock: Clock) -> str:
    return (
        f"timeout: decisions of over {clock.deadline_ms:,} ms "
        f"used up a game's time bank of {clock.bank_ms:,} ms"
    )

"""`RemoteAgent`: the `Agent` interface over a `Play` stream."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, AgentFault, Ending, Result, Start, Step
from rts_arena.agents.remote import codec
from rts_arena.agents.remote.launchers import Launcher
from rts_arena.agents.remote.stream import AgentRejectedError, AgentUnavailableError, TimedStream
from rts_arena.agents.time_control import Clock, get_active_time_s
from rts_arena.common.errors import UserError
from rts_arena.game.interface import Interface
from rts_arena.game.scenarios import Scenario
from rts_arena.proto import agent_pb2 as pb

SMALL_STEP_GAME_COUNT = 16
"""The maximum number of games per message for an agent without `large_steps`."""

_MAX_OBSERVATION_BYTES = 3 * 2**20  # A gRPC server's default message limit is 4 MiB.
_RETRY_INTERVAL_S = 0.25

_logger = logging.getLogger(__name__)


class RemoteAgent(Agent):
    """An agent in another process, which `launcher` starts or connects to.

    `interface` opens the stream, so an instance plays one scenario at a time.
    """

    def __init__(self, launcher: Launcher, clock: Clock) -> None:
        if not launcher.fault_policy.enforces_time_control:
            clock = clock.model_copy(update={"start_up_ms": Clock().start_up_ms})
        self.launcher = launcher
        self.clock = clock
        self.fault: AgentFault | None = None
        """The fault that ended the current stream, if any."""
        self.decision_times_s = np.zeros(0)
        """[games]: each game's share of the response time of the last step."""
        self._start_up_s = clock.start_up_ms / 1000
        self._stream: TimedStream | None = None
        self._interface: Interface | None = None
        self._accepts_large_steps = False
        self._is_response_pending = False
        self._closed_event = threading.Event()
        self._unsent_starts: list[Start] = []
        self._unsent_results: list[Result] = []

    def interface(self, scenario: Scenario) -> Interface:
        """Perform the handshake, with no retry. If the reply is late or invalid, set `fault`.

        Raises:
            UserError: If the service is unreachable or rejects `scenario`.
        """
        self._scenario, self._interface = scenario, None
        try:
            self._perform_handshake()
        except AgentUnavailableError as fault:
            raise self.launcher.make_unavailable_error() from fault
        except AgentRejectedError as fault:
            raise UserError(fault.detail, source_name=fault.source_name) from fault
        except AgentFault as fault:
            self.fault = fault  # A protocol violation forfeits the games, and is not an error.
        return self._interface or Interface(observation=None)

    def wait_for_interface(self, scenario: Scenario) -> Interface:
        """Like `interface`, but retry as `reconnect` does, and raise any `AgentFault`."""
        self._scenario, self._interface = scenario, None
        self.reconnect()
        assert self._interface
        return self._interface

    def reconnect(self, is_repeated_failure: bool = False) -> None:
        """Open a new stream, restarting the service first if the last stream had a fault."""
        if self.fault:
            self.launcher.restart(is_repeated_failure)
        try:
            self._retry_handshake()
        except AgentFault:
            if self._closed_event.is_set() or not self.launcher.fault_policy.voids_games:
                raise
            # The shared checkpoint server may be full or unresponsive, so retry on a dedicated one.
            self.launcher.restart(is_repeated_failure=True)
            self._retry_handshake()

    def start(self, starts: Sequence[Start]) -> None:
        self._unsent_starts += starts

    def finish(self, results: Sequence[Result]) -> None:
        self._unsent_results += results

    def act(self, step: Step) -> NDArray[np.int32]:
        return self.request_actions(step)()

    def request_actions(self, step: Step) -> Callable[[], NDArray[np.int32]]:
        """Send the first chunk of `step`, and return a function that waits for all the actions.

        That function sends any remaining chunks. It may run in another thread while this thread
        calls `start` and `finish`.
        """
        stream, interface = self._stream, self._interface
        if self.fault or not stream or not interface:
            return self._raise_fault
        bytes_per_game = sum(array[0].nbytes for array in step.observation.values())
        chunk_size = max(_MAX_OBSERVATION_BYTES // max(bytes_per_game, 1), 1)
        if not self._accepts_large_steps:
            chunk_size = min(chunk_size, SMALL_STEP_GAME_COUNT)
        uses_orders = interface.actions == "orders"

        def send_chunk(message: pb.ArenaMessage, offset: int) -> None:
            chunk = step[offset : offset + chunk_size]
            codec.encode_step(message.step, chunk, interface.observation)
            stream.send(message)

        def receive_actions() -> NDArray[np.int32]:
            replies, offset, decision_times_s = [], 0, np.empty(len(step))
            try:
                while offset < len(step):
                    if offset and offset % chunk_size == 0:
                        send_chunk(pb.ArenaMessage(), offset)
                    pending_count = min(chunk_size - offset % chunk_size, len(step) - offset)
                    timeout_s = self.clock.get_response_timeout_s(
                        1 if self._accepts_large_steps else pending_count
                    )
                    replies.append(stream.receive("reply", timeout_s).reply)
                    count = codec.count_answered_games(replies[-1], uses_orders, pending_count)
                    decision_times_s[offset : offset + count] = stream.response_time_s / count
                    offset += count
                self._is_response_pending, self.decision_times_s = False, decision_times_s
                return (codec.decode_orders if uses_orders else codec.decode_actions)(replies)
            except UserError as error:
                self.fault = AgentFault(Ending.ILLEGAL_REPLY, str(error))
            except AgentFault as fault:
                self.fault = fault
            raise self.fault

        self._is_response_pending = True
        send_chunk(self._pop_game_events(), 0)
        return receive_actions

    def close_stream(self) -> None:
        """Send any remaining results and close the stream. The service keeps running."""
        stream, self._stream = self._stream, None
        if stream is None:
            return
        # An agent that has failed, or is still computing, would not read the results.
        is_responsive = not self.fault and not self._is_response_pending
        if self._unsent_results and is_responsive:
            stream.send(self._pop_game_events())
        stream.close(self.clock.get_response_timeout_s(1) if is_responsive else 0)

    def close(self) -> None:
        self._closed_event.set()
        try:
            self.close_stream()
        finally:
            self.launcher.close()

    def _perform_handshake(self) -> None:
        self.close_stream()
        self._unsent_starts, self._unsent_results, self.fault = [], [], None
        self._is_response_pending = True
        stream = self._stream = TimedStream(self.launcher.connect(self._start_up_s))
        hello = codec.encode_hello(self._scenario, self.clock, self.launcher.agent_name)
        stream.send(pb.ArenaMessage(hello=hello))
        welcome = stream.receive("welcome", self._start_up_s).welcome
        self._is_response_pending, self._accepts_large_steps = False, welcome.large_steps
        try:
            interface = codec.decode_welcome(welcome)
            version = codec.validate_version(welcome.version)
        except UserError as error:
            raise AgentFault(Ending.ILLEGAL_REPLY, str(error)) from error
        if self._interface and (interface, version) != (self._interface, self.version):
            raise AgentFault(Ending.DISCONNECT, "the agent reconnected as another version")
        self._interface, self.version = interface, version

    def _retry_handshake(self) -> None:
        """Perform the handshake, retrying an unavailable service if the fault policy allows."""
        deadline, is_first_retry = get_active_time_s() + self._start_up_s, True
        while True:
            try:
                return self._perform_handshake()
            except AgentFault as fault:
                self.fault = fault
                can_retry = (
                    isinstance(fault, AgentUnavailableError)
                    and self.launcher.fault_policy.retries_connection
                    and get_active_time_s() <= deadline
                )
                if not can_retry or self._closed_event.wait(_RETRY_INTERVAL_S):
                    raise
            if is_first_retry:
                reason = self.launcher.make_unavailable_error()
                _logger.info("Waiting up to %g s: %s", self._start_up_s, reason)
                is_first_retry = False

    def _raise_fault(self) -> NoReturn:
        raise self.fault or AgentFault(Ending.DISCONNECT, "the agent is not connected")

    def _pop_game_events(self) -> pb.ArenaMessage:
        """Move the unsent starts and results into a new `Step` message."""
        message = pb.ArenaMessage(step=pb.Step())
        codec.encode_game_events(message.step, self._unsent_starts, self._unsent_results)
        self._unsent_starts, self._unsent_results = [], []
        return message

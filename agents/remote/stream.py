"""The arena's end of a `Play` stream: sends messages, and receives them with timeouts."""

import queue
import threading
from collections.abc import Iterator
from typing import Literal, Protocol

import grpc
from google.protobuf.message import DecodeError

from rts_arena.agents.base import AgentFault, Ending
from rts_arena.agents.remote.codec import FAREWELL_STATUS_CODES, SERVICE_NAME
from rts_arena.agents.time_control import get_active_time_s
from rts_arena.common.errors import UserError
from rts_arena.proto import agent_pb2 as pb
from rts_arena.rpc.address import Address
from rts_arena.rpc.channel import MAX_MESSAGE_BYTES, open_channel

_MESSAGE_OVERHEAD_BYTES = 1024  # Counted per message, so that empty messages are limited too.
_MAX_DETAIL_LENGTH = 300
_CONNECTION_LOST = "the connection was lost"


class AgentUnavailableError(AgentFault):
    """The agent's service is unreachable. A retry may succeed."""

    def __init__(self, detail: str) -> None:
        super().__init__(Ending.DISCONNECT, detail)


class AgentRejectedError(AgentFault):
    """The agent's service failed to start, or refused the scenario or the token."""

    def __init__(self, detail: str, source_name: str = "") -> None:
        """`source_name` is the file that `detail` names, if any, as in `UserError`."""
        super().__init__(Ending.DISCONNECT, detail)
        self.source_name = source_name


class Transport(Protocol):
    """Carries the messages of one stream, whichever side opened the connection."""

    def open(self, outgoing: Iterator[pb.ArenaMessage]) -> Iterator[pb.AgentMessage]:
        """Start sending `outgoing`, and return the incoming messages."""

    def close(self) -> None: ...


class GrpcTransport:
    """A `Play` call to the agent service at `address`."""

    def __init__(self, address: Address) -> None:
        try:
            self._channel, self._metadata = open_channel(address)
        except OSError as error:
            raise AgentUnavailableError("the service is unreachable") from error
        except UserError as error:
            raise AgentRejectedError(str(error)) from error

    def open(self, outgoing: Iterator[pb.ArenaMessage]) -> Iterator[pb.AgentMessage]:
        # The generated stub would report a malformed message as status INTERNAL, which is also the
        # status of a crashed agent. Parsing here raises DecodeError instead.
        play: grpc.StreamStreamMultiCallable[pb.ArenaMessage, bytes] = self._channel.stream_stream(
            f"/{SERVICE_NAME}/Play", request_serializer=pb.ArenaMessage.SerializeToString
        )
        return map(pb.AgentMessage.FromString, play(outgoing, metadata=self._metadata))

    def close(self) -> None:
        self._channel.close()


class TimedStream:
    """Times each incoming message from the last message that was sent or received.

    A reader thread timestamps messages on arrival, so the time that the caller spends waiting for
    one agent is not charged to another.
    """

    def __init__(self, transport: Transport) -> None:
        self.response_time_s = 0.0
        """The agent's response time for the last received message."""
        self._transport = transport
        self._send_queue = queue.SimpleQueue[pb.ArenaMessage | None]()
        self._receive_queue = queue.SimpleQueue[tuple[pb.AgentMessage | AgentFault, float]]()
        self._remaining_bytes = MAX_MESSAGE_BYTES
        self._timer_start = get_active_time_s()
        self._incoming = transport.open(iter(self._send_queue.get, None))
        self._reader_thread = threading.Thread(target=self._run_reader, daemon=True)
        self._reader_thread.start()

    def send(self, message: pb.ArenaMessage) -> None:
        self._timer_start, self._remaining_bytes = get_active_time_s(), MAX_MESSAGE_BYTES
        self._send_queue.put(message)

    def receive(
        self, expected_kind: Literal["welcome", "reply"], timeout_s: float
    ) -> pb.AgentMessage:
        """Return the next message, or raise `AgentFault` if it is late, invalid or missing."""
        message, arrival_time = None, float("inf")
        while message is None:
            # The queue's timeout includes suspended time, so recompute it from the active time.
            remaining_s = self._timer_start + timeout_s - get_active_time_s()
            try:
                message, arrival_time = self._receive_queue.get(timeout=max(remaining_s, 0))
            except queue.Empty:
                if remaining_s <= 0:
                    break
        self.response_time_s, self._timer_start = arrival_time - self._timer_start, arrival_time
        if message is None or self.response_time_s > timeout_s:
            raise AgentFault(Ending.TIMEOUT, f"no response in {timeout_s:g} s")
        if isinstance(message, AgentFault):
            raise message
        if (kind := message.WhichOneof("kind")) != expected_kind:
            received = f"a {kind.title()}" if kind else "an empty message"
            detail = f"expected a {expected_kind.title()}, got {received}"
            raise AgentFault(Ending.ILLEGAL_REPLY, detail)
        if self.response_time_s < 0:
            raise AgentFault(Ending.ILLEGAL_REPLY, "the reply arrived before the request was sent")
        return message

    def close(self, timeout_s: float = 0) -> None:
        """End the outgoing messages, wait up to `timeout_s` for the agent to finish, and close."""
        self._send_queue.put(None)
        self._reader_thread.join(timeout_s)
        self._transport.close()
        # Wake any thread that is blocked in `receive`.
        self._receive_queue.put((AgentUnavailableError(_CONNECTION_LOST), 0.0))

    def _run_reader(self) -> None:
        self._receive_queue.put((self._read_messages(), 0.0))

    def _read_messages(self) -> AgentFault:
        """Queue the incoming messages, and return the reason why the stream ended."""
        try:
            for message in self._incoming:
                self._remaining_bytes -= message.ByteSize() + _MESSAGE_OVERHEAD_BYTES
                if self._remaining_bytes < 0:
                    detail = f"the replies to one request exceed {MAX_MESSAGE_BYTES // 2**20} MiB"
                    return AgentFault(Ending.ILLEGAL_REPLY, detail)
                if message.HasField("farewell"):
                    status_code = FAREWELL_STATUS_CODES.get(message.farewell.cause)
                    return _convert_status_to_fault(status_code, message.farewell.reason)
                self._receive_queue.put((message, get_active_time_s()))
        except DecodeError:
            return AgentFault(Ending.ILLEGAL_REPLY, "the message is not a valid AgentMessage")
        except grpc.RpcError as error:
            if isinstance(error, grpc.Call):
                return _convert_status_to_fault(error.code(), error.details())
            return AgentUnavailableError(_CONNECTION_LOST)  # Only a gRPC client receives a status.
        return AgentUnavailableError("the agent closed the stream")


def _convert_status_to_fault(code: grpc.StatusCode | None, reason: str | None) -> AgentFault:
    # The reason is untrusted text that may be printed to a terminal.
    characters = (reason or "")[:_MAX_DETAIL_LENGTH]
    detail = "".join(character if character.isprintable() else " " for character in characters)
    match code:
        case (
            grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.UNIMPLEMENTED | grpc.StatusCode.CANCELLED
        ):
            return AgentUnavailableError(_CONNECTION_LOST)
        case grpc.StatusCode.FAILED_PRECONDITION | grpc.StatusCode.UNAUTHENTICATED:
            return AgentRejectedError(detail)
        case grpc.StatusCode.OUT_OF_RANGE:
            return AgentFault(Ending.ILLEGAL_REPLY, detail)
    return AgentFault(Ending.DISCONNECT, detail)

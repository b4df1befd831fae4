"""Inbound bots, which connect to the arena's server instead of listening on a port.

A bot holds an `Enter` call open. To start a stream, the arena sends a ticket on that call, and the
bot makes an `Attend` call with the ticket. `grpc/bot_connector.py` is the bot's side.
"""

import queue
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rts_arena.agents.remote.launchers import Launcher
from rts_arena.agents.remote.stream import AgentUnavailableError, Transport
from rts_arena.agents.spec import InboundSpec
from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import AgentVersion
from rts_arena.proto import agent_pb2 as pb


class InboundConnection:
    """One bot's `Enter` call."""

    def __init__(self) -> None:
        self.tickets = queue.SimpleQueue[str]()
        """The tickets that the server has yet to send to the bot."""
        self.is_replaced = False
        """Whether the same version has connected again, so that this call must end."""


class _PendingStream:
    """A `Transport` that has no incoming messages until the bot makes its `Attend` call."""

    def __init__(
        self, pending_streams: dict[str, _PendingStream], connection: InboundConnection
    ) -> None:
        self.connection = connection
        self._ticket = secrets.token_hex(16)
        self._pending_streams = pending_streams
        self._incoming_iterators = queue.SimpleQueue[Iterator[pb.AgentMessage]]()

    def open(self, outgoing: Iterator[pb.ArenaMessage]) -> Iterator[pb.AgentMessage]:
        self._outgoing = outgoing
        self._pending_streams[self._ticket] = self
        self.connection.tickets.put(self._ticket)
        return self._iterate_incoming()

    def attach_call(self, incoming: Iterator[pb.AgentMessage]) -> Iterator[pb.ArenaMessage]:
        self._incoming_iterators.put(incoming)
        return self._outgoing

    def close(self) -> None:
        self._pending_streams.pop(self._ticket, None)
        self._incoming_iterators.put(iter(()))

    def _iterate_incoming(self) -> Iterator[pb.AgentMessage]:
        yield from self._incoming_iterators.get()


class InboundRegistry:
    """The connected bots by agent id, and their pending streams by ticket. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connections: dict[int, InboundConnection] = {}
        self._pending_streams: dict[str, _PendingStream] = {}

    def is_online(self, agent: AgentVersion) -> bool:
        return agent.id in self._connections

    @contextmanager
    def register_connection(self, agent: AgentVersion) -> Iterator[InboundConnection]:
        """Mark `agent` as online. This replaces its previous connection, which may be stale."""
        connection = InboundConnection()
        with self._lock:
            if previous_connection := self._connections.get(agent.id):
                previous_connection.is_replaced = True
            self._connections[agent.id] = connection
        try:
            yield connection
        finally:
            with self._lock:
                if not connection.is_replaced:
                    del self._connections[agent.id]
            for stream in list(self._pending_streams.values()):
                if stream.connection is connection:
                    stream.close()

    def request_stream(self, agent_id: int) -> Transport:
        """Return a transport that sends the bot a ticket when it is opened."""
        if not (connection := self._connections.get(agent_id)):
            raise AgentUnavailableError("the bot is not connected")
        return _PendingStream(self._pending_streams, connection)

    def attach_stream(
        self, ticket: str, incoming: Iterator[pb.AgentMessage]
    ) -> Iterator[pb.ArenaMessage]:
        """Attach an `Attend` call to the stream for `ticket`, and return the messages to send."""
        if not (stream := self._pending_streams.pop(ticket, None)):
            raise UserError("the ticket is unknown, already used or expired")
        return stream.attach_call(incoming)


class InboundLauncher(Launcher):
    """Opens streams to the bot that `spec` describes, over its connection in `registry`."""

    def __init__(self, registry: InboundRegistry, spec: InboundSpec) -> None:
        self._registry = registry
        self._spec = spec

    def connect(self, timeout_s: float) -> Transport:
        return self._registry.request_stream(self._spec.agent_id)

    def make_unavailable_error(self) -> UserError:
        name = self._spec.name
        return UserError(
            f"{name} is not connected; its author must run `rts agent connect`", source_name=name
        )

"""`rts agent connect`: the bot's side of an inbound connection. See `arena/inbound_agents.py`."""

import logging
import queue
import threading
from collections.abc import Callable
from typing import Any

from rts_arena.agents.base import Agent
from rts_arena.agents.remote.batching import AgentProvider, SingleAgentProvider
from rts_arena.agents.remote.codec import FAREWELL_STATUS_CODES, encode_welcome
from rts_arena.agents.remote.session import StreamAbortedError, handle_stream
from rts_arena.arena.grpc.client import RETRY_INTERVAL_S, ArenaClient, ArenaUnavailableError
from rts_arena.arena.grpc.codec import decode_model
from rts_arena.game.interface import Interface
from rts_arena.league.store.agents import AgentVersion
from rts_arena.proto import agent_pb2, arena_pb2

_FAREWELL_CAUSES = {code: cause for cause, code in FAREWELL_STATUS_CODES.items()}

_logger = logging.getLogger(__name__)

type _SendQueue = queue.SimpleQueue[agent_pb2.AgentMessage | None]


def connect_bot(
    client: ArenaClient,
    name: str,
    agent: Agent,
    interface: Interface,
    scenario: arena_pb2.Scenario,
    on_connected: Callable[[AgentVersion], None],
    stop_event: threading.Event,
) -> None:
    """Register `agent` as `name`, and play its matches, reconnecting after any disconnection.

    Returns after the caller sets `stop_event` and closes `client`.

    Raises:
        ArenaUnavailableError: If the first connection fails.
    """
    welcome = encode_welcome(interface, agent)
    request = arena_pb2.Entrance(name=name, scenario=scenario, welcome=welcome)
    provider = SingleAgentProvider(agent)
    has_ever_connected = False
    while not stop_event.is_set():
        was_connected = False
        try:
            with client.use_stub() as stub:
                for invitation in stub.Enter(request, metadata=client.metadata):
                    if invitation.HasField("agent"):
                        has_ever_connected = was_connected = True
                        on_connected(decode_model(AgentVersion, invitation.agent))
                        continue
                    send_queue: _SendQueue = queue.SimpleQueue()
                    metadata = *client.metadata, ("ticket", invitation.ticket)
                    call = stub.Attend(iter(send_queue.get, None), metadata=metadata)
                    threading.Thread(
                        target=_serve_call, args=(provider, call, send_queue), daemon=True
                    ).start()
        except ArenaUnavailableError:
            if not has_ever_connected:
                raise
        if was_connected and not stop_event.is_set():
            _logger.info("Lost the connection to the arena. Retrying until it is back.")
        stop_event.wait(RETRY_INTERVAL_S)


def _serve_call(provider: AgentProvider, call: Any, send_queue: _SendQueue) -> None:
    """Respond to the messages of one `Attend` call. None in `send_queue` ends the call."""
    try:
        for response in handle_stream(provider, call):
            send_queue.put(response)
    except StreamAbortedError as error:
        _logger.info("Aborted a match: %s", error.reason)
        cause = _FAREWELL_CAUSES.get(error.code, agent_pb2.Farewell.CAUSE_UNSPECIFIED)
        farewell = agent_pb2.Farewell(cause=cause, reason=error.reason)
        send_queue.put(agent_pb2.AgentMessage(farewell=farewell))
        send_queue.put(None)
        # gRPC cancels a call when it is garbage collected, which would drop the Farewell message.
        call_ended = threading.Event()
        if call.add_callback(call_ended.set):
            call_ended.wait()
    finally:
        send_queue.put(None)

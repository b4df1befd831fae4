"""The gRPC agent service, for one `Agent` or for an `AgentProvider` with several."""

import secrets
import threading
from collections.abc import Iterator

import grpc

from rts_arena.agents.base import Agent
from rts_arena.agents.remote.batching import AgentProvider, SingleAgentProvider
from rts_arena.agents.remote.codec import SERVICE_NAME
from rts_arena.agents.remote.session import StreamAbortedError, handle_stream
from rts_arena.proto import agent_pb2 as pb
from rts_arena.proto import agent_pb2_grpc
from rts_arena.rpc.address import LOOPBACK_HOST
from rts_arena.rpc.server import MAX_CONCURRENT_CALLS, RunningServer, start_server
from rts_arena.rpc.tls import TlsCredentials

TOKEN_PURPOSE = "agent"


class _AgentServicer(agent_pb2_grpc.AgentServicer):
    def __init__(self, provider: AgentProvider) -> None:
        self._provider = provider
        self._stream_semaphore = threading.Semaphore(MAX_CONCURRENT_CALLS)

    def Play(
        self, request_iterator: Iterator[pb.ArenaMessage], context: grpc.ServicerContext
    ) -> Iterator[pb.AgentMessage]:
        if not self._stream_semaphore.acquire(blocking=False):
            context.abort(
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                f"the limit of {MAX_CONCURRENT_CALLS} open streams has been reached",
            )
        try:
            yield from handle_stream(self._provider, request_iterator)
        except StreamAbortedError as error:
            context.abort(error.code, error.reason)
        finally:
            self._stream_semaphore.release()


def serve_agent(
    agent: Agent | AgentProvider,
    port: int = 0,
    host: str = LOOPBACK_HOST,
    tls_credentials: TlsCredentials | None = None,
    *,
    socket_path: str = "",
) -> RunningServer:
    """Serve `agent` in background threads. See `start_server` for the other parameters.

    With `tls_credentials`, clients must send `tls_credentials.get_token(TOKEN_PURPOSE)`.
    """
    servicer = _AgentServicer(SingleAgentProvider(agent) if isinstance(agent, Agent) else agent)
    expected_token = tls_credentials.get_token(TOKEN_PURPOSE).encode() if tls_credentials else None

    def is_token_valid(token: str) -> bool:
        return not expected_token or secrets.compare_digest(token.encode(), expected_token)

    return start_server(
        SERVICE_NAME,
        lambda server: agent_pb2_grpc.add_AgentServicer_to_server(servicer, server),
        host,
        port,
        tls_credentials=tls_credentials,
        is_token_valid=is_token_valid,
        socket_path=socket_path,
    )

"""gRPC server setup: the listener, TLS, authentication, health checks and reflection."""

import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from rts_arena.common.errors import UserError
from rts_arena.rpc.address import Address, is_loopback
from rts_arena.rpc.channel import MAX_MESSAGE_BYTES, get_bearer_token
from rts_arena.rpc.tls import TlsCredentials

MAX_CONCURRENT_CALLS = 1024
KEEPALIVE_OPTIONS = (("grpc.keepalive_time_ms", 20_000), ("grpc.http2.max_pings_without_data", 0))
"""Keepalive pings detect a dead peer, and stop routers from dropping an idle connection."""

_RESERVED_THREAD_COUNT = 16  # For health checks when MAX_CONCURRENT_CALLS streams are open.


class RunningServer(NamedTuple):
    server: grpc.Server
    address: str
    """The gRPC target, with the port that was actually bound."""

    def stop(self) -> None:
        """Cancel all calls, and wait until the server has stopped."""
        self.server.stop(grace=None).wait()


class AuthInterceptor(grpc.ServerInterceptor):
    """Rejects a call with an invalid token before reading any message. Health checks are exempt."""

    def __init__(self, is_token_valid: Callable[[str], bool]) -> None:
        self._is_token_valid = is_token_valid

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        is_health_check = handler_call_details.method == f"/{health.SERVICE_NAME}/Check"
        token = get_bearer_token(handler_call_details.invocation_metadata)
        if is_health_check or self._is_token_valid(token):
            return continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_reject_call)


def _reject_call(messages: object, context: grpc.ServicerContext) -> Any:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing, wrong or revoked")


def create_listening_socket(host: str, port: int) -> socket.socket:
    """Bind a TCP socket, or raise `UserError` with the operating system's reason."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        # Name resolution errors have a negative errno, which strerror does not know.
        error_number = getattr(error, "errno", None) or 0
        reason = os.strerror(error_number) if error_number > 0 else error
        raise _make_listen_error(Address(host, port), reason) from error


def start_server(
    service_name: str,
    add_servicer: Callable[[grpc.Server], None],
    host: str,
    port: int,
    *,
    tls_credentials: TlsCredentials | None,
    is_token_valid: Callable[[str], bool],
    max_message_bytes: int = MAX_MESSAGE_BYTES,
    socket_path: str = "",
) -> RunningServer:
    """Start a gRPC server in background threads.

    Args:
        service_name: The full protobuf name, for health checks and reflection.
        add_servicer: Adds the service to the server.
        host: A host other than loopback requires `tls_credentials` and a token.
        port: 0 selects a free port.
        tls_credentials: Enables TLS.
        is_token_valid: Receives each call's token, or "" if it has none.
        max_message_bytes: The size limit for a received message.
        socket_path: If set, listen on this Unix socket instead of `host` and `port`.
    """
    if not is_loopback(host) and (tls_credentials is None or is_token_valid("")):
        raise UserError(f"a server on {host} needs a token and TLS", value=host)
    server = grpc.server(
        ThreadPoolExecutor(MAX_CONCURRENT_CALLS + _RESERVED_THREAD_COUNT),
        interceptors=[AuthInterceptor(is_token_valid)],
        options=[
            ("grpc.max_receive_message_length", max_message_bytes),
            ("grpc.so_reuseport", 0),  # Otherwise two servers could bind one port and split calls.
            ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            *KEEPALIVE_OPTIONS,
        ],
        maximum_concurrent_rpcs=MAX_CONCURRENT_CALLS + _RESERVED_THREAD_COUNT,
    )
    add_servicer(server)
    health_servicer = health.HealthServicer()
    health_servicer.set(service_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    reflection.enable_server_reflection(
        (service_name, health.SERVICE_NAME, reflection.SERVICE_NAME), server
    )

    address = Address(host, port, socket_path=socket_path)
    if not socket_path:
        # Test the port first, because gRPC's error for a failed bind omits the reason.
        create_listening_socket(host, port).close()
    try:
        if tls_credentials:
            key_pair = tls_credentials.key, tls_credentials.certificate
            port = server.add_secure_port(address.target, grpc.ssl_server_credentials([key_pair]))
        else:
            port = server.add_insecure_port(address.target)
    except RuntimeError as error:
        raise _make_listen_error(address, error) from error
    server.start()
    return RunningServer(server, address._replace(port=port).target)


def _make_listen_error(address: Address, reason: object) -> UserError:
    return UserError(
        f"cannot listen on {address.target}: {reason}; choose another host or port",
        value=address.target,
    )

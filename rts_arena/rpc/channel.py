"""Client channels, with certificate pinning and bearer tokens."""

import ssl
from collections.abc import Sequence
from typing import Any

import grpc

from rts_arena.common.errors import UserError
from rts_arena.rpc import tls
from rts_arena.rpc.address import Address, is_loopback

MAX_MESSAGE_BYTES = 64 * 2**20

_TLS_HANDSHAKE_TIMEOUT_S = 10

type Metadata = tuple[tuple[str, str], ...]


def open_channel(
    address: Address, options: Sequence[tuple[str, Any]] = ()
) -> tuple[grpc.Channel, Metadata]:
    """Return a channel to `address`, and the metadata to send with each call.

    A token is sent over TLS only if the server's certificate matches the fingerprint in the token.
    It is sent in plaintext only to a loopback host.

    Raises:
        OSError: If `address` has a token and the server is unreachable.
        UserError: If the token is malformed or does not match the server's certificate.
    """
    options = [
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.enable_http_proxy", 0),
        ("grpc.use_local_subchannel_pool", 1),  # A new channel must not inherit a backoff delay.
        *options,
    ]
    if not address.token:
        return grpc.insecure_channel(address.target, options), ()
    expected_fingerprint = tls.get_token_fingerprint(address.token)
    metadata = (("authorization", f"Bearer {address.token}"),)
    try:
        certificate = ssl.get_server_certificate(
            (address.host, address.port), timeout=_TLS_HANDSHAKE_TIMEOUT_S
        )
    except ssl.SSLError, ConnectionResetError:
        if not is_loopback(address.host):
            raise
        return grpc.insecure_channel(address.target, options), metadata
    if tls.compute_fingerprint(certificate) != expected_fingerprint:
        raise UserError(f"the server at {address.target} is not the one that issued this token")
    options.append(("grpc.ssl_target_name_override", tls.SERVER_NAME))
    credentials = grpc.ssl_channel_credentials(certificate.encode())
    return grpc.secure_channel(address.target, credentials, options), metadata


def get_bearer_token(metadata: Any) -> str:
    """Return the token in a call's `metadata`, or "" if there is none."""
    return str(dict(metadata or ()).get("authorization", "")).removeprefix("Bearer ")

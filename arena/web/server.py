"""The web listener: uvicorn, in a background thread."""

import mimetypes
import socket
import threading
import time
from typing import Any

import uvicorn

from rts_arena.arena.authorization import Authenticator
from rts_arena.arena.service import ArenaService
from rts_arena.arena.web.app import create_app
from rts_arena.arena.web.websockets import MAX_MESSAGE_BYTES
from rts_arena.common.closeable import Closeable
from rts_arena.rpc.address import Address
from rts_arena.rpc.server import create_listening_socket
from rts_arena.rpc.tls import TlsCredentials

MAX_CONNECTIONS = 1000

_SHUTDOWN_GRACE_S = 0.1
_SHUTDOWN_TIMEOUT_S = 1
_PING_INTERVAL_S = 3  # A dropped connection pauses its game within twice this interval.


class _AbortingServer(uvicorn.Server):
    """Aborts the open connections at shutdown.

    An idle browser does not answer the TLS close notification. With only `force_exit` and the
    graceful timeout, uvicorn would wait for the answer, log an error and leave the socket open.
    """

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        connections: list[Any] = list(self.server_state.connections)
        for connection in connections:
            connection.transport.abort()
        await super().shutdown(sockets)


class WebServer(Closeable):
    """Serves the browser client at `url`. It uses HTTPS if `tls_credentials` is not None."""

    def __init__(
        self,
        service: ArenaService,
        authenticator: Authenticator,
        host: str,
        port: int,
        tls_credentials: TlsCredentials | None,
    ) -> None:
        mimetypes.add_type("text/javascript", ".js")  # The Windows registry may say text/plain.
        config = uvicorn.Config(
            create_app(service, authenticator, secure=tls_credentials is not None),
            lifespan="off",
            log_config=None,
            log_level="error",
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
            ws="websockets-sansio",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_ping_interval=_PING_INTERVAL_S,
            ws_ping_timeout=_PING_INTERVAL_S,
            ws_per_message_deflate=False,
            ssl_certfile=tls_credentials.certificate_file if tls_credentials else None,
            ssl_keyfile=tls_credentials.key_file if tls_credentials else None,
        )
        listener = create_listening_socket(host, port)
        target = Address(host, listener.getsockname()[1]).target
        self.url = f"{'https' if tls_credentials else 'http'}://{target}/"
        self._server = _AbortingServer(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), daemon=True, name="rts-web"
        )
        self._thread.start()

    def close(self) -> None:
        time.sleep(_SHUTDOWN_GRACE_S)  # Lets the players receive the final state of their games.
        self._server.should_exit = True
        self._thread.join()

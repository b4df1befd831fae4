"""`ArenaServer`: an `ArenaService` with its scheduler and its gRPC and web listeners."""

from contextlib import ExitStack
from pathlib import Path

from rts_arena.agents.remote.checkpoint_cache import DEFAULT_CACHE_MEGABYTES
from rts_arena.agents.time_control import Clock
from rts_arena.arena.authorization import DEFAULT_QUOTAS, Authenticator, Quotas
from rts_arena.arena.grpc.servicer import start_grpc_server
from rts_arena.arena.local import LocalArena
from rts_arena.arena.service import ArenaService
from rts_arena.arena.web.server import WebServer
from rts_arena.common.closeable import Closeable
from rts_arena.common.errors import UserError
from rts_arena.league.store.checkpoints import remove_stale_uploads
from rts_arena.rpc.address import LOOPBACK_HOST, is_loopback
from rts_arena.rpc.tls import TlsCredentials

_ADMIN_TOKEN_NAME = "owner"


class ArenaServer(Closeable):
    """Serves an arena from background threads until it is closed.

    Args:
        port: The gRPC port, or 0 for any free port. Only one gRPC server can use a store. With
            None, this server has no gRPC listener and plays no placement games, so it can share
            the store with another server.
        web_port: The port for browsers, 0 for any free port, or None for no web listener.
        secure: Whether to require TLS and tokens. A `host` other than loopback always does.
        home: The data directory. Defaults to `$RTS_HOME`, or the user's data directory.
        clock: The time control of entrants' tournaments and of placements.
        megabytes: The memory limit for loaded checkpoints.

    Attributes:
        arena: A `LocalArena` that calls `service` as the administrator.
        address: The gRPC listener's `host:port`, or "".
        url: The web listener's URL, or "".
        token_file: The file with the administrator's token, or None if the server has no tokens.
    """

    def __init__(
        self,
        port: int | None = 0,
        host: str = LOOPBACK_HOST,
        *,
        web_port: int | None = None,
        secure: bool = False,
        home: str | Path | None = None,
        clock: Clock | None = None,
        megabytes: float = DEFAULT_CACHE_MEGABYTES,
        quotas: Quotas = DEFAULT_QUOTAS,
    ) -> None:
        is_primary = port is not None
        self.secure = secure or not is_loopback(host)
        self.address, self.url = "", ""
        self.token_file: Path | None = None
        with ExitStack() as stack:
            service = self.service = stack.enter_context(
                ArenaService(
                    home,
                    clock=clock,
                    cache_megabytes=megabytes,
                    quotas=quotas,
                    is_primary=is_primary,
                )
            )
            self.arena, store = LocalArena(service=service), service.store
            if is_primary:
                if not stack.enter_context(store.acquire_lock("server")):
                    raise UserError(
                        f"another server is using {store.home}; set RTS_HOME to start a second one"
                    )
                remove_stale_uploads(store)

            admin_token, tls_credentials = None, None
            if is_primary or self.secure:
                credentials = TlsCredentials(store.home)
                self.token_file = credentials.get_token_file(_ADMIN_TOKEN_NAME)
                admin_token = credentials.get_token(_ADMIN_TOKEN_NAME)
                tls_credentials = credentials if self.secure else None
            authenticator = Authenticator(store, admin_token, require_token=self.secure)

            # The callbacks run in reverse order. The scheduler stops first, so that no agent is
            # charged with a fault when the listeners close its connection.
            if port is not None:
                grpc_server = start_grpc_server(service, authenticator, host, port, tls_credentials)
                stack.callback(grpc_server.stop)
                self.address = grpc_server.address
            if web_port is not None:
                web_server = WebServer(service, authenticator, host, web_port, tls_credentials)
                self.url = stack.enter_context(web_server).url
            stack.callback(service.session_manager.cancel_sessions, "the arena was stopped")
            service.scheduler.start()
            stack.callback(service.scheduler.stop)
            self._exit_stack = stack.pop_all()

    def close(self) -> None:
        self._exit_stack.close()

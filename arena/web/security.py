"""ASGI middleware that rejects cross-site requests and authenticates the token cookie."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rts_arena.arena.authorization import Authenticator, Principal
from rts_arena.rpc.address import is_loopback

TOKEN_COOKIE = "rts-token"

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def get_principal(connection: HTTPConnection) -> Principal:
    """Return the principal that `SecurityMiddleware` authenticated for `connection`."""
    principal: Principal = connection.scope["principal"]
    return principal


class SecurityMiddleware:
    """Rejects requests from other websites, and stores each client's `Principal` in the scope.

    `secure` means that the server uses HTTPS and requires tokens. Otherwise every client is the
    administrator, so the Host header must name a loopback address.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator, secure: bool) -> None:
        self._app = app
        self._authenticator = authenticator
        self._secure = secure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        if not (reason := self._find_rejection_reason(connection)):
            token = connection.cookies.get(TOKEN_COOKIE, "") if self._secure else ""
            scope["principal"] = self._authenticator.authenticate_token(token)
            await self._app(scope, receive, lambda message: send(_add_security_headers(message)))
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await JSONResponse({"error": reason}, 403)(scope, receive, send)

    def _find_rejection_reason(self, connection: HTTPConnection) -> str | None:
        headers = connection.headers
        host = headers.get("host", "")
        try:
            hostname = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            hostname = ""
        # This prevents DNS rebinding. Any port is accepted, so that SSH tunnels work.
        if not self._secure and not is_loopback(hostname):
            return "this arena accepts only requests addressed to localhost"
        expected_origin = f"{'https' if self._secure else 'http'}://{host}"
        is_cross_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if headers.get("origin", expected_origin) != expected_origin or (
            is_cross_site and connection.url.path != "/"
        ):
            return "this arena does not accept requests from other websites"
        return None


def _add_security_headers(message: Message) -> Message:
    if message["type"] == "http.response.start":
        MutableHeaders(scope=message).update(_SECURITY_HEADERS)
    return message

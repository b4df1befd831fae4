"""The Starlette application: static files, login, the JSON routes and the WebSockets."""

import json
from functools import partial

from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from rts_arena.arena.authorization import AuthenticationError, Authenticator, Principal
from rts_arena.arena.service import ArenaService
from rts_arena.arena.web.replay_export import STATIC_DIRECTORY, get_client_rules
from rts_arena.arena.web.routes import ApiHandlers, ApiRoute
from rts_arena.arena.web.security import TOKEN_COOKIE, SecurityMiddleware, get_principal
from rts_arena.arena.web.websockets import handle_live_socket, handle_watch_socket
from rts_arena.common.errors import PermissionDeniedError, UserError, convert_validation_errors
from rts_arena.game.rendering.sprite_sheet import render_sheet_png

MAX_BODY_BYTES = 16_384

_MAX_ERROR_LENGTH = 1000


class _LoginRequest(BaseModel):
    token: str


async def _parse_request[M: BaseModel](request: Request, model_type: type[M]) -> M:
    """Validate the JSON body of a POST request, or the query string of a GET request."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise UserError(f"the request body exceeds the limit of {MAX_BODY_BYTES:,} bytes")
    with convert_validation_errors():
        if request.method == "POST":
            return model_type.model_validate_json(body)
        return model_type.model_validate(dict(request.query_params))


def _create_route(service: ArenaService, route: ApiRoute) -> Route:
    def call_handler(principal: Principal, parameters: BaseModel) -> Response:
        with convert_validation_errors():
            result = route.handler(principal, parameters)
        text = json.dumps(result, separators=(",", ":"), allow_nan=False)
        return Response(text, media_type="application/json")

    async def handle_request(request: Request) -> Response:
        principal = get_principal(request)
        with service.track_request(principal):
            parameters = await _parse_request(request, route.request_type)
            return await run_in_threadpool(call_handler, principal, parameters)

    return Route(route.path, handle_request, methods=[route.method])


def _create_error_response(status_code: int, request: Request, error: Exception) -> Response:
    # Unlike JSONResponse, json.dumps escapes any lone surrogates that came from the request.
    text = json.dumps({"error": str(error)[:_MAX_ERROR_LENGTH]})
    return Response(text, status_code, media_type="application/json")


def create_app(service: ArenaService, authenticator: Authenticator, secure: bool) -> Starlette:
    """Build the application. `secure` means that it is served over HTTPS and requires tokens."""

    async def log_in(request: Request) -> Response:
        token = (await _parse_request(request, _LoginRequest)).token.strip()
        if not authenticator.authenticate_token(token).is_authenticated:
            raise PermissionDeniedError("the token is wrong or revoked")
        response = JSONResponse({})
        response.set_cookie(TOKEN_COOKIE, token, secure=secure, httponly=True, samesite="strict")
        return response

    def log_out(request: Request) -> Response:
        response = JSONResponse({})
        response.delete_cookie(TOKEN_COOKIE, secure=secure, httponly=True, samesite="strict")
        return response

    return Starlette(
        routes=[
            Route("/", lambda request: FileResponse(STATIC_DIRECTORY / "index.html")),
            Route("/rules.json", lambda request: JSONResponse(get_client_rules())),
            Route(
                "/sheet.png", lambda request: Response(render_sheet_png(), media_type="image/png")
            ),
            Mount("/static", StaticFiles(directory=STATIC_DIRECTORY)),
            Route("/api/login", log_in, methods=["POST"]),
            Route("/api/logout", log_out, methods=["POST"]),
            *(_create_route(service, route) for route in ApiHandlers(service).list_routes()),
            WebSocketRoute("/live", partial(handle_live_socket, service)),
            WebSocketRoute("/watch", partial(handle_watch_socket, service)),
        ],
        middleware=[
            Middleware(SecurityMiddleware, authenticator, secure),
            Middleware(GZipMiddleware, compresslevel=1),
        ],
        exception_handlers={
            UserError: partial(_create_error_response, 400),
            AuthenticationError: partial(_create_error_response, 401),
            PermissionDeniedError: partial(_create_error_response, 403),
        },
    )

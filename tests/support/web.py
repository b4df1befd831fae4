"""HTTP and WebSocket clients of an arena's web listener, for tests that need no browser."""

import json
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, NamedTuple

from websockets.sync.client import connect

from rts_arena.arena.authorization import ADMIN
from rts_arena.arena.live.config import LiveGameConfig
from rts_arena.arena.live.step_timer import MAX_SPEED

_RECEIVE_TIMEOUT_S = 60
_MAX_SKIPPED_MESSAGES = 20_000


class ApiResponse(NamedTuple):
    status: int
    body: Any


def call_api(server, route, body=None, *, ssl_context=None, headers=(), **query):
    """POST `body` (bytes or a JSON value) to `route`. Without a `body`, send a GET request."""
    url = f"{server.url}api/{route}?{urllib.parse.urlencode(query)}"
    data = body if isinstance(body, bytes) or body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=ssl_context)
    )
    try:
        with opener.open(urllib.request.Request(url, data, dict(headers))) as response:
            return ApiResponse(response.status, json.load(response))
    except urllib.error.HTTPError as error:
        with error:
            return ApiResponse(error.code, json.load(error))


def create_session(server, *players, local_scenario=None, **config_fields):
    """Start a paused game at top speed. A player is an agent's name or a `SeatConfig` dict."""
    seats = [{"agent": player} if isinstance(player, str) else player for player in players]
    config = LiveGameConfig.model_validate({"seats": seats, "speed": MAX_SPEED} | config_fields)
    return server.service.create_live_session(ADMIN, config, local_scenario)


class LiveClient:
    """A WebSocket connection to `session`: a player if it has a `seat_key`, or else a spectator.

    A seat key is the secret in a player's link, which grants control of one seat (player slot).
    """

    def __init__(self, server, session, *, seat_key="", **connect_kwargs):
        url = f"ws{server.url.removeprefix('http')}live?id={session.id}&key={seat_key}"
        self._connector = connect(url, proxy=None, close_timeout=0.1, **connect_kwargs)

    def __enter__(self):
        self.socket = self._connector.__enter__()
        self.first_message = json.loads(self.socket.recv(_RECEIVE_TIMEOUT_S))
        return self

    def __exit__(self, *exception_info):
        self.socket.close()

    def send_command(self, command_type, **fields):
        self.socket.send(json.dumps({"type": command_type} | fields))

    def receive_until(self, condition):
        """Return the next message for which `condition` is true."""
        for _ in range(_MAX_SKIPPED_MESSAGES):
            if condition(message := json.loads(self.socket.recv(_RECEIVE_TIMEOUT_S))):
                return message
        raise TimeoutError(f"none of {_MAX_SKIPPED_MESSAGES} messages met the condition")

    def receive_close_reason(self):
        return self.receive_until(lambda message: "close_reason" in message)["close_reason"]

    def start_game(self):
        """Resume the game once it is ready, and return the first message of the running game."""
        self.receive_until(lambda message: message["state"] == "paused")
        self.send_command("resume")
        return self.receive_until(lambda message: message["state"] == "playing")

    def resign_game(self):
        """Resign, and return the game's result."""
        self.send_command("resign")
        return self.receive_until(lambda message: message["result"])["result"]


def connect_player(server, session, *, seat, **connect_kwargs):
    """Return a `LiveClient` that sends the seat key of `seat`."""
    return LiveClient(server, session, seat_key=session.seat_keys[seat], **connect_kwargs)

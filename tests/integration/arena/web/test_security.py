"""Origin checks, authentication and authorization on the web listener.

An entrant is a user with a token from `rts token issue`. A seat key is the secret in a player's
link, which grants control of one seat (player slot) in a live game.
"""

import socket
import ssl
from functools import partial
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus

from rts_arena.arena.authorization import Principal, Quotas, Role
from rts_arena.arena.server import ArenaServer
from rts_arena.league.store.tokens import issue_token, revoke_token
from tests.support.web import LiveClient, call_api, create_session

ENTRANT_NAME = "alice"
ENTRANT_PLAYER = {"human": ENTRANT_NAME}
GUEST_PLAYER = {"human": "guest"}
"""A human who has no token."""
BOT = {"agent": "idle"}


class SecureSite:
    """A server with TLS and tokens.

    `user` selects the token that a request sends: "admin", "entrant", "invalid" or "anonymous".
    """

    def __init__(self, server):
        self.server = server
        certificate_file = server.token_file.with_name("certificate.pem")
        self.ssl_context = ssl.create_default_context(cafile=certificate_file)
        self.ssl_context.check_hostname = False
        # The threaded WebSocket client can hang if TLS 1.3 session tickets arrive while it writes.
        self.ssl_context.maximum_version = ssl.TLSVersion.TLSv1_2
        tokens = {
            "admin": server.token_file.read_text().strip(),
            "entrant": issue_token(server.arena.store, ENTRANT_NAME),
            "invalid": "x",
        }
        self._headers = {user: {"Cookie": f"rts-token={token}"} for user, token in tokens.items()}
        self._headers["anonymous"] = {}

    def call_api(self, user, route, body=None):
        headers = self._headers[user]
        return call_api(self.server, route, body, ssl_context=self.ssl_context, headers=headers)

    def create_client(self, user, session, seat_key=""):
        headers = self._headers[user]
        return LiveClient(
            self.server,
            session,
            seat_key=seat_key,
            ssl=self.ssl_context,
            additional_headers=headers,
        )

    def get_first_message(self, user, session, seat_key=""):
        with self.create_client(user, session, seat_key) as client:
            return client.first_message


@pytest.fixture
def site():
    with ArenaServer(web_port=0, secure=True, quotas=Quotas(max_requests_per_entrant=1)) as server:
        yield SecureSite(server)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({}, 200),
        ({"Host": "localhost:9999", "Origin": "http://localhost:9999"}, 200),  # an SSH tunnel
        ({"Host": "[::1]:9999"}, 200),
        # DNS rebinding: another website makes its own host name resolve to loopback.
        ({"Host": "rebound.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_request_is_accepted_only_from_same_origin(server, headers, expected_status):
    response = call_api(server, "create-game", {"seats": [GUEST_PLAYER, BOT]}, headers=headers)
    assert response.status == expected_status
    expected_session_count = 1 if expected_status == 200 else 0
    assert len(server.service.session_manager.list_sessions()) == expected_session_count


@pytest.mark.slow
def test_websocket_from_another_origin_is_rejected(server):
    session = create_session(server, "idle", "random")
    with (
        pytest.raises(InvalidStatus, match="403"),
        LiveClient(server, session, origin="http://other.example"),
    ):
        pass


@pytest.mark.parametrize("user", ["anonymous", "invalid"])
def test_api_requires_valid_token(site, user):
    assert site.call_api(user, "lobby").status == 401


def test_login_rejects_wrong_token(site):
    assert site.call_api("anonymous", "login", {"token": "x"}).status == 403


def test_close_does_not_wait_for_idle_tls_client(site, caplog):
    address = "127.0.0.1", urlsplit(site.server.url).port
    with site.ssl_context.wrap_socket(socket.create_connection(address)) as connection:
        connection.sendall(b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        site.server.close()
    assert caplog.messages == []


def test_lobby_returns_name_of_signed_in_entrant(site):
    assert site.call_api("entrant", "lobby").body["entrant"] == ENTRANT_NAME


def test_http_request_counts_against_request_quota(site):
    with site.server.service.track_request(Principal(Role.ENTRANT, ENTRANT_NAME)):
        assert site.call_api("entrant", "lobby").status == 400
    assert site.call_api("entrant", "lobby").status == 200


def test_entrant_cannot_create_bot_game_with_fog(site):
    assert site.call_api("entrant", "create-game", {"seats": [BOT, BOT], "fog": True}).status == 403


@pytest.mark.slow
def test_entrant_cannot_use_player_name_that_admin_registered(site):
    create_session(site.server, GUEST_PLAYER, BOT)
    response = site.call_api("entrant", "create-game", {"seats": [GUEST_PLAYER, BOT]})
    assert response.status == 403
    assert "guest is taken" in response.body["error"]


@pytest.mark.slow
def test_joining_game_with_fog_requires_admin_token_or_seat_key(site):
    session = create_session(site.server, GUEST_PLAYER, BOT, fog=True)
    join_game = partial(site.get_first_message, session=session)
    assert "sign in" in join_game("anonymous")["close_reason"]
    assert "fog" in join_game("entrant")["close_reason"]
    assert "hello" in join_game("admin")
    assert "hello" in join_game("anonymous", seat_key=session.seat_keys[0])


@pytest.mark.slow
def test_joining_as_invited_entrant_requires_both_seat_key_and_token(site):
    session = create_session(site.server, GUEST_PLAYER, ENTRANT_PLAYER)
    join_game = partial(site.get_first_message, session=session, seat_key=session.seat_keys[1])
    for user in ("admin", "anonymous"):
        assert f"sign in as {ENTRANT_NAME}" in join_game(user)["close_reason"]
    assert "hello" in join_game("entrant")
    assert site.get_first_message("entrant", session)["hello"]["seat"] is None


@pytest.mark.slow
def test_revoking_owner_token_ends_game_and_prevents_rematch(site):
    session_id = site.call_api("entrant", "create-game", {"seats": [ENTRANT_PLAYER, BOT]}).body[
        "id"
    ]
    session = site.server.service.session_manager.get_session(session_id)
    with site.create_client("anonymous", session, seat_key=session.seat_keys[0]) as client:
        client.start_game()
        revoke_token(site.server.arena.store, ENTRANT_NAME)
        final_message = client.receive_until(lambda message: message["state"] == "failed")
        assert "revoked" in final_message["error"]
        client.send_command("rematch")
        assert "revoked" in client.receive_close_reason()

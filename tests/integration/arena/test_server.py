"""`ArenaServer` and `ArenaClient`, over real gRPC on loopback."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from rts_arena.agents import checkpoint
from rts_arena.arena import ArenaClient, Clock, LocalArena, Plan
from rts_arena.arena.authorization import AuthenticationError, Quotas
from rts_arena.arena.grpc.client import ArenaUnavailableError
from rts_arena.arena.grpc.servicer import MAX_REQUEST_BYTES, SERVICE_NAME
from rts_arena.arena.server import ArenaServer
from rts_arena.common.errors import NameTakenError, PermissionDeniedError, UserError
from rts_arena.league.matchmaking import TARGET_MARGIN_ELO
from rts_arena.league.store.agents import get_checkpoint_path
from rts_arena.league.store.tokens import issue_token, revoke_token
from rts_arena.proto import arena_pb2 as pb
from rts_arena.rpc.tls import TlsCredentials
from tests.support.fake_agent_service import (
    DISCRETE_WELCOME,
    FULL_NOOP_ACTION,
    make_reply,
    serve_fake_agent,
)
from tests.support.files import save_noisy_checkpoint, write_bot_file, write_file
from tests.support.processes import read_json_forked, start_rts, wait_until

ENTRANT_NAME = "entrant"
LONG_MATCH = {"agents": ["random", "idle"], "games": 50_000}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(stack):
    return stack.enter_context(ArenaServer(secure=True, clock=Clock(start_up_ms=20_000)))


@pytest.fixture
def admin(stack, server):
    return stack.enter_context(ArenaClient(server.address, server.token_file.read_text()))


@pytest.fixture
def entrant(stack, server):
    return stack.enter_context(create_entrant_client(server, ENTRANT_NAME))


def create_entrant_client(server, name):
    return ArenaClient(server.address, issue_token(server.arena.store, name))


def enter_inbound_agent(stub, client):
    """Connect an inbound bot that never opens a game stream, and return its invitations."""
    invitations = stub.Enter(
        pb.Entrance(name="bot", welcome=DISCRETE_WELCOME.welcome), metadata=client.metadata
    )
    assert next(invitations).agent.online
    return invitations


@pytest.mark.slow
def test_client_results_equal_local_results(server, admin):
    report = admin.play(Plan(name="cup", agents=["random", "hunter", "idle"], games=10))
    local = server.arena
    assert report == local.get_report("cup")
    assert admin.leaderboard(payoff=True) == local.leaderboard(payoff=True)
    assert admin.games("idle", "cup", limit=7) == local.games("idle", "cup", limit=7)
    assert admin.agents() == local.agents()
    assert admin.tournaments() == local.tournaments()
    assert admin.replay(3) == local.replay(3)


def test_health_and_reflection_need_no_token_on_loopback():
    with (
        ArenaServer() as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        assert server.address.startswith("127.0.0.1:")
        request = health_pb2.HealthCheckRequest(service=SERVICE_NAME)
        response = health_pb2_grpc.HealthStub(channel).Check(request)
        assert response.status == health_pb2.HealthCheckResponse.SERVING
        assert SERVICE_NAME in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_second_grpc_server_on_one_store_is_rejected(server, home):
    with pytest.raises(UserError) as error_info:
        ArenaServer()
    assert str(home) in str(error_info.value)


def test_web_only_server_shares_store_with_grpc_server(server):
    with ArenaServer(port=None, web_port=0) as web_only:
        assert web_only.address == ""
        assert web_only.url.startswith("http://127.0.0.1:")


@pytest.mark.slow
def test_large_upload_is_stored_and_rated_in_background(server, entrant, tmp_path):
    path = tmp_path / "a.safetensors"
    header, weights = checkpoint.read_checkpoint(save_noisy_checkpoint(path, 1))
    large_header = header.model_copy(update={"command": "x" * 2 * MAX_REQUEST_BYTES})
    checkpoint.save_checkpoint(path, large_header, weights)
    agent = entrant.register("big", str(path))
    assert agent.owner == ENTRANT_NAME
    assert agent.label == "big@1"
    stored_path = get_checkpoint_path(server.arena.store, agent.fingerprint)
    assert stored_path.read_bytes() == path.read_bytes()
    assert entrant.run_placement(agent) is None

    def is_rating_converged():
        ratings = entrant.leaderboard().ratings
        return any(
            rating.name == "big" and rating.margin <= TARGET_MARGIN_ELO for rating in ratings
        )

    wait_until(is_rating_converged, timeout_s=200)


def test_unissued_token_is_rejected(server, home):
    with (
        ArenaClient(server.address, TlsCredentials(home).generate_token()) as client,
        pytest.raises(AuthenticationError),
    ):
        client.agents()


def test_client_without_token_cannot_reach_secure_server(server):
    with (
        ArenaClient(server.address) as client,
        pytest.raises(ArenaUnavailableError, match="--token"),
    ):
        client.agents()


def test_token_of_another_server_is_not_sent(server, tmp_path):
    with (
        ArenaClient(server.address, TlsCredentials(tmp_path).generate_token()) as client,
        pytest.raises(UserError, match="token") as error_info,
    ):
        client.agents()
    assert not isinstance(error_info.value, AuthenticationError)
    assert server.address in str(error_info.value)


def test_revoked_token_is_rejected(server, entrant):
    assert entrant.agents() == []
    revoke_token(server.arena.store, ENTRANT_NAME.upper())
    with pytest.raises(AuthenticationError):
        entrant.agents()


def test_revocation_disconnects_inbound_agent(server, entrant):
    def read_invitations_after_revocation():
        with entrant.use_stub() as stub:
            invitations = enter_inbound_agent(stub, entrant)
            revoke_token(server.arena.store, ENTRANT_NAME)
            list(invitations)

    with pytest.raises(AuthenticationError):
        read_invitations_after_revocation()


@pytest.mark.slow
def test_entrant_can_modify_only_own_objects(server, admin, entrant, stack, tmp_path):
    other_entrant = stack.enter_context(create_entrant_client(server, "other-entrant"))
    path = save_noisy_checkpoint(tmp_path / "a.safetensors", 1)
    entrant.register("uploaded", path, "full1v1")
    entrant.start(Plan(name="long", **LONG_MATCH))
    for forbidden_call in (
        lambda: other_entrant.register("UPLOADED", path),
        lambda: other_entrant.check_name("uploaded"),
        lambda: other_entrant.retire("uploaded"),
        lambda: other_entrant.retire("random"),
        lambda: other_entrant.cancel("long"),
        lambda: other_entrant.start(Plan(name="long", **LONG_MATCH)),
        lambda: other_entrant.start(Plan(**LONG_MATCH, deadline_ms=1)),
        lambda: other_entrant.start(Plan(**LONG_MATCH, seed=7)),
        lambda: other_entrant.start(Plan(**LONG_MATCH, map="oasis")),
    ):
        with pytest.raises(PermissionDeniedError):
            forbidden_call()
    assert entrant.cancel("long").state == "cancelled"
    assert admin.retire("uploaded")[0].retired


def test_start_suggests_agent_add_when_file_name_is_taken(server, entrant, tmp_path):
    server.arena.register("taken", "hunter", "harvest")
    path = save_noisy_checkpoint(tmp_path / "taken.safetensors", 1)
    with pytest.raises(NameTakenError, match="rts agent add") as error_info:
        entrant.start(Plan(agents=[path, "idle"]))
    assert error_info.value.value == "taken"


def test_request_fields_are_never_used_as_addresses_or_paths(admin, entrant, tmp_path):
    bot = write_bot_file(tmp_path / "a.py")
    scenario = write_file(tmp_path / "custom.yaml", "base: duel")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"grpc://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(PermissionDeniedError, match="rts agent connect"):
            entrant.register("remote", address)
        for client in (entrant, admin):
            for request in (
                pb.Plan(agents=[address, "idle"]),
                pb.Plan(agents=[bot, "idle"]),
                pb.Plan(agents=[save_noisy_checkpoint(tmp_path / "a.safetensors", 1), "idle"]),
                pb.Plan(agents=["random", "idle"], scenario=pb.Scenario(name=scenario)),
            ):
                with pytest.raises(UserError, match="unknown"), client.use_stub() as stub:
                    stub.StartTournament(request, metadata=client.metadata)
        with pytest.raises(UserError, match="address"), admin.use_stub() as stub:
            stub.RegisterAgent(
                iter([pb.Registration(name="a", address=bot)]), metadata=admin.metadata
            )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert list(tmp_path.glob("*.pid")) == []


def test_incompatible_upload_is_not_stored(server, entrant, tmp_path):
    with pytest.raises(UserError, match="10x10"):
        entrant.register("small", save_noisy_checkpoint(tmp_path / "a.safetensors", 1), "skirmish")
    assert list(server.arena.store.checkpoint_directory.iterdir()) == []


@pytest.mark.slow
def test_entrant_queue_has_default_game_limit(entrant):
    entrant.start(Plan(**LONG_MATCH))
    with pytest.raises(UserError, match="100,000"):
        entrant.start(Plan(**LONG_MATCH | {"games": 99_998}))


def test_oversized_request_is_rejected(entrant):
    with pytest.raises(UserError, match=str(MAX_REQUEST_BYTES)):
        entrant.retire("x" * MAX_REQUEST_BYTES)


def test_open_stream_counts_against_request_quota(stack):
    server = stack.enter_context(ArenaServer(quotas=Quotas(max_requests_per_entrant=1)))
    entrant = stack.enter_context(create_entrant_client(server, ENTRANT_NAME))
    with entrant.use_stub() as stub:
        invitations = enter_inbound_agent(stub, entrant)
        with pytest.raises(UserError, match="1 concurrent"):
            entrant.agents()
        invitations.cancel()


def test_server_bug_is_not_reported_as_connection_failure(server, admin, monkeypatch):
    monkeypatch.setattr(server.service, "list_tournaments", lambda *arguments: 1 / 0)
    with pytest.raises(UserError) as error_info:
        admin.tournaments()
    assert not isinstance(error_info.value, ArenaUnavailableError)
    assert error_info.value.__cause__.code() == grpc.StatusCode.INTERNAL
    assert "division" not in str(error_info.value)


def test_transport_internal_status_is_reported_as_connection_failure(server, admin, monkeypatch):
    monkeypatch.setattr(server.service, "list_tournaments", lambda *arguments: 1 / 0)
    monkeypatch.setattr("rts_arena.arena.grpc.servicer.SERVER_ERROR_TRAILER", "proxy-reset")
    with pytest.raises(ArenaUnavailableError) as error_info:
        admin.tournaments()
    assert error_info.value.__cause__.code() == grpc.StatusCode.INTERNAL


@pytest.mark.slow
def test_token_in_registered_address_is_never_shown(admin, home):
    with start_rts("agent", "serve", "hunter", "--port", 0, "--secure") as (_, first_line):
        token = (home / "secrets/agent.token").read_text().strip()
        address = first_line.split()[-1].replace("TOKEN", token)
        report = admin.play(Plan(agents=[address, "idle"], games=4))
        match_output = read_json_forked("match", address, "idle", "--games", 2)
        tournament_output = read_json_forked("tournament", address, "idle", "--games", 2)
    assert report.agents[0].wins == 4
    outputs = (
        report,
        match_output,
        tournament_output,
        admin.agents(),
        admin.games(),
        admin.replay(1),
    )
    assert token not in str(outputs)


@pytest.mark.slow
def test_watched_game_equals_stored_game(admin):
    admin.start(Plan(name="long", **LONG_MATCH, concurrent=2))
    steps = list(admin.watch("long"))
    final_step = steps[-1]
    assert final_step.over
    assert [watched.step for watched in steps] == list(range(steps[0].step, final_step.step + 1))

    def has_watched_final_state(game):
        observation = list(admin.replay(game.id).scenes(every=1000))[-1]
        return observation.keys() == final_step.observation.keys() and all(
            np.array_equal(array, final_step.observation[key]) for key, array in observation.items()
        )

    def is_stored():
        games = (game for game in admin.games(limit=1000) if game.steps == final_step.step)
        return any(map(has_watched_final_state, games))

    wait_until(is_stored)
    admin.cancel("long")
    assert list(admin.follow("long"))[-1].state == "cancelled"


@pytest.mark.slow
def test_each_inbound_bot_version_plays_and_is_rated(server, entrant, tmp_path):
    for version, statement in enumerate(["return None", "return []"], 1):
        bot = write_bot_file(tmp_path / "inbound.py", statement)
        arguments = "agent", "connect", server.address, bot, "--token", entrant.address.token
        with start_rts(*arguments) as (_, first_line):
            assert first_line.endswith(f"inbound@{version}")
            standing = entrant.play(Plan(agents=["inbound", "hunter"], games=6)).agents[0]
        assert standing.losses == 6
        assert standing.forfeits == 0
    assert {"inbound@1", "inbound@2"} <= {rating.name for rating in entrant.leaderboard().ratings}
    wait_until(lambda: not any(agent.online for agent in entrant.agents()))
    with pytest.raises(UserError, match="inbound@2 is not connected"):
        entrant.play(Plan(agents=["inbound", "hunter"]))


@pytest.mark.slow
def test_inbound_bot_exception_is_reported_on_both_sides(server, admin, tmp_path):
    source = """
    from rts_arena.agents import Agent
    from rts_arena.game import Interface
    class Broken(Agent):
        def interface(self, scenario): return Interface()
        def act(self, step): return 1 / 0
    """
    arguments = "agent", "connect", server.address, write_file(tmp_path / "broken.py", source)
    with (
        (tmp_path / "log").open("w") as log_file,
        start_rts(*arguments, "--token", admin.address.token, stderr=log_file),
    ):
        standing = admin.play(Plan(agents=["broken", "idle"], games=4)).agents[0]
    assert standing.forfeits == 4
    assert "ZeroDivisionError" in standing.fault
    assert 'broken.py", line 6' in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_illegal_replies_forfeit_only_games_of_faulty_agent(admin):
    with serve_fake_agent(
        lambda game_count: [make_reply(actions=[FULL_NOOP_ACTION] * (game_count + 1))]
    ) as address:
        report = admin.play(Plan(agents=[address, "random", "hunter"], games=10))
    assert [standing.forfeits for standing in report.agents] == [20, 0, 0]


@pytest.mark.slow
def test_restarted_server_resumes_tournament_without_forfeits(stack, tmp_path):
    def start_process(*arguments):
        return stack.enter_context(start_rts(*arguments, stderr=subprocess.DEVNULL))

    first_server, first_line = start_process("serve", "--web-port", 0, "--port", 0)
    address = first_line.split()[-1]
    start_process("agent", "connect", address, write_bot_file(tmp_path / "a.py"))
    game_counts = {}

    def restart_server_once(report):
        if 0 < report.games < 1000 and not game_counts:
            first_server.kill()
            first_server.wait()
            with LocalArena() as local:
                game_counts.update(reported=report.games, stored=local.get_report("cup").games)
            start_process("serve", "--web-port", 0, "--port", address.split(":")[1])

    plan = Plan(name="cup", agents=["a", "hunter"], games=1000, concurrent=16)
    with ArenaClient(address) as client:
        report = client.play(plan, restart_server_once)
    assert game_counts["reported"] <= game_counts["stored"]
    assert game_counts["stored"] < 1000
    assert report.games == 1000
    assert report.agents[0].forfeits == 0


@pytest.mark.slow
def test_server_plays_checkpoint_without_importing_torch():
    program = """
import sys
from rts_arena.arena import ArenaClient, Plan
from rts_arena.arena.server import ArenaServer
with ArenaServer() as server, ArenaClient(server.address) as client:
    print(client.play(Plan(agents=["ddqn", "idle"], games=2)).games, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2 False\n"

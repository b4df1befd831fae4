"""The agent service, over gRPC on loopback."""

import errno
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from rts_arena.agents import Agent, Ending, load_agent
from rts_arena.agents.remote.codec import SERVICE_NAME, encode_hello
from rts_arena.agents.remote.service import TOKEN_PURPOSE, serve_agent
from rts_arena.agents.scripted.baselines import IdleAgent
from rts_arena.arena import Clock, play_match
from rts_arena.game import Interface, Map, Outcome, Reward, UserError, load_scenario
from rts_arena.proto import agent_pb2 as pb
from rts_arena.proto.agent_pb2_grpc import AgentStub
from rts_arena.rpc import server
from rts_arena.rpc.address import Address
from rts_arena.rpc.channel import open_channel
from rts_arena.rpc.tls import TlsCredentials
from tests.support.fake_agent_service import FULL_NOOP_ACTION
from tests.support.processes import wait_until

DUEL = load_scenario("duel")
HELLO = pb.ArenaMessage(hello=encode_hello(DUEL, Clock()))


class RecordingAgent(Agent):
    """Takes the no-op action, and logs all its inputs by seat seed."""

    def __init__(self, **interface_fields):
        self._interface = Interface(**interface_fields)
        self.running_logs = {}
        self.logs = {}

    def interface(self, scenario):
        return self._interface

    def start(self, starts):
        for start in starts:
            self.running_logs[start.id] = self.logs[start.seed] = [{"seat": start.seat}]

    def act(self, step):
        arrays = {"step_index": step.numbers, "reward": step.rewards, "mask": step.masks}
        arrays |= step.observation
        for index, game_id in enumerate(step.ids.tolist()):
            self.running_logs[game_id].append({name: arrays[name][index] for name in arrays})
        return np.full(len(step), step.masks.shape[1] - 1)

    def finish(self, results):
        for result in results:
            self.running_logs.pop(result.id).append({"result": result[1:]})


def create_channel(address):
    return open_channel(Address.parse(address))[0]


def send_step(address, step):
    """Send Hello and `step` on a new stream, and return the responses."""
    with create_channel(address) as channel:
        return list(AgentStub(channel).Play(iter([HELLO, pb.ArenaMessage(step=step)])))


@pytest.mark.slow
@pytest.mark.parametrize("observation", ["planes", "units", "classic", None])
def test_remote_agent_receives_same_inputs_as_in_process(start_service, observation):
    fields = {"observation": observation, "reward": Reward(weights={"damage_taken": -0.5})}
    local_agent, remote_agent = RecordingAgent(**fields), RecordingAgent(**fields)
    play_match([local_agent, "hunter"], games=6)
    play_match([f"grpc://{start_service(remote_agent)}", "hunter"], games=6)
    assert len(local_agent.logs) == 6
    np.testing.assert_equal(remote_agent.logs, local_agent.logs)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hunter", "gadt"])
def test_concurrent_streams_are_independent(start_service, name):
    address = start_service(load_agent(name, DUEL))

    def get_step_counts(agent, seed):
        return play_match([agent, "random"], games=16, seed=seed, in_process=True).steps.tolist()

    with ThreadPoolExecutor(3) as executor:
        step_counts = list(executor.map(get_step_counts, [f"grpc://{address}"] * 3, range(3)))
    assert step_counts == [get_step_counts(name, seed) for seed in range(3)]


def test_closed_stream_abandons_running_games(start_service):
    agent = RecordingAgent(observation=None)
    responses = send_step(start_service(agent), pb.Step(starts=[pb.Start(id=1, seed=9)]))
    assert len(responses) == 2
    wait_until(lambda: not agent.running_logs)
    assert agent.logs[9][-1] == {"result": (Outcome.PLAYING, Ending.ABANDONED, 0)}


@pytest.mark.slow
def test_step_larger_than_message_limit_is_split(start_service):
    class LargeObservationAgent(RecordingAgent):
        def act(self, step):
            self.bytes_per_game = step.observation["tiles"][0].nbytes
            return np.full(len(step), FULL_NOOP_ACTION)

    agent = LargeObservationAgent(observation="classic")
    scenario = load_scenario("duel", Map(("S" + "." * 62 + "S", *["." * 64] * 63)))
    result = play_match([f"grpc://{start_service(agent)}", "hunter"], scenario, games=64)
    assert agent.bytes_per_game * 64 > 10_000_000
    assert result.steps.min() > 50
    assert not result.forfeited.any()


def test_serve_agent_defaults_to_loopback(start_service):
    assert Address.parse(start_service(IdleAgent())).host == "127.0.0.1"


@pytest.mark.parametrize("service_name", ["", SERVICE_NAME])
def test_health_check_reports_serving(start_service, service_name):
    with create_channel(start_service(IdleAgent())) as channel:
        request = health_pb2.HealthCheckRequest(service=service_name)
        response = health_pb2_grpc.HealthStub(channel).Check(request)
    assert response.status == health_pb2.HealthCheckResponse.SERVING


def test_reflection_lists_service(start_service):
    with create_channel(start_service(IdleAgent())) as channel:
        assert SERVICE_NAME in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_serve_agent_rejects_port_in_use(start_service):
    address = start_service(IdleAgent())
    with pytest.raises(UserError) as error_info:
        serve_agent(IdleAgent(), Address.parse(address).port)
    assert error_info.value.value == address
    assert error_info.value.__cause__.errno == errno.EADDRINUSE


@pytest.mark.slow
def test_service_rejects_unsupported_map(start_service):
    address = start_service(load_agent("ddqn", DUEL))
    with pytest.raises(UserError, match="10x10"):
        play_match([f"grpc://{address}", "idle"], load_scenario("duel", "oasis"))


@pytest.mark.parametrize(
    ("step", "offending_field"),
    [
        (pb.Step(ids=[1]), "game 1"),
        (pb.Step(starts=[pb.Start(id=1)] * 2), "game id"),
        (pb.Step(starts=[pb.Start(seat=2)]), "Start.seat"),
        (pb.Step(starts=[pb.Start()], ids=[0]), "numbers and rewards"),
        (pb.Step(starts=[pb.Start()], ids=[0], numbers=[0], rewards=[0]), "planes"),
    ],
)
def test_invalid_step_aborts_only_its_stream(start_service, step, offending_field):
    agent = RecordingAgent()
    address = start_service(agent)
    with pytest.raises(grpc.RpcError) as error_info:
        send_step(address, step)
    assert error_info.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert offending_field in error_info.value.details()
    assert play_match([f"grpc://{address}", "hunter"], games=1).standings[0].forfeits == 0
    wait_until(lambda: not agent.running_logs)


def test_secure_service_accepts_its_token(start_service, home):
    credentials = TlsCredentials(home)
    address = start_service(IdleAgent(), tls_credentials=credentials)
    url = f"grpc://{credentials.get_token(TOKEN_PURPOSE)}@{address}"
    standing = play_match([url, "hunter"], games=2).standings[0]
    assert standing.losses == 2
    assert standing.forfeits == 0


def test_secure_service_rejects_other_token(start_service, home):
    credentials = TlsCredentials(home)
    address = start_service(IdleAgent(), tls_credentials=credentials)
    with pytest.raises(UserError, match="token is missing, wrong or revoked"):
        play_match([f"grpc://{credentials.generate_token()}@{address}", "hunter"], games=2)


def test_missing_token_error_shows_address_format(start_service, home):
    address = start_service(IdleAgent(), tls_credentials=TlsCredentials(home))
    with pytest.raises(UserError, match="grpc://TOKEN@host:port"):
        play_match([f"grpc://{address}", "hunter"], games=2)


def test_tls_credentials_are_private(home):
    assert TlsCredentials(home).key_file.parent.stat().st_mode & 0o077 == 0


def test_serve_agent_requires_tls_off_loopback(monkeypatch):
    # The host is still loopback, so a failure of this test would expose no port.
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    with pytest.raises(UserError) as error_info:
        serve_agent(IdleAgent())
    assert error_info.value.value == "127.0.0.1"

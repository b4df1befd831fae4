"""`rts agent check`: tests an agent's conformance to `agent.proto` over gRPC."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, AgentFault, Result, Start, Step
from rts_arena.agents.factory import SUBPROCESS, create_agent
from rts_arena.agents.remote import codec
from rts_arena.agents.remote.client import RemoteAgent
from rts_arena.agents.remote.launchers import AddressLauncher, GrpcLauncher
from rts_arena.agents.remote.service import serve_agent
from rts_arena.agents.remote.stream import GrpcTransport, TimedStream
from rts_arena.agents.time_control import Clock
from rts_arena.arena.match import play_match
from rts_arena.common.errors import UserError
from rts_arena.game.rules import Verb
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import resolve_agent_spec
from rts_arena.proto import agent_pb2 as pb
from rts_arena.rpc.address import Address

_GAMES_PER_MATCH = 4

type _ActionLog = dict[tuple[int, int], Any]
"""The action or the orders for each (seat seed, step index)."""


class CheckResult(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str = ""


class _MatchLog(NamedTuple):
    actions: _ActionLog
    fault: str | None


class _RecordingClient(RemoteAgent):
    """Records the agent's actions.

    Each client numbers its games from 0, as a separate arena would. The agent therefore receives
    the same game ids on different streams, and must not confuse them.
    """

    def __init__(self, address: Address, clock: Clock, barrier: threading.Barrier | None) -> None:
        """Clients that share a `barrier` interleave their steps."""
        super().__init__(AddressLauncher(address), clock)
        self.actions: _ActionLog = {}
        self._stream_game_ids: dict[int, int] = {}
        self._id_counter = itertools.count()
        self._barrier = barrier

    def start(self, starts: Sequence[Start]) -> None:
        self._stream_game_ids.update((start.id, next(self._id_counter)) for start in starts)
        super().start([start._replace(id=self._stream_game_ids[start.id]) for start in starts])

    def finish(self, results: Sequence[Result]) -> None:
        super().finish(
            [result._replace(id=self._stream_game_ids.pop(result.id)) for result in results]
        )

    def request_actions(self, step: Step) -> Callable[[], NDArray[Any]]:
        if self._barrier:
            with suppress(threading.BrokenBarrierError):  # The other client's match has ended.
                self._barrier.wait()
        game_ids = np.array([self._stream_game_ids[game_id] for game_id in step.ids.tolist()])
        get_actions = super().request_actions(replace(step, ids=game_ids))

        def record_actions() -> NDArray[Any]:
            actions = get_actions()
            step_indices = step.numbers.tolist()
            keys = zip(step.seeds.tolist(), step_indices, strict=True)
            for key, action in zip(keys, actions, strict=True):
                # Orders are padded to the longest list in the batch. Column 0 is the verb.
                unpadded = action[action[:, 0] != Verb.NOTHING] if action.ndim else action
                self.actions[key] = unpadded.tolist()
            return actions

        return record_actions


def check_agent(name: str, scenario: Scenario, clock: Clock) -> Iterator[CheckResult]:
    """Yield the result of each check, stopping at the first failure."""
    spec = resolve_agent_spec(name, scenario)
    spec.check_compatibility(scenario)
    with ExitStack() as stack:
        agent = stack.enter_context(closing(create_agent(spec, SUBPROCESS, clock)))
        agent.interface(scenario)  # The handshake starts the agent's process, if it has one.
        if isinstance(agent, RemoteAgent) and isinstance(agent.launcher, GrpcLauncher):
            agent.close_stream()
            address = agent.launcher.get_address(clock.start_up_ms / 1000)
        else:
            server = serve_agent(agent)
            stack.callback(server.stop)
            address = Address.parse(server.address)
        for run_checks in (_check_handshake, _check_matches):
            for result in run_checks(address, scenario, clock):
                yield result
                if result.status == "failed":
                    return


def _check_handshake(address: Address, scenario: Scenario, clock: Clock) -> Iterator[CheckResult]:
    check = "answers Hello with a Welcome"
    with closing(TimedStream(GrpcTransport(address))) as stream:
        try:
            stream.send(pb.ArenaMessage(hello=codec.encode_hello(scenario, clock, address.agent)))
            welcome = stream.receive("welcome", clock.start_up_ms / 1000).welcome
            interface = scenario.resolve_interface(codec.decode_welcome(welcome))
            version = codec.validate_version(welcome.version)
            detail = f"observation {interface.observation or 'none'}, actions {interface.actions}"
            yield CheckResult(check, "ok", detail)

            hint = "set Welcome.version, so that a changed bot gets a new rating"
            yield CheckResult("reports a version", "ok" if version else "warning", version or hint)

            check = "answers a Step that has no games"
            stream.send(pb.ArenaMessage(step=pb.Step()))
            if stream.receive("reply", clock.get_response_timeout_s(1)).reply.ByteSize():
                raise UserError("the Reply must be empty")
            yield CheckResult(check, "ok")
        except (AgentFault, UserError) as error:
            yield CheckResult(check, "failed", str(error))


def _check_matches(address: Address, scenario: Scenario, clock: Clock) -> Iterator[CheckResult]:
    record_match = partial(_record_match, address, scenario, clock)

    sequential_log = record_match(seed=0, concurrent=1)
    yield _make_result("plays one game at a time", "failed", sequential_log.fault)
    batched_log = record_match(seed=0, concurrent=_GAMES_PER_MATCH)
    yield _make_result("answers batched requests", "failed", batched_log.fault)

    is_deterministic = record_match(seed=0, concurrent=1) == sequential_log
    hint = "the same games got different actions; derive all randomness from each game's seed"
    yield _make_result("is deterministic", "warning", None if is_deterministic else hint)
    if is_deterministic:
        hint = "the actions depend on which games share a message; store state by game id"
        is_independent = batched_log == sequential_log
        yield _make_result(
            "is independent of batching", "warning", None if is_independent else hint
        )

    barrier = threading.Barrier(2)
    with ThreadPoolExecutor(2) as executor:
        record_interleaved = partial(record_match, concurrent=_GAMES_PER_MATCH, barrier=barrier)
        seeds = 0, 1
        first_log, second_log = executor.map(record_interleaved, seeds)
    problem = second_log.fault or first_log.fault
    if not problem and is_deterministic and first_log != batched_log:
        problem = "another arena's games changed the actions; store state by stream and game id"
    yield _make_result("serves two arenas at once", "failed", problem)


def _record_match(
    address: Address,
    scenario: Scenario,
    clock: Clock,
    seed: int,
    concurrent: int,
    barrier: threading.Barrier | None = None,
) -> _MatchLog:
    """Play a match against `random` on a new stream."""
    with closing(_RecordingClient(address, clock, barrier)) as client:
        agents: list[str | Agent] = [client, *["random"] * (scenario.seats - 1)]
        try:
            result = play_match(
                agents, scenario, games=_GAMES_PER_MATCH, seed=seed, concurrent=concurrent
            )
        finally:
            if barrier:
                barrier.abort()
    return _MatchLog(client.actions, result.standings[0].fault)


def _make_result(
    check: str, severity: Literal["warning", "failed"], problem: str | None
) -> CheckResult:
    """Return a result with the status `severity`, or "ok" if there is no `problem`."""
    return CheckResult(check, severity, problem) if problem else CheckResult(check, "ok")

"""`ArenaClient`: the `Arena` interface to a server, over gRPC."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from rts_arena.agents.remote.codec import decode_units
from rts_arena.agents.spec import (
    BUILT_IN_NAMES,
    AddressSpec,
    AgentSpec,
    CheckpointSpec,
    get_default_scenario,
    parse_agent_spec,
)
from rts_arena.arena.authorization import AuthenticationError
from rts_arena.arena.grpc.codec import SERVER_ERROR_TRAILER, decode_model, encode_scenario
from rts_arena.arena.interface import DEFAULT_PAGE_SIZE, Arena
from rts_arena.arena.replay import Replay
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.arena.tournaments.report import Report
from rts_arena.common.errors import NameTakenError, PermissionDeniedError, UserError
from rts_arena.game.interface import Observation, get_game_observation
from rts_arena.game.scenarios import load_scenario
from rts_arena.league.agent_resolution import is_registered_name
from rts_arena.league.leaderboard import Leaderboard
from rts_arena.league.store.agents import MAX_NAME_LENGTH, AgentVersion
from rts_arena.league.store.checkpoints import read_chunks
from rts_arena.league.store.games import MAX_GAME_ID, GameSummary
from rts_arena.proto import arena_pb2 as pb
from rts_arena.proto import arena_pb2_grpc
from rts_arena.rpc.address import Address, redact_token
from rts_arena.rpc.channel import Metadata, open_channel
from rts_arena.rpc.server import KEEPALIVE_OPTIONS
from rts_arena.workers.pool import WorkerPool

RETRY_INTERVAL_S = 1.0

_REQUEST_TIMEOUT_S = 120
_RECONNECT_TIMEOUT_S = 120
_NAME_CHECK_TIMEOUT_S = 5
_UPLOAD_TIMEOUT_S = 1800

# Without `SERVER_ERROR_TRAILER`, any other status code means that the server could not be reached.
_ERROR_TYPES: dict[grpc.StatusCode, type[UserError]] = {
    grpc.StatusCode.UNAUTHENTICATED: AuthenticationError,
    grpc.StatusCode.PERMISSION_DENIED: PermissionDeniedError,
    grpc.StatusCode.INVALID_ARGUMENT: UserError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: UserError,
}

_logger = logging.getLogger(__name__)


class ArenaUnavailableError(UserError):
    """The server is not running or cannot be reached."""


class WatchedStep(NamedTuple):
    """One step of a running game."""

    players: list[str]
    """The agents' names, in seat order."""
    step: int
    """The number of finished steps."""
    over: bool
    """Whether this is the last step of the game."""
    observation: Observation
    """The `units` observation of the whole game."""


class ArenaClient(Arena):
    """A client of the server at `address`, which connects on first use.

    Args:
        address: The server's `host:port`.
        token: Defaults to the token in `address`, or else to `$RTS_TOKEN`.
    """

    def __init__(self, address: str, token: str | None = None) -> None:
        parsed_address = Address.parse(address, "host:port")
        token = token or parsed_address.token or os.environ.get("RTS_TOKEN", "")
        self.address = parsed_address._replace(token=token.strip())
        self.metadata: Metadata = ()
        """The metadata to pass with each call of the stub. `use_stub` sets it."""
        self._channel: grpc.Channel | None = None

    @property
    def server_address(self) -> str:
        return self.address.target

    @contextmanager
    def use_stub(self) -> Iterator[Any]:
        """Yield the gRPC stub, and convert the status codes of its calls to `UserError`s."""
        if not self._channel:
            try:
                self._channel, self.metadata = open_channel(self.address, KEEPALIVE_OPTIONS)
            except OSError as error:
                raise self._make_unavailable_error() from error
        try:
            yield arena_pb2_grpc.ArenaStub(self._channel)
        except grpc.RpcError as error:
            if error_type := _ERROR_TYPES.get(error.code()):
                raise error_type(error.details()) from error
            if any(item.key == SERVER_ERROR_TRAILER for item in error.trailing_metadata() or ()):
                raise UserError(error.details()) from error
            self.close()  # A new channel does not inherit the reconnection backoff.
            raise self._make_unavailable_error() from error

    def _make_unavailable_error(self) -> ArenaUnavailableError:
        token_hint = "" if self.address.token else ", or pass its token with --token or RTS_TOKEN"
        return ArenaUnavailableError(
            f"cannot reach an arena at {self.server_address}; start `rts serve`{token_hint}",
            value=self.server_address,
        )

    def _call_rpc(
        self, method: str, request: object, timeout_s: float | None = _REQUEST_TIMEOUT_S
    ) -> Any:
        with self.use_stub() as stub:
            return getattr(stub, method)(request, timeout_s, metadata=self.metadata)

    def register(
        self, name: str, agent: str | AgentSpec, scenario: str | None = None, parent: str = ""
    ) -> AgentVersion:
        # This call has a short timeout, so an unresponsive server is detected before the upload.
        self.check_name(name)
        first_message = pb.Registration(
            name=name, scenario=encode_scenario(scenario), parent=parent
        )
        if isinstance(agent, str):
            # The scenario only selects among the checkpoints that are bundled under one name.
            if scenario and agent.lower() in BUILT_IN_NAMES:
                agent = parse_agent_spec(agent, load_scenario(scenario))
            else:
                agent = parse_agent_spec(agent, get_default_scenario(agent))
        chunks: Iterable[bytes] = ()
        if isinstance(agent, AddressSpec):
            first_message.address = agent.source
        elif isinstance(agent, CheckpointSpec):
            chunks = read_chunks(agent.content)
        else:
            raise UserError(
                f"an arena does not run uploaded code; run {agent.name} on this machine with "
                f"`rts agent connect {self.server_address} {agent.name}`",
                value=agent.name,
            )

        def generate_messages() -> Iterator[pb.Registration]:
            yield first_message
            yield from (pb.Registration(chunk=chunk) for chunk in chunks)

        response = self._call_rpc("RegisterAgent", generate_messages(), _UPLOAD_TIMEOUT_S)
        return decode_model(AgentVersion, response)

    def check_name(self, name: str) -> None:
        try:
            self._call_rpc("CheckName", pb.AgentName(agent=name), _NAME_CHECK_TIMEOUT_S)
        except AuthenticationError:
            raise
        except PermissionDeniedError as error:  # CheckName denies only a name that is taken.
            raise NameTakenError(error, value=name) from error

    def run_placement(self, agent: AgentVersion) -> None:
        return None

    def agents(self, retired: bool = False) -> list[AgentVersion]:
        response = self._call_rpc("ListAgents", pb.ListAgentsRequest(retired=retired))
        return [decode_model(AgentVersion, message) for message in response.agents]

    def retire(self, agent: str) -> list[AgentVersion]:
        response = self._call_rpc("RetireAgent", pb.AgentName(agent=agent))
        return [decode_model(AgentVersion, message) for message in response.agents]

    def start(self, plan: Plan) -> Report:
        """Queue a tournament without waiting for it. Files and addresses are registered first."""
        fields = plan.model_dump(exclude_unset=True, exclude={"version", "scenario", "map"})
        fields["agents"] = [self._ensure_registered(agent) for agent in plan.agents]
        request = pb.Plan(**fields, scenario=encode_scenario(plan.scenario, plan.map))
        return decode_model(Report, self._call_rpc("StartTournament", request, timeout_s=None))

    def _ensure_registered(self, agent: str) -> str:
        """Return a name that the server knows for `agent`, registering a file or an address."""
        if agent.lower() in BUILT_IN_NAMES or is_registered_name(agent):
            return agent
        stem = redact_token(agent).partition("://")[2] or Path(agent).stem
        name = re.sub(r"[^\w-]", "-", stem).strip("-_")[:MAX_NAME_LENGTH]
        try:
            return self.register(name, agent).label
        except NameTakenError as error:
            raise NameTakenError(
                f"the name {name} is taken; register the agent under another name with "
                f"`rts agent add NAME {redact_token(agent)}`, and use that name",
                value=name,
            ) from error

    def play(
        self,
        plan: Plan,
        on_progress: Callable[[Report], None] = lambda report: None,
        worker_pool: WorkerPool | None = None,
    ) -> Report:
        report = self.start(plan)
        on_progress(report)
        reports = self.follow(report.name)
        for report in reports:
            on_progress(report)
        if report.state == "failed":
            raise UserError(report.error)
        return report

    def follow(self, name: str) -> Iterator[Report]:
        """See `Arena.follow`. If the server restarts, this reconnects for up to two minutes."""
        last_response_at, is_reconnecting = None, False
        while True:
            try:
                with self.use_stub() as stub:
                    request = pb.TournamentName(name=name)
                    for message in stub.FollowTournament(request, metadata=self.metadata):
                        last_response_at, is_reconnecting = time.monotonic(), False
                        yield decode_model(Report, message)
                return
            except ArenaUnavailableError:
                if (
                    last_response_at is None
                    or time.monotonic() - last_response_at > _RECONNECT_TIMEOUT_S
                ):
                    raise
                if not is_reconnecting:
                    _logger.info(
                        "Lost the connection to the arena. Retrying for up to %d s.",
                        _RECONNECT_TIMEOUT_S,
                    )
                is_reconnecting = True
                time.sleep(RETRY_INTERVAL_S)

    def cancel(self, name: str) -> Report:
        return decode_model(
            Report, self._call_rpc("CancelTournament", pb.TournamentName(name=name))
        )

    def tournaments(self, limit: int = DEFAULT_PAGE_SIZE) -> list[Report]:
        response = self._call_rpc("ListTournaments", pb.ListTournamentsRequest(limit=limit))
        return [decode_model(Report, message) for message in response.reports]

    def watch(self, tournament: str) -> Iterator[WatchedStep]:
        """Yield the steps of one running game of `tournament`, until that game ends."""
        with self.use_stub() as stub:
            for frame in stub.WatchGame(pb.TournamentName(name=tournament), metadata=self.metadata):
                observation = get_game_observation(decode_units(frame.units), 0)
                yield WatchedStep(list(frame.players), frame.step, frame.over, observation)

    def games(
        self, agent: str = "", tournament: str = "", limit: int = DEFAULT_PAGE_SIZE, before: int = 0
    ) -> list[GameSummary]:
        request = pb.ListGamesRequest(
            agent=agent, tournament=tournament, limit=limit, before=before
        )
        response = self._call_rpc("ListGames", request)
        return [decode_model(GameSummary, message) for message in response.games]

    def replay(self, game: int) -> Replay:
        return Replay.parse(
            self._call_rpc("GetReplay", pb.GameId(game=min(game, MAX_GAME_ID))).json
        )

    def get_checkpoint_specs(self, game_id: int) -> dict[int, AgentSpec]:
        return {}

    def leaderboard(
        self,
        scenario: str = "",
        map: str | None = None,
        *,
        tournament: str = "",
        top: int = 0,
        payoff: bool = False,
    ) -> Leaderboard:
        request = pb.LeaderboardRequest(
            scenario=encode_scenario(scenario, map), tournament=tournament, top=top, payoff=payoff
        )
        return decode_model(Leaderboard, self._call_rpc("GetLeaderboard", request))

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()

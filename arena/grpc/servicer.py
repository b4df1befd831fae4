"""The gRPC adapter: each RPC of `arena.proto` converts its messages and calls `ArenaService`."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from rts_arena.agents.remote import codec as agent_codec
from rts_arena.arena.authorization import AuthenticationError, Authenticator, Principal
from rts_arena.arena.grpc.codec import (
    SERVER_ERROR_TRAILER,
    decode_fields,
    decode_scenario,
    encode_model,
)
from rts_arena.arena.interface import DEFAULT_PAGE_SIZE
from rts_arena.arena.service import ArenaService
from rts_arena.common.errors import PermissionDeniedError, UserError
from rts_arena.proto import agent_pb2, arena_pb2_grpc
from rts_arena.proto import arena_pb2 as pb
from rts_arena.rpc.channel import get_bearer_token
from rts_arena.rpc.server import RunningServer, start_server
from rts_arena.rpc.tls import TlsCredentials

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Arena"].full_name
MAX_REQUEST_BYTES = 4 * 2**20

_POLL_INTERVAL_S = 0.25
_MAX_ERROR_LENGTH = 1000


def start_grpc_server(
    service: ArenaService,
    authenticator: Authenticator,
    host: str,
    port: int,
    tls_credentials: TlsCredentials | None,
) -> RunningServer:
    servicer: Any = ArenaServicer(service, authenticator)
    return start_server(
        SERVICE_NAME,
        functools.partial(arena_pb2_grpc.add_ArenaServicer_to_server, servicer),
        host,
        port,
        tls_credentials=tls_credentials,
        is_token_valid=lambda token: authenticator.authenticate_token(token).is_authenticated,
        max_message_bytes=MAX_REQUEST_BYTES,
    )


def _get_status_code(error: UserError) -> grpc.StatusCode:
    if isinstance(error, AuthenticationError):
        return grpc.StatusCode.UNAUTHENTICATED
    if isinstance(error, PermissionDeniedError):
        return grpc.StatusCode.PERMISSION_DENIED
    return grpc.StatusCode.INVALID_ARGUMENT


def _rpc(method: Callable[..., Any]) -> Any:
    """Adapt `method(self, request, principal, context)` to the signature that gRPC calls."""

    def handle_unary(self: ArenaServicer, request: Any, context: grpc.ServicerContext) -> Any:
        with self.handle_call(context) as principal:
            return method(self, request, principal, context)

    def handle_stream(self: ArenaServicer, request: Any, context: grpc.ServicerContext) -> Any:
        with self.handle_call(context) as principal:
            yield from method(self, request, principal, context)

    handler = handle_stream if inspect.isgeneratorfunction(method) else handle_unary
    return functools.wraps(method)(handler)


class ArenaServicer:
    """Implements the `Arena` gRPC service. Each `@_rpc` method is named after its RPC."""

    def __init__(self, service: ArenaService, authenticator: Authenticator) -> None:
        self._service = service
        self._authenticator = authenticator

    def _authenticate_call(self, context: grpc.ServicerContext) -> Principal:
        return self._authenticator.authenticate_token(
            get_bearer_token(context.invocation_metadata())
        )

    @contextmanager
    def handle_call(self, context: grpc.ServicerContext) -> Iterator[Principal]:
        """Yield the principal of a call, and convert its exceptions to status codes."""
        try:
            principal = self._authenticate_call(context)
            with self._service.track_request(principal):
                yield principal
        except UserError as error:
            context.abort(_get_status_code(error), str(error)[:_MAX_ERROR_LENGTH])
        except Exception:
            # gRPC's default, UNKNOWN, is also the status of some connection failures.
            context.set_code(grpc.StatusCode.INTERNAL)
            context.set_trailing_metadata(((SERVER_ERROR_TRAILER, "1"),))
            context.set_details("the arena had an internal error; see its log")
            raise

    @_rpc
    def RegisterAgent(
        self, messages: Iterator[pb.Registration], principal: Principal, _: object
    ) -> pb.Agent:
        first_message = next(messages, pb.Registration())
        scenario = decode_scenario(first_message.scenario)
        if first_message.address:
            agent = self._service.register_address(
                principal, first_message.name, first_message.address, scenario, first_message.parent
            )
        else:
            chunks = (message.chunk for message in itertools.chain([first_message], messages))
            agent = self._service.upload_checkpoint(
                principal, first_message.name, chunks, scenario, first_message.parent
            )
        return encode_model(pb.Agent, agent)

    @_rpc
    def CheckName(self, request: pb.AgentName, principal: Principal, _: object) -> pb.AgentName:
        self._service.check_agent_name(principal, request.agent)
        return request

    @_rpc
    def ListAgents(
        self, request: pb.ListAgentsRequest, principal: Principal, _: object
    ) -> pb.Agents:
        agents = self._service.list_agents(principal, include_retired=request.retired)
        return pb.Agents(agents=[encode_model(pb.Agent, agent) for agent in agents])

    @_rpc
    def RetireAgent(self, request: pb.AgentName, principal: Principal, _: object) -> pb.Agents:
        agents = self._service.retire_agent(principal, request.agent)
        return pb.Agents(agents=[encode_model(pb.Agent, agent) for agent in agents])

    @_rpc
    def StartTournament(self, request: pb.Plan, principal: Principal, _: object) -> pb.Report:
        plan_fields = decode_fields(request)
        plan_fields.pop("scenario", None)
        scenario = decode_scenario(request.scenario)
        return encode_model(
            pb.Report, self._service.queue_tournament(principal, plan_fields, scenario)
        )

    @_rpc
    def FollowTournament(
        self, request: pb.TournamentName, principal: Principal, _: object
    ) -> Iterator[pb.Report]:
        for report in self._service.follow_tournament(principal, request.name):
            yield encode_model(pb.Report, report)

    @_rpc
    def CancelTournament(
        self, request: pb.TournamentName, principal: Principal, _: object
    ) -> pb.Report:
        return encode_model(pb.Report, self._service.cancel_tournament(principal, request.name))

    @_rpc
    def ListTournaments(
        self, request: pb.ListTournamentsRequest, principal: Principal, _: object
    ) -> pb.Reports:
        reports = self._service.list_tournaments(principal, request.limit or DEFAULT_PAGE_SIZE)
        return pb.Reports(reports=[encode_model(pb.Report, report) for report in reports])

    @_rpc
    def WatchGame(
        self, request: pb.TournamentName, principal: Principal, context: grpc.ServicerContext
    ) -> Iterator[pb.Frame]:
        with self._service.watch_tournament(principal, request.name) as feed:
            while context.is_active() and not feed.is_finished:
                for frame in feed.read_frames(_POLL_INTERVAL_S):
                    message = pb.Frame(
                        players=feed.get_player_names(frame), step=frame.step, over=frame.is_final
                    )
                    agent_codec.encode_observation(message.units, frame.units)
                    yield message

    @_rpc
    def ListGames(self, request: pb.ListGamesRequest, principal: Principal, _: object) -> pb.Games:
        games = self._service.list_games(
            principal,
            request.limit or DEFAULT_PAGE_SIZE,
            before_id=request.before,
            agent=request.agent,
            tournament=request.tournament,
        )
        return pb.Games(games=[encode_model(pb.Game, game) for game in games])

    @_rpc
    def GetReplay(self, request: pb.GameId, principal: Principal, _: object) -> pb.Replay:
        return pb.Replay(json=self._service.get_replay(principal, request.game).model_dump_json())

    @_rpc
    def GetLeaderboard(
        self, request: pb.LeaderboardRequest, principal: Principal, _: object
    ) -> pb.Leaderboard:
        leaderboard = self._service.get_leaderboard(
            principal,
            decode_scenario(request.scenario),
            tournament=request.tournament,
            top=request.top,
            payoff=request.payoff,
        )
        return encode_model(pb.Leaderboard, leaderboard)

    @_rpc
    def Enter(
        self, request: pb.Entrance, principal: Principal, context: grpc.ServicerContext
    ) -> Iterator[pb.Invitation]:
        with self._service.connect_inbound_agent(
            principal,
            request.name,
            agent_codec.validate_version(request.welcome.version),
            agent_codec.decode_welcome(request.welcome),
            decode_scenario(request.scenario),
        ) as (agent, connection):
            yield pb.Invitation(agent=encode_model(pb.Agent, agent))
            while context.is_active():
                # Authenticating before every poll makes a revocation take effect immediately.
                principal = self._authenticate_call(context)
                if ticket := self._service.poll_inbound_ticket(
                    principal, agent, connection, _POLL_INTERVAL_S
                ):
                    yield pb.Invitation(ticket=ticket)

    @_rpc
    def Attend(
        self,
        messages: Iterator[agent_pb2.AgentMessage],
        principal: Principal,
        context: grpc.ServicerContext,
    ) -> Iterator[agent_pb2.ArenaMessage]:
        ticket = dict[str, Any](context.invocation_metadata()).get("ticket", "")
        yield from self._service.attach_inbound_stream(principal, ticket, messages)

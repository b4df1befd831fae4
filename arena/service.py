"""`ArenaService`: every operation of an arena, with its authorization and quotas.

`LocalArena`, the gRPC servicer and the web routes are adapters that convert arguments and call it.
To add an operation, write a method here that takes a `Principal` and is decorated with
`@_authenticated`. To offer it as an RPC, declare it in `proto/arena.proto`, run `make stubs`, and
add it to `grpc/servicer.py`, `grpc/client.py`, `interface.py` and `local.py`.
"""

import functools
import queue
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Concatenate

from rts_arena.agents.checkpoint import Header
from rts_arena.agents.remote.checkpoint_cache import DEFAULT_CACHE_MEGABYTES
from rts_arena.agents.spec import AgentSpec
from rts_arena.agents.time_control import Clock
from rts_arena.arena.agent_manager import AgentManager
from rts_arena.arena.authorization import (
    DEFAULT_QUOTAS,
    Principal,
    QuotaEnforcer,
    Quotas,
    require_admin,
    require_authentication,
    require_ownership,
    require_spectator_access,
)
from rts_arena.arena.inbound_agents import InboundConnection, InboundRegistry
from rts_arena.arena.live.commands import ClientCommand, RematchCommand
from rts_arena.arena.live.config import LiveGameConfig, MapSelection, configure_live_scenario
from rts_arena.arena.live.manager import LiveSessionManager, SessionAccess
from rts_arena.arena.live.opponents import Opponent, list_opponents
from rts_arena.arena.live.session import LiveSession
from rts_arena.arena.registration import AgentRegistry, resolve_rating_scenario
from rts_arena.arena.replay import Replay
from rts_arena.arena.tournaments import placement_games, runner
from rts_arena.arena.tournaments.feed import GameFeed
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.arena.tournaments.report import Report, build_full_report, build_summary_report
from rts_arena.arena.tournaments.scheduler import (
    JobScheduler,
    JobSource,
    list_placement_jobs,
    list_tournament_jobs,
)
from rts_arena.arena.tournaments.spectators import SpectatorHub
from rts_arena.arena.tournaments.submission import submit_tournament
from rts_arena.common.closeable import Closeable
from rts_arena.common.errors import PermissionDeniedError, UserError, convert_validation_errors
from rts_arena.game.interface import Interface
from rts_arena.game.scenarios import Scenario, get_built_in_scenarios, load_scenario
from rts_arena.league.agent_resolution import get_checkpoint_spec
from rts_arena.league.history import AgentProfile, build_agent_profile
from rts_arena.league.leaderboard import Leaderboard, Rating, compute_leaderboard
from rts_arena.league.store import agents, games, scenarios, tournaments
from rts_arena.league.store.agents import AgentIdentity, AgentVersion
from rts_arena.league.store.checkpoints import store_checkpoint
from rts_arena.league.store.database import Store
from rts_arena.league.store.games import GameSummary
from rts_arena.league.store.placement_queue import list_queued_placements
from rts_arena.proto import agent_pb2
from rts_arena.rpc.address import SCHEME, Address
from rts_arena.workers.pool import WorkerPool

MAX_PAGE_SIZE = 1000

_ADMIN_ONLY_PLAN_FIELDS = ("seed", "concurrent", *Clock.model_fields)

type ScenarioReference = Scenario | str | None
"""A scenario, the label of a built-in or stored one, or None for the operation's default."""

type _Operation[**P, R] = Callable[Concatenate[ArenaService, Principal, P], R]


def _authenticated[**P, R](method: _Operation[P, R]) -> _Operation[P, R]:
    """Make `method` raise `AuthenticationError` for an anonymous principal."""

    @functools.wraps(method)
    def wrapper(
        self: ArenaService, principal: Principal, /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        require_authentication(principal)
        return method(self, principal, *args, **kwargs)

    return wrapper


def _validate_page_size(limit: int) -> None:
    if not 1 <= limit <= MAX_PAGE_SIZE:
        raise UserError(f"limit must be from 1 to {MAX_PAGE_SIZE:,}, got {limit}", value=limit)


class ArenaService(Closeable):
    """The operations on one store. All methods are thread-safe.

    Args:
        home: The data directory. Defaults to `$RTS_HOME`, or the user's data directory.
        clock: The time control of placements, and the default for queued tournaments.
        cache_megabytes: The memory limit for loaded checkpoints.
        is_primary: Whether this service accepts inbound agents and schedules placements. Only one
            process per store may do so.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        *,
        clock: Clock | None = None,
        cache_megabytes: float = DEFAULT_CACHE_MEGABYTES,
        quotas: Quotas = DEFAULT_QUOTAS,
        is_primary: bool = False,
    ) -> None:
        self.store = Store(home)
        self._clock = clock or Clock()
        self._inbound = InboundRegistry()
        self.agent_manager = AgentManager(
            self.store, cache_megabytes, self._inbound if is_primary else None
        )
        self.session_manager = LiveSessionManager(self.agent_manager, quotas)
        self._quota_enforcer = QuotaEnforcer(self.store, quotas)
        self._registry = AgentRegistry(self.store, self._quota_enforcer)
        self._spectator_hub = SpectatorHub()
        job_arguments = self.agent_manager, self._spectator_hub, quotas
        job_sources: list[JobSource] = [partial(list_tournament_jobs, *job_arguments)]
        if is_primary:
            job_sources.append(partial(list_placement_jobs, *job_arguments, self._clock))
        self.scheduler = JobScheduler(job_sources, quotas.max_running_jobs)
        """Plays the queued tournaments and placements. `ArenaServer` starts and stops it."""

    def close(self) -> None:
        self.agent_manager.close()
        self.store.close()

    @_authenticated
    def track_request(self, principal: Principal) -> AbstractContextManager[None]:
        """Count a network request against the concurrency quota until the context exits."""
        return self._quota_enforcer.track_request(principal)

    # Scenarios

    @_authenticated
    def get_scenario(self, principal: Principal, label: str) -> Scenario:
        """Return a built-in or stored scenario."""
        return scenarios.get_scenario_by_label(self.store, label)

    @_authenticated
    def list_multiplayer_scenarios(self, principal: Principal) -> dict[str, Scenario]:
        """Return, by label, the built-in multiplayer scenarios and those that have rated games."""
        built_in = [
            name for name, scenario in get_built_in_scenarios().items() if scenario.seats > 1
        ]
        labels = dict.fromkeys([*built_in, *scenarios.list_played_scenarios(self.store)])
        return {label: self.get_scenario(principal, label) for label in labels}

    def _authorize_scenario(
        self, principal: Principal, scenario: ScenarioReference
    ) -> Scenario | None:
        """Resolve a scenario that an operation will store. Only the admin can add scenarios."""
        if isinstance(scenario, str):
            return self.get_scenario(principal, scenario)
        if (
            scenario
            and not principal.is_admin
            and not scenarios.is_known_scenario(self.store, scenario)
        ):
            require_admin(principal, "add a new scenario or map")
        return scenario

    # Agents

    @_authenticated
    def check_agent_name(self, principal: Principal, name: str) -> None:
        """Raise `UserError` unless `principal` can register an agent called `name`."""
        agents.check_name_available(self.store, name, principal.to_owner())

    @_authenticated
    def register_local_agent(
        self,
        principal: Principal,
        name: str,
        agent: str | AgentSpec,
        scenario: Scenario | None = None,
        parent: str = "",
    ) -> AgentVersion:
        """Register a built-in agent, a file on this machine, an address or a registered version."""
        require_admin(principal, "register an agent that the arena loads or connects to")
        self.check_agent_name(principal, name)
        spec, handshake_scenario = self._registry.resolve_source(agent, scenario)
        identity = self.agent_manager.inspect_agent(spec, handshake_scenario, self._clock)
        return self._register_agent(principal, name, identity, scenario, parent)

    @_authenticated
    def register_address(
        self,
        principal: Principal,
        name: str,
        address: str,
        scenario: ScenarioReference = None,
        parent: str = "",
    ) -> AgentVersion:
        """Register the agent service at `address`, which is never interpreted as a file name."""
        require_admin(principal, "register an address", "use `rts agent connect`")
        Address.parse(address)
        address = SCHEME + address.strip().split("://")[-1]
        rating_scenario = self._authorize_scenario(principal, scenario)
        return self.register_local_agent(principal, name, address, rating_scenario, parent)

    @_authenticated
    def upload_checkpoint(
        self,
        principal: Principal,
        name: str,
        chunks: Iterable[bytes],
        scenario: ScenarioReference = None,
        parent: str = "",
    ) -> AgentVersion:
        """Register the checkpoint in `chunks`, after checking the other arguments."""
        self.check_agent_name(principal, name)
        rating_scenario = self._authorize_scenario(principal, scenario)
        if parent:
            agents.get_agent(self.store, parent, include_retired=True)

        def validate_header(header: Header) -> None:
            """Reject a checkpoint that cannot play its rating scenario, before it is stored."""
            resolve_rating_scenario(rating_scenario, header)

        with self._quota_enforcer.track_upload(principal):
            identity = store_checkpoint(
                self.store,
                chunks,
                validate_header=validate_header,
                check_capacity=partial(self._quota_enforcer.check_storage, principal),
            )
        return self._register_agent(principal, name, identity, rating_scenario, parent)

    def _register_agent(
        self,
        principal: Principal,
        name: str,
        identity: AgentIdentity,
        scenario: Scenario | None,
        parent: str,
    ) -> AgentVersion:
        agent = self._registry.register_agent(principal, name, identity, scenario, parent)
        self.scheduler.wake()
        return agent

    @_authenticated
    @contextmanager
    def connect_inbound_agent(
        self,
        principal: Principal,
        name: str,
        version: str,
        interface: Interface,
        scenario: ScenarioReference = None,
    ) -> Iterator[tuple[AgentVersion, InboundConnection]]:
        """Register an agent that connects to the arena. It is online until the context exits."""
        rating_scenario = self._authorize_scenario(principal, scenario) or load_scenario("duel")
        interface = rating_scenario.resolve_interface(interface)
        identity = AgentIdentity("connected", version, source="", interface=interface)
        agent = self._registry.register_agent(principal, name, identity, rating_scenario)
        with self._inbound.register_connection(agent) as connection:
            self.scheduler.wake()
            agent.online = True
            yield agent, connection

    @_authenticated
    def poll_inbound_ticket(
        self,
        principal: Principal,
        agent: AgentVersion,
        connection: InboundConnection,
        timeout_s: float,
    ) -> str | None:
        """Return the ticket of a stream that `agent` must open, or None after `timeout_s`."""
        if connection.is_replaced:
            raise UserError(f"{agent.label} has connected from another process", value=agent.label)
        try:
            return connection.tickets.get(timeout=timeout_s)
        except queue.Empty:
            return None

    @_authenticated
    def attach_inbound_stream(
        self, principal: Principal, ticket: str, messages: Iterator[agent_pb2.AgentMessage]
    ) -> Iterator[agent_pb2.ArenaMessage]:
        """Attach a bot's `messages` to the stream of `ticket`; return the messages to send."""
        return self._inbound.attach_stream(ticket, messages)

    @_authenticated
    def run_placement(self, principal: Principal, agent: AgentVersion) -> Rating | None:
        """Play the queued placements of `agent` in this thread, and return the last rating."""
        require_admin(principal, "run placement games")
        rating = None
        for agent_id, scenario_id in list_queued_placements(self.store):
            if agent_id == agent.id:
                rating = placement_games.run_placement(
                    self.agent_manager, agent_id, scenario_id, self._clock
                )
        return rating

    @_authenticated
    def list_agents(
        self, principal: Principal, include_retired: bool = False
    ) -> list[AgentVersion]:
        versions = agents.list_agents(self.store, include_retired)
        for agent in filter(self.agent_manager.is_online, versions):
            agent.online = True
        return versions

    @_authenticated
    def get_agent_profile(
        self, principal: Principal, reference: str, scenario_label: str = ""
    ) -> AgentProfile:
        """Return the lineage, rating history and faults of the version `NAME` or `NAME@3`."""
        agent = agents.get_agent(self.store, reference, include_retired=True)
        return build_agent_profile(self.store, agent, scenario_label)

    @_authenticated
    def retire_agent(self, principal: Principal, reference: str) -> list[AgentVersion]:
        """Retire the version `NAME@3`, or all versions of `NAME`."""
        agent = agents.get_agent(self.store, reference, include_retired=True)
        require_ownership(principal, agent.owner, "retire", agent.name)
        return agents.retire_agent(self.store, reference)

    # Tournaments

    @_authenticated
    def play_tournament(
        self,
        principal: Principal,
        plan: Plan,
        scenario: Scenario,
        worker_pool: WorkerPool,
        on_progress: Callable[[Report], None],
    ) -> Report:
        """Play a tournament in this thread. `plan` may name files and addresses."""
        require_admin(principal, "play a tournament outside the queue")
        name = submit_tournament(self.agent_manager, plan, scenario, principal).name
        is_done = False
        # While another process holds the tournament's lock, report its progress and retry.
        while not is_done:
            on_progress(self.get_report(principal, name))
            is_done = runner.play_tournament(
                self.agent_manager,
                name,
                worker_pool=worker_pool,
                on_saved=lambda saved: on_progress(build_summary_report(self.store, saved)),
            )
        return self.get_report(principal, name, full=True)

    @_authenticated
    def queue_tournament(
        self,
        principal: Principal,
        plan_fields: Mapping[str, Any],
        scenario: ScenarioReference = None,
        *,
        allow_resume: bool = True,
        random_seed: bool = False,
    ) -> Report:
        """Queue a tournament between built-in and registered agents for the scheduler.

        Args:
            plan_fields: The `Plan` fields that the client has set.
            allow_resume: Whether an existing name resumes that tournament, or is an error.
            random_seed: Whether to generate a secret seed. An entrant always gets a secret seed.
        """
        for field in _ADMIN_ONLY_PLAN_FIELDS:
            if field in plan_fields:
                require_admin(principal, f"set {field}", "omit it")
        fields = self._clock.model_dump() | dict(plan_fields)
        if random_seed or not principal.is_admin:
            fields["seed"] = secrets.randbits(63)
        with convert_validation_errors():
            plan = Plan.model_validate(fields)
        plan_scenario = self._authorize_scenario(principal, scenario) or load_scenario("duel")
        if not allow_resume and tournaments.find_tournament(self.store, plan.name):
            raise agents.make_name_taken_error(plan.name)
        tournament = submit_tournament(
            self.agent_manager, plan, plan_scenario, principal, self._quota_enforcer
        )
        self.scheduler.wake()
        return self.get_report(principal, tournament.name)

    @_authenticated
    def get_report(self, principal: Principal, name: str, full: bool = False) -> Report:
        """Return a tournament's report. A `full` report has its standings and ratings."""
        build_report = build_full_report if full else build_summary_report
        return build_report(self.store, tournaments.get_tournament(self.store, name))

    @_authenticated
    def list_tournament_faults(self, principal: Principal, name: str) -> list[tuple[str, str]]:
        """Return (agent name, first fault) for each agent that had a fault in the tournament."""
        tournament_id = tournaments.get_tournament(self.store, name).id
        names = agents.get_display_names(
            tournaments.get_tournament_agents(self.store, tournament_id)
        )
        entries = zip(names, tournaments.list_entries(self.store, tournament_id), strict=True)
        return [(agent_name, entry.fault) for agent_name, entry in entries if entry.fault]

    @_authenticated
    def follow_tournament(self, principal: Principal, name: str) -> Iterator[Report]:
        """Yield summary reports while the tournament is pending, then one full report."""
        while (report := self.get_report(principal, name)).is_pending:
            yield report
            time.sleep(runner.SAVE_INTERVAL_S)
        yield self.get_report(principal, name, full=True)

    @_authenticated
    def cancel_tournament(self, principal: Principal, name: str) -> Report:
        """Cancel the tournament if it is unfinished. Its stored games are kept."""
        tournament = tournaments.get_tournament(self.store, name)
        require_ownership(principal, tournament.owner, "cancel", tournament.name)
        tournaments.close_tournament(self.store, tournament.id, "cancelled")
        return self.get_report(principal, name)

    @_authenticated
    def list_tournaments(
        self, principal: Principal, limit: int, include_internal: bool = True
    ) -> list[Report]:
        """Return summary reports, unfinished tournaments first.

        Args:
            include_internal: Whether to list the tournaments that hold placement and live games.
        """
        _validate_page_size(limit)
        page = tournaments.list_tournaments(self.store, limit, include_internal)
        return [build_summary_report(self.store, tournament) for tournament in page]

    @_authenticated
    @contextmanager
    def watch_tournament(self, principal: Principal, name: str) -> Iterator[GameFeed]:
        """Subscribe to one of the tournament's running games until the context exits."""
        tournament = tournaments.get_tournament(self.store, name)
        scenario = scenarios.get_scenario(self.store, tournament.scenario_id)
        require_spectator_access(principal, scenario.options.fog)
        with self._spectator_hub.subscribe(tournament.name) as spectator:
            yield GameFeed(self.store, tournament, scenario, spectator)

    # Stored games and ratings

    @_authenticated
    def list_games(
        self,
        principal: Principal,
        limit: int,
        *,
        before_id: int = 0,
        agent: str = "",
        opponent: str = "",
        tournament: str = "",
        scenario_label: str = "",
    ) -> list[GameSummary]:
        """Return the newest games that match all non-empty filters, with ids below `before_id`."""
        _validate_page_size(limit)
        store = self.store
        agent_id, opponent_id = (
            agents.get_agent(store, reference, include_retired=True).id if reference else None
            for reference in (agent, opponent)
        )
        tournament_id = tournaments.get_tournament(store, tournament).id if tournament else None
        scenario_id = scenarios.find_scenario_id_by_label(store, scenario_label)
        if scenario_label and scenario_id is None:
            return []
        return games.list_games(
            store,
            limit,
            before_id=before_id,
            agent_id=agent_id,
            opponent_id=opponent_id,
            tournament_id=tournament_id,
            scenario_id=scenario_id,
        )

    @_authenticated
    def get_replay(self, principal: Principal, game_id: int) -> Replay:
        summary = games.get_game_summary(self.store, game_id)
        replay_data = games.get_replay_data(self.store, game_id)
        scenario = scenarios.get_scenario(self.store, replay_data.scenario_id)
        return Replay(
            scenario=scenario.with_map_for_seed(replay_data.seed).to_config(),
            players=[*(seat.agent for seat in summary.seats), *scenario.opponents],
            result=summary.result,
            seed=replay_data.seed,
            steps=summary.steps,
            final_state=replay_data.final_state,
            moves=replay_data.moves,
        )

    @_authenticated
    def get_checkpoint_specs(self, principal: Principal, game_id: int) -> dict[int, AgentSpec]:
        """Return the checkpoints that played a stored game, by seat, for use in this process."""
        return {
            seat: get_checkpoint_spec(self.store, agent)
            for seat, agent in enumerate(games.get_game_agents(self.store, game_id))
            if agent.kind == "checkpoint"
        }

    @_authenticated
    def get_leaderboard(
        self,
        principal: Principal,
        scenario: ScenarioReference = None,
        *,
        tournament: str = "",
        top: int = 0,
        payoff: bool = False,
    ) -> Leaderboard:
        """Return the leaderboard of `tournament`, `scenario`, or the most played scenario."""
        store, played_labels = self.store, scenarios.list_played_scenarios(self.store)
        board_id: int | None  # Tournaments and scenarios share one id space.
        if tournament:
            stored_tournament = tournaments.get_tournament(store, tournament)
            board_id = stored_tournament.id
            label = scenarios.get_scenario_label(store, stored_tournament.scenario_id)
        else:
            if not isinstance(scenario, Scenario):
                default_label = played_labels[0] if played_labels else "duel"
                scenario = self.get_scenario(principal, scenario or default_label)
            board_id = scenarios.find_scenario_id(store, scenario.ensure_two_seats())
            label = scenarios.get_scenario_label(store, board_id) if board_id else scenario.name
        leaderboard = compute_leaderboard(
            store, board_id, label, top=top, payoff=payoff, include_retired=bool(tournament)
        )
        leaderboard.scenarios = played_labels
        return leaderboard

    # Live games

    @_authenticated
    def load_live_scenario(
        self, principal: Principal, selection: MapSelection, seat_count: int
    ) -> Scenario:
        """Return the scenario that a live game with `selection` and `seat_count` would use."""
        return selection.load_scenario(self.store, seat_count)

    @_authenticated
    def list_opponents(self, principal: Principal, scenario: Scenario) -> list[Opponent]:
        """Return the available agents that can play `scenario`."""
        return list_opponents(self.agent_manager, scenario)

    @_authenticated
    def create_live_session(
        self, principal: Principal, config: LiveGameConfig, scenario: Scenario | None = None
    ) -> LiveSession:
        """Start a paused live game.

        Args:
            scenario: Replaces `config.scenario`, and allows files and addresses as agents. Only
                a command that runs on this machine may pass this argument.
        """
        is_trusted = scenario is not None
        if scenario is None:
            scenario = self.load_live_scenario(principal, config, len(config.seats))
        else:
            require_admin(principal, "start a live game from local files")
            scenario = configure_live_scenario(scenario, len(config.seats), config.fog)
        human_names = [seat.human.lower() for seat in config.seats if seat.human]
        if not human_names:
            require_spectator_access(principal, scenario.options.fog)
        if len(set(human_names)) < len(human_names):
            raise UserError("two human players have the same name", value=human_names)
        players = [
            self._registry.register_human(principal, seat.human)
            if seat.human
            else self.agent_manager.resolve_agent(seat.agent, scenario, Clock(), is_trusted)
            for seat in config.seats
        ]
        return self.session_manager.start_session(principal, config, scenario, players)

    @_authenticated
    def list_live_sessions(self, principal: Principal) -> list[LiveSession]:
        """Return the sessions that have not ended, newest first."""
        return [session for session in self.session_manager.list_sessions() if not session.is_over]

    def join_live_session(
        self, principal: Principal, session_id: str, seat_key: str = ""
    ) -> SessionAccess:
        """Authorize a player or, with no `seat_key`, a spectator. A player may be anonymous."""
        return self.session_manager.authorize_client(principal, session_id, seat_key)

    def handle_live_command(
        self, access: SessionAccess, command: ClientCommand | RematchCommand
    ) -> None:
        """Apply the command of a client that obtained `access` from `join_live_session`."""
        if not access.can_control:
            raise PermissionDeniedError("a spectator cannot send commands")
        if isinstance(command, RematchCommand):
            self.session_manager.start_rematch(access.session)
        else:
            access.session.handle_command(access.seat, command)

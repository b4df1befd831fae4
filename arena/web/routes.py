"""The HTTP adapter: each handler calls `ArenaService` and converts the result to JSON.

This API is private to the browser client in `static/`.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from rts_arena.arena.authorization import Principal
from rts_arena.arena.live import frames
from rts_arena.arena.live.config import LiveGameConfig, MapSelection
from rts_arena.arena.service import ArenaService
from rts_arena.arena.web.replay_export import compute_replay_policy_outputs, encode_replay
from rts_arena.game.maps import list_built_in_maps, load_map
from rts_arena.game.rules import MAX_PLAYERS
from rts_arena.game.stepping import ScenarioBatch
from rts_arena.league.store.agents import AgentVersion
from rts_arena.league.store.games import MAX_GAME_ID

PAGE_SIZE = 50
PAYOFF_AGENT_COUNT = 24
"""The number of top-rated agents in the payoff matrix."""
DEFAULT_LOBBY_SCENARIO = "skirmish"

_POLICY_OUTPUT_CACHE_SIZE = 8

type JsonObject = dict[str, Any]


class EmptyRequest(BaseModel):
    pass


class NameRequest(BaseModel):
    """Selects an agent or a tournament by name."""

    name: str = Field(default="", max_length=5000)
    scenario: str = ""


class GameRequest(BaseModel):
    id: int = Field(ge=1, lt=MAX_GAME_ID)


class PreviewRequest(MapSelection):
    seats: int = Field(ge=2, le=MAX_PLAYERS)
    """The number of players."""


class GameSearchRequest(BaseModel):
    agent: str = ""
    opponent: str = ""
    tournament: str = ""
    scenario: str = ""
    before: int = Field(default=0, ge=0, lt=MAX_GAME_ID)
    """The pagination cursor: only games with a lower id match. 0 selects the first page."""


class TournamentRequest(BaseModel):
    agents: list[str] = Field(max_length=100)
    scenario: str
    games: int
    """The number of games per pairing of agents."""
    name: str = ""


class ApiRoute(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    request_type: type[BaseModel]
    """The model of the query string for GET, or of the JSON body for POST."""
    handler: Callable[[Principal, Any], JsonObject]


class ApiHandlers:
    """The handlers of the JSON API. To add a route, write a method and add it to `list_routes`."""

    def __init__(self, service: ArenaService) -> None:
        self._service = service
        self._policy_analysis_lock = threading.Lock()
        self._policy_output_cache: dict[int, JsonObject] = {}

    def list_routes(self) -> list[ApiRoute]:
        return [
            ApiRoute("GET", "/api/lobby", EmptyRequest, self.get_lobby),
            ApiRoute("GET", "/api/preview", PreviewRequest, self.get_preview),
            ApiRoute("GET", "/api/running", EmptyRequest, self.list_running),
            ApiRoute("GET", "/api/leaderboard", NameRequest, self.get_leaderboard),
            ApiRoute("GET", "/api/games", GameSearchRequest, self.list_games),
            ApiRoute("GET", "/api/agent", NameRequest, self.get_agent),
            ApiRoute("GET", "/api/tournaments", EmptyRequest, self.list_tournaments),
            ApiRoute("GET", "/api/tournament", NameRequest, self.get_tournament),
            ApiRoute("GET", "/api/replay", GameRequest, self.get_replay),
            ApiRoute("GET", "/api/policy-outputs", GameRequest, self.get_policy_outputs),
            ApiRoute("POST", "/api/create-game", LiveGameConfig, self.create_game),
            ApiRoute("POST", "/api/start-tournament", TournamentRequest, self.start_tournament),
            ApiRoute("POST", "/api/cancel-tournament", NameRequest, self.cancel_tournament),
        ]

    def get_lobby(self, principal: Principal, request: EmptyRequest) -> JsonObject:
        scenarios = self._service.list_multiplayer_scenarios(principal)
        return {
            "entrant": principal.name,
            "scenarios": [
                {
                    "name": label,
                    "seats": scenarios[label].seats,
                    "fog": scenarios[label].options.fog,
                    "generated": bool(scenarios[label].maps),
                }
                for label in sorted(scenarios, key=lambda label: label != DEFAULT_LOBBY_SCENARIO)
            ],
            "maps": {name: len(load_map(name).spawns) for name in list_built_in_maps()},
        }

    def get_preview(self, principal: Principal, request: PreviewRequest) -> JsonObject:
        scenario = self._service.load_live_scenario(principal, request, request.seats)
        _, frame = frames.capture_frame(ScenarioBatch(scenario, [request.generate_seed()]))
        opponents = self._service.list_opponents(principal, scenario)
        return {
            "game_info": frames.build_game_info(scenario, names=[]),
            "frame": frame,
            "opponents": [opponent._asdict() for opponent in opponents],
        }

    def create_game(self, principal: Principal, request: LiveGameConfig) -> JsonObject:
        session = self._service.create_live_session(principal, request)
        return {"id": session.id, "seat_keys": session.seat_keys}

    def list_running(self, principal: Principal, request: EmptyRequest) -> JsonObject:
        sessions = self._service.list_live_sessions(principal)
        reports = self._service.list_tournaments(principal, PAGE_SIZE)
        return {
            "is_admin": principal.is_admin,
            "games": [session.get_summary() for session in sessions],
            "tournaments": [report.model_dump() for report in reports if report.is_pending],
        }

    def get_leaderboard(self, principal: Principal, request: NameRequest) -> JsonObject:
        get_leaderboard = functools.partial(
            self._service.get_leaderboard, principal, request.scenario, tournament=request.name
        )
        leaderboard = get_leaderboard()
        leaderboard.payoff = get_leaderboard(top=PAYOFF_AGENT_COUNT, payoff=True).payoff
        return leaderboard.model_dump()

    def list_games(self, principal: Principal, request: GameSearchRequest) -> JsonObject:
        games = self._service.list_games(
            principal,
            PAGE_SIZE,
            before_id=request.before,
            agent=request.agent,
            opponent=request.opponent,
            tournament=request.tournament,
            scenario_label=request.scenario,
        )
        return {
            "games": [game.model_dump() | {"text": game.result} for game in games],
            "has_more": len(games) == PAGE_SIZE,
        }

    def get_agent(self, principal: Principal, request: NameRequest) -> JsonObject:
        profile = self._service.get_agent_profile(principal, request.name, request.scenario)

        def encode_agent(agent: AgentVersion) -> JsonObject:
            rating = profile.ratings.get(agent.id)
            return agent.model_dump() | {
                "label": agent.label,
                "rating": rating and rating.model_dump(),
            }

        return {
            "agent": encode_agent(profile.agent),
            "scenario": profile.scenario_label,
            "scenarios": profile.rated_scenario_labels,
            "ancestors": list(map(encode_agent, profile.ancestors)),
            "children": list(map(encode_agent, profile.children)),
            "history": [point._asdict() for point in profile.history],
            "faults": [fault._asdict() for fault in profile.faults],
        }

    def list_tournaments(self, principal: Principal, request: EmptyRequest) -> JsonObject:
        reports = self._service.list_tournaments(principal, PAGE_SIZE, include_internal=False)
        return {"tournaments": [report.model_dump() for report in reports]}

    def get_tournament(self, principal: Principal, request: NameRequest) -> JsonObject:
        report = self._service.get_report(principal, request.name)
        faults = self._service.list_tournament_faults(principal, request.name)
        return report.model_dump() | {"faults": [f"{name}: {fault}" for name, fault in faults]}

    def start_tournament(self, principal: Principal, request: TournamentRequest) -> JsonObject:
        report = self._service.queue_tournament(
            principal, request.model_dump(), request.scenario, allow_resume=False, random_seed=True
        )
        return {"name": report.name}

    def cancel_tournament(self, principal: Principal, request: NameRequest) -> JsonObject:
        return self._service.cancel_tournament(principal, request.name).model_dump()

    def get_replay(self, principal: Principal, request: GameRequest) -> JsonObject:
        return encode_replay(self._service.get_replay(principal, request.id))

    def get_policy_outputs(self, principal: Principal, request: GameRequest) -> JsonObject:
        replay = self._service.get_replay(principal, request.id)
        checkpoint_specs = self._service.get_checkpoint_specs(principal, request.id)
        # Each analysis starts a process that imports torch, so analyses run one at a time.
        with self._policy_analysis_lock:
            cache = self._policy_output_cache
            if (outputs := cache.pop(request.id, None)) is None:
                outputs = compute_replay_policy_outputs(replay, checkpoint_specs)
            cache[request.id] = outputs
            if len(cache) > _POLICY_OUTPUT_CACHE_SIZE:
                del cache[next(iter(cache))]  # Evict the least recently used entry.
            return outputs

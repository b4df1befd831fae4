"""`LocalArena`: an adapter that calls `ArenaService` in this process, as the administrator."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from rts_arena.agents.remote.checkpoint_cache import DEFAULT_CACHE_MEGABYTES
from rts_arena.agents.spec import AgentSpec
from rts_arena.arena.authorization import ADMIN
from rts_arena.arena.interface import DEFAULT_PAGE_SIZE, Arena
from rts_arena.arena.replay import Replay
from rts_arena.arena.service import ArenaService
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.arena.tournaments.report import Report
from rts_arena.common.config import YAML_SUFFIXES
from rts_arena.common.errors import attribute_errors_to
from rts_arena.game.scenarios import Scenario, load_scenario
from rts_arena.league.leaderboard import Leaderboard, Rating
from rts_arena.league.store.agents import AgentVersion
from rts_arena.league.store.games import GameSummary
from rts_arena.workers.pool import WorkerPool


class LocalArena(Arena):
    """The arena in a data directory of this machine.

    Args:
        home: The data directory. Defaults to `$RTS_HOME`, or the user's data directory.
        megabytes: The memory limit for loaded checkpoints.
        service: An existing service to use instead of opening `home`. This arena then closes it.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        megabytes: float = DEFAULT_CACHE_MEGABYTES,
        *,
        service: ArenaService | None = None,
    ) -> None:
        self.service = service or ArenaService(home, cache_megabytes=megabytes)
        self.store = self.service.store
        self.agent_manager = self.service.agent_manager

    @property
    def server_address(self) -> None:
        return None

    def _load_scenario(self, name: str, map_name: str | None = None) -> Scenario:
        """Load a scenario from a YAML file or by its label."""
        if name.lower().endswith(YAML_SUFFIXES):
            return load_scenario(name, map_name)
        with attribute_errors_to("scenario"):
            scenario = self.service.get_scenario(ADMIN, name)
        return load_scenario(scenario, map_name)

    def register(
        self, name: str, agent: str | AgentSpec, scenario: str | None = None, parent: str = ""
    ) -> AgentVersion:
        rating_scenario = self._load_scenario(scenario) if scenario else None
        return self.service.register_local_agent(ADMIN, name, agent, rating_scenario, parent)

    def check_name(self, name: str) -> None:
        self.service.check_agent_name(ADMIN, name)

    def run_placement(self, agent: AgentVersion) -> Rating | None:
        return self.service.run_placement(ADMIN, agent)

    def agents(self, retired: bool = False) -> list[AgentVersion]:
        return self.service.list_agents(ADMIN, include_retired=retired)

    def retire(self, agent: str) -> list[AgentVersion]:
        return self.service.retire_agent(ADMIN, agent)

    def play(
        self,
        plan: Plan,
        on_progress: Callable[[Report], None] = lambda report: None,
        worker_pool: WorkerPool | None = None,
    ) -> Report:
        scenario = self._load_scenario(plan.scenario, plan.map)
        with nullcontext(worker_pool) if worker_pool else WorkerPool() as pool:
            return self.service.play_tournament(ADMIN, plan, scenario, pool, on_progress)

    def get_report(self, name: str, full: bool = True) -> Report:
        """Return the current report of the tournament `name`, without waiting for it to end."""
        return self.service.get_report(ADMIN, name, full=full)

    def follow(self, name: str) -> Iterator[Report]:
        return self.service.follow_tournament(ADMIN, name)

    def cancel(self, name: str) -> Report:
        return self.service.cancel_tournament(ADMIN, name)

    def tournaments(self, limit: int = DEFAULT_PAGE_SIZE) -> list[Report]:
        return self.service.list_tournaments(ADMIN, limit)

    def games(
        self, agent: str = "", tournament: str = "", limit: int = DEFAULT_PAGE_SIZE, before: int = 0
    ) -> list[GameSummary]:
        return self.service.list_games(
            ADMIN, limit, before_id=before, agent=agent, tournament=tournament
        )

    def replay(self, game: int) -> Replay:
        return self.service.get_replay(ADMIN, game)

    def get_checkpoint_specs(self, game_id: int) -> dict[int, AgentSpec]:
        return self.service.get_checkpoint_specs(ADMIN, game_id)

    def leaderboard(
        self,
        scenario: str = "",
        map: str | None = None,
        *,
        tournament: str = "",
        top: int = 0,
        payoff: bool = False,
    ) -> Leaderboard:
        selected_scenario = (
            self._load_scenario(scenario or "duel", map) if scenario or map else None
        )
        return self.service.get_leaderboard(
            ADMIN, selected_scenario, tournament=tournament, top=top, payoff=payoff
        )

    def close(self) -> None:
        self.service.close()

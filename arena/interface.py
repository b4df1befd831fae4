"""The public interface of an arena, implemented by `LocalArena` and `ArenaClient`."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

from rts_arena.agents.spec import AgentSpec
from rts_arena.arena.replay import Replay
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.arena.tournaments.report import Report
from rts_arena.common.closeable import Closeable
from rts_arena.league.leaderboard import Leaderboard, Rating
from rts_arena.league.store.agents import AgentVersion
from rts_arena.league.store.games import GameSummary
from rts_arena.workers.pool import WorkerPool

DEFAULT_PAGE_SIZE = 20


class Arena(Closeable):
    """The agents, tournaments and games of this machine's store or of a server."""

    @property
    @abstractmethod
    def server_address(self) -> str | None:
        """The server's `host:port`, or None for this machine's store."""

    @abstractmethod
    def register(
        self, name: str, agent: str | AgentSpec, scenario: str | None = None, parent: str = ""
    ) -> AgentVersion:
        """Register `agent` as a version of `name`, and queue it for placement games.

        Placement games are played automatically to give a new version its first rating.

        Args:
            scenario: The scenario to rate the agent in. Defaults to the training scenario of a
                checkpoint, and otherwise to duel.
            parent: The version that the agent was derived from. Defaults to the latest version of
                `name`.
        """

    @abstractmethod
    def check_name(self, name: str) -> None:
        """Raise `UserError` if `register` would reject `name`."""

    @abstractmethod
    def run_placement(self, agent: AgentVersion) -> Rating | None:
        """Play the queued placement games of `agent`, and return its rating.

        Returns None if no games are queued. A server plays placement games in the background, so
        its client always returns None.
        """

    @abstractmethod
    def agents(self, retired: bool = False) -> list[AgentVersion]:
        """List all agent versions. Retired versions are included only if `retired` is true."""

    @abstractmethod
    def retire(self, agent: str) -> list[AgentVersion]:
        """Retire the version `NAME@3`, or all versions of `NAME`, and return them.

        A retired version plays no more games, but its stored games are kept.
        """

    @abstractmethod
    def play(
        self,
        plan: Plan,
        on_progress: Callable[[Report], None] = lambda report: None,
        worker_pool: WorkerPool | None = None,
    ) -> Report:
        """Start or resume a tournament, wait until it ends, and return its full report.

        Args:
            worker_pool: The workers for a large tournament. Defaults to one process per core. A
                server plays the games itself, and ignores this argument.
        """

    @abstractmethod
    def follow(self, name: str) -> Iterator[Report]:
        """Yield summary reports while `name` is queued or running, then one full report."""

    @abstractmethod
    def cancel(self, name: str) -> Report:
        """Cancel the tournament `name`. Its stored games are kept."""

    @abstractmethod
    def tournaments(self, limit: int = DEFAULT_PAGE_SIZE) -> list[Report]:
        """List summary reports: unfinished tournaments first, then the newest."""

    @abstractmethod
    def games(
        self, agent: str = "", tournament: str = "", limit: int = DEFAULT_PAGE_SIZE, before: int = 0
    ) -> list[GameSummary]:
        """List stored games, newest first. A nonzero `before` selects only smaller game ids."""

    @abstractmethod
    def replay(self, game: int) -> Replay:
        """Return the replay of the stored game whose id is `game`."""

    @abstractmethod
    def get_checkpoint_specs(self, game_id: int) -> dict[int, AgentSpec]:
        """Return the checkpoints that played a stored game, by seat. A server exposes none."""

    @abstractmethod
    def leaderboard(
        self,
        scenario: str = "",
        map: str | None = None,
        *,
        tournament: str = "",
        top: int = 0,
        payoff: bool = False,
    ) -> Leaderboard:
        """Return the leaderboard of `scenario` on `map`, or of one `tournament`.

        Args:
            scenario: Defaults to the scenario with the most games.
            top: The maximum number of agents, or 0 for all.
            payoff: Whether to include the matrix of pairwise scores and its Nash equilibrium.
        """

"""The opponents that fill the other seats (player slots) of a learner's games."""

from collections.abc import Callable, Sequence

import numpy as np

from rts_arena.agents.base import Agent
from rts_arena.agents.factory import IN_PROCESS, WORKER, create_agent, create_verified_agent
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import get_agent_spec, resolve_agent_spec
from rts_arena.league.store.agents import get_agents_by_ids
from rts_arena.league.store.database import Store
from rts_arena.league.training.pfsp import WinRateTracker, compute_hard_weights
from rts_arena.league.training.state import read_league_state
from rts_arena.trainers.settings import DEFAULT_OPPONENTS, LearnerSettings, split_names

SELF_PLAY_NAME = "self"
# Each loaded opponent costs one `act` call per step, so only a sample of a league's players is
# active at a time.
LEAGUE_SAMPLE_SIZE = 4
GAMES_PER_LEAGUE_SAMPLE = 128


class OpponentFailedError(UserError):
    """An opponent could not be loaded, raised a fault, or returned an illegal action."""

    def __init__(self, opponent_name: str, reason: object) -> None:
        super().__init__(
            f"the opponent {opponent_name} failed: {reason}", "opponents", value=opponent_name
        )
        self.opponent_name = opponent_name


class OpponentPool:
    """The names that `OpponentWrapper` samples opponents from, and how to create their agents."""

    def __init__(
        self,
        names: Sequence[str],
        create_opponent: Callable[[str], Agent],
        *,
        keep_loaded: Callable[[str], bool] = lambda name: False,
        on_results: Callable[[str, list[float]], None] = lambda name, points: None,
    ) -> None:
        """
        Args:
            names: Sampled uniformly for each seat of each new game. Repeat a name to weight it.
            create_opponent: Returns a new agent for a name. The caller closes it.
            keep_loaded: Whether an idle agent stays loaded after its name has left `names`.
            on_results: Called with an opponent's name, and the learner's points in the games
                against it that just ended: 1 for a win, 0.5 for a draw and 0 for a loss.
        """
        self.names = names
        self.create_opponent = create_opponent
        self.keep_loaded = keep_loaded
        self.on_results = on_results

    def prepare_games(self, game_count: int) -> None:
        """Called before `game_count` games start. A subclass may change `names` here."""


class LeagueOpponentPool(OpponentPool):
    """A league's players, sampled by prioritized fictitious self-play (PFSP)."""

    def __init__(self, league_name: str, scenario: Scenario, seed: int) -> None:
        players = read_league_state(league_name).players
        with Store() as store:
            versions = get_agents_by_ids(
                store, (player.id for player in players if not player.replaced)
            )
        self._versions = {version.label: version for version in versions}
        self._scenario = scenario
        self._rng = np.random.default_rng(seed)
        self._win_rates = WinRateTracker()
        self._games_since_sample = 0
        super().__init__(
            self._sample_names(),
            self._create_player,
            # A checkpoint is cheap to reload; a bot needs a new process or connection.
            keep_loaded=lambda name: self._versions[name].kind != "checkpoint",
            on_results=self._win_rates.add_results,
        )

    def prepare_games(self, game_count: int) -> None:
        if self._games_since_sample >= GAMES_PER_LEAGUE_SAMPLE:
            self.names, self._games_since_sample = self._sample_names(), 0
        self._games_since_sample += game_count

    def _sample_names(self) -> list[str]:
        return [
            self._win_rates.sample_opponent(list(self._versions), compute_hard_weights, self._rng)
            for _ in range(LEAGUE_SAMPLE_SIZE)
        ]

    def _create_player(self, name: str) -> Agent:
        with Store() as store:
            spec = get_agent_spec(store, self._versions[name], self._scenario)
        return create_verified_agent(spec, self._scenario, WORKER)


def create_opponent_pool(
    settings: LearnerSettings,
    scenario: Scenario,
    seed: int,
    create_self_play_agent: Callable[[], Agent],
) -> OpponentPool:
    """Return the pool for `settings.opponents` or `settings.league`."""
    names = split_names(settings.opponents)
    has_custom_opponents = settings.opponents != DEFAULT_OPPONENTS
    if scenario.seats == 1 and (has_custom_opponents or settings.league):
        raise UserError(f"{scenario.name} has no seat for opponents; use duel, or `seats: 2`")
    if settings.league and has_custom_opponents:
        raise UserError("--opponents and --league cannot be combined")
    if settings.league:
        with attribute_errors_to("league"):
            return LeagueOpponentPool(settings.league, scenario, seed)
    if scenario.seats > 1 and not names:
        raise UserError(f"{scenario.name} needs --opponents, such as random,hunter")

    def create_opponent(name: str) -> Agent:
        if name.lower() == SELF_PLAY_NAME:
            return create_self_play_agent()
        return create_agent(resolve_agent_spec(name, scenario), IN_PROCESS)

    return OpponentPool(names, create_opponent)

"""Opponent selection for a league's training games and evaluation games.

Training uses prioritized fictitious self-play (PFSP), which favors the opponents that a learner
loses to. The Nash support is the set of players with a nonzero weight in the Nash equilibrium of
the payoff matrix. The finals are the evaluation games that decide the champion.
"""

import logging
import time
from collections.abc import Callable

import numpy as np

from rts_arena.common.errors import UserError
from rts_arena.league.training import pfsp
from rts_arena.league.training.payoff import compute_payoff
from rts_arena.league.training.state import LeagueState, Learner, Player
from rts_arena.trainers.league.evaluation_task import PlayerPair
from rts_arena.trainers.league.settings import LeagueSettings

SUSPENSION_S = 60
"""How long a fixed player is not selected after it fails."""
MAX_EVALUATION_OPPONENTS = 16
RECENT_EVALUATION_OPPONENTS = 4
"""How many of the newest players get priority as opponents of a new snapshot."""
FINAL_CONTENDER_COUNT = 4
"""How many top-ranked players take part in the finals, beyond the size of the Nash support."""
MAX_FINAL_PAIRS = 6

_logger = logging.getLogger(__name__)


class Matchmaker:
    """Selects opponents from `state`, skipping replaced and suspended players.

    Args:
        clock: Returns the time in seconds by which suspensions expire.
    """

    def __init__(
        self,
        settings: LeagueSettings,
        state: LeagueState,
        rng: np.random.Generator,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._state, self._rng, self._clock = settings, state, rng, clock
        self._suspended_until_s: dict[str, float] = {}

    def sample_training_opponent(self, learner: Learner) -> str:
        """Return the opponent's name. A learner's name means that learner's current weights."""
        settings, win_rates, rng = self._settings, learner.win_rates, self._rng
        if settings.matchmaking == "self":
            return learner.name
        # Snapshots are numerous and evenly matched, so PFSP alone would rarely pick a fixed player.
        fixed_players = self._list_available_players(lambda player: player.role == "fixed")
        is_reserved_game = (
            fixed_players and learner.role == "main" and rng.random() < settings.fixed_share
        )
        if is_reserved_game or settings.matchmaking == "fixed":
            return win_rates.sample_opponent(fixed_players, pfsp.compute_hard_weights, rng)
        frozen_players = self._list_available_players()
        if learner.role == "league-exploiter":
            return win_rates.sample_opponent(frozen_players, pfsp.compute_hard_weights, rng)
        main_name = learner.name if learner.role == "main" else self._get_exploited_main(learner)
        main_snapshots = self._list_available_players(lambda player: player.learner == main_name)
        if learner.role == "main-exploiter":
            return pfsp.sample_main_exploiter_opponent(win_rates, main_name, main_snapshots, rng)
        exploiter_snapshots = self._list_available_players(
            lambda player: player.role == "main-exploiter"
        )
        return pfsp.sample_main_opponent(
            main_name, win_rates, frozen_players, main_snapshots, exploiter_snapshots, rng
        )

    def list_targets(self, learner: Learner) -> list[str]:
        """Return the opponents that an exploiter must beat to get an early snapshot."""
        if learner.role == "main-exploiter":
            return [self._get_exploited_main(learner)]
        return self._list_available_players()

    def sample_initial_pairs(self, player_index: int) -> list[PlayerPair]:
        """Pair a new player with earlier players, preferring the Nash support and the newest."""
        is_recent = np.arange(player_index) >= player_index - RECENT_EVALUATION_OPPONENTS
        priorities = self._rng.random(player_index) + is_recent
        if player_index > MAX_EVALUATION_OPPONENTS:
            priorities += compute_payoff(self._state).mixture[:player_index] > 0
        opponent_indices = sorted(priorities.argsort()[-MAX_EVALUATION_OPPONENTS:].tolist())
        return self._filter_available_pairs([(player_index, index) for index in opponent_indices])

    def select_final_pairs(self) -> list[PlayerPair]:
        """Return the pairs that decide the champion and have the fewest games so far."""
        payoff = compute_payoff(self._state)
        support = np.flatnonzero(payoff.mixture).tolist()
        # A high score against the Nash mixture may be noise, so the runners-up get more games too.
        contenders = [*payoff.ranking[: len(support) + FINAL_CONTENDER_COUNT], *support]
        pairs = {
            (max(contender, member), min(contender, member))
            for contender in contenders
            for member in support
            if contender != member
        }
        least_played_first = sorted(pairs, key=lambda pair: (payoff.game_counts[pair], pair))
        return self._filter_available_pairs(least_played_first)[:MAX_FINAL_PAIRS]

    def suspend_opponent(self, name: str, reason: str) -> None:
        """Stop selecting the failed player `name` for `SUSPENSION_S`.

        A fixed player may be a third party's service, whose failure must not end the league.

        Raises:
            UserError: With `reason`, if `name` is not a fixed player, or if `--matchmaking fixed`
                allows no other opponents.
        """
        fixed_players = [player.name for player in self._state.players if player.role == "fixed"]
        if name not in fixed_players or self._settings.matchmaking == "fixed":
            raise UserError(reason, value=name)
        _logger.warning("Suspending %s for %d s: %s", name, SUSPENSION_S, reason)
        self._suspended_until_s[name] = self._clock() + SUSPENSION_S

    def _list_available_players(
        self, predicate: Callable[[Player], bool] = lambda player: True
    ) -> list[str]:
        now_s = self._clock()
        return [
            player.name
            for player in self._state.players
            if predicate(player)
            and not player.replaced
            and self._suspended_until_s.get(player.name, now_s) <= now_s
        ]

    def _filter_available_pairs(self, pairs: list[PlayerPair]) -> list[PlayerPair]:
        available_names, players = set(self._list_available_players()), self._state.players
        return [
            pair for pair in pairs if all(players[index].name in available_names for index in pair)
        ]

    def _get_exploited_main(self, exploiter: Learner) -> str:
        """Return the name of the main agent that `exploiter` targets, assigned round-robin."""
        main_names, exploiter_names = (
            [learner.name for learner in self._state.learners if learner.role == role]
            for role in ("main", "main-exploiter")
        )
        return main_names[exploiter_names.index(exploiter.name) % len(main_names)]

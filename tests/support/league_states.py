"""Builders of league states that need no training."""

from rts_arena.game import load_scenario
from rts_arena.league.training.pfsp import WinRateTracker
from rts_arena.league.training.state import LeagueState, PairResults, Player


def build_win_rates(**win_rates):
    """Return a tracker with these win rates by opponent name."""
    return WinRateTracker(totals={name: (100 * rate, 100) for name, rate in win_rates.items()})


def build_league_state(roles, round_counts=None, learners=()):
    """Return a league of players `p0`, `p1`, ... with `round_counts` by pair of indices."""
    return LeagueState(
        name="test",
        scenario=load_scenario("duel").to_config(),
        settings={},
        players=[Player(id=index, name=f"p{index}", role=role) for index, role in enumerate(roles)],
        learners=list(learners),
        pair_results=[
            PairResults(first_index=first_index, second_index=second_index, round_counts=counts)
            for (first_index, second_index), counts in (round_counts or {}).items()
        ],
    )

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.common.errors import UserError
from rts_arena.league.training.state import Learner
from rts_arena.trainers.league.matchmaker import (
    MAX_EVALUATION_OPPONENTS,
    RECENT_EVALUATION_OPPONENTS,
    SUSPENSION_S,
    Matchmaker,
)
from rts_arena.trainers.league.settings import LeagueSettings
from tests.support.league_states import build_league_state

MAIN, SECOND_MAIN, MAIN_EXPLOITER, SECOND_MAIN_EXPLOITER, LEAGUE_EXPLOITER = LEARNERS = [
    Learner(name="main-1", role="main", parent=""),
    Learner(name="main-2", role="main", parent=""),
    Learner(name="main-exploiter-1", role="main-exploiter", parent=""),
    Learner(name="main-exploiter-2", role="main-exploiter", parent=""),
    Learner(name="league-exploiter", role="league-exploiter", parent=""),
]


@pytest.fixture
def state():
    """The players p0 and p1 are fixed, and p2 is the initial policy."""
    return build_league_state(["fixed", "fixed", "start"], learners=LEARNERS)


def create_matchmaker(state, clock=lambda: 0, **settings):
    return Matchmaker(LeagueSettings(**settings), state, np.random.default_rng(0), clock)


def sample_opponents(matchmaker, learner):
    return {matchmaker.sample_training_opponent(learner) for _ in range(100)}


@pytest.mark.parametrize(
    ("settings", "learner", "expected"),
    [
        ({}, MAIN, {"p0", "p1", "p2", "main-1"}),
        ({}, MAIN_EXPLOITER, {"main-1"}),
        ({}, SECOND_MAIN_EXPLOITER, {"main-2"}),
        ({}, LEAGUE_EXPLOITER, {"p0", "p1", "p2"}),
        ({"fixed_share": 1}, MAIN, {"p0", "p1"}),
        ({"matchmaking": "fixed"}, MAIN, {"p0", "p1"}),
        ({"matchmaking": "self"}, MAIN, {"main-1"}),
    ],
)
def test_sample_training_opponent_depends_on_role_and_matchmaking(
    state, settings, learner, expected
):
    assert sample_opponents(create_matchmaker(state, **settings), learner) == expected


def test_sample_training_opponent_skips_replaced_player(state):
    state.players[0].replaced = True
    assert sample_opponents(create_matchmaker(state), LEAGUE_EXPLOITER) == {"p1", "p2"}


def test_suspend_opponent_lasts_for_suspension_time(state):
    now_s = 0
    matchmaker = create_matchmaker(state, clock=lambda: now_s)
    matchmaker.suspend_opponent("p0", "it crashed")
    now_s = SUSPENSION_S - 1
    assert sample_opponents(matchmaker, LEAGUE_EXPLOITER) == {"p1", "p2"}
    now_s = SUSPENSION_S
    assert sample_opponents(matchmaker, LEAGUE_EXPLOITER) == {"p0", "p1", "p2"}


@pytest.mark.parametrize(("name", "matchmaking"), [("p2", "league"), ("p0", "fixed")])
def test_suspend_opponent_raises_for_required_opponent(state, name, matchmaking):
    with pytest.raises(UserError) as error_info:
        create_matchmaker(state, matchmaking=matchmaking).suspend_opponent(name, "it crashed")
    assert error_info.value.value == name


def test_list_targets_depends_on_exploiter_role(state):
    matchmaker = create_matchmaker(state)
    assert matchmaker.list_targets(SECOND_MAIN_EXPLOITER) == [SECOND_MAIN.name]
    assert matchmaker.list_targets(LEAGUE_EXPLOITER) == ["p0", "p1", "p2"]


def test_sample_initial_pairs_skips_suspended_player(state):
    matchmaker = create_matchmaker(state)
    matchmaker.suspend_opponent("p0", "it crashed")
    assert matchmaker.sample_initial_pairs(2) == [(2, 1)]


@given(st.integers(1, 40))
def test_sample_initial_pairs_includes_recent_players_within_limit(player_index):
    state = build_league_state(["start", *["main"] * player_index])
    pairs = create_matchmaker(state).sample_initial_pairs(player_index)
    earlier_pairs = [(player_index, index) for index in range(player_index)]
    assert len(set(pairs)) == min(player_index, MAX_EVALUATION_OPPONENTS)
    assert set(earlier_pairs[-RECENT_EVALUATION_OPPONENTS:]) <= set(pairs) <= set(earlier_pairs)


def test_select_final_pairs_puts_least_played_first():
    round_counts = {(2, 0): [0, 0, 0, 0, 50], (2, 1): [0, 0, 0, 0, 10], (1, 0): [0, 0, 5, 0, 0]}
    state = build_league_state(["start", "main", "main"], round_counts)
    assert create_matchmaker(state).select_final_pairs() == [(2, 1), (2, 0)]

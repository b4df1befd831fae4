from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rts_arena.agents import Ending
from rts_arena.agents.scripted.baselines import HunterAgent, IdleAgent, RandomAgent
from rts_arena.arena.game_observer import GameObserver
from rts_arena.arena.runner.loop import run_games
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.arena.runner.state import GameResults, compute_ranks
from rts_arena.game import Outcome, load_scenario

DUEL = load_scenario("duel").for_agent_count(2)
AGENT_CLASSES = RandomAgent, HunterAgent, IdleAgent, HunterAgent
ILLEGAL_ACTION = 99
PAIRINGS = [[0, 1], [0, 2], [3, 1], [2, 3]]


def run_tournament(**kwargs):
    """Play 4 games of each of `PAIRINGS`."""
    participants = [Participant(agent_class.__name__, agent_class) for agent_class in AGENT_CLASSES]
    schedule = Schedule(PAIRINGS, game_count=4, seed=0)
    batches = run_games(DUEL, participants, schedule, record_replays=True, **kwargs)
    return GameResults.concatenate(batches)


def get_replays_by_game(results):
    keys = zip(results.pairing_indices.tolist(), results.game_numbers.tolist(), strict=True)
    return dict(zip(keys, results.replays, strict=True))


@pytest.fixture(scope="module")
def results():
    return run_tournament(synchronous=True)


def test_run_games_plays_each_game_once(results):
    assert len(results) == 16
    assert set(get_replays_by_game(results)) == set(np.ndindex(4, 4))


def test_run_games_orders_columns_by_pairing(results):
    assert results.participant_indices.tolist() == [PAIRINGS[i] for i in results.pairing_indices]
    idle_against_hunter = results.pairing_indices == 3
    assert results.points[idle_against_hunter].tolist() == [[0, 1]] * 4


def test_run_games_yields_read_only_columns():
    participants = [Participant("hunter", HunterAgent), Participant("idle", IdleAgent)]
    (batch,) = filter(len, run_games(DUEL, participants, Schedule([[0, 1]], game_count=1, seed=0)))
    with pytest.raises(ValueError, match="read-only"):
        batch.outcomes[0] = Outcome.LOST


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(1, 9), st.integers(2, 4), st.booleans())
def test_run_games_is_independent_of_limits(results, max_concurrent, max_open, synchronous):
    limited_results = run_tournament(
        max_concurrent=max_concurrent, max_open_participants=max_open, synchronous=synchronous
    )
    assert get_replays_by_game(limited_results) == get_replays_by_game(results)


def test_run_games_reports_started_games_to_observer():
    seats_by_game = {}

    class SeatRecorder(GameObserver):
        def on_games_started(self, games):
            keys = zip(games.pairing_indices.tolist(), games.game_numbers.tolist(), strict=True)
            seats_by_game.update(zip(keys, games.seats.tolist(), strict=True))

    results = run_tournament(observers=[lambda env: SeatRecorder()], synchronous=True)
    assert seats_by_game == dict(
        zip(get_replays_by_game(results), results.seats.tolist(), strict=True)
    )


class LifecycleAgent(IdleAgent):
    def __init__(self):
        super().__init__()
        self.endings, self.is_closed = [], False

    def finish(self, results):
        self.endings += [result.ending for result in results]

    def close(self):
        self.is_closed = True


def test_run_games_closed_early_abandons_games_and_closes_agent():
    agent = LifecycleAgent()
    participants = [Participant("recorded", lambda: agent), Participant("idle", IdleAgent)]
    batches = run_games(
        DUEL, participants, Schedule([[0, 1]], game_count=3, seed=0), synchronous=True
    )
    with closing(batches):
        assert [len(next(batches)) for _ in range(3)] == [0, 0, 0]
    assert agent.endings == [Ending.ABANDONED] * 3
    assert agent.is_closed


class IllegalActionAgent(IdleAgent):
    def act(self, step):
        return np.full(len(step), ILLEGAL_ACTION)


def test_run_games_forfeits_illegal_action():
    participants = [Participant("illegal", IllegalActionAgent), Participant("idle", IdleAgent)]
    results = GameResults.concatenate(
        run_games(DUEL, participants, Schedule([[0, 1]], game_count=2, seed=0))
    )
    assert results.forfeited.tolist() == [[True, False]] * 2
    assert results.ranks.tolist() == [[2, 1]] * 2
    assert results.endings.tolist() == [[Ending.ILLEGAL_REPLY] * 2] * 2


def test_to_records_orders_participants_by_seat(results):
    records = results.to_records(np.array([10, 11, 12, 13]))
    seats_by_game = {(game.pairing_index, game.game_number): game.seats for game in records}
    assert [(seat.agent_id, seat.rank) for seat in seats_by_game[3, 0]] == [(12, 2), (13, 1)]
    assert [(seat.agent_id, seat.rank) for seat in seats_by_game[3, 1]] == [(13, 1), (12, 2)]


@pytest.mark.parametrize(
    ("outcomes", "expected_rank"),
    [
        ([Outcome.WON, Outcome.LOST, Outcome.LOST], 1),
        ([Outcome.OUT_OF_TIME, Outcome.OUT_OF_TIME, Outcome.LOST], 1),
        ([Outcome.LOST, Outcome.PLAYING, Outcome.PLAYING], 3),
        ([Outcome.LOST, Outcome.LOST, Outcome.WON], 2),
        ([Outcome.LOST, Outcome.LOST, Outcome.LOST], 2),
    ],
)
def test_compute_ranks_counts_surviving_seats(outcomes, expected_rank):
    assert compute_ranks(np.array([outcomes]), np.array([0])).tolist() == [expected_rank]

import random
import sqlite3

import pytest

from rts_arena.game import load_scenario
from rts_arena.league.store import games
from rts_arena.league.store.agents import ADMIN_OWNER
from rts_arena.league.store.tournaments import get_tournament
from tests.support.stores import SyntheticMatch


def insert_repeating_rounds(match, seeds):
    """Insert rounds with only ten distinct trajectories, and return the agent's rating."""
    match.insert_rounds(
        match.build_round(seed, moves=bytes([seed % 10]), agent_wins=seed % 10 < 7)
        for seed in seeds
    )
    return match.get_rating()


def test_insert_rounds_round_trips_every_field(store, match):
    rng = random.Random(0)
    seeds = [0, 2**63 - 1, 2**63, 2**64 - 1, *(rng.getrandbits(64) for _ in range(20))]
    rounds = [
        match.build_round(seed, moves=rng.randbytes(8), agent_wins=rng.random() < 0.5)
        for seed in seeds
    ]
    game_ids = match.insert_rounds(rounds)
    stored = games.iterate_agent_rounds(store, [match.agent.id], match.scenario_id)
    assert [stored_round for _, stored_round in stored] == rounds
    assert [games.get_replay_data(store, game_id).seed for game_id in game_ids[::2]] == seeds


def test_insert_rounds_with_duplicate_game_changes_nothing(store, match):
    stored_round = match.build_round(seed=1, moves=b"a", agent_wins=True)
    match.insert_rounds([stored_round])
    rating = match.get_rating()
    with pytest.raises(sqlite3.IntegrityError):
        match.insert_rounds([match.build_round(seed=2, moves=b"b", agent_wins=False), stored_round])
    assert match.get_rating() == rating
    assert len(games.list_games(store, limit=10)) == 2


def test_rounds_with_repeated_seeds_do_not_change_rating(match):
    rating = insert_repeating_rounds(match, range(10))
    assert insert_repeating_rounds(match, range(10)) == rating


def test_repeated_trajectories_do_not_narrow_interval(match):
    rating = insert_repeating_rounds(match, range(10))
    repeated = insert_repeating_rounds(match, range(10, 1000))
    assert repeated.games == 2000
    assert repeated.high == pytest.approx(rating.high)


def test_distinct_trajectories_narrow_interval(match):
    before = insert_repeating_rounds(match, range(10))
    match.insert_rounds(
        match.build_round(seed, moves=str(seed).encode(), agent_wins=seed % 10 < 7)
        for seed in range(1000)
    )
    after = match.get_rating()
    assert after.high - after.low < (before.high - before.low) / 5


def test_list_games_applies_each_filter(store, match):
    other = SyntheticMatch(store, "other", agent_name="second")
    match.insert_rounds([match.build_round()])
    other.insert_rounds([other.build_round()])

    def list_ids(limit=10, **filters):
        return [game.id for game in games.list_games(store, limit, **filters)]

    assert list_ids() == [4, 3, 2, 1]
    assert list_ids(limit=2, before_id=4) == [3, 2]
    assert list_ids(agent_id=match.agent.id) == [2, 1]
    assert list_ids(agent_id=match.anchor.id, opponent_id=other.agent.id) == [4, 3]
    assert list_ids(tournament_id=other.tournament.id) == [4, 3]
    assert list_ids(scenario_id=match.scenario_id) == [4, 3, 2, 1]
    assert list_ids(scenario_id=match.scenario_id + 100) == []


def test_list_agent_seats_filters_by_scenario(store, match):
    match.insert_rounds([match.build_round()])
    expected = [
        games.AgentSeat(game_id=1, seat=1, scenario_id=match.scenario_id),
        games.AgentSeat(game_id=2, seat=0, scenario_id=match.scenario_id),
    ]
    assert sorted(games.list_agent_seats(store, match.agent.id)) == expected
    assert sorted(games.list_agent_seats(store, match.agent.id, match.scenario_id)) == expected
    assert games.list_agent_seats(store, match.agent.id, match.scenario_id + 100) == []


@pytest.mark.parametrize("has_duplicate_agent", [False, True])
def test_insert_single_game_is_unrated_if_agent_has_several_seats(
    store, match, has_duplicate_agent
):
    game = match.build_round()[0]
    if has_duplicate_agent:
        game = game._replace(seats=[seat._replace(agent_id=match.agent.id) for seat in game.seats])
    game_id = games.insert_single_game(
        store,
        name="play.1",
        owner=ADMIN_OWNER,
        scenario=load_scenario("duel"),
        agent_ids=[seat.agent_id for seat in game.seats],
        plan_json="{}",
        game=game,
    )
    assert games.get_game_summary(store, game_id).tournament == "play.1"
    assert get_tournament(store, "play.1").excluded == has_duplicate_agent
    assert (match.get_rating() is None) == has_duplicate_agent

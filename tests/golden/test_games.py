"""Final states of matches, stored tournaments and replays, and the hashes of stored scenarios."""

import hashlib
import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from rts_arena.arena import LocalArena, Plan, Replay, play_match

MATCHES = {
    "simple1v1": (["random"], {"base": "simple1v1"}),
    "random1v1": (["hunter"], {"base": "random1v1"}),
    "full1v1": (["random"], {"base": "full1v1"}),
    "harvest": (["random"], {"base": "harvest"}),
    "duel": (["hunter", "random"], {"base": "duel"}),
    "duel-fog": (["hunter", "random"], {"base": "duel", "options": {"fog": True}}),
    "skirmish": (["rusher", "tactician"], {"base": "skirmish", "max_steps": 400}),
    "skirmish-fog": (
        ["rusher", "tactician"],
        {"base": "skirmish", "max_steps": 400, "options": {"fog": True}},
    ),
    "four-seats": (["rusher", "random", "hunter", "idle"], {"base": "ffa", "max_steps": 600}),
}
TOURNAMENTS = {
    "duel": (["hunter", "random", "idle"], 4, {"base": "duel"}),
    "skirmish-fog": (
        ["rusher", "tactician"],
        2,
        {"base": "skirmish", "max_steps": 400, "options": {"fog": True}},
    ),
    "three-seats": (
        ["rusher", "random", "hunter"],
        3,
        {"base": "ffa", "seats": 3, "max_steps": 600},
    ),
}


@pytest.fixture
def query_store(tmp_path, monkeypatch):
    """Select an empty data directory, and return a function that runs SQL on its store."""
    monkeypatch.setenv("RTS_HOME", str(tmp_path))

    def query_store(sql):
        with closing(sqlite3.connect(tmp_path / "league" / "arena.sqlite")) as connection:
            return connection.execute(sql).fetchall()

    return query_store


def hash_observation(observation):
    values = {name: array.tolist() for name, array in observation.items()}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def summarize_result(result):
    """Return the result's [games, agents] tables as text."""
    names = ["seats", "outcomes", "places", "steps"]
    tables = {name: getattr(result, name) for name in names} | {"returns": result.returns.round(2)}
    return {name: str(table.tolist()) for name, table in tables.items()}


@pytest.mark.parametrize("case", MATCHES)
def test_match_final_state(case, write_scenario, get_expected):
    agents, settings = MATCHES[case]
    frames = []
    result = play_match(agents, write_scenario(**settings), games=4, seed=3, on_frame=frames.append)
    actual = summarize_result(result) | {"final_state": hash_observation(frames[-1])}
    assert actual == get_expected(f"match {case}", actual)


def test_cartpole_match_result(get_expected):
    actual = summarize_result(play_match(["random"], "cartpole", games=4, seed=3))
    assert actual == get_expected("match cartpole", actual)


@pytest.mark.parametrize("case", TOURNAMENTS)
def test_stored_tournament_final_states(case, write_scenario, query_store, get_expected):
    agents, game_count, settings = TOURNAMENTS[case]
    plan = Plan(agents=agents, scenario=write_scenario(**settings), games=game_count, seed=5)
    with LocalArena() as arena:
        arena.play(plan)
    games = query_store(
        "SELECT pairing, number, seed, ending, steps, hex(final_state), moves"
        " FROM games ORDER BY pairing, number"
    )
    seats = query_store(
        "SELECT pairing, number, seat, name, outcome, place, forfeit, seats.steps FROM seats"
        " JOIN games ON games.id = game JOIN agents ON agents.id = agent"
        " ORDER BY pairing, number, seat"
    )
    actual = {
        "games": [str(columns) for *columns, _ in games],
        "moves": [hashlib.sha256(zlib.decompress(moves)).hexdigest() for *_, moves in games],
        "seats": [str(list(columns)) for columns in seats],
    }
    assert actual == get_expected(f"tournament {case}", actual)


@pytest.mark.parametrize(
    "scenario_name", ["simple1v1", "random1v1", "full1v1", "harvest", "duel", "skirmish", "ffa"]
)
def test_stored_scenario_hash(scenario_name, query_store, get_expected):
    """Games are rated together by this hash. CartPole is absent because it cannot be stored."""
    agents = (
        ["hunter", "idle", "rusher", "random"] if scenario_name == "ffa" else ["hunter", "idle"]
    )
    with LocalArena() as arena:
        arena.play(Plan(agents=agents, scenario=scenario_name, games=len(agents)))
    [(scenario_hash,)] = query_store("SELECT hash FROM scenarios")
    assert scenario_hash == get_expected(f"scenario {scenario_name}", scenario_hash)


@pytest.mark.parametrize("file_name", ["game.replay", "fog.replay"])
def test_stored_replay_final_state(file_name, stored_directory, get_expected):
    frames = list(Replay.read(stored_directory / file_name).scenes())
    actual = {"frame_count": len(frames), "final_state": hash_observation(frames[-1])}
    assert actual == get_expected(file_name, actual)

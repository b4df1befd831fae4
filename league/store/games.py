"""Stored games, and queries over them.

A seat is a player slot in a game. Games are written in complete rounds, in which each agent plays
each seat once. A rated game is one that counts toward its scenario's leaderboard.
"""

import itertools
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from rts_arena.agents.base import Ending
from rts_arena.common.errors import UserError
from rts_arena.game.layouts import Outcome
from rts_arena.game.scenarios import Scenario
from rts_arena.league.store import aggregates, tournaments
from rts_arena.league.store.agents import AgentVersion, get_agents_by_ids
from rts_arena.league.store.database import Store, iterate_tuples
from rts_arena.league.store.records import GameRecord, Round, SeatRecord
from rts_arena.league.store.scenarios import get_or_create_scenario

MAX_GAME_ID = 2**62


class SeatSummary(BaseModel):
    agent: str
    outcome: str
    place: int
    """The finishing rank, from 1."""
    forfeit: str
    """The cause of a forfeit, or ""."""
    thought_s: float
    """The agent's total decision time, in seconds."""


class GameSummary(BaseModel):
    id: int
    tournament: str
    scenario: str
    ending: str
    """Why the game ended: the label of an `Ending`."""
    steps: int
    seconds: float
    played_at: float
    seats: list[SeatSummary]

    @property
    def result(self) -> str:
        """A one-line description, such as "hunter won; ada resigned"."""
        if winners := [seat.agent for seat in self.seats if seat.outcome == "won"]:
            parts = [f"{winners[0]} won"]
        elif any(seat.outcome != "lost" for seat in self.seats):
            parts = ["a draw"]
        else:
            parts = ["nobody won"]
        for seat in self.seats:
            if seat.forfeit == Ending.RESIGNATION.label:
                parts.append(f"{seat.agent} resigned")
            elif seat.forfeit:
                parts.append(f"{seat.agent} forfeited by {seat.forfeit}")
        return "; ".join(parts)


class StoredReplay(NamedTuple):
    """The data needed to resimulate a game. See `GameRecord` for `final_state` and `moves`."""

    scenario_id: int
    seed: int
    final_state: bytes
    moves: bytes


class AgentSeat(NamedTuple):
    """A seat that an agent occupied in a stored game."""

    game_id: int
    seat: int
    scenario_id: int


class OpponentResult(NamedTuple):
    """An agent's result against one opponent in one game."""

    game_id: int
    played_at: float
    opponent_id: int
    rank_difference: int
    """The agent's rank minus the opponent's. It is negative if the agent finished ahead."""


def _encode_seed(seed: int) -> int:
    """Convert an unsigned 64-bit seed to the signed integer that SQLite can store."""
    return seed - (seed >> 63 << 64)


def _decode_seed(stored_seed: int) -> int:
    return stored_seed % 2**64


def insert_rounds(
    store: Store, tournament: tournaments.Tournament, rounds: Sequence[Round]
) -> range:
    """Store `rounds` and update the statistics, in one transaction. Return the new game ids.

    Raises:
        sqlite3.IntegrityError: If any of the games is already stored.
    """
    games, played_at = list(itertools.chain.from_iterable(rounds)), time.time()
    with store.begin_write() as connection:
        first_id = store.fetch_value("SELECT ifnull(max(id), 0) + 1 FROM games")
        connection.executemany(
            "INSERT INTO games (id, tournament, pairing, number, seed, ending, steps, seconds,"
            " played_at, final_state, moves) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    game_id,
                    tournament.id,
                    game.pairing_index,
                    game.game_number,
                    _encode_seed(game.seed),
                    game.ending,
                    game.step_count,
                    game.duration_s,
                    played_at,
                    game.final_state,
                    game.moves,
                )
                for game_id, game in enumerate(games, first_id)
            ],
        )
        connection.executemany(
            "INSERT INTO seats (game, seat, agent, outcome, place, forfeit, cut_off, steps,"
            " thought_s) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (game_id, seat, *seat_record)
                for game_id, game in enumerate(games, first_id)
                for seat, seat_record in enumerate(game.seats)
            ],
        )
        forfeit_counts = Counter(
            seat.agent_id for game in games for seat in game.seats if seat.forfeit
        )
        connection.executemany(
            "UPDATE entries SET forfeits = forfeits + ? WHERE tournament = ? AND agent = ?",
            [(count, tournament.id, agent_id) for agent_id, count in forfeit_counts.items()],
        )
        # Every round goes on the tournament's board, and rated rounds also on the scenario's.
        aggregates.add_rounds(store, tournament.id, tournament.id, rounds)
        rated_rounds = filter_rated_rounds(store, tournament.id, rounds)
        aggregates.add_rounds(store, tournament.scenario_id, tournament.id, rated_rounds)
    return range(first_id, first_id + len(games))


def insert_single_game(
    store: Store,
    *,
    name: str,
    owner: str,
    scenario: Scenario,
    agent_ids: Sequence[int],
    plan_json: str,
    game: GameRecord,
) -> int:
    """Store `game` as a finished tournament of one game, and return the game's id.

    If an agent occupies several seats, the game is excluded from the scenario's leaderboard.
    """
    with store.begin_write() as connection:
        scenario_id = get_or_create_scenario(store, scenario)
        tournament = tournaments.create_tournament(store, name, owner, scenario_id, agent_ids)
        has_duplicate_agent = len(set(agent_ids)) < len(agent_ids)
        connection.execute(
            "UPDATE tournaments SET plan = ?, planned = 1, struck = ? WHERE id = ?",
            [plan_json, has_duplicate_agent, tournament.id],
        )
        return insert_rounds(store, tournament, [[game]])[0]


def filter_rated_rounds(store: Store, tournament_id: int, rounds: Sequence[Round]) -> list[Round]:
    """Return `rounds` without those of an excluded tournament or with an excluded agent."""
    if store.fetch_value("SELECT struck FROM tournaments WHERE id = ?", [tournament_id]):
        return []
    excluded_ids = {row["id"] for row in store.fetch_rows("SELECT id FROM agents WHERE struck")}
    return [
        games
        for games in rounds
        if excluded_ids.isdisjoint(seat.agent_id for seat in games[0].seats)
    ]


def iterate_agent_rounds(
    store: Store, agent_ids: Sequence[int], scenario_id: int
) -> Iterator[tuple[int, Round]]:
    """Yield (tournament id, round) for the scenario's rounds that any of `agent_ids` played."""
    game_columns, seat_columns = slice(1, 9), slice(9, None)
    with store.begin_read() as connection:
        rows = iterate_tuples(
            connection,
            "SELECT tournament,"
            " pairing, number, seed, ending, games.steps, games.seconds, final_state, moves,"
            " agent, outcome, place, forfeit, cut_off, seats.steps, thought_s FROM games"
            " CROSS JOIN tournaments ON tournaments.id = tournament JOIN seats ON game = games.id"
            " WHERE scenario = ? AND games.id IN"
            " (SELECT game FROM seats WHERE agent IN (SELECT value FROM json_each(?)))"
            " ORDER BY tournament, pairing, number, seat",
            [scenario_id, json.dumps(agent_ids)],
        )
        for tournament_id, tournament_rows in itertools.groupby(rows, itemgetter(0)):
            games = (
                GameRecord._make(
                    [
                        pairing_index,
                        game_number,
                        _decode_seed(seed),
                        *other_fields,
                        [SeatRecord(*row[seat_columns]) for row in seat_rows],
                    ]
                )
                for (pairing_index, game_number, seed, *other_fields), seat_rows in (
                    itertools.groupby(tournament_rows, itemgetter(game_columns))
                )
            )
            for _, round_games in itertools.groupby(
                games, lambda game: (game.pairing_index, game.game_number // len(game.seats))
            ):
                yield tournament_id, list(round_games)


def list_stored_rounds(
    store: Store, tournament: tournaments.Tournament, seat_count: int
) -> list[tuple[int, int]]:
    """Return the sorted (pairing index, round index) of each of the tournament's stored rounds."""
    with store.begin_read() as connection:
        return list(
            iterate_tuples(
                connection,
                "SELECT pairing, number / :seat_count FROM games"
                " WHERE tournament = :id AND number % :seat_count = 0 ORDER BY pairing, number",
                {"id": tournament.id, "seat_count": seat_count},
            )
        )


def get_seat_results(store: Store, tournament: tournaments.Tournament) -> NDArray[np.int64]:
    """Return an array [games * seats, 5] of the tournament's results, in schedule order.

    The columns are the agent id, the seat, the `Outcome`, the rank, and the `Ending` of a forfeit
    or 0.
    """
    with store.begin_read() as connection:
        rows = iterate_tuples(
            connection,
            "SELECT agent, seat, outcome, place, forfeit FROM games JOIN seats ON game = id"
            " WHERE tournament = ? ORDER BY pairing, number",
            [tournament.id],
        )
        return np.fromiter(rows, np.dtype((np.int64, 5)))


def list_agent_seats(
    store: Store, agent_id: int, scenario_id: int | None = None
) -> list[AgentSeat]:
    """Return the agent's seats in all stored games, or in the games of `scenario_id`."""
    rows = store.fetch_rows(
        "SELECT game AS game_id, seat, scenario AS scenario_id FROM seats"
        " JOIN games ON games.id = game JOIN tournaments ON tournaments.id = tournament"
        " WHERE agent = ? AND scenario = ifnull(?, scenario)",
        [agent_id, scenario_id],
    )
    return [AgentSeat(**row) for row in rows]


def list_opponent_results(
    store: Store, agent_id: int, scenario_id: int, limit: int
) -> list[OpponentResult]:
    """Return the agent's latest `limit` results, newest first. Skip excluded tournaments."""
    with store.begin_read() as connection:
        rows = iterate_tuples(
            connection,
            "SELECT games.id, played_at, opponent.agent, player.place - opponent.place"
            " FROM seats player JOIN games ON games.id = player.game"
            " JOIN tournaments ON tournaments.id = games.tournament"
            " JOIN seats opponent ON opponent.game = games.id AND opponent.agent != player.agent"
            " WHERE player.agent = ? AND scenario = ? AND NOT struck"
            " ORDER BY player.game DESC LIMIT ?",
            [agent_id, scenario_id, limit],
        )
        return list(map(OpponentResult._make, rows))


def list_games(
    store: Store,
    limit: int,
    *,
    before_id: int = 0,
    agent_id: int | None = None,
    opponent_id: int | None = None,
    tournament_id: int | None = None,
    scenario_id: int | None = None,
) -> list[GameSummary]:
    """Return at most `limit` games that match all given filters, newest first.

    A nonzero `before_id` selects only games with a smaller id, for pagination.
    """
    # With an agent filter, ordering by `seats.game` lets SQLite use the `seats_by_agent` index.
    id_column = "game" if agent_id else "id"
    tables = "seats JOIN games ON id = game AND agent = :agent_id" if agent_id else "games"
    conditions = [f"{id_column} < :before_id"]
    if tournament_id:
        conditions.append("tournament = :tournament_id")
    if opponent_id:
        conditions.append(
            "EXISTS (SELECT 1 FROM seats opponent"
            " WHERE opponent.game = games.id AND opponent.agent = :opponent_id)"
        )
    if scenario_id:
        # The unary plus disables the index on `tournament`, which would require a sort.
        conditions.append(
            "+tournament IN (SELECT id FROM tournaments WHERE scenario = :scenario_id)"
        )
    rows = store.fetch_rows(
        f"SELECT id FROM {tables} WHERE {' AND '.join(conditions)}"
        f" ORDER BY {id_column} DESC LIMIT :limit",
        {
            "agent_id": agent_id,
            "opponent_id": opponent_id,
            "tournament_id": tournament_id,
            "scenario_id": scenario_id,
            "before_id": before_id or MAX_GAME_ID,
            "limit": limit,
        },
    )
    return [get_game_summary(store, row["id"]) for row in rows]


def get_game_summary(store: Store, game_id: int) -> GameSummary:
    """Return the summary of a game, or raise `UserError` if it does not exist."""
    rows = store.fetch_rows(
        "SELECT name, label, ending, steps, games.seconds, played_at FROM games"
        " JOIN tournaments ON tournaments.id = tournament"
        " JOIN scenarios ON scenarios.id = scenario WHERE games.id = ?",
        [min(game_id, MAX_GAME_ID)],
    )
    if not rows:
        raise UserError(f"there is no game {game_id}; `rts games` lists the ids", value=game_id)
    (game,) = rows
    seats = store.fetch_rows(
        "SELECT agent, outcome, place, forfeit, thought_s FROM seats WHERE game = ? ORDER BY seat",
        [game_id],
    )
    agents = get_agents_by_ids(store, (seat["agent"] for seat in seats))
    return GameSummary(
        id=game_id,
        tournament=game["name"],
        scenario=game["label"],
        ending=Ending(game["ending"]).label,
        steps=game["steps"],
        seconds=game["seconds"],
        played_at=game["played_at"],
        seats=[
            SeatSummary(
                agent=agent.name if agent.version == 1 and agent.latest else agent.label,
                outcome=Outcome(seat["outcome"]).name.lower().replace("_", " "),
                place=seat["place"],
                forfeit=Ending(seat["forfeit"]).label if seat["forfeit"] else "",
                thought_s=seat["thought_s"],
            )
            for agent, seat in zip(agents, seats, strict=True)
        ],
    )


def get_game_agents(store: Store, game_id: int) -> list[AgentVersion]:
    """Return the agents that played a game, in seat order."""
    rows = store.fetch_rows("SELECT agent FROM seats WHERE game = ? ORDER BY seat", [game_id])
    return get_agents_by_ids(store, (row["agent"] for row in rows))


def get_replay_data(store: Store, game_id: int) -> StoredReplay:
    """Return the data needed to resimulate a game, which must exist."""
    (row,) = store.fetch_rows(
        "SELECT scenario, seed, final_state, moves FROM games"
        " JOIN tournaments ON tournaments.id = tournament WHERE games.id = ?",
        [game_id],
    )
    return StoredReplay(
        row["scenario"], _decode_seed(row["seed"]), row["final_state"], row["moves"]
    )

"""Leaderboards: the ratings and the payoff matrix of a scenario or a tournament."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from rts_arena.common.errors import UserError
from rts_arena.league.rating.bradley_terry import (
    RATING_DTYPE,
    Z_95,
    PairingStatistics,
    fit_ratings,
    index_agents,
    sum_pairwise,
)
from rts_arena.league.rating.nash import compute_nash_mixture
from rts_arena.league.store import leaderboards
from rts_arena.league.store.agents import (
    find_first_version_id,
    get_agents_by_ids,
    get_display_names,
)
from rts_arena.league.store.aggregates import read_statistics
from rts_arena.league.store.database import Store
from rts_arena.league.store.tournaments import ForfeitSummary, summarize_forfeits

ANCHOR_AGENT = "random"
"""The agent whose rating is 0."""
MAX_PAYOFF_AGENTS = 200

_RATING_METHOD_VERSION = 1  # Increment when `fit_ratings` changes, to invalidate cached ratings.
_CACHED_RATING_DTYPE = np.dtype([*RATING_DTYPE.descr, ("games", "<i8"), ("score", "<f8")])


class Rating(BaseModel):
    id: int
    """The id of the `AgentVersion`."""
    name: str
    version: int
    owner: str
    elo: float
    low: float
    high: float
    """`low` and `high` bound the 95% confidence interval of `elo`, relative to the anchor."""
    margin: float
    """The half-width that the interval would have if the opponents' ratings were exact."""
    games: int
    score: float
    """The fraction of the available points that the agent won."""
    anchored: bool
    """Whether a chain of games connects the agent to the anchor.

    If not, `elo` is relative to the mean of the agent's connected component.
    """
    forfeits: int
    withdrawn: bool
    """Whether the agent was withdrawn from its latest tournament because of faults."""


class PayoffRow(BaseModel):
    name: str
    scores: list[float]
    """The mean score against the agent of each row; 0.5 where `games` is 0."""
    games: list[int]
    nash: float
    """The agent's probability in the Nash equilibrium of the payoff matrix."""


class Leaderboard(BaseModel):
    scenario: str
    games: int
    ratings: list[Rating]
    """In descending order of Elo, with the agents that are not anchored last."""
    payoff: list[PayoffRow] = []
    scenarios: list[str] = []
    """The labels of all scenarios that have rated games."""


def compute_leaderboard(
    store: Store,
    board_id: int | None,
    scenario_label: str,
    *,
    top: int = 0,
    payoff: bool = False,
    include_retired: bool = False,
) -> Leaderboard:
    """Return the leaderboard of a scenario or a tournament.

    Args:
        board_id: The id of the scenario or the tournament. None gives an empty leaderboard.
        top: The maximum number of agents, or 0 for all.
        payoff: Whether to include the payoff matrix of the listed agents.
    """
    if board_id is None:
        return Leaderboard(scenario=scenario_label, games=0, ratings=[])
    game_count, rows = _get_or_fit_ratings(store, board_id)
    rows = rows[np.lexsort([-rows["elo"].round(6), ~rows["anchored"]])]
    agents = get_agents_by_ids(store, rows["agent"].tolist())
    indices = [index for index, agent in enumerate(agents) if include_retired or not agent.retired]
    indices = indices[: top or None]
    agents, rows = [agents[index] for index in indices], rows[indices]
    names = get_display_names(agents)
    forfeits_by_agent = summarize_forfeits(store, board_id)
    no_forfeits, ratings = ForfeitSummary(), []
    for name, agent, row in zip(names, agents, rows.tolist(), strict=True):
        _, elo, standard_error, conditional_standard_error, anchored, agent_game_count, score = row
        forfeits = forfeits_by_agent.get(agent.id, no_forfeits)
        ratings.append(
            Rating(
                id=agent.id,
                name=name,
                version=agent.version,
                owner=agent.owner,
                elo=elo,
                low=elo - Z_95 * standard_error,
                high=elo + Z_95 * standard_error,
                margin=Z_95 * conditional_standard_error,
                games=agent_game_count,
                score=score,
                anchored=anchored,
                forfeits=forfeits.forfeit_count,
                withdrawn=forfeits.withdrawn,
            )
        )
    leaderboard = Leaderboard(scenario=scenario_label, games=game_count, ratings=ratings)
    if payoff and len(ratings) > MAX_PAYOFF_AGENTS:
        raise UserError(
            f"a payoff matrix can have at most {MAX_PAYOFF_AGENTS} agents, got {len(ratings)}; "
            "add --top N",
            value=len(ratings),
        )
    if payoff and ratings and (statistics := read_statistics(store, board_id)):
        leaderboard.payoff = _compute_payoff_matrix(statistics, rows["agent"], names)
    return leaderboard


def _get_or_fit_ratings(store: Store, board_id: int) -> tuple[int, NDArray[np.void]]:
    """Return the board's game count, and a `_CACHED_RATING_DTYPE` array of shape [agents]."""
    with store.begin_read():
        board = leaderboards.get_board(store, board_id)
        cache_key = f"{_RATING_METHOD_VERSION} {board.revision}"
        if (cached := leaderboards.find_cached_ratings(store, board_id, cache_key)) is not None:
            return board.game_count, np.frombuffer(cached, _CACHED_RATING_DTYPE)
        statistics = read_statistics(store, board_id)
        anchor_id = find_first_version_id(store, ANCHOR_AGENT)
    if statistics is None:
        return 0, np.zeros(0, _CACHED_RATING_DTYPE)
    fitted = fit_ratings(statistics, anchor_id)
    _, agent_indices = index_agents(statistics)
    seat_count, flat_indices = agent_indices.shape[1], agent_indices.ravel()
    rows = np.zeros(len(fitted), _CACHED_RATING_DTYPE)
    rows[list(RATING_DTYPE.names or ())] = fitted
    rows["games"] = np.bincount(flat_indices, statistics.game_counts.repeat(seat_count))
    round_counts = np.bincount(flat_indices, statistics.round_counts.repeat(seat_count))
    half_points = np.bincount(flat_indices, statistics.half_points.sum(axis=2).ravel())
    # A round has `seat_count` games, each worth 2 half-points against every opponent.
    max_half_points_per_round = seat_count * 2 * (seat_count - 1)
    rows["score"] = half_points / (max_half_points_per_round * round_counts)
    with suppress(UserError):  # The leaderboard must be readable when the disk is full.
        leaderboards.save_cached_ratings(store, board_id, cache_key, rows.tobytes())
    return board.game_count, rows


def _compute_payoff_matrix(
    statistics: PairingStatistics, agent_ids: NDArray[np.int64], names: list[str]
) -> list[PayoffRow]:
    all_ids, agent_indices = index_agents(statistics)
    listed_indices = all_ids.searchsorted(agent_ids)
    selection = np.ix_(listed_indices, listed_indices)
    points = sum_pairwise(agent_indices, statistics.half_points / 2, len(all_ids))[selection]
    total_points = points + points.T
    scores = np.divide(points, total_points, out=np.full_like(points, 0.5), where=total_points > 0)
    off_diagonal = 1 - np.eye(agent_indices.shape[1])
    pair_game_counts = statistics.game_counts[:, None, None] * off_diagonal
    game_counts = sum_pairwise(agent_indices, pair_game_counts, len(all_ids))[selection].astype(int)
    return [
        PayoffRow(name=name, scores=row.tolist(), games=counts.tolist(), nash=probability)
        for name, row, counts, probability in zip(
            names, scores, game_counts, compute_nash_mixture(scores), strict=True
        )
    ]

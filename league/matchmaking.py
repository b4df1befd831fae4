"""Opponent selection and the stopping rule for placement games, which rate a new agent."""

from collections.abc import Callable

from rts_arena.league.leaderboard import Rating, compute_leaderboard
from rts_arena.league.store.agents import AgentVersion, get_agents_by_ids
from rts_arena.league.store.database import Store

TARGET_MARGIN_ELO = 30
MAX_PLACEMENT_GAMES = 2000
OPPONENT_COUNT = 4
MAX_EXTRA_DISTANCE_ELO = 300
"""Skip opponents whose rating difference exceeds the smallest difference by more than this."""


def get_ratings_by_agent_id(store: Store, scenario_id: int) -> dict[int, Rating]:
    return {rating.id: rating for rating in compute_leaderboard(store, scenario_id, "").ratings}


def is_rating_converged(rating: Rating | None) -> bool:
    """Return whether `rating` needs no more placement games."""
    if rating is None or not rating.anchored:
        return False
    return rating.margin <= TARGET_MARGIN_ELO or rating.games >= MAX_PLACEMENT_GAMES


def select_opponents(
    store: Store,
    ratings: dict[int, Rating],
    agent_id: int,
    is_available: Callable[[AgentVersion], bool],
    min_count: int = 1,
) -> list[AgentVersion]:
    """Return the available agents whose ratings are nearest to that of `agent_id`.

    If `agent_id` has no rating, return agents spread evenly over `ratings`, which is ordered by
    rating. The result has at least `min_count` agents if that many are available.
    """
    candidate_ids = (
        rating.id
        for rating in ratings.values()
        if rating.id != agent_id and rating.anchored and not rating.withdrawn
    )
    candidates = list(filter(is_available, get_agents_by_ids(store, candidate_ids)))
    if agent_id not in ratings:
        return candidates[:: max(len(candidates) // max(OPPONENT_COUNT, min_count), 1)]
    elo = ratings[agent_id].elo
    distances = {agent.id: abs(ratings[agent.id].elo - elo) for agent in candidates}
    candidates.sort(key=lambda agent: distances[agent.id])
    max_distance = min(distances.values(), default=0) + MAX_EXTRA_DISTANCE_ELO
    nearby_count = sum(distance <= max_distance for distance in distances.values())
    return candidates[: max(min(nearby_count, OPPONENT_COUNT), min_count)]

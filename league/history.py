"""An agent's profile: its lineage, its rating history and its faults."""

from typing import NamedTuple

import numpy as np

from rts_arena.league.leaderboard import Rating
from rts_arena.league.matchmaking import get_ratings_by_agent_id
from rts_arena.league.rating.bradley_terry import ELO_PER_LOGIT, Z_95, FloatArray
from rts_arena.league.store.agents import AgentVersion, get_agent, list_child_versions
from rts_arena.league.store.database import Store
from rts_arena.league.store.games import list_opponent_results
from rts_arena.league.store.scenarios import find_scenario_id_by_label, list_played_scenarios
from rts_arena.league.store.tournaments import AgentFault, list_agent_faults

MAX_ANCESTORS = 100
MAX_FAULTS = 20
MAX_HISTORY_RESULTS = 20_000
MAX_HISTORY_POINTS = 40

_MAX_ABSOLUTE_ELO = 10_000


class HistoryPoint(NamedTuple):
    """The performance rating after `game_count` games. `low` and `high` bound its 95% interval."""

    game_count: int
    played_at: float
    elo: float
    low: float
    high: float


class AgentProfile(NamedTuple):
    agent: AgentVersion
    scenario_label: str
    """The scenario of `ratings` and `history`, or "" if the agent has no rating."""
    rated_scenario_labels: list[str]
    ratings: dict[int, Rating]
    """All agents' ratings in that scenario, by agent id."""
    ancestors: list[AgentVersion]
    children: list[AgentVersion]
    history: list[HistoryPoint]
    faults: list[AgentFault]


def build_agent_profile(store: Store, agent: AgentVersion, scenario_label: str) -> AgentProfile:
    """Return the profile of `agent` in the scenario `scenario_label`.

    If the agent has no rating there, use the most played scenario in which it has a rating.
    """
    id_and_ratings_by_label: dict[str, tuple[int, dict[int, Rating]]] = {}
    for label in list_played_scenarios(store):
        if scenario_id := find_scenario_id_by_label(store, label):
            ratings = get_ratings_by_agent_id(store, scenario_id)
            if agent.id in ratings:
                id_and_ratings_by_label[label] = scenario_id, ratings
    if scenario_label not in id_and_ratings_by_label:
        scenario_label = next(iter(id_and_ratings_by_label), "")
    scenario_id, ratings = id_and_ratings_by_label.get(scenario_label, (None, {}))
    return AgentProfile(
        agent=agent,
        scenario_label=scenario_label,
        rated_scenario_labels=list(id_and_ratings_by_label),
        ratings=ratings,
        ancestors=list_ancestors(store, agent),
        children=list_child_versions(store, agent.id),
        history=compute_rating_history(store, agent, scenario_id, ratings) if scenario_id else [],
        faults=list_agent_faults(store, agent.id, MAX_FAULTS),
    )


def list_ancestors(store: Store, agent: AgentVersion) -> list[AgentVersion]:
    """Return at most `MAX_ANCESTORS` ancestors of `agent`, starting with its parent."""
    ancestors: list[AgentVersion] = []
    while agent.parent and len(ancestors) < MAX_ANCESTORS:
        agent = get_agent(store, agent.parent, include_retired=True)
        ancestors.append(agent)
    return ancestors


def compute_rating_history(
    store: Store, agent: AgentVersion, scenario_id: int, ratings: dict[int, Rating]
) -> list[HistoryPoint]:
    """Return the agent's performance rating over time, given its opponents' current `ratings`."""
    results = [
        (game_id, played_at, ratings[opponent_id].elo, rank_difference)
        for game_id, played_at, opponent_id, rank_difference in reversed(
            list_opponent_results(store, agent.id, scenario_id, MAX_HISTORY_RESULTS)
        )
        if opponent_id in ratings
    ]
    if not results:
        return []
    game_ids, timestamps, opponent_elos, rank_differences = np.array(results).T
    points = 0.5 - np.sign(rank_differences) / 2  # 1 for a win, 0.5 for a draw, 0 for a loss.
    # A game has one result per opponent. These indices are one past each game's last result.
    game_ends = np.flatnonzero(np.diff(game_ids, append=np.inf)) + 1
    game_counts = np.unique(np.linspace(1, len(game_ends), MAX_HISTORY_POINTS).round().astype(int))
    history = []
    for game_count, end in zip(game_counts.tolist(), game_ends[game_counts - 1], strict=True):
        elo, margin = _compute_performance_rating(opponent_elos[:end], points[:end])
        history.append(
            HistoryPoint(game_count, timestamps[end - 1], elo, elo - margin, elo + margin)
        )
    return history


def _compute_performance_rating(
    opponent_elos: FloatArray, points: FloatArray
) -> tuple[float, float]:
    """Return the maximum-likelihood Elo for `points`, and the half-width of its 95% interval."""
    # SciPy is imported lazily because it would delay the start of `rts play`.
    from scipy.optimize import brentq
    from scipy.special import expit

    # One virtual draw, as in the leaderboard, keeps an undefeated agent's rating finite.
    opponent_elos = np.append(opponent_elos, opponent_elos.mean())
    total_points = points.sum() + 0.5
    elo = brentq(
        lambda elo: expit((elo - opponent_elos) / ELO_PER_LOGIT).sum() - total_points,
        -_MAX_ABSOLUTE_ELO,
        _MAX_ABSOLUTE_ELO,
    )
    win_probabilities = expit((elo - opponent_elos) / ELO_PER_LOGIT)
    information = (win_probabilities * (1 - win_probabilities)).sum()
    return elo, Z_95 * ELO_PER_LOGIT / np.sqrt(information)

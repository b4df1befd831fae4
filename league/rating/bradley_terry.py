"""Maximum-likelihood Elo ratings with standard errors. docs/ratings.md describes the method.

A pairing is a set of agents that play each other, one in each seat (player slot). A round is one
game per seat, with the seats rotated. Rounds, not games, are assumed to be independent.

A game with more than two seats counts as a two-player game for each pair of agents, which the agent
that survived longer wins. A win is worth 2 half-points, and a draw 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959964
"""The half-width of a 95% confidence interval, in standard errors."""
ELO_PER_LOGIT = 400 / math.log(10)

_CONVERGENCE_TOLERANCE = 1e-5  # In logits.

type FloatArray = NDArray[np.float64]


class PairingStatistics(NamedTuple):
    """The sufficient statistics of each pairing's rounds."""

    agents: NDArray[np.int64]
    """[pairings, seats]: agent ids."""
    round_counts: NDArray[np.int64]
    """[pairings]"""
    distinct_round_counts: NDArray[np.int64]
    """[pairings]: the number of rounds that are not exact repeats of another."""
    half_points: NDArray[np.int64]
    """[pairings, seats, seats]: the half-points that each agent scored against each other agent."""
    half_point_products: NDArray[np.int64]
    """[pairings, seats, seats]: the sum over rounds of the product of two agents' round totals."""
    game_counts: NDArray[np.int64]
    """[pairings]: `seats` games per round, or fewer if some rounds were single live games."""

    @classmethod
    def from_rounds(
        cls, agents: NDArray[np.int64], survival: NDArray[np.int64]
    ) -> PairingStatistics:
        """Return statistics in which each round is a separate pairing.

        Args:
            agents: [rounds, seats] agent ids.
            survival: [rounds, games, seats]: any measure that increases with survival time. The
                last axis is in the order of `agents`.
        """
        round_count, seat_count = agents.shape
        half_points = (1 + np.sign(survival[..., None] - survival[..., None, :])).sum(axis=1)
        half_points *= 1 - np.eye(seat_count, dtype=np.int64)
        totals, ones = half_points.sum(axis=2), np.ones(round_count, np.int64)
        products = totals[:, :, None] * totals[:, None, :]
        return cls(agents, ones, ones, half_points, products, ones * seat_count)


RATING_DTYPE = np.dtype(
    [
        ("agent", "<i8"),
        ("elo", "<f8"),
        ("standard_error", "<f8"),  # Of the difference from the anchor's rating.
        ("conditional_standard_error", "<f8"),  # Assuming that the opponents' ratings are exact.
        ("anchored", "?"),  # Whether a chain of games connects the agent to the anchor.
    ]
)


def sum_pairwise(
    agent_indices: NDArray[np.int64], values: FloatArray, agent_count: int
) -> FloatArray:
    """Sum `values` over the pairings, into a matrix [agents, agents].

    Args:
        agent_indices: [pairings, seats]: each pairing's agents, as indices into the result.
        values: [pairings, seats, seats]: a value for each ordered pair of a pairing's agents.
    """
    flat_indices = agent_indices[:, :, None] * agent_count + agent_indices[:, None, :]
    sums = np.bincount(flat_indices.ravel(), values.ravel(), agent_count * agent_count)
    return np.asarray(sums, np.float64).reshape(agent_count, agent_count)


def index_agents(statistics: PairingStatistics) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the sorted agent ids [agents], and indices [pairings, seats] into those ids."""
    has_played = np.bincount(statistics.agents.ravel()) > 0
    return np.flatnonzero(has_played), (has_played.cumsum() - 1)[statistics.agents]


def fit_ratings(statistics: PairingStatistics, anchor_id: int | None) -> NDArray[np.void]:
    """Return an array [agents] of `RATING_DTYPE`, in which the agent `anchor_id` has 0 Elo.

    Each connected component of agents that does not contain the anchor has a mean of 0 instead.
    """
    from scipy.sparse.csgraph import connected_components  # Slow to import.

    agent_ids, agent_indices = index_agents(statistics)
    agent_count, seat_count = len(agent_ids), agent_indices.shape[1]
    # Repeated rounds count toward a pairing's mean score, but not toward its weight.
    weights = (statistics.distinct_round_counts / statistics.round_counts)[:, None, None]
    wins = sum_pairwise(agent_indices, statistics.half_points * (weights / 2), agent_count)
    _, components = connected_components(wins > 0, directed=False)
    is_connected = components[:, None] == components
    centering = is_connected / is_connected.sum(axis=1)

    # The prior is one drawn game per agent, distributed over the pairs by their leverage.
    games = wins + wins.T
    covariance = np.linalg.inv(_compute_laplacian(games) + centering)
    variances = covariance.diagonal()
    prior_games = games * (variances[:, None] + variances - 2 * covariance) * (seat_count - 1)
    strengths, win_probabilities, information = _maximize_likelihood(
        wins + prior_games / 2, centering
    )

    # The sandwich estimator of the covariance is `sensitivity @ score_covariance @ sensitivity.T`.
    score_covariance = _estimate_score_covariance(statistics, agent_indices, win_probabilities)
    score_covariance += _compute_laplacian(
        prior_games * (np.square(win_probabilities) + np.square(win_probabilities.T))
    )
    sensitivity = np.linalg.inv(information + centering) - centering
    is_anchored = np.zeros(agent_count, np.bool_)
    for anchor_index in np.flatnonzero(agent_ids == anchor_id).tolist():
        is_anchored = is_connected[anchor_index]
        strengths[is_anchored] -= strengths[anchor_index]
        sensitivity[is_anchored] -= sensitivity[anchor_index]
    strength_variances = ((sensitivity @ score_covariance) * sensitivity).sum(axis=1).clip(0)

    ratings = np.zeros(agent_count, RATING_DTYPE)
    ratings["agent"], ratings["anchored"] = agent_ids, is_anchored
    ratings["elo"] = ELO_PER_LOGIT * strengths
    ratings["standard_error"] = ELO_PER_LOGIT * np.sqrt(strength_variances)
    ratings["conditional_standard_error"] = (
        ELO_PER_LOGIT * np.sqrt(score_covariance.diagonal()) / information.diagonal()
    )
    return ratings


def _estimate_score_covariance(
    statistics: PairingStatistics, agent_indices: NDArray[np.int64], win_probabilities: FloatArray
) -> FloatArray:
    """Return the covariance [agents, agents] of the points, from each round's residuals."""
    round_counts, seat_count = statistics.round_counts, agent_indices.shape[1]
    mean_points = statistics.half_points.sum(axis=2) / (2 * round_counts[:, None])
    pair_probabilities = win_probabilities[agent_indices[:, :, None], agent_indices[:, None, :]]
    expected_points = seat_count * (pair_probabilities.sum(axis=2) - 0.5)
    residual_products = statistics.half_point_products / (4 * round_counts[:, None, None])
    residual_products -= _compute_outer_products(mean_points)
    residual_products += _compute_outer_products(mean_points - expected_points)
    residual_products *= statistics.distinct_round_counts[:, None, None]
    return sum_pairwise(agent_indices, residual_products, len(win_probabilities))


def _compute_outer_products(vectors: FloatArray) -> FloatArray:
    return vectors[:, :, None] * vectors[:, None, :]


def _compute_laplacian(weights: FloatArray) -> FloatArray:
    """Return the Laplacian matrix of the graph with edge `weights` [agents, agents]."""
    matrix = -weights
    np.fill_diagonal(matrix, weights.sum(axis=1) - weights.diagonal())
    return matrix


def _maximize_likelihood(
    wins: FloatArray, centering: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Fit the Bradley-Terry model to `wins` [agents, agents] by Newton's method.

    Multiplying by `centering` [agents, agents] averages over each connected component. Adding it
    to the Hessian makes the Hessian invertible.

    Returns:
        The strengths [agents] in logits, the win probabilities [agents, agents], and the Fisher
        information [agents, agents].
    """
    games, strengths = wins + wins.T, np.zeros(len(wins))
    winners, losers = np.nonzero(wins)

    def compute_log_likelihood(strengths: FloatArray) -> float:
        negative_log_probs = np.logaddexp(0, strengths[losers] - strengths[winners])
        return -float(wins[winners, losers] @ negative_log_probs)

    def is_overshoot(step: FloatArray) -> bool:
        # Only a step that changes some difference by more than 1 logit can overshoot.
        if np.abs(step[winners] - step[losers]).max() <= 1:
            return False
        return compute_log_likelihood(strengths + step) < compute_log_likelihood(strengths)

    while True:
        win_probabilities = 0.5 + 0.5 * np.tanh((strengths[:, None] - strengths) / 2)
        information = _compute_laplacian(games * win_probabilities * win_probabilities.T)
        gradient = (wins - games * win_probabilities).sum(axis=1)
        step = np.linalg.solve(information + centering, gradient)
        while is_overshoot(step):
            step /= 2
        if np.abs(step).max() < _CONVERGENCE_TOLERANCE:
            return strengths, win_probabilities, information
        strengths += step

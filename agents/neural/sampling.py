"""Seeded action sampling. A seat's actions depend on its own seed and not on its batch."""

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.seeds import Seeds, generate_uint64, uniform

type Epsilon = float | NDArray[np.float64]
"""Probability of a uniformly random allowed action: a scalar, or an array with a value per game
that broadcasts against the scores, such as [batch, 1] for scores [batch, actions]."""


def generate_quantiles(
    seeds: Seeds, step_indices: NDArray[np.int32], score_shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """Return a number in [0, 1) for each action to sample, from `seeds` and `step_indices` [batch].

    `score_shape` is [batch, actions] or [batch, factors, actions]. The result has the same shape,
    but with a last dimension of 1.
    """
    if len(score_shape) == 2:
        return uniform(seeds, step_indices)[:, None]
    step_seeds = generate_uint64(seeds, step_indices)
    return uniform(step_seeds[:, None], np.arange(score_shape[1]))[:, :, None]


def sample_actions(
    scores: NDArray[np.float32],
    action_mask: NDArray[np.bool_],
    seeds: Seeds,
    step_indices: NDArray[np.int32],
    temperature: float = 0.0,
    epsilon: Epsilon = 0.0,
) -> NDArray[np.int64]:
    """Sample allowed actions from softmax(`scores` / `temperature`), on the host.

    Args:
        scores: Logits or Q-values, [batch, actions] or [batch, factors, actions].
        action_mask: True for allowed actions; the shape of `scores`.
        seeds: Each seat's seed, [batch].
        step_indices: Each game's step index, [batch]. It selects the seed's random number.
        temperature: 0 selects the action with the highest score.
        epsilon: Probability of a uniformly random allowed action.

    Returns:
        Action indices, [batch] or [batch, factors]. They are in range even for NaN scores.
    """
    masked_scores = np.where(action_mask, scores.astype(np.float64), -np.inf)
    is_exploring = isinstance(epsilon, np.ndarray) or epsilon > 0
    if temperature > 0:
        weights = np.exp((masked_scores - masked_scores.max(axis=-1, keepdims=True)) / temperature)
        if is_exploring:
            weights /= weights.sum(axis=-1, keepdims=True)
    else:
        best_actions: NDArray[np.int64] = masked_scores.argmax(axis=-1)
        if not is_exploring:
            return best_actions
        weights = best_actions[..., None] == np.arange(scores.shape[-1])
    if is_exploring:
        allowed_counts = action_mask.sum(axis=-1, keepdims=True)
        weights = (1 - epsilon) * weights + epsilon / allowed_counts * action_mask

    cumulative_weights = weights.cumsum(axis=-1)
    quantiles = generate_quantiles(seeds, step_indices, scores.shape)
    thresholds = quantiles * cumulative_weights[..., -1:]
    actions: NDArray[np.int64] = (cumulative_weights > thresholds).argmax(axis=-1)
    return actions

"""Action distributions, which hide the structure of an action from the learners."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rts_arena.agents.neural.sampling import Epsilon, generate_quantiles, sample_actions
from rts_arena.game.seeds import Seeds

_MASKED_LOGIT = -1e9  # With -inf, the entropy would contain 0 * inf.


def mask_logits(logits: Tensor, action_mask: Tensor) -> Tensor:
    """Return `logits` with a probability of 0 for the actions where `action_mask` is false."""
    return logits.masked_fill(~action_mask, _MASKED_LOGIT)


class ActionDistribution(ABC):
    """One distribution over actions for each game in a batch.

    An action tensor has the shape [batch, ...]; the remaining dimensions depend on the subclass.
    Sampling is a pure function of each seat's `seeds` [batch] and `step_indices` [batch].
    """

    logits: Tensor
    """The network's unmasked score for each action, [batch, ..., actions]."""

    @abstractmethod
    def sample(self, seeds: Seeds, step_indices: NDArray[np.int32]) -> Tensor:
        """Return actions on the device, with the probabilities that `log_prob` reports."""

    @abstractmethod
    def select_actions(
        self, seeds: Seeds, step_indices: NDArray[np.int32], temperature: float, epsilon: Epsilon
    ) -> NDArray[np.int64]:
        """Return an agent's actions, on the host. See `sample_actions` for the parameters."""

    @abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor:
        """Return the log-probability [batch] of each game's complete action."""

    @abstractmethod
    def entropy(self) -> Tensor:
        """Return the entropy [batch], in nats."""


class MaskedCategorical(ActionDistribution):
    """One action index per game. `logits` and `action_mask` are [batch, actions]."""

    def __init__(self, logits: Tensor, action_mask: Tensor) -> None:
        self.logits = logits
        self.action_mask = action_mask

    @cached_property
    def log_probs(self) -> Tensor:
        """The log-probability of every action; the shape of `logits`."""
        return mask_logits(self.logits, self.action_mask).log_softmax(dim=-1)

    def sample(self, seeds: Seeds, step_indices: NDArray[np.int32]) -> Tensor:
        cumulative_probs = self.log_probs.detach().double().exp_().cumsum_(dim=-1)
        quantiles = generate_quantiles(seeds, step_indices, cumulative_probs.shape)
        thresholds = torch.from_numpy(quantiles).to(self.logits.device) * cumulative_probs[..., -1:]
        # Unlike `searchsorted`, counting gives an index in range even if the logits are NaN.
        return (cumulative_probs <= thresholds).sum(dim=-1)

    def select_actions(
        self, seeds: Seeds, step_indices: NDArray[np.int32], temperature: float, epsilon: Epsilon
    ) -> NDArray[np.int64]:
        logits, action_mask = self.logits.numpy(force=True), self.action_mask.numpy(force=True)
        return sample_actions(logits, action_mask, seeds, step_indices, temperature, epsilon)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(-1, actions[..., None])[..., 0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(dim=-1)


class FactoredCategorical(MaskedCategorical):
    """One independent action index per factor, such as one command per unit.

    `logits` and `action_mask` are [batch, factors, actions], and actions are [batch, factors]. A
    factor with no allowed action is padding: its action is 0, and it contributes nothing to
    `log_prob` or `entropy`.
    """

    def __init__(self, logits: Tensor, action_mask: Tensor) -> None:
        action_mask = action_mask.clone()
        action_mask[..., 0] |= ~action_mask.any(dim=-1)
        super().__init__(logits, action_mask)

    def log_prob(self, actions: Tensor) -> Tensor:
        return super().log_prob(actions).sum(dim=-1)

    def entropy(self) -> Tensor:
        return super().entropy().sum(dim=-1)

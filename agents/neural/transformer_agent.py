"""The agent for a Decision Transformer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rts_arena.agents.base import Result, Start, Step
from rts_arena.agents.checkpoint import TransformerSpec
from rts_arena.agents.neural.agent import ActionSelection, NeuralAgent
from rts_arena.agents.neural.distributions import MaskedCategorical
from rts_arena.agents.neural.kv_cache import KeyValueCache
from rts_arena.agents.neural.sampling import Epsilon
from rts_arena.agents.neural.slot_allocator import SlotAllocator
from rts_arena.agents.neural.transformer import DecisionTransformer


class TransformerAgent(NeuralAgent):
    """Conditions the network on `spec.target_return` minus the rewards received so far."""

    spec: TransformerSpec
    network: DecisionTransformer

    def __init__(self, spec: TransformerSpec, network: DecisionTransformer) -> None:
        super().__init__(spec, network)
        self._clear_state()

    def _clear_state(self) -> None:
        self._slots = SlotAllocator()
        self._cache = KeyValueCache(self.spec, self.network.device)
        self._returns_to_go = np.zeros(0, np.float32)
        self._previous_actions = np.zeros(0, np.int64)

    def start(self, starts: Sequence[Start]) -> None:
        slots = self._slots.allocate_slots(starts)
        if (capacity := self._slots.capacity) > len(self._returns_to_go):
            self._returns_to_go = np.resize(self._returns_to_go, 2 * capacity)
            self._previous_actions = np.resize(self._previous_actions, 2 * capacity)
        self._returns_to_go[slots] = self.spec.target_return
        self._previous_actions[slots] = self.io_spec.action_spec.noop_action

    def finish(self, results: Sequence[Result]) -> None:
        super().finish(results)
        if not self._slots:
            self._clear_state()  # Frees the key-value cache.

    def select_actions(self, step: Step, epsilon: Epsilon | None = None) -> ActionSelection:
        selection = super().select_actions(step, epsilon)
        self._previous_actions[self._slots.get_slots(step)] = selection.actions
        return selection

    def _compute_distribution(
        self, step: Step, observation: Tensor, action_mask: Tensor
    ) -> MaskedCategorical:
        slots, step_indices = self._slots.get_slots(step), step.numbers.astype(np.int64)
        self._returns_to_go[slots] -= step.rewards
        scaled_returns = self._returns_to_go[slots] / self.spec.return_scale

        def to_sequence(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array[:, None]).to(observation.device)

        logits = self.network(
            to_sequence(self._previous_actions[slots]),
            to_sequence(scaled_returns),
            observation[:, None],
            to_sequence(step_indices),
            self._cache.create_attention(slots, step_indices),
        )
        return MaskedCategorical(logits[:, 0], action_mask)

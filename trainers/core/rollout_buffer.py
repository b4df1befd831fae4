"""Storage for on-policy rollouts. It is allocated once, on the policy's device."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rts_arena.agents.neural.policy import PolicyOutput, PolicyState
from rts_arena.trainers.core.environment import AUTORESET_STEP, Rewards, StepTypes


class RolloutBatch(NamedTuple):
    """Independent steps from a rollout. Every tensor is [steps, ...]."""

    observations: Tensor
    action_masks: Tensor
    actions: Tensor
    log_probs: Tensor
    """The log-probabilities of `actions` under the policy that sampled them."""
    advantages: Tensor
    """Normalized over the rollout to a mean of 0 and a standard deviation of 1."""
    returns: Tensor
    states: PolicyState
    """The policy's state before each step."""

    def select(self, indices: Tensor) -> RolloutBatch:
        """Return the steps at `indices`."""
        return RolloutBatch._make(
            [
                *(tensor.index_select(0, indices) for tensor in self[:-1]),
                tuple(tensor.index_select(0, indices) for tensor in self.states),
            ]
        )


class RolloutBuffer:
    """Holds `length` steps of each environment. The first stored step determines all shapes.

    The policy's inputs and outputs stay on its device. `rewards` and `step_types`, which are
    [length, num_envs], come from the environment and stay on the host.
    """

    rewards: Rewards
    step_types: StepTypes

    def __init__(self, length: int) -> None:
        self._length = length
        self._tensors: list[Tensor] = []
        """Values, observations, action masks, actions, log-probabilities, then the state."""

    def store_decision(
        self,
        step_index: int,
        observation: Tensor,
        action_mask: Tensor,
        state: PolicyState,
        actions: Tensor,
        output: PolicyOutput,
    ) -> None:
        """Store the policy's inputs, its `output`, and the `actions` sampled from it."""
        log_probs = output.distribution.log_prob(actions)
        step_tensors = output.value, observation, action_mask, actions, log_probs, *state
        if not self._tensors:
            self._tensors = [
                tensor.new_empty(self._length, *tensor.shape) for tensor in step_tensors
            ]
            self.rewards = np.empty((self._length, len(actions)))
            self.step_types = np.empty(self.rewards.shape, np.int8)
        for storage, tensor in zip(self._tensors, step_tensors, strict=True):
            storage[step_index] = tensor

    def store_result(self, step_index: int, rewards: Rewards, step_types: StepTypes) -> None:
        self.rewards[step_index] = rewards
        self.step_types[step_index] = step_types

    def get_values(self, final_value: Tensor) -> NDArray[np.float32]:
        """Return the stored values followed by `final_value`, [length + 1, num_envs]."""
        return torch.cat([self._tensors[0], final_value[None]]).cpu().numpy()

    def build_batch(
        self, advantages: NDArray[np.float32], returns: NDArray[np.float32]
    ) -> RolloutBatch:
        """Return a copy of all steps except autoreset steps. Both arrays are [length, num_envs]."""
        is_transition = self.step_types != AUTORESET_STEP
        advantages = advantages[is_transition]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        indices, advantage_tensor, return_tensor = (
            torch.from_numpy(array).to(self._tensors[0].device)
            for array in (np.flatnonzero(is_transition), advantages, returns[is_transition])
        )
        observations, action_masks, actions, log_probs, *states = (
            storage.flatten(0, 1).index_select(0, indices) for storage in self._tensors[1:]
        )
        return RolloutBatch(
            observations,
            action_masks,
            actions,
            log_probs,
            advantage_tensor,
            return_tensor,
            tuple(states),
        )

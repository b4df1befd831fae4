"""A replay buffer of n-step transitions that stores each encoded observation once."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rts_arena.game.layouts import Outcome
from rts_arena.trainers.core.environment import (
    AUTORESET_STEP,
    Rewards,
    StepTypes,
    get_bootstrap_mask,
)


class TransitionBatch(NamedTuple):
    """N-step transitions. Observations are frame stacks, [batch, frames, observation_size]."""

    observations: Tensor
    actions: Tensor
    returns: Tensor
    """The discounted sum of the rewards up to the next observation."""
    discounts: Tensor
    """The factor for the next observation's value; 0 after a terminal step."""
    next_observations: Tensor
    next_action_masks: Tensor


class ReplayBuffer:
    """A ring buffer of [time, environment] entries from an environment with autoreset.

    The entry after a game's last step is an `AUTORESET_STEP`, which holds the final observation.
    """

    def __init__(
        self,
        capacity: int,
        num_envs: int,
        observation_size: int,
        action_count: int,
        frame_count: int,
        n_steps: int,
    ) -> None:
        """
        Args:
            capacity: Steps to store, over all environments.
            num_envs: The number of parallel environments.
            observation_size: Bytes per encoded observation.
            action_count: The width of an action mask.
            frame_count: Observations per frame stack.
            n_steps: The maximum number of steps per transition.
        """
        shape = max(capacity // num_envs, 2 * (frame_count + n_steps)), num_envs
        self._frame_count = frame_count
        self._n_steps = n_steps
        self._added_count = 0
        self._observations = np.zeros((*shape, observation_size), np.uint8)
        self._step_indices = np.zeros(shape, np.int32)
        self._action_masks = np.zeros((*shape, action_count), np.bool_)
        self._actions = np.zeros(shape, np.int64)
        self._rewards = np.zeros(shape, np.float32)
        self._step_types = np.zeros(shape, np.int8)

    @property
    def can_sample(self) -> bool:
        return self._added_count > self._n_steps

    def add_step(
        self,
        observations: NDArray[np.uint8],
        step_indices: NDArray[np.int32],
        action_masks: NDArray[np.bool_],
        actions: NDArray[np.int64],
        rewards: Rewards,
        step_types: StepTypes,
    ) -> None:
        """Store one step of every environment. Each argument is [num_envs, ...]."""
        time_index = self._added_count % len(self._observations)
        self._observations[time_index] = observations
        self._step_indices[time_index] = step_indices
        self._action_masks[time_index] = action_masks
        self._actions[time_index] = actions
        self._rewards[time_index] = rewards
        self._step_types[time_index] = step_types
        self._added_count += 1

    def sample_batch(
        self, rng: np.random.Generator, batch_size: int, discount: float, device: torch.device
    ) -> TransitionBatch:
        """Return up to `batch_size` transitions; sampled autoreset steps are dropped.

        A transition spans `n_steps` steps, or fewer if its game ends earlier.
        """
        length, num_envs = self._actions.shape
        has_wrapped = self._added_count > length
        oldest_time = self._added_count - length + self._frame_count - 1 if has_wrapped else 0
        times = rng.integers(oldest_time, self._added_count - self._n_steps, batch_size) % length
        env_indices = rng.integers(num_envs, size=batch_size)
        is_transition = self._step_types[times, env_indices] != AUTORESET_STEP
        times, env_indices = times[is_transition], env_indices[is_transition]

        next_times = times
        returns, discounts = np.zeros(len(times), np.float32), np.ones(len(times), np.float32)
        is_running = np.ones(len(times), np.bool_)
        for _ in range(self._n_steps):
            step_types = self._step_types[next_times, env_indices]
            returns += is_running * discounts * self._rewards[next_times, env_indices]
            discounts[is_running] *= (discount * get_bootstrap_mask(step_types))[is_running]
            next_times = (next_times + is_running) % length
            is_running &= step_types == Outcome.PLAYING.value
        arrays = (
            self._gather_frame_stacks(times, env_indices),
            self._actions[times, env_indices],
            returns,
            discounts,
            self._gather_frame_stacks(next_times, env_indices),
            self._action_masks[next_times, env_indices],
        )
        return TransitionBatch._make(torch.from_numpy(array).to(device) for array in arrays)

    def _gather_frame_stacks(
        self, times: NDArray[np.int64], env_indices: NDArray[np.int64]
    ) -> NDArray[np.uint8]:
        """Return the stacks that end at `times`. A game's first frame repeats to fill a stack."""
        step_indices = self._step_indices[times, env_indices, None]
        lags = np.minimum(np.arange(self._frame_count)[::-1], step_indices)
        stacks: NDArray[np.uint8] = self._observations[times[:, None] - lags, env_indices[:, None]]
        return stacks

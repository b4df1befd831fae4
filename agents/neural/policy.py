"""The interface between a network and the learners and agents that use it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rts_arena.agents.base import Step
from rts_arena.agents.checkpoint import PolicyIOSpec
from rts_arena.agents.neural.distributions import ActionDistribution
from rts_arena.agents.neural.encoders import ObservationEncoder, create_encoder

type PolicyState = tuple[Tensor, ...]
"""A policy's memory between steps. Each tensor is [batch, ...]; a stateless policy has none."""


class PolicyOutput(NamedTuple):
    distribution: ActionDistribution
    value: Tensor
    """The estimated state value, [batch]."""
    state: PolicyState
    """The state to pass with the next observation."""


class Network(nn.Module):
    """A module that a checkpoint can store, with the encoder for its observations."""

    _device_marker: Tensor

    def __init__(self, io_spec: PolicyIOSpec, encoder: ObservationEncoder | None = None) -> None:
        """`encoder` defaults to the built-in encoder for the observation of `io_spec`."""
        super().__init__()
        self.io_spec = io_spec
        self.encoder = encoder or create_encoder(io_spec)
        # `to()` moves this buffer, and reading its device is faster than finding a parameter.
        self.register_buffer("_device_marker", torch.empty(0, device="cpu"), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._device_marker.device

    def encode_observation(self, step: Step) -> NDArray[np.uint8]:
        """Return the observations of `step` as [batch, encoder.encoded_size] bytes."""
        return self.encoder.encode(step.observation, step.masks)

    def create_inputs(self, step: Step, observation: NDArray[np.uint8]) -> tuple[Tensor, Tensor]:
        """Return the encoded `observation` and the action mask of `step`, on this device."""
        device = self.device
        # Masks decoded from a gRPC message are read-only, which `from_numpy` does not support.
        action_mask = self.io_spec.get_action_mask(step.masks).copy()
        return torch.from_numpy(observation).to(device), torch.from_numpy(action_mask).to(device)


class Policy(Network, ABC):
    """A network that maps one observation and its state to an action distribution and a value.

    `PPOLearner` trains any policy, and `PolicyAgent` plays any policy. To store a policy in a
    checkpoint, see `register_architecture`.
    """

    if TYPE_CHECKING:  # `nn.Module.__call__` runs `forward`, but is typed as returning `Any`.

        def __call__(
            self, observation: Tensor, action_mask: Tensor, state: PolicyState
        ) -> PolicyOutput: ...

    def get_initial_state(self, batch_size: int) -> PolicyState:
        """Return the state of `batch_size` new games, on this device."""
        return ()

    @abstractmethod
    def forward(self, observation: Tensor, action_mask: Tensor, state: PolicyState) -> PolicyOutput:
        """Evaluate one step of each game. The inputs must not be modified.

        Args:
            observation: Encoded observations, [batch, encoder.encoded_size] uint8. Convert them to
                floats with `self.encoder.decode`.
            action_mask: True for allowed actions, [batch, ..., actions].
            state: From `get_initial_state`, or from the output for each game's previous step.
        """

    def reset_state(self, state: PolicyState, step_indices: NDArray[np.int32]) -> None:
        """Overwrite `state` with the initial state for the games whose `step_indices` is 0."""
        if state and len(new_games := np.flatnonzero(step_indices == 0)):
            indices = torch.from_numpy(new_games).to(self.device)
            for tensor, initial in zip(state, self.get_initial_state(len(indices)), strict=True):
                tensor[indices] = initial

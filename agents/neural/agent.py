"""Agents that select actions with a network."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rts_arena.agents.base import Agent, Result, Start, Step
from rts_arena.agents.checkpoint import NetworkSpec
from rts_arena.agents.neural.distributions import ActionDistribution
from rts_arena.agents.neural.policy import Network, Policy, PolicyState
from rts_arena.agents.neural.sampling import Epsilon
from rts_arena.agents.neural.slot_allocator import SlotAllocator
from rts_arena.game.interface import Interface
from rts_arena.game.scenarios import Scenario


class ActionSelection(NamedTuple):
    actions: NDArray[np.int64]
    distribution: ActionDistribution
    """The network's output, before temperature and epsilon are applied."""
    observation: NDArray[np.uint8]
    """The encoded observations that the network received."""


class NeuralAgent(Agent):
    """Base class for agents that run a `network`, whose architecture `spec` describes."""

    large_steps = True

    def __init__(self, spec: NetworkSpec, network: Network) -> None:
        self.spec = spec
        self.network = network
        self.io_spec = network.io_spec
        self._slots = SlotAllocator()

    def clone(self) -> Self:
        """Return an agent that shares this agent's network and has no running games."""
        return type(self)(self.spec, self.network)

    def interface(self, scenario: Scenario) -> Interface:
        return self.io_spec.get_interface(scenario)

    def act(self, step: Step) -> NDArray[np.int64]:
        return self.select_actions(step).actions

    def finish(self, results: Sequence[Result]) -> None:
        self._slots.release_slots(results)

    def select_actions(self, step: Step, epsilon: Epsilon | None = None) -> ActionSelection:
        """Like `act`, but also return the network's input and output.

        `epsilon` overrides the exploration probability of the spec.
        """
        sampling, step_indices = self.spec.sampling, step.numbers
        observation = self.network.encode_observation(step)
        with torch.inference_mode():
            inputs = self.network.create_inputs(step, observation)
            distribution = self._compute_distribution(step, *inputs)
            actions = distribution.select_actions(
                step.seeds,
                step_indices,
                sampling.temperature,
                sampling.epsilon if epsilon is None else epsilon,
            )
        return ActionSelection(actions, distribution, observation)

    @abstractmethod
    def _compute_distribution(
        self, step: Step, observation: Tensor, action_mask: Tensor
    ) -> ActionDistribution:
        """Run the network on one step of each game, and update each game's state."""


class PolicyAgent[PolicyT: Policy](NeuralAgent):
    """Plays any `Policy`, and stores each running game's `PolicyState` on the device."""

    network: PolicyT

    def __init__(self, spec: NetworkSpec, network: PolicyT) -> None:
        super().__init__(spec, network)
        self._state_by_slot: PolicyState | None = None

    def interface(self, scenario: Scenario) -> Interface:
        # A policy does not take rewards as input, so it requests no particular reward.
        return super().interface(scenario).model_copy(update={"reward": None})

    def start(self, starts: Sequence[Start]) -> None:
        self._slots.allocate_slots(starts)

    def _compute_distribution(
        self, step: Step, observation: Tensor, action_mask: Tensor
    ) -> ActionDistribution:
        policy = self.network
        state_by_slot = self._reserve_state()
        if not state_by_slot:
            return policy(observation, action_mask, ()).distribution
        slots = torch.from_numpy(self._slots.get_slots(step)).to(observation.device)
        state = tuple(tensor.index_select(0, slots) for tensor in state_by_slot)
        policy.reset_state(state, step_indices=step.numbers)
        output = policy(observation, action_mask, state)
        for tensor, next_state in zip(state_by_slot, output.state, strict=True):
            tensor.index_copy_(0, slots, next_state)
        return output.distribution

    def _reserve_state(self) -> PolicyState:
        """Return the state of all slots, after growing it to the allocator's capacity."""
        state, capacity = self._state_by_slot, self._slots.capacity
        if state is None:
            state = self.network.get_initial_state(capacity)
        elif state and len(state[0]) < capacity:
            extension = self.network.get_initial_state(2 * capacity - len(state[0]))
            state = tuple(map(torch.cat, zip(state, extension, strict=True)))
        self._state_by_slot = state
        return state

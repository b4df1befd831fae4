"""Gymnasium's CartPole-v1 without the velocities: a test of learners that need memory."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from numpy.typing import ArrayLike, NDArray

from rts_arena.game.backends.protocols import Indices, RewardsAndOutcomes
from rts_arena.game.interface import Interface, Reward
from rts_arena.game.layouts import Event, Outcome
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import to_seed_array, uniform

# The state is position, velocity, angle and angular velocity.
_STATE_SIZE = 4
_OBSERVED_INDICES = [0, 2]
_MAX_INITIAL_MAGNITUDE = 0.05


def make_env(render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """Create the environment `RTSArena/CartPole-v0`."""
    env = gymnasium.make("CartPole-v1", render_mode=render_mode)
    state_space: Any = env.observation_space
    observation_space = gymnasium.spaces.Box(
        state_space.low[_OBSERVED_INDICES], state_space.high[_OBSERVED_INDICES]
    )
    return gymnasium.wrappers.TransformObservation(
        env, lambda state: state[_OBSERVED_INDICES], observation_space
    )


class CartPoleBatch:
    """The `Backend` for CartPole, with one game for each of `seeds`.

    Gymnasium computes the dynamics. The initial states are sampled here, so that each game depends
    only on its own seed.
    """

    def __init__(self, scenario: Scenario, seeds: ArrayLike) -> None:
        seeds = to_seed_array(seeds)
        game_count = len(seeds)
        self.scenario = scenario
        self.states = np.zeros((_STATE_SIZE, game_count))
        self.actions = np.zeros(game_count, np.int64)
        self.step_counts = np.zeros(game_count, np.int64)
        self.terminated = np.zeros(game_count, np.bool_)
        self._dynamics: Any = CartPoleVectorEnv(game_count)
        self._dynamics.reset(seed=0)
        self.reset_games(np.arange(game_count), seeds)

    @property
    def over(self) -> NDArray[np.bool_]:
        return self.terminated.copy()

    def create_controller(self, interface: Interface) -> CartPoleController:
        return CartPoleController(self, interface)

    def reset_games(self, game_indices: Indices, seeds: ArrayLike) -> None:
        samples = uniform(to_seed_array(seeds), np.arange(_STATE_SIZE)[:, None])
        self.states[:, game_indices] = (2 * samples - 1) * _MAX_INITIAL_MAGNITUDE
        self.step_counts[game_indices] = 0
        self.terminated[game_indices] = False

    def advance_to_action_tick(self, game_indices: Indices) -> None:
        """Do nothing: the whole step depends on the action."""

    def apply_actions(self, game_indices: Indices) -> None:
        is_running = ~self.terminated & (self.step_counts < self.scenario.max_steps)
        running_indices = game_indices[is_running[game_indices]]
        self._dynamics.state = self.states
        self._dynamics.prev_done[:] = False  # Disables Gymnasium's autoreset.
        _, _, terminated, _, _ = self._dynamics.step(self.actions)
        self.states[:, running_indices] = self._dynamics.state[:, running_indices]
        self.terminated[running_indices] = terminated[running_indices]
        self.step_counts[running_indices] += 1

    def resign_seats(self, game_indices: Indices, seats: Indices) -> None:
        self.terminated[game_indices] = True

    def get_gathered_resources(self, game_indices: Indices, seats: Indices) -> NDArray[np.int32]:
        return np.zeros(len(game_indices), np.int32)


class CartPoleController:
    """The `Controller` for CartPole. Its reward events are `step`, and `loss` on termination."""

    def __init__(self, game_batch: CartPoleBatch, interface: Interface) -> None:
        self.game_batch = game_batch
        self.interface = game_batch.scenario.resolve_interface(interface)
        self.action_spec = game_batch.scenario.get_action_spec(interface)

    def observe(self, game_indices: Indices, seats: Indices) -> dict[str, NDArray[Any]]:
        if self.interface.observation is None:
            return {}
        observed = self.game_batch.states[_OBSERVED_INDICES][:, game_indices]
        return {"pole": np.ascontiguousarray(observed.T, np.float32)}

    def get_action_masks(self, game_indices: Indices, seats: Indices) -> NDArray[np.bool_]:
        return np.ones((len(game_indices), self.action_spec.size), np.bool_)

    def get_action_names(self, seat: int) -> list[str]:
        return ["PUSH_LEFT", "PUSH_RIGHT"]

    def submit_actions(self, game_indices: Indices, seats: Indices, actions: NDArray[Any]) -> None:
        self.game_batch.actions[game_indices] = actions

    def submit_single_game_actions(self, actions: Sequence[Any]) -> None:
        self.game_batch.actions[0] = actions[0]

    def get_submitted_actions(self, game_indices: Indices, seats: Indices) -> NDArray[np.int64]:
        return self.game_batch.actions[game_indices]

    def compute_step_results(
        self, game_indices: Indices, seats: Indices, out: RewardsAndOutcomes | None = None
    ) -> RewardsAndOutcomes:
        interface, scenario = self.interface, self.game_batch.scenario
        terminated = self.game_batch.terminated[game_indices]
        step_counts = self.game_batch.step_counts[game_indices]
        rewards = _compute_rewards(interface.reward or scenario.reward, terminated)
        if interface.later_reward:
            later_rewards = _compute_rewards(interface.later_reward, terminated)
            rewards = np.where(step_counts > interface.later_step, later_rewards, rewards)
        outcomes = np.where(step_counts >= scenario.max_steps, Outcome.OUT_OF_TIME, Outcome.PLAYING)
        return rewards, np.where(terminated, Outcome.LOST, outcomes).astype(np.int8)


def _compute_rewards(reward: Reward, terminated: NDArray[np.bool_]) -> NDArray[np.float64]:
    loss_weight, step_weight = reward.to_weight_vector()[[Event.LOSS, Event.STEP]]
    loss_replaces_step = reward.first_only and loss_weight != 0
    final_reward = loss_weight if loss_replaces_step else loss_weight + step_weight
    return np.array(np.where(terminated, final_reward, step_weight))

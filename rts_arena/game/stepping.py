"""The backend for the compiled engine: `ScenarioBatch` and `SeatController`.

They implement the protocols `Backend` and `Controller` of `backends/protocols.py`, which documents
their methods. A controller observes and acts for seats (player slots) in the format that an agent's
`Interface` requests. `MultiAgentVectorEnv` calls the methods in the right order.
"""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rts_arena.game.batch import GameBatch, create_initial_state
from rts_arena.game.engine.state import Indices, States
from rts_arena.game.interface import DISCRETE_ACTIONS, Interface, Observation, Reward
from rts_arena.game.layouts import ORDER_COLUMN_COUNT, Macro, Symmetry
from rts_arena.game.macro.kernels import fill_macro_masks, plan_macros
from rts_arena.game.macro.state import MACRO_STATE_COLUMN_COUNT
from rts_arena.game.map_generator import MAP_POOL_SIZE, MapPool, generate_map
from rts_arena.game.observations.action_masks import fill_action_masks
from rts_arena.game.observations.builders import (
    OBSERVATION_BUILDERS,
    ObservationArrays,
    build_overview_observation,
)
from rts_arena.game.observations.rewards import fill_rewards_and_outcomes
from rts_arena.game.rules import MOVE_OFFSETS, Action, Options
from rts_arena.game.scenarios import TICKS_PER_STEP, Scenario, check_not_cartpole
from rts_arena.game.seeds import Seeds, to_seed_array
from rts_arena.game.state_reconstruction import reconstruct_states

# The first two columns of a macro state: the submitted `Macro`, and whether the seat uses macros.
MACRO_ACTION_COLUMN = 0
MACRO_ENABLED_COLUMN = 1

_BOOL = np.dtype(np.bool_)  # Saves a conversion in each call of `np.empty`.


class _InitialStateCache:
    """The initial state for each map of a pool, generated on first use."""

    def __init__(self, pool: MapPool, player_count: int, options: Options, tick_limit: int) -> None:
        self._pool = pool
        self._player_count = player_count
        self._options = options
        self._tick_limit = tick_limit
        state_size = self._create_state(0).shape[1]
        self._states: States = np.zeros((MAP_POOL_SIZE, state_size), np.uint8)
        self._generated_indices: set[int] = set()

    def get_states(self, seeds: Seeds) -> States:
        """Return states [MAP_POOL_SIZE, bytes], after generating the maps that `seeds` select."""
        for map_index in set((seeds % MAP_POOL_SIZE).tolist()) - self._generated_indices:
            self._states[map_index] = self._create_state(map_index)
            self._generated_indices.add(map_index)
        return self._states

    def _create_state(self, map_index: int) -> States:
        game_map = generate_map(self._player_count, map_index, self._pool)
        return create_initial_state(game_map, self._player_count, self._options, self._tick_limit)


_get_initial_state_cache = functools.lru_cache(8)(_InitialStateCache)


class ScenarioBatch(GameBatch):
    """One game of `scenario` for each of `seeds`.

    Attributes:
        macro_states: [games, players, columns]: each seat's macro state, kept between steps.
        orders: [games, players, max_orders, order_fields]: the orders queued for `apply_actions`.
    """

    def __init__(self, scenario: Scenario, seeds: ArrayLike, threads: int = 1) -> None:
        check_not_cartpole(scenario)
        seeds = to_seed_array(seeds)
        self.scenario = scenario
        self.macro_states = _create_macro_states(len(seeds), scenario.players)
        super().__init__(
            scenario.map,
            seeds,
            players=scenario.players,
            options=scenario.options,
            tick_limit=scenario.tick_limit,
            threads=threads,
        )
        self.orders = self._empty_orders
        opponents = enumerate(scenario.opponents, start=scenario.seats)
        random_seats = [seat for seat, opponent in opponents if opponent == "random"]
        self.set_random_seats(random_seats, DISCRETE_ACTIONS.get(scenario.actions, tuple(Action)))

    @classmethod
    def from_observation(cls, scenario: Scenario, observation: Observation, seeds: Seeds) -> Self:
        """Reconstruct the games of a batched `units` observation. Built-in opponents are idle."""
        batch = cls.from_states(reconstruct_states(observation, scenario.options, seeds))
        batch.scenario = scenario
        batch.macro_states = _create_macro_states(len(batch), batch.players)
        batch.orders = batch._empty_orders
        batch.records["game"]["tick_limit"] = scenario.tick_limit
        return batch

    def create_controller(self, interface: Interface) -> SeatController:
        return SeatController(self, interface)

    def reset_games(self, game_indices: ArrayLike, seeds: ArrayLike) -> None:
        scenario = self.scenario
        if scenario.maps:
            cache = _get_initial_state_cache(
                scenario.maps, self.players, scenario.options, scenario.tick_limit
            )
            self._initial_states = cache.get_states(to_seed_array(seeds))
        super().reset_games(game_indices, seeds)
        self.macro_states[np.asarray(game_indices, np.int64)] = 0

    def advance_to_action_tick(self, game_indices: Indices) -> None:
        """Start a step, and run all its ticks but the last, in which the actions take effect."""
        orders, starts_step = None, True  # Keyword arguments are measurably slower here.
        self.advance_games(game_indices, TICKS_PER_STEP - 1, orders, starts_step)

    def queue_orders(self, game_indices: Indices, seats: Indices, orders: NDArray[Any]) -> None:
        """Queue `orders` [len(seats), max_orders, order_fields] for `apply_actions`."""
        queued_orders, order_count = self.orders, orders.shape[1]
        if order_count > queued_orders.shape[2]:
            shape = len(self), self.players, order_count, ORDER_COLUMN_COUNT
            self.orders = np.zeros(shape, np.int32)
            self.orders[:, :, : queued_orders.shape[2]] = queued_orders
        self.orders[game_indices, seats, :order_count] = orders

    def apply_actions(self, game_indices: Indices) -> None:
        """Apply the submitted actions and orders, and run the last tick of the step."""
        if self.orders is self._empty_orders:
            self.advance_games(game_indices, 1)
            return
        self.advance_games(game_indices, 1, self.orders)
        self.orders[game_indices] = 0
        if not self.orders.any():  # Games outside `game_indices` may have queued orders.
            self.orders = self._empty_orders


def _create_macro_states(game_count: int, player_count: int) -> NDArray[np.int32]:
    return np.zeros((game_count, player_count, MACRO_STATE_COLUMN_COUNT), np.int32)


class SeatController:
    """Observes and controls seats of `batch` through one `interface`. See `Controller`.

    Attributes:
        action_lookup: [players, actions]: the engine `Action` for each seat's action indices. The
            rows differ because the `planes` observation is rotated for each seat. They are empty
            for the `macro` and `orders` action sets.
    """

    def __init__(self, batch: ScenarioBatch, interface: Interface) -> None:
        scenario = batch.scenario
        self.batch = batch
        self.interface = scenario.resolve_interface(interface)
        self.action_spec = scenario.get_action_spec(interface)
        self._reward_arguments = _get_reward_arguments(interface.reward or scenario.reward)
        self._later_reward_arguments = (
            _get_reward_arguments(interface.later_reward) if interface.later_reward else None
        )
        self._build_observation = OBSERVATION_BUILDERS.get(interface.observation)
        is_rotated = interface.observation == "planes"
        symmetries = [
            scenario.map.get_seat_symmetry(seat) if is_rotated else 0
            for seat in range(scenario.players)
        ]
        self._symmetries = np.array(symmetries, np.int64)
        engine_actions = DISCRETE_ACTIONS.get(interface.actions or scenario.actions, ())
        self.action_lookup = np.array(
            [
                [_unrotate_action(action, symmetry) for action in engine_actions]
                for symmetry in symmetries
            ],
            np.int8,
        )
        self._action_lookup_lists: list[list[int]] = self.action_lookup.tolist()
        self._uses_macros = self.interface.actions == "macro"
        self._macro_order_buffer = np.zeros((0, 0, ORDER_COLUMN_COUNT), np.int32)

    def observe(self, game_indices: Indices, seats: Indices) -> ObservationArrays:
        batch = self.batch
        # Without fog, skipping `get_visible_state` is measurably faster in a single environment.
        visible, indices = (
            batch.get_visible_state(game_indices, seats) if batch.fog else (batch, game_indices)
        )
        if self._build_observation:
            return self._build_observation(visible, indices, seats, self._symmetries)
        macro_states = batch.macro_states[game_indices, seats]
        return build_overview_observation(visible, indices, seats, macro_states)

    def get_action_masks(self, game_indices: Indices, seats: Indices) -> NDArray[np.bool_]:
        masks = np.empty((len(game_indices), self.action_spec.size), _BOOL)
        batch = self.batch
        visible, indices = (
            batch.get_visible_state(game_indices, seats) if batch.fog else (batch, game_indices)
        )
        if self._uses_macros:
            macro_states = batch.macro_states[game_indices, seats]
            fill_masks = visible.parallelize(fill_macro_masks, 4)  # 4 per-game arrays.
            fill_masks(indices, seats, macro_states, masks, visible.states)
        else:
            fill_masks = visible.parallelize(fill_action_masks, 3)  # 3 per-game arrays.
            fill_masks(indices, seats, masks, visible.states, self.action_lookup)
        return masks

    def get_action_names(self, seat: int) -> list[str]:
        if self._uses_macros:
            return [macro.name for macro in Macro]
        return [Action(action).name for action in self.action_lookup[seat]]

    def submit_actions(self, game_indices: Indices, seats: Indices, actions: NDArray[Any]) -> None:
        if self._uses_macros:
            self._submit_macros(game_indices, seats, actions)
        elif self.action_spec.is_discrete:
            self.batch.actions[game_indices, seats] = self.action_lookup[seats, actions]
        else:
            self.batch.queue_orders(game_indices, seats, actions)

    def submit_single_game_actions(self, actions: Sequence[Any]) -> None:
        if self._uses_macros:
            seats = np.arange(len(actions))
            self._submit_macros(np.zeros_like(seats), seats, np.array(actions, np.int64))
            return
        seat = 0  # A counter is measurably faster than `enumerate` in a single environment.
        for action in actions:
            self.batch.actions[0, seat] = self._action_lookup_lists[seat][action]
            seat += 1  # noqa: SIM113

    def _submit_macros(self, game_indices: Indices, seats: Indices, macros: NDArray[Any]) -> None:
        """Translate `macros` to orders, using only what each seat can see, and queue them."""
        batch, seat_count = self.batch, len(game_indices)
        visible, indices = batch.get_visible_state(game_indices, seats)
        macro_states = batch.macro_states[game_indices, seats]
        macro_states[:, MACRO_ACTION_COLUMN] = macros
        macro_states[:, MACRO_ENABLED_COLUMN] = True
        seat_capacity, order_capacity, _ = self._macro_order_buffer.shape
        if order_capacity <= batch.max_unit_count or seat_capacity < seat_count:
            shape = max(seat_count, len(batch)), 2 * batch.max_unit_count, ORDER_COLUMN_COUNT
            self._macro_order_buffer = np.zeros(shape, np.int32)
        orders = self._macro_order_buffer[:seat_count]
        plan_orders = visible.parallelize(plan_macros, 4)  # 4 per-game arrays.
        order_count = plan_orders(indices, seats, macro_states, orders, visible.states)
        batch.macro_states[game_indices, seats] = macro_states
        batch.queue_orders(game_indices, seats, orders[:, :order_count])
        orders[:, :order_count] = 0

    def get_submitted_actions(self, game_indices: Indices, seats: Indices) -> NDArray[Any]:
        if self._uses_macros:
            return np.asarray(self.batch.macro_states[game_indices, seats, MACRO_ACTION_COLUMN])
        if not self.action_spec.is_discrete:
            return self.batch.orders[game_indices, seats]
        matches = self.action_lookup[seats] == self.batch.actions[game_indices, seats, None]
        return np.asarray(matches.argmax(axis=1))

    def compute_step_results(
        self,
        game_indices: Indices,
        seats: Indices,
        out: tuple[NDArray[np.float64], NDArray[np.int8]] | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
        batch = self.batch
        rewards, outcomes = out or (np.empty(len(seats)), np.empty(len(seats), np.int8))
        kernel = batch.parallelize(fill_rewards_and_outcomes, 4)  # 4 per-game arrays.
        weights, first_only = self._reward_arguments
        kernel(game_indices, seats, rewards, outcomes, batch.states, weights, first_only)
        if self._later_reward_arguments:
            later_rewards = np.empty_like(rewards)
            weights, first_only = self._later_reward_arguments
            kernel(game_indices, seats, later_rewards, outcomes, batch.states, weights, first_only)
            is_later = batch.ticks[game_indices] > self.interface.later_step * TICKS_PER_STEP
            rewards[is_later] = later_rewards[is_later]
        return rewards, outcomes


def _get_reward_arguments(reward: Reward) -> tuple[NDArray[np.float64], bool]:
    """Return the `weights` and `first_event_only` arguments of the reward kernel."""
    return reward.to_weight_vector(), reward.first_only


def _unrotate_action(action: Action, symmetry: int) -> int:
    """Convert a move `action` from the seat's view, transformed by `symmetry`, to map axes."""
    if not Action.MOVE_LEFT <= action <= Action.MOVE_DOWN_RIGHT:
        return action
    dx, dy = MOVE_OFFSETS[action - Action.MOVE_LEFT]
    if symmetry & Symmetry.TRANSPOSE:
        dx, dy = dy, dx
    offset = [-dx if symmetry & Symmetry.FLIP_X else dx, -dy if symmetry & Symmetry.FLIP_Y else dy]
    return Action.MOVE_LEFT + int(MOVE_OFFSETS.tolist().index(offset))

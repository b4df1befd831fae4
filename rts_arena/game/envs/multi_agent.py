"""`MultiAgentVectorEnv`, the only implementation of the step sequence.

A seat is a player slot that an agent controls. An interface is the observation, action set and
reward that the agent uses. A controller observes seats and submits their actions through one
interface.

A step is 11 ticks of the engine:

    begin_step       observe the seats, run 10 ticks, compute the action masks
    submit_actions   store the actions
    finish_step      apply the actions, run 1 tick, compute the rewards and outcomes

The first 10 ticks do not depend on the actions, so they run before the agents choose. Units move
during those ticks, so the masks are computed afterwards: they describe the last tick, the action
tick, on which the actions take effect.
"""

import secrets
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike, NDArray

from rts_arena.common.errors import UserError
from rts_arena.game.backends.factory import create_backend
from rts_arena.game.backends.protocols import Controller, Indices
from rts_arena.game.envs.observers import StepObserver
from rts_arena.game.envs.types import DecisionInput, SeatGroup, SingleGameStep, StepResult, Timestep
from rts_arena.game.interface import Interface, concatenate_padded
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.scenarios import Scenario, check_not_cartpole
from rts_arena.game.seeds import Seeds, generate_uint64, mix_bits, to_seed_array
from rts_arena.game.stepping import ScenarioBatch

_NO_INDICES = np.zeros(0, np.int64)
_PLAYING = Outcome.PLAYING.value
_NO_OBSERVATION = Interface(observation=None)
_RESET_NEEDED_MESSAGE = "a game has ended or has not started; call reset"


class MultiAgentVectorEnv:
    """`num_envs` games of `scenario`, each with `scenario.seats` seats for agents.

    There are two ways to step it, which must not be mixed:

    - `reset_games`, `begin_step`, `submit_actions` and `finish_step` advance any subset of the
      games, and each `SeatGroup` has its own interface. Matches, replays and training use these.
    - `reset` and `step` advance all the games together, with arrays [games, seats, ...] and one
      interface. The Gymnasium and PettingZoo adapters use these.

    Args:
        scenario: The scenario. It determines the backend.
        num_envs: The number of games.
        interface: The interface that `reset` and `step` use. The default has no observation, and
            the scenario's action set and reward.
        threads: The number of threads among which the engine divides the games.
        autoreset_mode: When `step` replaces a game that has ended, as Gymnasium defines it.

    Attributes:
        controller: The controller for `interface`.
        game_indices: [num_envs]: 0, 1, 2 and so on.
        step_counts: [num_envs]: the number of `finish_step` calls for each game since its reset.
    """

    def __init__(
        self,
        scenario: Scenario,
        num_envs: int,
        *,
        interface: Interface = _NO_OBSERVATION,
        threads: int = 1,
        autoreset_mode: AutoresetMode = AutoresetMode.DISABLED,
    ) -> None:
        self.scenario = scenario
        self.num_envs = num_envs
        self.autoreset_mode = autoreset_mode
        self.backend = create_backend(scenario, num_envs, threads)
        self.controller = self.create_controller(interface)
        self.game_indices = np.arange(num_envs, dtype=np.int64)
        self.step_counts = np.zeros(num_envs, np.int64)
        self._observers: list[StepObserver] = []

        # The state of `reset` and `step`.
        self._shape = num_envs, scenario.seats
        self._all_seats = self._select_all_seats(self.game_indices)
        self._episode_seeds = _EpisodeSeeds(num_envs)
        self._ended_indices = _NO_INDICES
        self._needs_reset = True
        self._last_input: DecisionInput | None = None
        self._result_buffers = np.empty(scenario.seats), np.empty(scenario.seats, np.int8)

    @property
    def game_batch(self) -> ScenarioBatch:
        """The backend with its map and unit state. Raises `UserError` for CartPole."""
        check_not_cartpole(self.scenario)
        return cast(ScenarioBatch, self.backend)

    def create_controller(self, interface: Interface) -> Controller:
        """Return a controller for use in a `SeatGroup`. See `Scenario.resolve_interface`."""
        return self.backend.create_controller(interface)

    def add_observer(self, observer: StepObserver) -> None:
        """Call `observer` from now on, after the observers that were added earlier."""
        self._observers.append(observer)

    def load_kernels(self) -> None:
        """Compile or load the kernels of a step, so that this does not delay the first game."""
        self.backend.reset_games(_NO_INDICES, np.zeros(0, np.uint64))
        self.backend.advance_to_action_tick(_NO_INDICES)
        self.controller.get_action_masks(_NO_INDICES, _NO_INDICES)
        self.controller.compute_step_results(_NO_INDICES, _NO_INDICES)

    # Stepping in two phases.

    def reset_games(self, game_indices: Indices, seeds: Seeds) -> None:
        """Start a new game at each of `game_indices`, with the corresponding seed."""
        self.backend.reset_games(game_indices, seeds)
        self.step_counts[game_indices] = 0
        for observer in self._observers:
            observer.on_reset(game_indices)

    def begin_step(
        self, game_indices: Indices, groups: Sequence[SeatGroup] = ()
    ) -> list[DecisionInput]:
        """Run the games up to the action tick. Return the observation and masks of each group."""
        observations = [controller.observe(games, seats) for controller, games, seats in groups]
        for observer in self._observers:
            observer.before_step(game_indices)
        self.backend.advance_to_action_tick(game_indices)
        for observer in self._observers:
            observer.before_actions(game_indices)
        return [
            DecisionInput(observations[index], controller.get_action_masks(games, seats))
            for index, (controller, games, seats) in enumerate(groups)
        ]

    def submit_actions(self, group: SeatGroup, actions: NDArray[Any]) -> None:
        """Store `actions` for `finish_step`. The caller validates them with the `ActionSpec`."""
        group.controller.submit_actions(group.game_indices, group.seats, actions)

    def resign_seats(self, game_indices: Indices, seats: Indices) -> None:
        """Make `seats` lose. Call this after `begin_step` and before `finish_step`.

        If all remaining seats of a game resign in the same call, none of them wins.
        """
        self.backend.resign_seats(game_indices, seats)
        for observer in self._observers:
            observer.on_resign(game_indices, seats)

    def finish_step(
        self, game_indices: Indices, groups: Sequence[SeatGroup] = ()
    ) -> list[StepResult]:
        """Apply the submitted actions, and return a `StepResult` for each of `groups`."""
        for observer in self._observers:
            observer.after_actions(game_indices)
        self.backend.apply_actions(game_indices)
        self.step_counts[game_indices] += 1
        for observer in self._observers:
            observer.after_step(game_indices)
        return [
            StepResult(*controller.compute_step_results(games, seats))
            for controller, games, seats in groups
        ]

    def cancel_step(self, game_indices: Indices) -> None:
        """Abandon the games after `begin_step`. They must be reset before their next step."""
        # This clears the submitted actions, which would otherwise carry over into the next games.
        self.backend.apply_actions(game_indices)

    # Stepping synchronously.

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        reset_mask: ArrayLike | None = None,
    ) -> Timestep:
        """Start new games, and begin their first step.

        Args:
            seed: One seed for each game, or an integer that gives game i the seed `seed + i`. A
                game's seed also determines the later games at the same index. With None, the
                current sequence of games continues.
            reset_mask: [num_envs] booleans that select the games to reset. The default is all.
        """
        game_indices, group, ended_indices = self.game_indices, self._all_seats, _NO_INDICES
        mask = None if reset_mask is None else self._parse_reset_mask(reset_mask)
        if mask is not None:
            game_indices = np.flatnonzero(mask)
            group = self._select_all_seats(game_indices)
            ended_indices = self._ended_indices[~mask[self._ended_indices]]
        if seed is not None:
            self._episode_seeds.seed_sequences(game_indices, seed)
        self._start_next_episodes(game_indices)
        self._set_ended_indices(ended_indices)
        (decision_input,) = self.begin_step(game_indices, (group,))
        if mask is not None and self._last_input is not None:
            # The games that were not reset are in mid-step, so reuse their last observations.
            decision_input = _merge_decision_inputs(
                self._last_input, decision_input, mask.repeat(self._shape[1])
            )
        return self._build_timestep(
            decision_input, np.zeros(self._shape), np.zeros(self._shape, np.int8)
        )

    def step(self, actions: ArrayLike) -> Timestep:
        """Finish the current step of every game, and begin the next.

        Args:
            actions: Action indices [games, seats]. For the `orders` action set, the shape is
                [games, seats, max_orders, order_fields], and unused orders are all zeros. A seat
                that has finished still needs a legal action, which is ignored.
        """
        if self._needs_reset:
            raise ResetNeeded(_RESET_NEEDED_MESSAGE)
        group, shape = self._all_seats, self._shape
        actions = np.asarray(actions)
        if actions.shape[:2] != shape:
            raise UserError(
                f"the shape of actions must start with {list(shape)}, got {list(actions.shape)}"
            )
        actions = actions.reshape(len(group.seats), *actions.shape[2:])
        self.controller.action_spec.check_actions(actions, len(actions))
        self.submit_actions(group, actions)
        (result,) = self.finish_step(self.game_indices, (group,))
        rewards, outcomes = result.rewards.reshape(shape), result.outcomes.reshape(shape)
        final_input = None
        if len(self._ended_indices) or np.count_nonzero(outcomes):
            final_input = self._autoreset_games(rewards, outcomes)
        (decision_input,) = self.begin_step(self.game_indices, (group,))
        return self._build_timestep(decision_input, rewards, outcomes, final_input)

    def step_single_game(self, actions: Sequence[Any]) -> SingleGameStep:
        """Do the same as `step`, but faster, for one game with autoreset disabled.

        For one game, the array operations of `step` cost more than the engine. If there are no
        observers, this method therefore calls the backend directly with Python scalars, and does
        not update `step_counts`.

        Args:
            actions: An action index for each seat. The caller validates them.
        """
        if self._observers:
            return self.step([[int(action) for action in actions]]).get_game_values(0)
        if self._needs_reset:
            raise ResetNeeded(_RESET_NEEDED_MESSAGE)
        backend, game_indices = self.backend, self.game_indices
        controller, group = self.controller, self._all_seats
        games, seats = group.game_indices, group.seats
        controller.submit_single_game_actions(actions)
        backend.apply_actions(game_indices)
        rewards, outcomes = controller.compute_step_results(games, seats, self._result_buffers)
        observation = controller.observe(games, seats)
        backend.advance_to_action_tick(game_indices)
        outcome_values = outcomes.tolist()
        if _PLAYING not in outcome_values:
            self._set_ended_indices(game_indices)
        masks = controller.get_action_masks(games, seats)
        return observation, masks, rewards.tolist(), outcome_values

    def _parse_reset_mask(self, reset_mask: ArrayLike) -> NDArray[np.bool_] | None:
        """Validate `reset_mask`, and return it as an array, or None if it selects every game."""
        mask = np.asarray(reset_mask)
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise UserError(
                f"reset_mask must be {self.num_envs} booleans, "
                f"got {mask.dtype} of shape {list(mask.shape)}"
            )
        if mask.all():
            return None
        if self._last_input is None:
            raise ResetNeeded("the first reset must include every game; omit reset_mask")
        return mask

    def _autoreset_games(
        self, rewards: NDArray[np.float64], outcomes: NDArray[np.int8]
    ) -> DecisionInput | None:
        """Apply `autoreset_mode` to a finished step, and return `Timestep.final_input`."""
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            self._start_next_episodes(self._ended_indices)
            rewards[self._ended_indices] = outcomes[self._ended_indices] = 0
        ended_indices = np.flatnonzero(outcomes.all(axis=1))
        if self.autoreset_mode != AutoresetMode.SAME_STEP or not len(ended_indices):
            self._set_ended_indices(ended_indices)
            return None
        _, games, seats = self._select_all_seats(ended_indices)
        final_input = DecisionInput(
            self.controller.observe(games, seats), self.controller.get_action_masks(games, seats)
        )
        self._start_next_episodes(ended_indices)
        return DecisionInput(*_add_seat_axis(final_input, (len(ended_indices), self._shape[1])))

    def _start_next_episodes(self, game_indices: Indices) -> None:
        self.reset_games(game_indices, self._episode_seeds.generate_seeds(game_indices))

    def _set_ended_indices(self, game_indices: Indices) -> None:
        self._ended_indices = game_indices
        self._needs_reset = len(game_indices) > 0 and self.autoreset_mode == AutoresetMode.DISABLED

    def _select_all_seats(self, game_indices: Indices) -> SeatGroup:
        seats = np.arange(self.scenario.seats, dtype=np.int64)
        return SeatGroup(
            self.controller, game_indices.repeat(len(seats)), np.tile(seats, len(game_indices))
        )

    def _build_timestep(
        self,
        decision_input: DecisionInput,
        rewards: NDArray[np.float64],
        outcomes: NDArray[np.int8],
        final_input: DecisionInput | None = None,
    ) -> Timestep:
        self._last_input = decision_input
        observation, masks = _add_seat_axis(decision_input, self._shape)
        return Timestep(observation, masks, rewards, outcomes, final_input)


class _EpisodeSeeds:
    """A sequence of game seeds for each game index. The sequences are random until seeded."""

    def __init__(self, num_envs: int) -> None:
        self._keys = np.frombuffer(secrets.token_bytes(8 * num_envs), np.uint64).copy()
        self._episode_counts = np.zeros(num_envs, np.int64)

    def seed_sequences(self, game_indices: Indices, seed: int | Sequence[int | None]) -> None:
        """Restart the sequences at `game_indices`. `seed` is as in `MultiAgentVectorEnv.reset`."""
        num_envs = len(self._keys)
        seeds = range(seed, int(seed) + num_envs) if isinstance(seed, int | np.integer) else seed
        if len(seeds) != num_envs:
            raise UserError(f"expected {num_envs} seeds, one per game, got {len(seeds)}")
        indices = [index for index in game_indices.tolist() if seeds[index] is not None]
        selected_seeds: list[Any] = [seeds[index] for index in indices]
        self._keys[indices] = mix_bits(to_seed_array(selected_seeds))
        self._episode_counts[indices] = 0

    def generate_seeds(self, game_indices: Indices) -> Seeds:
        """Return the next seed of each sequence at `game_indices`."""
        seeds = generate_uint64(self._keys[game_indices], self._episode_counts[game_indices])
        self._episode_counts[game_indices] += 1
        return seeds


def _add_seat_axis(
    decision_input: DecisionInput, shape: tuple[int, int]
) -> tuple[dict[str, NDArray[Any]], NDArray[np.bool_]]:
    """Split the first axis of each array, of length games * seats, into `shape`: [games, seats]."""
    observation, masks = decision_input
    reshaped = {name: array.reshape(shape + array.shape[1:]) for name, array in observation.items()}
    return reshaped, masks.reshape(shape + masks.shape[1:])


def _merge_decision_inputs(
    old: DecisionInput, new: DecisionInput, mask: NDArray[np.bool_]
) -> DecisionInput:
    """Return a copy of `old` in which `new` replaces the seats that `mask` selects."""
    observation = {
        name: _merge_arrays(array, new.observation[name], mask)
        for name, array in old.observation.items()
    }
    return DecisionInput(observation, _merge_arrays(old.action_masks, new.action_masks, mask))


def _merge_arrays(old: NDArray[Any], new: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[Any]:
    indices = np.arange(len(old))
    indices[mask] = len(old) + np.arange(len(new))
    return concatenate_padded([old, new], NONE)[indices]

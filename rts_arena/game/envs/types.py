"""The arguments and results of `MultiAgentVectorEnv`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.backends.protocols import Controller, Indices

type SingleGameStep = tuple[dict[str, NDArray[Any]], NDArray[np.bool_], list[float], list[int]]
"""One game's observation, action masks, rewards and outcomes, each indexed by seat."""


class SeatGroup(NamedTuple):
    """N seats that share a controller. Member i is seat `seats[i]` of game `game_indices[i]`."""

    controller: Controller
    game_indices: Indices
    seats: Indices


class DecisionInput(NamedTuple):
    """The observation and masks from which the N seats of a `SeatGroup` choose their actions."""

    observation: dict[str, NDArray[Any]]
    """Arrays [N, ...] of the state at the start of the step."""
    action_masks: NDArray[np.bool_]
    """[N, actions], for the tick on which the actions are applied. The `orders` action set has no
    masks, so its shape is [N, 0]."""


class StepResult(NamedTuple):
    """The result of a step for the N seats of a `SeatGroup`."""

    rewards: NDArray[np.float64]
    """[N]"""
    outcomes: NDArray[np.int8]
    """[N] of `Outcome`."""


class Timestep(NamedTuple):
    """The result of `reset` or `step`, for every seat of every game."""

    observation: dict[str, NDArray[Any]]
    """Arrays [games, seats, ...]."""
    action_masks: NDArray[np.bool_]
    """[games, seats, actions]"""
    rewards: NDArray[np.float64]
    """[games, seats]. They are 0 for a reset."""
    outcomes: NDArray[np.int8]
    """[games, seats] of `Outcome`. A seat's outcome is repeated until its whole game has ended."""
    final_input: DecisionInput | None = None
    """Arrays [ended games, seats, ...]: the last observation and action masks of the games that
    same-step autoreset has replaced, in index order. None if no game was replaced."""

    def get_game_values(self, game_index: int) -> SingleGameStep:
        """Return the values of one game, without the game axis."""
        return (
            {name: array[game_index] for name, array in self.observation.items()},
            self.action_masks[game_index],
            self.rewards[game_index].tolist(),
            self.outcomes[game_index].tolist(),
        )

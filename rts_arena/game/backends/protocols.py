"""What `MultiAgentVectorEnv` requires of a simulator.

`game_indices` and `seats` are int64 arrays of the same length N. Together they select N seats
(player slots): seat `seats[i]` of game `game_indices[i]`.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.interface import ActionSpec, Interface
from rts_arena.game.seeds import Seeds

# `engine.state` has the same alias, but importing that module would import Numba.
type Indices = NDArray[np.int64]

type RewardsAndOutcomes = tuple[NDArray[np.float64], NDArray[np.int8]]
"""Rewards [N] and `Outcome` values [N]."""


class Controller(Protocol):
    """Observes and controls seats through one `Interface`. A game can have several controllers."""

    @property
    def interface(self) -> Interface:
        """The interface, with the scenario's defaults resolved."""

    @property
    def action_spec(self) -> ActionSpec:
        """The specification of the interface's action set."""

    def observe(self, game_indices: Indices, seats: Indices) -> dict[str, NDArray[Any]]:
        """Return newly allocated observation arrays [N, ...]."""

    def get_action_masks(self, game_indices: Indices, seats: Indices) -> NDArray[np.bool_]:
        """Return [N, action_spec.size]: true for the no-op and for actions that have an effect."""

    def get_action_names(self, seat: int) -> list[str]:
        """Return the uppercase name of each action index of `seat`, such as `MOVE_LEFT`."""

    def submit_actions(self, game_indices: Indices, seats: Indices, actions: NDArray[Any]) -> None:
        """Store `actions` for `Backend.apply_actions`. They must be legal for `action_spec`."""

    def submit_single_game_actions(self, actions: Sequence[Any]) -> None:
        """Store a legal action index for each seat of game 0, without the cost of using arrays."""

    def get_submitted_actions(self, game_indices: Indices, seats: Indices) -> NDArray[Any]:
        """Return the actions that any controller submitted, in this controller's action set."""

    def compute_step_results(
        self, game_indices: Indices, seats: Indices, out: RewardsAndOutcomes | None = None
    ) -> RewardsAndOutcomes:
        """Return the rewards of the current step, and the outcomes. They may be stored in `out`."""


class Backend(Protocol):
    """A batch of games of one scenario, any subset of which can be advanced."""

    @property
    def over(self) -> NDArray[np.bool_]:
        """[games]: whether each game has terminated. Truncation does not count."""

    def create_controller(self, interface: Interface) -> Controller:
        """Return a controller, or raise `UserError` if `interface` is not supported."""

    def reset_games(self, game_indices: Indices, seeds: Seeds) -> None:
        """Start a new game at each of `game_indices`."""

    def advance_to_action_tick(self, game_indices: Indices) -> None:
        """Run the part of a step that does not depend on the actions."""

    def apply_actions(self, game_indices: Indices) -> None:
        """Apply and clear the submitted actions, and run the rest of the step."""

    def resign_seats(self, game_indices: Indices, seats: Indices) -> None:
        """Make the seats lose."""

    def get_gathered_resources(self, game_indices: Indices, seats: Indices) -> NDArray[np.int32]:
        """Return [N]: the total amount of resources that each seat has harvested."""

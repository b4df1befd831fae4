"""Observers, which record or display games as `MultiAgentVectorEnv` steps them."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from rts_arena.game.backends.protocols import Indices
from rts_arena.game.envs.types import DecisionInput, SeatGroup, StepResult


class StepObserver:
    """Callbacks in the order that a game triggers them. Each does nothing by default.

    `game_indices` are the games that have reached that point. Games advance independently, so
    consecutive calls can be for different games.
    """

    def on_reset(self, game_indices: Indices) -> None:
        """New games have started."""

    def before_step(self, game_indices: Indices) -> None:
        """A step begins. The agents observe the current state."""

    def before_actions(self, game_indices: Indices) -> None:
        """The games have reached the action tick. The masks describe the current state."""

    def on_resign(self, game_indices: Indices, seats: Indices) -> None:
        """`seats` have resigned or forfeited in this step."""

    def after_actions(self, game_indices: Indices) -> None:
        """All actions are submitted, and have not been applied yet."""

    def after_step(self, game_indices: Indices) -> None:
        """The step has ended."""


class TransitionObserver(StepObserver, ABC):
    """Collects the transitions of some seats through its own controller.

    That controller's interface can differ from the agents' interfaces. Each `finish_step` call must
    be for the same games as the preceding `begin_step` call.
    """

    @abstractmethod
    def select_seats(self, game_indices: Indices) -> SeatGroup:
        """Return the seats to observe in the step that begins in `game_indices`."""

    @abstractmethod
    def on_transition(
        self, group: SeatGroup, decision: DecisionInput, actions: NDArray[Any], result: StepResult
    ) -> None:
        """Receive the step that the seats of `group` have finished."""

    def before_step(self, game_indices: Indices) -> None:
        self.__group = group = self.select_seats(game_indices)
        self.__observation = group.controller.observe(group.game_indices, group.seats)

    def before_actions(self, game_indices: Indices) -> None:
        group = self.__group
        action_masks = group.controller.get_action_masks(group.game_indices, group.seats)
        self.__decision_input = DecisionInput(self.__observation, action_masks)

    def after_actions(self, game_indices: Indices) -> None:
        group = self.__group
        self.__actions = group.controller.get_submitted_actions(group.game_indices, group.seats)

    def after_step(self, game_indices: Indices) -> None:
        group = self.__group
        result = StepResult(*group.controller.compute_step_results(group.game_indices, group.seats))
        self.on_transition(group, self.__decision_input, self.__actions, result)

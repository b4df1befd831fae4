"""The `Agent` of a human player."""

import threading
from collections import deque
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, AgentFault, Ending, Step
from rts_arena.arena.live.commands import ActionCommand, UnitCommand
from rts_arena.arena.live.order_controller import OrderController
from rts_arena.arena.live.step_timer import StepTimer
from rts_arena.game.interface import ACTION_SPECS, Interface, Observation
from rts_arena.game.layouts import ORDER_COLUMN_COUNT
from rts_arena.game.rules import Kind, Options
from rts_arena.game.scenarios import Scenario

type HumanActionSet = Literal["orders", "macro", "full"]

MAX_QUEUED_ACTIONS = 4


class HumanAgent(Agent):
    """Collects commands from any thread, and converts them to actions at each step's deadline."""

    def __init__(
        self, seat: int, actions: HumanActionSet, options: Options, timer: StepTimer
    ) -> None:
        self.actions = actions
        self.has_resigned = False
        self._action_spec = ACTION_SPECS[actions]
        self._timer, self._lock = timer, threading.Lock()
        self._order_controller = OrderController(seat, options, self._send_notice)
        self._queued_actions: deque[int] = deque()
        self._action_mask: list[bool] = []
        self._notice: tuple[int, str] = 0, ""
        """(sequence number, text). The number lets the client detect a repeat of the same text."""

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation="units", actions=self.actions)

    def _send_notice(self, text: str) -> None:
        self._notice = self._notice[0] + 1, text

    def update_observation(self, observation: Observation, action_mask: list[bool]) -> None:
        """Set the seat's `units` observation and mask, from the tick on which actions apply."""
        with self._lock:
            self._order_controller.update_observation(observation)
            self._action_mask = action_mask

    def handle_command(self, command: UnitCommand | ActionCommand) -> None:
        """Queue `command`. It is ignored if it is outside the action set, or the queue is full."""
        with self._lock:
            if isinstance(command, ActionCommand):
                has_capacity = len(self._queued_actions) < MAX_QUEUED_ACTIONS
                if has_capacity and command.action < self._action_spec.size:
                    self._queued_actions.append(command.action)
            elif not self._action_spec.is_discrete:
                self._order_controller.handle_command(command)

    def get_player_state(self) -> dict[str, Any]:
        """Return the part of a live message that only this player receives."""
        with self._lock:
            controller = self._order_controller
            return {
                "unaffordable_reasons": {kind: controller.describe_shortage(kind) for kind in Kind},
                "queues": {
                    unit_id: list(queue)
                    for unit_id, queue in controller.training_queues.items()
                    if queue
                },
                "build_sites": [
                    (site.kind, site.x, site.y, site.unit) for site in controller.build_sites
                ],
                "rally_points": {
                    unit_id: (point.x, point.y)
                    for unit_id, point in controller.rally_points.items()
                },
                "action_mask": self._action_mask,
                "queued_actions": list(self._queued_actions),
                "notice": self._notice,
            }

    def act(self, step: Step) -> NDArray[Any]:
        self._timer.wait_for_deadline()
        if self.has_resigned:
            raise AgentFault(Ending.RESIGNATION, "the player resigned")
        with self._lock:
            if not self._action_spec.is_discrete:
                orders = np.array(list(self._order_controller.generate_orders()), np.int64)
                return orders.reshape(1, -1, ORDER_COLUMN_COUNT)
            if self._queued_actions:
                return np.array([self._queued_actions.popleft()])
            return self._action_spec.create_noop_actions(game_count=1)

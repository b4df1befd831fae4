"""The batched `Agent` interface, which scripted, neural, remote and human agents implement.

A seat is a player slot in a game, numbered from 0. An agent's `Interface` is the observation, the
action set and the reward that it requests.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.interface import Interface, Observation, concatenate_padded
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import Seeds


class Ending(IntEnum):
    """Why a game ended for a seat. A win by forfeit has the `Ending` of the forfeiting seat."""

    DEFEAT = 1  # A player was defeated under the game's rules.
    TIME_LIMIT = 2  # The game reached the scenario's `max_steps`.
    TIMEOUT = 3  # An agent responded too slowly.
    DISCONNECT = 4
    ILLEGAL_REPLY = 5
    ABANDONED = 6  # The arena stopped the game, so it has no outcome.
    RESIGNATION = 7  # Only human players resign.

    @property
    def label(self) -> str:
        """The name for display, such as "illegal reply"."""
        return self.name.lower().replace("_", " ")


class Start(NamedTuple):
    """The agent's seat in a new game. `id` is unique among the agent's running games."""

    id: int
    seat: int
    seed: int
    scenario: Scenario


class Result(NamedTuple):
    """How the game with this `id` ended for the agent."""

    id: int
    outcome: Outcome
    ending: Ending
    reward: float
    """The reward for the last step."""

    @classmethod
    def for_abandoned_game(cls, game_id: int) -> Result:
        return cls(game_id, Outcome.PLAYING, Ending.ABANDONED, 0.0)


@dataclass(frozen=True)
class Step:
    """The inputs for one decision in each game of a batch. The games are the first axis."""

    ids: NDArray[np.int64]
    """[games]: the game ids, as in `Start`."""
    seeds: Seeds
    """[games]: the seat seeds, as in `Start`."""
    numbers: NDArray[np.int32]
    """[games]: the step index within each game, from 0."""
    rewards: NDArray[np.float32]
    """[games]: the reward for the previous step; 0 at the first step."""
    masks: NDArray[np.bool_]
    """[games, actions]: True where an action has an effect. The `orders` set has 0 columns."""
    observation: Observation

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, selection: slice | NDArray[np.bool_]) -> Step:
        return Step(
            self.ids[selection],
            self.seeds[selection],
            self.numbers[selection],
            self.rewards[selection],
            self.masks[selection],
            {name: array[selection] for name, array in self.observation.items()},
        )

    @staticmethod
    def concatenate(steps: Sequence[Step]) -> Step:
        """Concatenate `steps` along the game axis, padding unit tables to the longest."""
        if len(steps) == 1:
            return steps[0]
        columns = ((step.ids, step.seeds, step.numbers, step.rewards, step.masks) for step in steps)
        ids, seeds, step_indices, rewards, masks = map(np.concatenate, zip(*columns, strict=True))
        observation = {
            name: concatenate_padded([step.observation[name] for step in steps], NONE)
            for name in steps[0].observation
        }
        return Step(ids, seeds, step_indices, rewards, masks, observation)


class AgentFault(Exception):
    """The agent cannot continue its running games. A match records this as a result."""

    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(f"{ending.label}: {detail}")
        self.ending = ending
        self.detail = detail


class Agent(ABC):
    """Plays a batch of games, and stores any per-game state under the game's id.

    Each id is passed to `start`, then to any number of `act` calls, then to `finish`.
    """

    version = ""
    """Reported in the handshake. An arena rates each version separately."""
    large_steps = False
    """Whether the agent answers a batch of any size within the time limit for a single game.

    If False, a remote agent receives at most 16 games per message, and the time limit for the
    message is the sum of their deadlines.
    """

    @abstractmethod
    def interface(self, scenario: Scenario) -> Interface:
        """Return the agent's observation, action set and reward.

        Raises:
            UserError: If the agent does not support `scenario`.
        """

    def start(self, starts: Sequence[Start]) -> None:
        """Initialize the state of new games."""

    @abstractmethod
    def act(self, step: Step) -> NDArray[Any]:
        """Return action indices [games], or orders [games, max_orders, order_fields].

        An order has the four fields of `Order`. Pad a game's unused orders with zeros.

        Derive all randomness from `step.seeds`, so that a game does not depend on its batch.
        """

    def finish(self, results: Sequence[Result]) -> None:
        """Release the state of finished games."""

    def request_actions(self, step: Step) -> Callable[[], NDArray[Any]]:
        """Start `act` and return a function that waits for its result.

        Remote agents override this so that several of them compute concurrently.
        """
        return lambda: self.act(step)

    def reconnect(self) -> None:
        """Prepare for new games after an `AgentFault`, or raise another `AgentFault`."""

    def close(self) -> None:
        """Release connections and processes. Must not raise."""


class SequentialAgent(Agent):
    """An agent that processes the games of a batch one at a time.

    A service sends its actions in several replies, so that the deadline applies to each decision
    and not to the whole batch.
    """

    large_steps = True

    @abstractmethod
    def act_within(self, step: Step, time_limit_s: float) -> NDArray[Any]:
        """Return actions for a non-empty prefix of the games in `step`.

        No further game is processed once `time_limit_s` has passed.
        """

    def act(self, step: Step) -> NDArray[Any]:
        return self.act_within(step, math.inf)

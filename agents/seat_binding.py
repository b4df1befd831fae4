"""`AgentBinding`: converts between a `MultiAgentVectorEnv` and the `Agent` interface."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, Ending, Result, Start, Step
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import DecisionInput, SeatGroup, StepResult
from rts_arena.game.interface import Interface
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.seeds import Seeds, derive_seed

# An agent can have several bindings, so ids are unique in the process.
_game_id_counter = itertools.count()


def derive_seat_seeds(game_seeds: Seeds, seats: Indices) -> Seeds:
    """Return a seed for each seat, from which its agent cannot recover the game's seed."""
    pairs = zip(game_seeds.tolist(), seats.tolist(), strict=True)
    return np.array([derive_seed("seat", seed, seat) for seed, seat in pairs], np.uint64)


def get_default_ending(outcome: int) -> Ending:
    """Return the `Ending` for `outcome` in a game that no seat forfeited."""
    if outcome == Outcome.PLAYING:
        return Ending.ABANDONED
    return Ending.TIME_LIMIT if outcome == Outcome.OUT_OF_TIME else Ending.DEFEAT


class AgentBinding:
    """Tracks the seats that `agent` occupies in `env`, at most one per game.

    Args:
        agent: The binding calls `agent.start` and `agent.finish`. The caller calls `agent.act`.
        env: The environment that runs the games.
        interface: Overrides the interface that the agent requests.

    Attributes:
        controller: Computes the agent's observations, masks and rewards, and applies its actions.
        seats: [num_envs]: the agent's seat in each game, or NONE where it is not playing.
    """

    def __init__(
        self, agent: Agent, env: MultiAgentVectorEnv, interface: Interface | None = None
    ) -> None:
        self.agent = agent
        self.controller = env.create_controller(interface or agent.interface(env.scenario))
        self.seats = np.full(env.num_envs, NONE, np.int64)
        self._scenario = env.scenario
        self._game_ids = np.zeros(env.num_envs, np.int64)
        self._seeds = np.zeros(env.num_envs, np.uint64)
        self._step_counts = np.zeros(env.num_envs, np.int32)
        self._last_rewards = np.zeros(env.num_envs, np.float32)
        # Load the observation kernel, so that loading it does not delay the first game.
        no_indices = np.zeros(0, np.int64)
        self.controller.observe(no_indices, no_indices)

    def assign_seats(self, game_indices: Indices, seats: Indices, seeds: Seeds) -> None:
        """Assign the agent to `seats` in games that were just reset, and call `agent.start`."""
        game_ids = list(itertools.islice(_game_id_counter, len(game_indices)))
        self.seats[game_indices] = seats
        self._game_ids[game_indices] = game_ids
        self._seeds[game_indices] = seeds
        self._step_counts[game_indices] = self._last_rewards[game_indices] = 0
        scenarios = itertools.repeat(self._scenario)
        self.agent.start(
            list(map(Start, game_ids, seats.tolist(), seeds.tolist(), scenarios, strict=False))
        )

    def get_seat_group(self, game_indices: Indices | None = None) -> SeatGroup:
        """Return the agent's seats in `game_indices`, or by default in all its games."""
        if game_indices is None:
            game_indices = np.flatnonzero(self.seats != NONE)
        return SeatGroup(self.controller, game_indices, self.seats[game_indices])

    def build_step(self, group: SeatGroup, decision: DecisionInput) -> Step:
        """Convert the `decision` from `env.begin_step` to the argument of `Agent.act`."""
        game_indices = group.game_indices
        return Step(
            self._game_ids[game_indices],
            self._seeds[game_indices],
            self._step_counts[game_indices],
            self._last_rewards[game_indices],
            decision.action_masks,
            decision.observation,
        )

    def record_result(self, group: SeatGroup, result: StepResult) -> None:
        """Store the rewards from `env.finish_step`, and increment the games' step counts."""
        self._last_rewards[group.game_indices] = result.rewards
        self._step_counts[group.game_indices] += 1

    def release_seats(
        self,
        game_indices: Indices,
        outcomes: NDArray[np.int8],
        endings: Sequence[Ending] | None = None,
    ) -> None:
        """Remove the agent from the games, and send it the results.

        Args:
            game_indices: [games]: the games in which the agent has a seat.
            outcomes: [games]: `Outcome` values. `PLAYING` means that the game was abandoned.
            endings: [games]. The default is `get_default_ending` of each outcome.
        """
        if not len(game_indices):
            return
        outcome_members = [Outcome(outcome) for outcome in outcomes.tolist()]
        endings = endings or [get_default_ending(outcome) for outcome in outcome_members]
        self.seats[game_indices] = NONE
        game_ids = self._game_ids[game_indices].tolist()
        rewards = self._last_rewards[game_indices].tolist()
        self.agent.finish(
            list(map(Result, game_ids, outcome_members, endings, rewards, strict=True))
        )

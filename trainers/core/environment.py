"""The single-agent vector environment that learners train on.

A seat is a player slot in a game. The learner controls one seat, and opponents control the rest.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import AgentFault, Step
from rts_arena.agents.neural.agent import NeuralAgent
from rts_arena.agents.seat_binding import AgentBinding, derive_seat_seeds
from rts_arena.arena.results import compute_points
from rts_arena.common.errors import UserError
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import DecisionInput, SeatGroup, StepResult
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import derive_seed, generate_uint64, uniform
from rts_arena.trainers.core.opponents import OpponentFailedError, OpponentPool

AUTORESET_STEP = -1
"""The type of the step after a game's last step, as in Gymnasium's next-step autoreset. That step
shows the final observation, and its action is ignored."""

_SEATING_COUNTER = 1 << 40
"""The position in a game's random stream that selects its seats and opponents. It is far from the
positions of the damage rolls, which start at 0."""

type Rewards = NDArray[np.float64]
type StepTypes = NDArray[np.int8]
"""Each element is an `Outcome`, or `AUTORESET_STEP`."""


def get_bootstrap_mask(step_types: StepTypes) -> NDArray[np.bool_]:
    """Return true for the steps that bootstrap: those of running games, and truncated ones."""
    is_playing = step_types == Outcome.PLAYING.value
    return np.array(is_playing | (step_types == Outcome.OUT_OF_TIME.value))


class TrainingEnv(ABC):
    """A batch of `num_envs` games, in each of which the learner controls one seat."""

    num_envs: int

    @abstractmethod
    def observe(self) -> Step:
        """Return the observations and action masks. They stay the same until `step` is called."""

    @abstractmethod
    def step(self, actions: NDArray[np.int64]) -> tuple[Rewards, StepTypes]:
        """Apply one action per observed game, and return each game's reward and step type."""

    def shape_rewards(self, rewards: Rewards, progress: float) -> Rewards:
        """Return a rollout's `rewards` plus shaping terms, which may depend on the whole rollout.

        Args:
            rewards: [steps, num_envs], for all steps since the previous call, scaled so that
                returns are near 1.
            progress: The fraction of the training budget that is used.
        """
        return rewards


class _OpponentKey(NamedTuple):
    name: str
    seat_offset: int
    """The opponent's seat minus the learner's, modulo the number of seats."""


class _PendingStep(NamedTuple):
    """A step that has begun. `groups` and `decisions` have the learner first, then `opponents`."""

    learner_step: Step
    opponents: list[tuple[str, AgentBinding]]
    groups: list[SeatGroup]
    decisions: list[DecisionInput]


class OpponentWrapper(TrainingEnv):
    """Makes a `MultiAgentVectorEnv` single-agent, by filling the other seats with opponents.

    A game's seed also determines the learner's seat, the opponents and their seeds, so games with
    the same seed differ only by the learner's actions. Matches use different seeds from training.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        learner: NeuralAgent,
        opponents: OpponentPool,
        num_envs: int,
        *,
        autoreset: bool = False,
        on_step: Callable[[int, NDArray[np.float64]], None] | None = None,
    ) -> None:
        """
        Args:
            scenario: The scenario to play. If it generates maps, the training maps are used.
            seed: Determines the sequence of games.
            learner: Defines the interface (observation, action set and reward), and is notified
                when games start and finish.
            opponents: Sampled for each new game.
            num_envs: The number of parallel games.
            autoreset: If true, games start at once, and a finished game restarts after one
                `AUTORESET_STEP`. If false, `reset` starts all games, and a finished game leaves
                `active_game_indices`.
            on_step: With `autoreset`, called after each step with the number of games that
                advanced, and the returns of those that ended.
        """
        self.unwrapped = MultiAgentVectorEnv(scenario.for_training(), num_envs)
        self.scenario = self.unwrapped.scenario
        self.learner = learner
        self.interface = learner.io_spec.interface
        self.num_envs = num_envs
        self._learner_binding = AgentBinding(learner, self.unwrapped, self.interface)
        self._learner_group = self._learner_binding.get_seat_group()
        self._pool = opponents
        self._opponents: dict[_OpponentKey, AgentBinding] = {}
        self._game_seed_stream = np.array([derive_seed("training game", seed)], np.uint64)
        self._learner_seed_stream = np.array([derive_seed("training seat", seed)], np.uint64)
        self._started_game_count = 0
        self._pending_step: _PendingStep | None = None
        self._autoreset = autoreset
        self._on_step = on_step
        self._episode_returns = np.zeros(num_envs)
        self._needs_reset = np.zeros(num_envs, np.bool_)
        self._update_loaded_opponents()
        if autoreset:
            self.reset()

    @property
    def active_game_indices(self) -> Indices:
        """The games that the next `observe` and `step` cover, in the order of their arrays."""
        return self._learner_group.game_indices

    @property
    def learner_seats(self) -> Indices:
        """The learner's seat in each active game."""
        return self._learner_group.seats

    @property
    def loaded_opponent_names(self) -> list[str]:
        """The name of each opponent agent in memory."""
        return [key.name for key in self._opponents]

    def reset(self, group_size: int = 1) -> None:
        """Start a game in every environment. Each `group_size` consecutive games share a seed."""
        self._start_games(self.unwrapped.game_indices, group_size)

    def observe(self) -> Step:
        return self._begin_step().learner_step

    def step(self, actions: NDArray[np.int64]) -> tuple[Rewards, StepTypes]:
        _, opponents, groups, decisions = self._begin_step()
        self._pending_step = None
        env, learner_group = self.unwrapped, groups[0]
        env.submit_actions(learner_group, actions)
        for (name, opponent), group, decision in zip(
            opponents, groups[1:], decisions[1:], strict=True
        ):
            env.submit_actions(group, _request_actions(name, opponent, group, decision))

        learner_result, *opponent_results = env.finish_step(learner_group.game_indices, groups)
        self._learner_binding.record_result(learner_group, learner_result)
        rewards, outcomes = learner_result
        learner_outcomes = np.zeros(self.num_envs, np.int8)
        learner_outcomes[learner_group.game_indices] = outcomes
        for (name, opponent), group, result in zip(
            opponents, groups[1:], opponent_results, strict=True
        ):
            self._record_opponent_result(name, opponent, group, result, learner_outcomes)

        if self._autoreset:
            self._restart_finished_games(rewards, outcomes)
        elif (has_ended := outcomes != Outcome.PLAYING.value).any():
            self._learner_binding.release_seats(
                learner_group.game_indices[has_ended], outcomes[has_ended]
            )
            self._learner_group = self._learner_binding.get_seat_group()
        return rewards, outcomes

    def evaluate_policy_returns(self) -> list[float]:
        """Play one game per environment as in a match, and return the learner's returns."""
        self.reset()
        returns = np.zeros(self.num_envs)
        while len(game_indices := self.active_game_indices):
            rewards, _ = self.step(self.learner.act(self.observe()))
            returns[game_indices] += rewards
        return list(returns)

    def close(self) -> None:
        for opponent in self._opponents.values():
            opponent.agent.close()

    def _begin_step(self) -> _PendingStep:
        if self._pending_step is None:
            opponents, groups = [], [self._learner_group]
            for key, opponent in self._opponents.items():
                group = opponent.get_seat_group()
                if len(group.game_indices):
                    opponents.append((key.name, opponent))
                    groups.append(group)
            decisions = self.unwrapped.begin_step(self.active_game_indices, groups)
            learner_step = self._learner_binding.build_step(groups[0], decisions[0])
            self._pending_step = _PendingStep(learner_step, opponents, groups, decisions)
        return self._pending_step

    def _record_opponent_result(
        self,
        name: str,
        opponent: AgentBinding,
        group: SeatGroup,
        result: StepResult,
        learner_outcomes: NDArray[np.int8],
    ) -> None:
        """Record `result`, and release the opponent's seat in games that ended for either agent."""
        opponent.record_result(group, result)
        learner_outcomes = learner_outcomes[group.game_indices]
        if (has_ended := (result.outcomes | learner_outcomes) != Outcome.PLAYING.value).any():
            opponent.release_seats(group.game_indices[has_ended], result.outcomes[has_ended])
            points = compute_points(learner_outcomes[learner_outcomes != Outcome.PLAYING.value])
            self._pool.on_results(name, points.tolist())

    def _restart_finished_games(self, rewards: Rewards, outcomes: StepTypes) -> None:
        """Restart the games that ended one step ago, and set their `outcomes` to AUTORESET_STEP."""
        reset_indices = np.flatnonzero(self._needs_reset)
        self._episode_returns += rewards
        if len(reset_indices):
            self._learner_binding.release_seats(reset_indices, outcomes[reset_indices])
            self._start_games(reset_indices)
            outcomes[reset_indices] = AUTORESET_STEP
            self._episode_returns[reset_indices] = 0
        self._needs_reset = outcomes > Outcome.PLAYING.value
        if self._on_step:
            step_count = self.num_envs - len(reset_indices)
            self._on_step(step_count, self._episode_returns[self._needs_reset])

    def _start_games(self, game_indices: Indices, group_size: int = 1) -> None:
        self._pool.prepare_games(len(game_indices))
        self._update_loaded_opponents()
        offsets, first_counter = np.arange(len(game_indices)), self._started_game_count
        game_seeds = generate_uint64(self._game_seed_stream, first_counter + offsets // group_size)
        learner_seeds = generate_uint64(self._learner_seed_stream, first_counter + offsets)
        self._started_game_count += len(game_indices)

        seat_count, names = self.scenario.seats, self._pool.names
        seating_seeds = generate_uint64(game_seeds, _SEATING_COUNTER)
        learner_seats = (uniform(seating_seeds, 0) * seat_count).astype(np.int64)
        self.unwrapped.reset_games(game_indices, game_seeds)
        self._learner_binding.assign_seats(game_indices, learner_seats, learner_seeds)
        self._learner_group = self._learner_binding.get_seat_group()
        for (name, seat_offset), opponent in self._opponents.items():
            if name not in names:
                continue
            name_indices = (uniform(seating_seeds, seat_offset) * len(names)).astype(np.int64)
            is_sampled = np.array([other_name == name for other_name in names])[name_indices]
            if is_sampled.any():
                seats = (learner_seats[is_sampled] + seat_offset) % seat_count
                seeds = derive_seat_seeds(game_seeds[is_sampled], seats)
                opponent.assign_seats(game_indices[is_sampled], seats, seeds)

    def _update_loaded_opponents(self) -> None:
        """Close idle opponents that have left the pool, and load those that have joined it."""
        pool = self._pool
        for key, opponent in list(self._opponents.items()):
            is_needed = key.name in pool.names or pool.keep_loaded(key.name)
            if not is_needed and (opponent.seats == NONE).all():
                self._opponents.pop(key).agent.close()
        for name, seat_offset in itertools.product(pool.names, range(1, self.scenario.seats)):
            if (key := _OpponentKey(name, seat_offset)) not in self._opponents:
                with _attribute_faults_to(name), ExitStack() as close_on_error:
                    agent = close_on_error.enter_context(closing(pool.create_opponent(name)))
                    self._opponents[key] = AgentBinding(agent, self.unwrapped)
                    close_on_error.pop_all()


@contextmanager
def _attribute_faults_to(opponent_name: str) -> Iterator[None]:
    try:
        yield
    except (AgentFault, UserError) as error:
        raise OpponentFailedError(opponent_name, error) from error


def _request_actions(
    name: str, opponent: AgentBinding, group: SeatGroup, decision: DecisionInput
) -> NDArray[np.int64]:
    with _attribute_faults_to(name):
        actions = opponent.agent.act(opponent.build_step(group, decision))
        if opponent.controller.action_spec.find_illegal_actions(actions, len(group.seats)).any():
            raise UserError("it returned an illegal action")
    return actions

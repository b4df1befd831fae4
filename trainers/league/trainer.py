"""The league's training loop: it creates tasks for the workers, and applies their results.

A period is the interval between a main agent's snapshots: 1 / `settings.periods` of the training
phase. After training come the finals, the evaluation games that decide the champion.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from rts_arena.agents.checkpoint import Weights
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import build_scenario
from rts_arena.game.seeds import derive_seed
from rts_arena.league.training import pfsp
from rts_arena.league.training.payoff import compute_payoff
from rts_arena.league.training.state import BudgetUsage, LeagueState, Learner, Player, save_league
from rts_arena.trainers.core.budget import Budget
from rts_arena.trainers.core.checkpointer import Checkpointer
from rts_arena.trainers.core.optimization import are_weights_bounded
from rts_arena.trainers.league.evaluation_task import (
    EvaluationResult,
    EvaluationTask,
    PlayerPair,
    record_evaluation,
)
from rts_arena.trainers.league.matchmaker import Matchmaker
from rts_arena.trainers.league.population import INITIAL_POLICY, Population
from rts_arena.trainers.league.settings import DEFAULT_MINUTES, LeagueSettings
from rts_arena.trainers.league.training_task import OpponentFailure, TrainingResult, TrainingTask
from rts_arena.workers.pool import WorkerPool

SAVE_INTERVAL_S = 5
FINALS_FRACTION = 0.05
"""The fraction of the budget that is reserved for the finals."""
FINALS_GAME_MULTIPLIER = 8
"""A task in the finals plays this many times more games per pair than an initial evaluation."""
OPPONENTS_PER_TASK = 2
MIN_PERIODS_PER_SNAPSHOT = 0.25
"""Short games finish first and bias the early win rates, so no snapshot is taken sooner."""
MAX_PLAYERS = 500

_logger = logging.getLogger(__name__)


class LeagueTrainer:
    """Trains the learners, snapshots and evaluates them, and finally selects the champion.

    Args:
        weights: The current weights by learner name, and those of `INITIAL_POLICY`.
    """

    def __init__(
        self,
        settings: LeagueSettings,
        population: Population,
        state: LeagueState,
        weights: dict[str, Weights],
        worker_pool: WorkerPool,
    ) -> None:
        self.state, self.worker_pool = state, worker_pool
        self.stopping = False
        """Set to true to make `train` finish the running tasks, save and return, as Ctrl-C does."""
        self._settings, self._population, self._weights = settings, population, weights
        self._scenario = build_scenario(state.scenario).for_training()
        self._evaluation_games_per_pair = settings.exam_games
        self._finals_start = 1 - FINALS_FRACTION if settings.matchmaking == "league" else 1
        """The progress at which training ends."""
        self._rng = np.random.default_rng(
            derive_seed("matchmaking", settings.seed, state.task_count)
        )
        self._matchmaker = Matchmaker(settings, state, self._rng)
        self._running_task_counts: Counter[str] = Counter()
        self._players_scheduled_for_evaluation: set[int] = set()
        self._checkpointer = Checkpointer(lambda: save_league(state, weights), SAVE_INTERVAL_S)
        self._budget = Budget(
            settings.steps,
            settings.minutes,
            default_minutes=DEFAULT_MINUTES,
            steps=state.budget_usage.steps,
            seconds=state.budget_usage.seconds,
        )
        state.progress = self._budget.progress
        self._budget.start_clock()

    def train(self, on_progress: Callable[[LeagueState], None]) -> None:
        """Run until the budget is used or `stopping` is set. Call `on_progress` after each task."""

        def run_tasks(tasks: Iterator[TrainingTask | EvaluationTask]) -> None:
            for task, result in self.worker_pool.run_tasks(tasks):
                if isinstance(task, TrainingTask):
                    self._apply_training_result(task, result)
                else:
                    self._apply_evaluation_result(task, result)
                self._checkpointer.save_if_due()
                on_progress(self.state)

        if self.state.champion and self.state.progress >= self._finals_start:
            return
        self.state.champion = ""
        self._checkpointer.save()
        run_tasks(self._generate_training_phase())
        if not self.stopping:
            self._save_final_snapshots()
        run_tasks(iter(self._create_initial_evaluation, None))
        run_tasks(self._generate_finals())
        if not self.stopping:
            self._select_champion()
        self._checkpointer.save()

    def _generate_training_phase(self) -> Iterator[TrainingTask | EvaluationTask]:
        while not self.stopping and self.state.progress < self._finals_start:
            yield self._create_initial_evaluation() or self._create_training_task()

    def _generate_finals(self) -> Iterator[EvaluationTask]:
        game_count = FINALS_GAME_MULTIPLIER * self._evaluation_games_per_pair
        while not self.stopping and self._finals_start < 1 and self.state.progress < 1:
            if not (pairs := self._matchmaker.select_final_pairs()):
                return
            yield self._create_evaluation_task(pairs, game_count)

    def _derive_task_seed(self) -> int:
        self.state.task_count += 1
        return derive_seed("league job", self._settings.seed, self.state.task_count)

    def _create_initial_evaluation(self) -> EvaluationTask | None:
        """Return the task for the first player that still needs its initial evaluation, if any."""
        if self.stopping:
            return None
        # Player 0 has no earlier player to be evaluated against.
        for index, player in enumerate(self.state.players[1:], start=1):
            if player.evaluated or index in self._players_scheduled_for_evaluation:
                continue
            self._players_scheduled_for_evaluation.add(index)
            if pairs := self._matchmaker.sample_initial_pairs(index):
                return self._create_evaluation_task(pairs, self._evaluation_games_per_pair, index)
        return None

    def _create_evaluation_task(
        self, pairs: list[PlayerPair], games_per_pair: int, new_player_index: int | None = None
    ) -> EvaluationTask:
        player_specs = {
            index: self._population.get_player_spec(self.state.players[index])
            for index in sorted({index for pair in pairs for index in pair})
        }
        seed = self._derive_task_seed()
        return EvaluationTask(
            self._scenario, pairs, player_specs, games_per_pair, seed, new_player_index
        )

    def _create_training_task(self) -> TrainingTask:
        learner = min(self.state.learners, key=self._compute_normalized_steps)
        self._running_task_counts[learner.name] += 1
        opponent_names = [
            self._matchmaker.sample_training_opponent(learner) for _ in range(OPPONENTS_PER_TASK)
        ]
        if learner.role == "main":
            progress = self.state.progress / self._finals_start
        else:  # An exploiter restarts its learning rate schedule after each snapshot.
            max_periods = pfsp.MAX_PERIODS_PER_SNAPSHOT[learner.role]
            progress = self._compute_periods_since_snapshot(learner) / max_periods
        return TrainingTask(
            learner_name=learner.name,
            reset_count=learner.reset_count,
            settings=self._settings,
            scenario=self._scenario,
            seed=self._derive_task_seed(),
            progress=min(progress, 1),
            opponent_names=opponent_names,
            frozen_specs={
                player.name: self._population.get_player_spec(player)
                for player in self.state.players
                if player.name in opponent_names
            },
            learner_weights={
                name: self._weights[name]
                for name in (learner.name, *opponent_names)
                if name in self._weights
            },
        )

    def _compute_normalized_steps(self, learner: Learner) -> float:
        """Return the step count of `learner` after one more task, divided by its target share.

        The main agents split `main_share` of all steps equally, and the exploiters split the rest.
        """
        settings, is_main = self._settings, learner.role == "main"
        group_size = sum((other.role == "main") == is_main for other in self.state.learners)
        group_share = settings.main_share if is_main else 1 - settings.main_share
        task_count = self._running_task_counts[learner.name] + 1
        num_envs, rollout_length = settings.games, settings.rollout
        steps = learner.steps + task_count * num_envs * rollout_length
        return steps * group_size / group_share

    def _compute_periods_since_snapshot(self, learner: Learner) -> float:
        usage = learner.last_snapshot_at
        elapsed = self.state.progress - self._budget.compute_progress(usage.steps, usage.seconds)
        return elapsed / self._finals_start * self._settings.periods

    def _record_steps(self, step_count: int) -> None:
        """Charge `step_count` steps and the elapsed time to the budget."""
        self._budget.record_steps(step_count)
        usage = BudgetUsage(steps=self._budget.steps, seconds=self._budget.seconds)
        self.state.budget_usage = usage
        self.state.progress = self._budget.compute_progress(usage.steps, usage.seconds)

    def _apply_evaluation_result(self, task: EvaluationTask, result: EvaluationResult) -> None:
        # Only the finals count toward the step budget.
        self._record_steps(result.step_count if task.new_player_index is None else 0)
        record_evaluation(self.state, task, result)
        for name, fault in result.faults.items():
            self._matchmaker.suspend_opponent(name, f"{name} failed: {fault}")

    def _apply_training_result(
        self, task: TrainingTask, result: TrainingResult | OpponentFailure
    ) -> None:
        learner = self.state.get_learner(task.learner_name)
        if isinstance(result, OpponentFailure):
            self._record_steps(0)
            self._matchmaker.suspend_opponent(result.opponent_name, result.message)
        else:
            self._record_steps(result.step_count)
            # If the learner was reset while the task ran, the update is for discarded weights.
            if task.reset_count == learner.reset_count:
                self._update_learner(learner, result)
                if self._is_snapshot_due(learner):
                    self._save_snapshot(learner)
        self._running_task_counts[learner.name] -= 1

    def _update_learner(self, learner: Learner, result: TrainingResult) -> None:
        # Average the weight deltas of the workers that train this learner concurrently.
        scale = 1 / self._running_task_counts[learner.name]
        weights = {
            name: array + scale * result.weight_deltas[name]
            for name, array in self._weights[learner.name].items()
        }
        if not are_weights_bounded(weights):
            raise UserError(
                f"training of {learner.name} diverged; start a new league with a "
                f"--learning-rate below {self._settings.learning_rate:g}"
            )
        self._weights[learner.name] = weights
        learner.steps += result.step_count
        for opponent_name, points in result.points_by_opponent.items():
            learner.win_rates.add_results(opponent_name, points)

    def _is_snapshot_due(self, learner: Learner) -> bool:
        periods = self._compute_periods_since_snapshot(learner)
        if periods < MIN_PERIODS_PER_SNAPSHOT or len(self.state.players) >= MAX_PLAYERS:
            return False
        targets = self._matchmaker.list_targets(learner)
        return pfsp.is_snapshot_due(learner.role, periods, learner.win_rates, targets)

    def _save_snapshot(self, learner: Learner) -> None:
        """Freeze the weights of `learner` as a new player, then possibly reset `learner`."""
        state = self.state
        snapshot = self._population.register_snapshot(
            learner.name, self._weights[learner.name], learner.steps, learner.parent
        )
        state.players.append(
            Player(
                id=snapshot.id,
                name=snapshot.label,
                role=learner.role,
                learner=learner.name,
                frozen_at=state.budget_usage,
            )
        )
        learner.parent = snapshot.label
        learner.last_snapshot_at = state.budget_usage
        learner.steps_at_last_snapshot = learner.steps
        if pfsp.should_reset(learner.role, self._rng):
            learner.parent = state.players[state.get_start_index()].name
            learner.reset_count += 1
            learner.win_rates = pfsp.WinRateTracker()
            self._weights[learner.name] = self._weights[INITIAL_POLICY]
        self._checkpointer.save()

    def _save_final_snapshots(self) -> None:
        for learner in self.state.learners:
            if learner.role == "main" and learner.steps > learner.steps_at_last_snapshot:
                self._save_snapshot(learner)

    def _select_champion(self) -> None:
        """Register the top-ranked player, or the last snapshot if there is only a main agent."""
        state = self.state
        ranking = compute_payoff(state).ranking if self._settings.matchmaking == "league" else []
        champion = state.players[ranking[0] if ranking else -1]
        self._population.register_champion(champion)
        state.champion = champion.name
        if untrained_names := [learner.name for learner in state.learners if not learner.steps]:
            _logger.warning("The budget ended before training %s.", ", ".join(untrained_names))
        if champion.role == "start":
            _logger.warning("No snapshot outperformed the initial policy; increase the budget.")

"""`TrainingRun`: the budget, the metrics and the checkpoints of one `rts train` command."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from rts_arena.agents.checkpoint import encode_checkpoint
from rts_arena.agents.neural.agent import NeuralAgent
from rts_arena.agents.neural.loading import resolve_device
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import derive_seed
from rts_arena.trainers.core.budget import Budget
from rts_arena.trainers.core.checkpointer import Checkpointer, build_header
from rts_arena.trainers.core.metrics import MetricsLogger, plot_metrics, write_metrics_csv
from rts_arena.trainers.core.optimization import (
    are_weights_bounded,
    configure_torch,
    export_weights,
    load_initial_weights,
)
from rts_arena.trainers.core.resume import (
    ResumeMetadata,
    ResumeState,
    encode_resume_state,
    read_resume_state,
)
from rts_arena.trainers.core.run_files import RunFiles
from rts_arena.trainers.settings import DEFAULT_MINUTES, LearnerSettings

PROGRESS_INTERVAL_S = 0.25
SAVE_INTERVAL_S = 15
MAX_PENDING_LOSSES = 32
"""Reading a loss waits for the device, so losses are read in batches of this size."""

_logger = logging.getLogger(__name__)


class TrainingDivergedError(UserError):
    """The loss is not finite, or the weights are too large. `value` is the step count."""


class TrainingProgress(NamedTuple):
    fraction: float
    """The fraction of the budget that is used."""
    steps: int
    steps_per_s: float
    mean_return: float | None
    """The mean return of the latest training games, which include exploration."""


class TrainingRun:
    """Connects a learner to its `Budget`, `MetricsLogger` and `Checkpointer`.

    A learner calls `restore_or_initialize` once. Until `is_finished`, it then trains and calls
    `record_steps`, `record_losses` and `save_if_due`.
    """

    def __init__(
        self,
        learner: str,
        settings: LearnerSettings,
        scenario: Scenario,
        output_path: Path,
        on_progress: Callable[[TrainingProgress], None] = lambda progress: None,
    ) -> None:
        self.scenario = scenario
        self.device = resolve_device(settings.device)
        self.stopping = False
        """Set to true to make the run save and end, as Ctrl-C does."""
        self.on_saved: Callable[[Path], None] = lambda checkpoint_path: None
        """Called after each periodic save, but not after the final save."""
        self._learner = learner
        self._settings = settings
        self._on_progress = on_progress
        self._progress_reported_at = time.monotonic()
        self._pending_losses: list[tuple[int, torch.Tensor]] = []
        self._files = RunFiles(output_path)
        self._identity = settings.get_resume_identity() | {
            "learner": learner,
            "scenario": scenario.to_config().model_dump(),
        }

        self._resume_state = resume_state = self._find_resume_state()
        self._files.belong_to_run = resume_state is not None
        metadata = resume_state.metadata if resume_state else None
        self.algorithm_state = metadata.algorithm_state if metadata else {}
        """Numbers that the learner needs after a resume. They are saved with each checkpoint."""
        self.budget = Budget(
            settings.steps,
            settings.minutes,
            default_minutes=DEFAULT_MINUTES,
            steps=metadata.steps if metadata else 0,
            seconds=metadata.seconds if metadata else 0.0,
        )
        if metadata:
            if self.budget.is_exhausted and not metadata.budget_spent:
                raise UserError(
                    f"the unfinished run in {self.out} is at step {self.steps:,}, which exceeds "
                    "this budget; increase --steps or --minutes, or choose another --out"
                )
            _logger.info("Resuming at step %s.", f"{self.steps:,}")
        self.metrics = MetricsLogger(resume_state.metrics_rows if resume_state else ())
        if settings.tensorboard:
            self.metrics.enable_tensorboard(self._files.tensorboard_directory, self.steps)
        self.checkpointer = Checkpointer(self._write_files, SAVE_INTERVAL_S)

        self.seed = derive_seed("run", settings.seed, self.steps)
        """Seeds games and sampling. It depends on the step, so a resumed run plays new games."""
        self.rng = np.random.default_rng(self.seed)
        configure_torch(self.seed, settings.threads)

    def _find_resume_state(self) -> ResumeState | None:
        """Return the saved state of an unfinished run with the same settings, or None."""
        if not (self._settings.resume and self._files.resume_path.exists()):
            return None
        state = read_resume_state(self._files.resume_path)
        has_changed = self._settings.find_changed_settings(state.metadata.identity, self._identity)
        return None if has_changed else state

    @property
    def out(self) -> Path:
        """The checkpoint's path."""
        return self._files.checkpoint_path

    @property
    def metrics_file(self) -> Path:
        return self._files.metrics_path

    @property
    def plot_file(self) -> Path:
        return self._files.plot_path

    @property
    def steps(self) -> int:
        return self.budget.steps

    @property
    def seconds(self) -> float:
        return self.budget.seconds

    @property
    def is_finished(self) -> bool:
        return self.stopping or self.budget.is_exhausted

    @property
    def is_interrupted(self) -> bool:
        """Whether to stop even in the middle of an update: on a stop request or the time limit."""
        return self.stopping or self.budget.is_out_of_time

    def get_progress(self) -> TrainingProgress:
        steps_per_s = self.steps / max(self.seconds, 1e-9)
        return TrainingProgress(
            self.budget.progress, self.steps, steps_per_s, self.metrics.mean_return
        )

    def restore_or_initialize(self, agent: NeuralAgent, optimizer: torch.optim.Optimizer) -> None:
        """Register `agent` and `optimizer` for saving, and load their initial state.

        The state comes from the resume file, or else from the `--start` checkpoint, if any.
        """
        self._agent, self._optimizer = agent, optimizer
        if self._resume_state:
            self._resume_state.restore(agent.network, optimizer)
            self._resume_state = None
        elif initial_checkpoint := self._settings.start:
            load_initial_weights(initial_checkpoint, self.scenario, agent)

    def record_steps(self, step_count: int, episode_returns: Iterable[float] = ()) -> None:
        """Charge `step_count` steps to the budget, and record the returns of finished games."""
        self.budget.record_steps(step_count)
        self.record_returns(episode_returns)

    def record_returns(self, episode_returns: Iterable[float]) -> None:
        self.metrics.record_returns(episode_returns)
        self.log_metrics()

    def record_losses(self, losses: Iterable[torch.Tensor]) -> None:
        """Queue detached scalar `losses`. All are checked for divergence before the next save."""
        self._pending_losses += [(self.steps, loss) for loss in losses]
        if len(self._pending_losses) >= MAX_PENDING_LOSSES:
            self._read_pending_losses()

    def _read_pending_losses(self) -> None:
        if not self._pending_losses:
            return
        step_counts, losses = zip(*self._pending_losses, strict=True)
        self._pending_losses.clear()
        for step_count, loss in zip(step_counts, torch.stack(losses).tolist(), strict=True):
            if not math.isfinite(loss):
                raise self._make_divergence_error(step_count)
            self.metrics.record_loss(loss)

    def log_metrics(self) -> None:
        """Add a row to the learning curve and call `on_progress`, at their own intervals."""
        if self.metrics.is_row_due(self.budget.progress):
            self._add_metrics_row()
        now = time.monotonic()
        if now - self._progress_reported_at > PROGRESS_INTERVAL_S:
            self._progress_reported_at = now
            self._on_progress(self.get_progress())

    def _add_metrics_row(self) -> None:
        self._read_pending_losses()
        self.metrics.add_row(self.steps, self.seconds, self.budget.progress)

    def save_if_due(self) -> None:
        if self.checkpointer.save_if_due():
            self.on_saved(self.out)

    def finish(self) -> None:
        """Write the final checkpoint and the plot. Only a stopped run keeps its resume file."""
        self.budget.stop_clock()
        if not self._optimizer.state:
            _logger.info("The run ended before its first update, so the network is untrained.")
        self._add_metrics_row()
        self.checkpointer.save()
        if not self.stopping or self.budget.is_exhausted:
            self._files.resume_path.unlink()
        title = f"{self._learner} on {self.scenario.name}"
        plot_metrics(self.plot_file, {title: {"": [self.metrics.rows]}})

    def close(self) -> None:
        self.metrics.close()

    def _write_files(self) -> None:
        self._read_pending_losses()
        weights = export_weights(self._agent)
        if not are_weights_bounded(weights):
            raise self._make_divergence_error(self.steps)
        header = build_header(
            self._agent,
            learner=self._learner,
            scenario=self.scenario,
            command=self._settings.format_command(self._learner),
            steps=self.steps,
        )
        metadata = ResumeMetadata(
            identity=self._identity,
            steps=self.steps,
            seconds=self.seconds,
            budget_spent=self.budget.is_exhausted,
            algorithm_state=self.algorithm_state,
        )
        self._files.write_checkpoint(
            encode_checkpoint(header, weights),
            encode_resume_state(metadata, self._agent.network, self._optimizer, self.metrics.rows),
        )
        write_metrics_csv(self.metrics_file, self.metrics.rows)

    def _make_divergence_error(self, step_count: int) -> TrainingDivergedError:
        file_status = (
            f"{self.out} is the last good checkpoint"
            if self._files.belong_to_run
            else "nothing was saved"
        )
        return TrainingDivergedError(
            f"training diverged at step {step_count:,}, and {file_status}; lower --learning-rate",
            value=step_count,
        )

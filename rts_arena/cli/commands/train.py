"""`rts train LEARNER`. Each learner's options are generated from its settings model."""

import shlex
from contextlib import closing, nullcontext
from typing import Any

import click

from rts_arena.cli import options
from rts_arena.cli.output import print_json, print_notice, print_result
from rts_arena.cli.progress import open_progress_bar
from rts_arena.cli.settings_options import RawSettings, add_settings_options
from rts_arena.cli.signals import EXIT_INTERRUPTED, format_resume_notice, handle_stop_signals
from rts_arena.cli.tables import format_rating
from rts_arena.trainers.core.run import TrainingProgress, TrainingRun
from rts_arena.trainers.core.uploader import CheckpointUploader
from rts_arena.trainers.learner_registry import LEARNERS
from rts_arena.trainers.learners import get_learner, train


def create_train_command(learner: str) -> click.Command:
    """Return the command that trains `learner`, a key of `LEARNERS`."""

    @click.command(learner, help=LEARNERS[learner])
    @click.option(
        "--out",
        "output_path",
        metavar="FILE",
        help=f"Output checkpoint. Default: runs/{learner}-SCENARIO.safetensors.",
    )
    @options.config_option
    @click.option(
        "--register",
        "agent_name",
        metavar="NAME",
        help="Register checkpoints under this agent name, during and after training.",
    )
    @click.option(
        "--register-every",
        "upload_interval_minutes",
        type=float,
        metavar="MINUTES",
        help="Interval between registrations. Default: after 1, 3, 7, 15... minutes.",
    )
    @options.arena_options
    @options.json_option
    @add_settings_options(get_learner(learner).Settings, "raw_settings")
    def train_agent(
        output_path: str | None,
        config_path: str | None,
        agent_name: str | None,
        upload_interval_minutes: float | None,
        arena_address: str | None,
        token: str | None,
        as_json: bool,
        raw_settings: RawSettings,
    ) -> None:
        uploader = None
        if agent_name is not None:
            uploader = CheckpointUploader(agent_name, arena_address, token, upload_interval_minutes)
        elif arena_address or upload_interval_minutes:
            raise click.UsageError("--arena and --register-every require --register NAME.")
        with closing(uploader) if uploader else nullcontext():
            run = _run_training(learner, output_path, config_path, raw_settings, uploader)
            _report_run(run, uploader, as_json)
        if run.stopping:
            raise click.exceptions.Exit(EXIT_INTERRUPTED)

    return train_agent


def _run_training(
    learner: str,
    output_path: str | None,
    config_path: str | None,
    raw_settings: RawSettings,
    uploader: CheckpointUploader | None,
) -> TrainingRun:
    with (
        handle_stop_signals() as stop_on_signal,
        open_progress_bar(f"training {learner}") as update_progress,
    ):

        def attach_handlers(run: TrainingRun) -> None:
            stop_on_signal(run)
            if uploader:
                run.on_saved = uploader.upload_if_due

        def show_progress(progress: TrainingProgress) -> None:
            update_progress(progress.fraction, _format_progress(progress))

        return train(
            learner, output_path, config_path, attach_handlers, show_progress, **raw_settings
        )


def _report_run(run: TrainingRun, uploader: CheckpointUploader | None, as_json: bool) -> None:
    """Print the result. If the run finished and has an `uploader`, register its checkpoint."""
    progress = run.get_progress()
    if run.stopping:
        print_notice(format_resume_notice(progress.fraction))
        if uploader:
            command = shlex.join(uploader.get_register_command(run.out))
            print_notice(f"To register the unfinished checkpoint: {command}")
    if not as_json:
        print_result(f"Saved {run.out} after {_format_progress(progress)}")
        print_result(f"Saved the learning curve to {run.plot_file} and {run.metrics_file}")
    registration = _register_checkpoint(run, uploader) if uploader and not run.stopping else {}
    if as_json:
        print_json(
            {
                "checkpoint": str(run.out),
                "steps": run.steps,
                "steps_per_s": progress.steps_per_s,
                "mean_return": progress.mean_return,
                "metrics": str(run.metrics_file),
                "plot": str(run.plot_file),
                **registration,
            }
        )


def _register_checkpoint(run: TrainingRun, uploader: CheckpointUploader) -> dict[str, Any]:
    """Register and rate the final checkpoint, and return the fields that this adds to `--json`."""
    version = uploader.upload_final(run.out)
    if not version:
        print_notice(f"Register it later: {shlex.join(uploader.get_register_command(run.out))}")
        return {"registered": None, "rating": None}
    rating = uploader.rate_versions()
    if rating:
        print_notice(f"{version.label}: {format_rating(rating)}")
    elif run.scenario.seats == 1:
        print_notice(f"{version.label} is not rated, because {run.scenario.name} has one seat.")
    return {"registered": version.label, "rating": rating and rating.model_dump()}


def _format_progress(progress: TrainingProgress) -> str:
    suffix = "" if progress.mean_return is None else f", return {progress.mean_return:.2f}"
    return f"{progress.steps:,} steps, {progress.steps_per_s:,.0f}/s{suffix}"

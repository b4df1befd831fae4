"""The entry point that runs any learner in `learner_registry.py` by name."""

import importlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from types import ModuleType
from typing import Any

from rts_arena.agents.checkpoint import SUFFIX
from rts_arena.common.config import add_line_numbers
from rts_arena.common.errors import make_unknown_name_error
from rts_arena.trainers.core.run import TrainingProgress, TrainingRun
from rts_arena.trainers.core.run_files import lock_checkpoint_path
from rts_arena.trainers.learner_registry import LEARNERS


def get_learner(name: str) -> ModuleType:
    """Import and return a learner's module, which has `Settings` and `train(settings, run)`."""
    if name not in LEARNERS:
        raise make_unknown_name_error("learner", name, LEARNERS)
    return importlib.import_module(f"{__package__}.{name}")


def train(
    learner: str,
    out: str | Path | None = None,
    config: str | Path | None = None,
    on_start: Callable[[TrainingRun], None] = lambda run: None,
    on_progress: Callable[[TrainingProgress], None] = lambda progress: None,
    **flags: Any,
) -> TrainingRun:
    """Train an agent, as `rts train` does, and return the finished run.

    Args:
        learner: A key of `LEARNERS`.
        out: The checkpoint's path; by default runs/LEARNER-SCENARIO.safetensors.
        config: A YAML file of settings.
        on_start: Called with the run before training starts.
        on_progress: Called a few times per second.
        **flags: Settings, which override those in `config`.
    """
    module = get_learner(learner)
    settings = module.Settings.from_config(Path(config).expanduser() if config else None, flags)
    with add_line_numbers(config, flags):
        scenario = settings.load_scenario()
        output_path = Path(out or Path("runs", f"{learner}-{scenario.name}{SUFFIX}")).expanduser()
        with (
            lock_checkpoint_path(output_path),
            closing(TrainingRun(learner, settings, scenario, output_path, on_progress)) as run,
        ):
            on_start(run)
            module.train(settings, run)
            run.finish()
    return run

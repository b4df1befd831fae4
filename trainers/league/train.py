"""The entry point that creates or resumes a league, and trains it until its budget is used."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rts_arena.arena import LocalArena
from rts_arena.common.config import add_line_numbers
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.scenarios import Scenario
from rts_arena.league.training.state import (
    MAX_NAME_LENGTH,
    LeagueState,
    acquire_league_lock,
    get_league_directory,
    list_league_names,
    read_league,
)
from rts_arena.trainers.league.population import Population
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.league.trainer import LeagueTrainer
from rts_arena.workers.pool import WorkerPool


class LeagueLockedError(UserError):
    """Another process is training the league whose name is `value`."""


class LeagueMismatchError(UserError):
    """A saved league cannot be resumed. `value` holds the saved settings that differ, by name."""


def train_league(
    name: str | None = None,
    config: str | Path | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    on_start: Callable[[LeagueTrainer], None] = lambda trainer: None,
    on_progress: Callable[[LeagueState], None] = lambda state: None,
    **flags: Any,
) -> LeagueState:
    """Run `rts league train`, and return the final state. A league that exists is resumed.

    Args:
        name: The league's name. Defaults to the scenario's.
        config: A YAML file of settings.
        workers: The number of workers; see `WorkerPool`.
        ray: HOST:PORT of a Ray cluster to run the workers on.
        on_start: Called with the trainer before the first task.
        on_progress: Called with the state after each task.
        **flags: Fields of `LeagueSettings`. They override `config`.
    """
    flags |= {"name": name} if name else {}
    settings = LeagueSettings.from_config(Path(config).expanduser() if config else None, flags)
    with add_line_numbers(config, flags):
        scenario = _load_league_scenario(settings)
        name = _resolve_league_name(settings, scenario)
        with LocalArena() as arena, acquire_league_lock(arena.store, name) as lock_acquired:
            if not lock_acquired:
                raise LeagueLockedError(
                    f"league {name} is already being trained; see `rts league status`", value=name
                )
            saved_league = read_league(name) if name in list_league_names() else None
            if saved_league:
                saved_state, _ = saved_league
                _check_resumable(saved_state, settings, scenario)
            with WorkerPool(workers, ray) as worker_pool:
                population = Population(arena, name, settings, scenario)
                state, weights = saved_league or population.create_league(worker_pool)
                if saved_league:
                    population.refresh_fixed_players(state)
                trainer = LeagueTrainer(settings, population, state, weights, worker_pool)
                on_start(trainer)
                trainer.train(on_progress)
    return state


def _load_league_scenario(settings: LeagueSettings) -> Scenario:
    scenario = settings.load_scenario()
    if scenario.seats != 2 or scenario.reward.weights != {"win": 1, "loss": -1}:
        raise UserError(
            f"a league requires two seats and a reward of 1 for a win and -1 for a loss, got "
            f"scenario {scenario.name}; use skirmish or duel, or a scenario based on one of them",
            "scenario",
        )
    return scenario


@attribute_errors_to("name")
def _resolve_league_name(settings: LeagueSettings, scenario: Scenario) -> str:
    """Return the validated, lowercase name."""
    default_name = re.sub(r"[\W_]+", "-", scenario.name).strip("-")[:MAX_NAME_LENGTH] or "league"
    return get_league_directory(settings.name or default_name).name


def _check_resumable(state: LeagueState, settings: LeagueSettings, scenario: Scenario) -> None:
    saved_values = settings.find_changed_settings(state.settings, settings.get_resume_identity())
    differences = [
        f"--{key.replace('_', '-')} {value or repr(value)}" for key, value in saved_values.items()
    ]
    if scenario.to_config() != state.scenario:
        differences.append("a different scenario or map")
    if differences:
        raise LeagueMismatchError(
            f"league {state.name} was started with {', '.join(differences)}; "
            "use the same settings to resume it, or choose another --name",
            value=saved_values,
        )

"""`rts league status`."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean

import click

from rts_arena.cli import options
from rts_arena.cli.output import format_table, print_json, print_result, print_table
from rts_arena.cli.progress import open_live_text, open_progress_log
from rts_arena.league.training.state import (
    LeagueState,
    is_training,
    list_league_names,
    read_league_state,
)
from rts_arena.league.training.status import LeagueStatus, LearnerStatus, PlayerStatus

_MAX_LISTED_SNAPSHOTS = 20
_POLL_INTERVAL_S = 1


@click.command()
@click.argument("name", required=False, help="League name. Default: the most recently trained.")
@click.option("--follow", is_flag=True, help="Show live progress until training stops.")
@click.option(
    "--report",
    "report_path",
    metavar="FILE",
    callback=partial(options.parse_output_path, ".png"),
    help="Save the report plots to this .png file.",
)
@options.json_option
def show_status(name: str | None, follow: bool, report_path: Path | None, as_json: bool) -> None:
    """Show a league's learners, its frozen players and its champion."""
    name = name or next(iter(list_league_names()), "league")
    with open_league_progress() as update_progress:
        while follow and is_training(name):
            if name.lower() in list_league_names():  # The first save is after behavior cloning.
                update_progress(read_league_state(name))
            time.sleep(_POLL_INTERVAL_S)
    print_league_status(read_league_state(name), as_json, report_path)


@contextmanager
def open_league_progress() -> Iterator[Callable[[LeagueState], None]]:
    """Yield a callback that shows a live table of the learners on a terminal, or else logs."""
    if sys.stderr.isatty():
        with open_live_text() as update_text:
            yield lambda state: update_text(_format_live_table(state))
    else:
        with open_progress_log("league") as log_progress:
            yield lambda state: log_progress(state.progress, _format_totals(state))


def print_league_status(state: LeagueState, as_json: bool, report_path: Path | None) -> None:
    """Print the league's status, and save its plots to `report_path` unless that is `None`."""
    status = LeagueStatus.from_state(state)
    if report_path:
        from rts_arena.league.training.plots import draw_report  # Only plots need Matplotlib.

        draw_report(status, report_path)
    phase = "finished" if status.finished else "training" if is_training(state.name) else "stopped"
    if as_json:
        print_json(
            status.model_dump() | {"state": phase, "report": report_path and str(report_path)}
        )
        return
    suffix = "" if status.finished else f" at {state.progress:.0%}"
    print_result(f"{status.name}, on {status.scenario}: {phase}{suffix}, {_format_totals(state)}")
    print_result()
    print_table(_build_learner_rows(status.learners), text_column_count=3)
    _print_frozen_players(status.players)
    if status.finished:
        print_result()
        print_result(
            f"The champion is {status.champion}, also registered as {status.name}-champion."
        )
    elif status.champion:
        print_result()
        print_result(f"The current leader is {status.champion}.")
    if report_path:
        print_result(f"Saved the report to {report_path}")


def _format_totals(state: LeagueState) -> str:
    step_count = sum(learner.steps for learner in state.learners)
    # A snapshot names the learner that it was saved from. A fixed opponent has no learner.
    snapshot_count = sum(bool(player.learner) for player in state.players)
    elapsed_s = state.budget_usage.seconds
    return (
        f"{elapsed_s / 60:.1f} min, {step_count:,} steps, "
        f"{step_count / max(elapsed_s, 1e-9):,.0f}/s, {snapshot_count} snapshots"
    )


def _format_live_table(state: LeagueState) -> str:
    learners = [LearnerStatus.from_state(state, learner) for learner in state.learners]
    # To fit 80 columns, omit the league's name and the role column. Learner names contain the role.
    rows = [
        [cell.removeprefix(f"{state.name}-") for cell in (name, *other_cells)]
        for name, _role, *other_cells in _build_learner_rows(learners)
    ]
    heading = f"{state.name}: {state.progress:.0%}, {_format_totals(state)}"
    return "\n".join([heading, *format_table(rows, text_column_count=2)])


def _build_learner_rows(learners: Sequence[LearnerStatus]) -> list[list[str]]:
    rows = [["learner", "role", "hardest opponent", "win rate", "mean", "steps", "snapshots"]]
    for learner in learners:
        win_rate_cells = ["", "", ""]
        if win_rates := learner.win_rates:
            hardest_opponent = min(win_rates, key=win_rates.__getitem__)
            win_rate_cells = [
                hardest_opponent,
                f"{win_rates[hardest_opponent]:.2f}",
                f"{fmean(win_rates.values()):.2f}",
            ]
        count_cells = [f"{learner.steps:,}", str(learner.snapshots)]
        rows.append([learner.name, learner.role, *win_rate_cells, *count_cells])
    return rows


def _print_frozen_players(players: Sequence[PlayerStatus]) -> None:
    """Print the best snapshots, all members of the Nash mixture, and all fixed opponents."""
    rated_players = [player for player in players if player.games]
    rated_players.sort(key=lambda player: -player.elo)
    rows = [
        [
            player.name,
            f"{player.minutes:.1f}",
            f"{player.elo:.0f}",
            f"{player.low:.0f} to {player.high:.0f}",
            f"{player.nash:.0%}" if player.nash else "",
            f"{player.against_nash:.2f}",
            f"{player.games:,}",
        ]
        for rank, player in enumerate(rated_players)
        if rank < _MAX_LISTED_SNAPSHOTS or player.nash or not player.learner
    ]
    if rows:
        header = ["frozen player", "minute", "Elo", "95% interval", "Nash", "vs Nash", "games"]
        print_result()
        print_table([header, *rows])
    if omitted_count := len(rated_players) - len(rows):
        print_result(f"and {omitted_count} weaker snapshots; --json lists all of them")
    if unrated_names := [player.name for player in players if not player.games]:
        print_result(f"No rated games yet for {', '.join(unrated_names)}.")

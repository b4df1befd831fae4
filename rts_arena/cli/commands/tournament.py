"""`rts tournament`, `rts tournaments`, `rts follow` and `rts cancel`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from rts_arena.arena import Clock, Plan, open_arena
from rts_arena.arena.tournaments.report import Report
from rts_arena.cli import options, tables
from rts_arena.cli.output import print_csv, print_json, print_notice, print_result, print_table
from rts_arena.cli.progress import open_progress_bar
from rts_arena.cli.settings_options import RawSettings, add_settings_options
from rts_arena.cli.signals import EXIT_INTERRUPTED
from rts_arena.common.config import YAML_SUFFIXES, add_line_numbers
from rts_arena.workers.pool import WorkerPool

_PLAN_FIELDS = ["name", "scenario", "map", "games", "format", "seats", "seed", "concurrent"]
_REPORT_DETAIL_FIELDS = {"agents", "ratings", "sprt"}

_name_argument = click.argument("name", help="Name of a stored tournament or match.")


@click.command()
@click.argument("agents", nargs=-1, metavar="[AGENT]...", help=options.AGENT_HELP)
@options.config_option
@add_settings_options(Plan, "raw_settings", [*_PLAN_FIELDS, *Clock.model_fields])
@options.workers_option
@options.ray_option
@options.arena_options
@options.json_option
@options.csv_option
def run_tournament(
    agents: tuple[str, ...],
    config_path: str | None,
    raw_settings: RawSettings,
    worker_count: int | None,
    ray_address: str | None,
    arena_address: str | None,
    token: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Play every pairing of the agents, store the games, and compute Elo ratings.

    To resume an interrupted tournament, run the same command with the same `--name`.
    """
    options.check_output_format(as_json, as_csv)
    if len(agents) == 1 and agents[0].lower().endswith(YAML_SUFFIXES):
        raise click.UsageError(f"to read settings from a file, use --config {agents[0]}.")
    if arena_address and (worker_count is not None or ray_address):
        raise click.UsageError(
            "--workers and --ray cannot be used with --arena, because the server plays the games."
        )
    flags = raw_settings | ({"agents": list(agents)} if agents else {})
    with add_line_numbers(config_path, flags):
        plan = Plan.read(config_path, **flags)
        report = play_stored_tournament(plan, arena_address, token, worker_count, ray_address)
    _print_report(report, as_json, as_csv)


@click.command()
@_name_argument
@options.arena_options
@options.json_option
@options.csv_option
def follow_tournament(
    name: str, arena_address: str | None, token: str | None, as_json: bool, as_csv: bool
) -> None:
    """Show a tournament's progress until it ends, and then its results."""
    options.check_output_format(as_json, as_csv)
    with (
        open_arena(arena_address, token) as arena,
        _open_report_progress_bar(is_played_elsewhere=True) as update_progress,
    ):
        for report in arena.follow(name):
            update_progress(report)
    _print_report(report, as_json, as_csv)


@click.command()
@_name_argument
@options.arena_options
def cancel_tournament(name: str, arena_address: str | None, token: str | None) -> None:
    """Cancel a tournament. The games that it has stored are kept."""
    with open_arena(arena_address, token) as arena:
        report = arena.cancel(name)
    print_result(f"{report.name} is {report.state}, at {_format_game_counts(report)} games.")


@click.command()
@options.limit_option
@options.arena_options
@options.json_option
def list_tournaments(
    limit: int, arena_address: str | None, token: str | None, as_json: bool
) -> None:
    """List stored tournaments and matches: unfinished ones first, and then the newest."""
    with open_arena(arena_address, token) as arena:
        reports = arena.tournaments(limit)
    if as_json:
        summaries = [report.model_dump(exclude=_REPORT_DETAIL_FIELDS) for report in reports]
        print_json({"tournaments": summaries})
        return
    rows = [["name", "entrant", "scenario", "state", "games"]]
    for report in reports:
        is_excluded_from_leaderboards = report.struck
        state = f"{report.state}, struck" if is_excluded_from_leaderboards else report.state
        rows.append(
            [report.name, report.owner, report.scenario, state, _format_game_counts(report)]
        )
    print_table(rows, text_column_count=4)


def play_stored_tournament(
    plan: Plan,
    arena_address: str | None,
    token: str | None,
    worker_count: int | None = None,
    ray_address: str | None = None,
) -> Report:
    """Start or resume `plan` with a progress bar, on a server if `arena_address` is set."""
    with (
        open_arena(arena_address, token) as arena,
        _open_report_progress_bar(is_played_elsewhere=bool(arena_address)) as update_progress,
        WorkerPool(worker_count, ray_address) as worker_pool,
    ):
        return arena.play(plan, update_progress, worker_pool)


def format_report_heading(report: Report) -> str:
    """Return one line with the name, game count and speed, and any unusual state or error."""
    is_finished = report.state == "finished"
    games = f"{report.games:,}" if is_finished else _format_game_counts(report)
    heading = (
        f"{report.name}: {games} games of {report.scenario}, "
        f"{report.decisions_per_s:,.0f} decisions/s"
    )
    if not is_finished:
        heading += f"; {report.state}"
    if report.struck:
        heading += "; struck (excluded from the leaderboard)"
    return f"{heading}. {report.error}".rstrip(". ")


def _format_game_counts(report: Report) -> str:
    return f"{report.games:,} of {report.planned:,}"


@contextmanager
def _open_report_progress_bar(is_played_elsewhere: bool) -> Iterator[Callable[[Report], None]]:
    """Yield a callback for reports. On Ctrl-C, print how to resume or follow the tournament.

    Args:
        is_played_elsewhere: Whether a server or another process plays the games.
    """
    tournament_name = ""
    try:
        with open_progress_bar("playing") as update_progress:

            def show_report(report: Report) -> None:
                nonlocal tournament_name
                tournament_name = report.name
                details = f"{_format_game_counts(report)} games"
                if is_played_elsewhere and report.state != "running":
                    details += f", {report.state}"
                update_progress(report.games / report.planned, details)

            yield show_report
    except KeyboardInterrupt:
        if tournament_name and is_played_elsewhere:
            print_notice(f"{tournament_name} continues to run. See `rts follow` and `rts cancel`.")
        elif tournament_name:
            print_notice(f"Stopped. To resume, run the same command with --name {tournament_name}.")
        raise click.exceptions.Exit(EXIT_INTERRUPTED) from None


def _print_report(report: Report, as_json: bool, as_csv: bool) -> None:
    if as_json:
        print_json(report.model_dump())
    elif as_csv:
        print_csv([rating.model_dump() for rating in report.ratings])
    else:
        print_result(format_report_heading(report))
        print_result()
        if report.games:
            tables.print_standings(report.agents, report.sprt)
            print_result()
            tables.print_ratings(report.ratings)
            tables.print_faults(report.agents)

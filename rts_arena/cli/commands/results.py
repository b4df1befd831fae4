"""`rts leaderboard` and `rts games`."""

from typing import Any

import click

from rts_arena.arena import open_arena
from rts_arena.cli import options, tables
from rts_arena.cli.output import (
    format_count,
    print_csv,
    print_json,
    print_notice,
    print_result,
    print_table,
)
from rts_arena.league.leaderboard import Leaderboard

_tournament_option = click.option(
    "--tournament", "tournament_name", metavar="NAME", help="Use only this tournament's games."
)


@click.command()
@options.scenario_option(help="Scenario to rate. Default: the one with the most stored games.")
@options.map_option
@_tournament_option
@click.option(
    "--top",
    "top_count",
    type=click.IntRange(0, 10**6),
    default=0,
    metavar="N",
    help="Show only the best N agents; 0 shows all.",
)
@click.option(
    "--payoff", "show_payoff", is_flag=True, help="Add the payoff matrix and the Nash mixture."
)
@options.arena_options
@options.json_option
@options.csv_option
def show_leaderboard(
    scenario_name: str | None,
    map_name: str | None,
    tournament_name: str | None,
    top_count: int,
    show_payoff: bool,
    arena_address: str | None,
    token: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show every agent's Elo rating, computed from all stored games of a scenario."""
    options.check_output_format(as_json, as_csv)
    with open_arena(arena_address, token) as arena:
        leaderboard = arena.leaderboard(
            scenario_name or "",
            map_name,
            tournament=tournament_name or "",
            top=top_count,
            payoff=show_payoff,
        )
    if as_json:
        print_json(leaderboard.model_dump())
    elif as_csv:
        print_csv(_build_csv_rows(leaderboard))
    else:
        _print_leaderboard(leaderboard, map_name)
        other_scenarios = [name for name in leaderboard.scenarios if name != leaderboard.scenario]
        if other_scenarios and not tournament_name:
            print_notice(f"Other values for --scenario: {', '.join(other_scenarios)}")


def _build_csv_rows(leaderboard: Leaderboard) -> list[dict[str, Any]]:
    """Return one row per rating. A payoff matrix adds `nash`, and `v NAME` for each opponent."""
    rows = [rating.model_dump() for rating in leaderboard.ratings]
    for row, payoff in zip(rows, leaderboard.payoff, strict=False):
        row["nash"] = payoff.nash
        for opponent, score, game_count in zip(
            leaderboard.payoff, payoff.scores, payoff.games, strict=True
        ):
            row[f"v {opponent.name}"] = score if game_count else ""
    return rows


def _print_leaderboard(leaderboard: Leaderboard, map_name: str | None) -> None:
    if not leaderboard.games:
        suffix = f" on {map_name}" if map_name else ""
        print_result(
            f"No rated games of {leaderboard.scenario}{suffix}. Play some with `rts tournament`."
        )
        return
    print_result(f"{format_count(leaderboard.games, 'game')} of {leaderboard.scenario}")
    print_result()
    tables.print_ratings(leaderboard.ratings)
    if leaderboard.payoff:
        print_result()
        tables.print_payoff_matrix(leaderboard)


@click.command()
@click.option("--agent", "agent_name", metavar="NAME", help="List only this agent's games.")
@_tournament_option
@options.limit_option
@click.option(
    "--before",
    "before_game_id",
    type=click.IntRange(0, 2**62),
    metavar="ID",
    help="List only games with a lower id, to get the next page.",
)
@options.arena_options
@options.json_option
def list_games(
    agent_name: str | None,
    tournament_name: str | None,
    limit: int,
    before_game_id: int | None,
    arena_address: str | None,
    token: str | None,
    as_json: bool,
) -> None:
    """List stored games, newest first."""
    with open_arena(arena_address, token) as arena:
        games = arena.games(agent_name or "", tournament_name or "", limit, before_game_id or 0)
    if as_json:
        print_json({"games": [game.model_dump() for game in games]})
        return
    rows = [["game", "tournament", "seats", "result", "steps"]]
    for game in games:
        players = " v ".join(seat.agent for seat in game.seats)
        rows.append([str(game.id), game.tournament, players, game.result, str(game.steps)])
    print_table(rows, text_column_count=4)

"""`rts play`."""

import threading
import webbrowser
from contextlib import ExitStack

import click

from rts_arena.arena.authorization import ADMIN
from rts_arena.arena.live.config import LiveGameConfig
from rts_arena.arena.server import ArenaServer
from rts_arena.cli import options
from rts_arena.cli.output import print_notice, print_result
from rts_arena.cli.signals import create_stop_event, exit_on_event
from rts_arena.common.errors import convert_validation_errors
from rts_arena.game import load_scenario
from rts_arena.league.agent_resolution import resolve_human_scenario

_SHUTDOWN_TIMEOUT_S = 5


@click.command()
@click.argument(
    "opponents",
    nargs=-1,
    metavar="[AGENT]...",
    help="Your opponents, such as novice. With no opponent, the lobby page opens.",
)
@options.scenario_option(
    help="skirmish, ffa, duel or a .yaml file. Default: depends on the agents."
)
@options.map_option
@click.option("--fog", is_flag=True, help="Enable fog of war.")
@click.option(
    "--seat",
    "seat_number",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Your seat, counted from 1.",
)
@click.option(
    "--speed", type=click.FloatRange(0.25, 8), default=1, metavar="N", help="Game speed multiplier."
)
@click.option(
    "--name", "player_name", default="you", metavar="NAME", help="Your name in stored games."
)
@click.option(
    "--actions",
    "action_set",
    type=click.Choice(["orders", "macro", "full"]),
    default="orders",
    help="Your action set: orders uses the mouse; macro and full use the keyboard.",
)
@options.port_option(default=0)
@click.option(
    "--browser/--no-browser", "open_browser", default=True, help="Open the URL in a browser."
)
def play_in_browser(
    opponents: tuple[str, ...],
    scenario_name: str | None,
    map_name: str | None,
    fog: bool,
    seat_number: int,
    speed: float,
    player_name: str,
    action_set: str,
    port: int,
    open_browser: bool,
) -> None:
    """Play against agents in the browser. Runs until Ctrl-C."""
    seat_count, seat_index = len(opponents) + 1, seat_number - 1
    if seat_number > seat_count:
        raise click.BadParameter(
            f"expected a seat from 1 to {seat_count}, got {seat_number}.", param_hint="'--seat'"
        )
    if not opponents and (scenario_name or map_name or fog):
        raise click.UsageError(
            "--scenario, --map and --fog require an opponent; or select them in the lobby."
        )
    with ExitStack() as close_on_error:
        server = close_on_error.enter_context(ArenaServer(port=None, web_port=port))
        url = server.url
        if opponents:
            seats = [{"agent": opponent} for opponent in opponents]
            seats.insert(seat_index, {"human": player_name, "actions": action_set})
            with convert_validation_errors():
                config = LiveGameConfig.model_validate(
                    {"seats": seats, "speed": speed, "fog": fog or None}
                )
            scenario = load_scenario(scenario_name or resolve_human_scenario(*opponents), map_name)
            session = server.service.create_live_session(ADMIN, config, scenario=scenario)
            url += f"#/game?id={session.id}&key={session.seat_keys[seat_index]}"
        close_on_error.pop_all()
    stop_event = create_stop_event()
    print_result(f"Play at {url}")
    print_notice("Press Ctrl-C to stop.")
    if open_browser:  # For some browsers, `webbrowser.open` blocks until the window is closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    exit_on_event(stop_event, server.close, _SHUTDOWN_TIMEOUT_S)

"""`rts agent check`."""

import click

from rts_arena.arena import Clock
from rts_arena.arena.conformance import check_agent
from rts_arena.cli import options
from rts_arena.cli.output import print_json, print_result
from rts_arena.cli.settings_options import RawSettings, add_settings_options
from rts_arena.common.config import read_settings
from rts_arena.game import load_scenario
from rts_arena.league.agent_resolution import resolve_default_scenario

EXIT_CHECK_FAILED = 1


@click.command()
@click.argument("agent", help=options.AGENT_HELP)
@options.scenario_option()
@options.map_option
@add_settings_options(Clock, "raw_clock_settings")
@options.json_option
def check_conformance(
    agent: str,
    scenario_name: str | None,
    map_name: str | None,
    raw_clock_settings: RawSettings,
    as_json: bool,
) -> None:
    """Test that an agent conforms to the agent protocol. Exits with status 1 if a check fails."""
    scenario = load_scenario(scenario_name or resolve_default_scenario(agent), map_name)
    results = []
    for result in check_agent(agent, scenario, read_settings(Clock, None, raw_clock_settings)):
        results.append(result)
        if not as_json:
            suffix = f": {result.detail}" if result.detail else ""
            print_result(f"{result.status:<8}{result.check}{suffix}")
    passed = all(result.status != "failed" for result in results)
    if as_json:
        print_json({"passed": passed, "checks": [result._asdict() for result in results]})
    if not passed:
        raise click.exceptions.Exit(EXIT_CHECK_FAILED)

import click
import pytest

from rts_arena.arena import Clock, Plan
from rts_arena.cli.command_table import root_command
from rts_arena.cli.options import SCENARIO_HELP
from rts_arena.game.scenarios import get_built_in_scenarios
from tests.support.processes import run_rts_in_process


def list_table_entries(group):
    for entry in group.commands.values():
        yield from list_table_entries(entry) if isinstance(entry, click.Group) else [entry]


@pytest.mark.slow
def test_every_command_documents_its_parameters():
    for entry in list_table_entries(root_command):
        command = entry.load_command()
        assert command.help, entry.name
        for parameter in command.params:
            assert parameter.help, f"{entry.name} {parameter.name}"


@pytest.mark.parametrize("field_name", ["concurrent", *Clock.model_fields])
def test_tournament_help_shows_default_of_plan(field_name):
    command = root_command.commands["tournament"].load_command()
    [option] = [option for option in command.params if option.name == field_name]
    assert option.help.endswith(f"[default: {getattr(Plan(), field_name)}]")


@pytest.mark.parametrize("scenario_name", get_built_in_scenarios())
def test_scenario_help_lists_built_in_scenario(scenario_name):
    assert scenario_name in SCENARIO_HELP


def test_root_help_lists_commands_in_table_order():
    command_lines = run_rts_in_process("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in command_lines] == list(root_command.commands)

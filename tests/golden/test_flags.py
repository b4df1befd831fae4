"""Every command and flag of `rts`, read from the first column of `--help`."""

import re

import pytest

pytestmark = pytest.mark.slow


def parse_flags(help_text):
    first_columns = re.findall(r"^  (-.*?)(?:  |$)", help_text, re.MULTILINE)
    return sorted(re.findall(r"(?<!\S)--?[a-z][\w-]*", " ".join(first_columns)))


def parse_subcommands(help_text):
    _, _, section = help_text.partition("\nCommands:\n")
    return re.findall(r"^  ([a-z][\w-]*)", section, re.MULTILINE)


def test_commands_have_expected_flags(run_rts, tmp_path, get_expected):
    flags_by_command, pending_commands = {}, [""]
    while pending_commands:
        command = pending_commands.pop()
        help_text = run_rts(f"{command} --help", tmp_path)
        flags_by_command[f"rts{command}"] = " ".join(parse_flags(help_text))
        pending_commands += [f"{command} {name}" for name in parse_subcommands(help_text)]
    assert flags_by_command == get_expected("flags", flags_by_command)

"""Runs the manual's examples, and checks its links.

Each page's `sh` and `python` blocks run in order, in one temporary directory. A block whose first
line is a comment with a file name is saved as that file instead.
"""

import contextlib
import re
import shlex
import subprocess
import sys

import pytest

from docs.build import build_settings_page
from tests.support.files import REPOSITORY_ROOT, SMALL_LEAGUE_SETTINGS
from tests.support.processes import format_flags, run_rts_in_process, start_rts

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").rglob("*.md"))]
# Appended to each example of the command, to make it fast. The last value of a flag wins.
SMALL_BUDGET_FLAGS = {
    "train": ["--steps", "2000"],
    "match": ["--games", "10"],
    "tournament": ["--games", "6"],
    "eval": ["--episodes", "20"],
    "record": ["--games", "8"],
    "reproduce": ["--only", "random.simple1v1.1"],
    "league train": format_flags(SMALL_LEAGUE_SETTINGS | {"steps": 9000}),
}
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class ExampleRunner:
    """Runs the code blocks of one page. `exit_stack` stops the commands that end in `&`."""

    def __init__(self, directory, exit_stack):
        self._directory = directory
        self._exit_stack = exit_stack
        # Servers listen on free ports. This maps each documented address to the real address.
        self._real_addresses = {}

    def run_block(self, language, source):
        if file_name_match := re.match(r"[#;] ([\w-]+\.\w+)\n", source):
            (self._directory / file_name_match[1]).write_text(source)
        elif language == "python":
            command = [sys.executable, "-W", "error", "-c", source]
            subprocess.run(command, cwd=self._directory, check=True)
        elif language == "sh":
            for line in re.findall(r"^(?:\.venv/bin/)?rts (.*)", source, re.MULTILINE):
                self._run_command_line(line)

    def _run_command_line(self, line):
        arguments = [
            self._real_addresses.get(argument, argument)
            for argument in shlex.split(line, comments=True)
        ]
        if arguments[-1] == "&" and "--port" in arguments:
            self._start_server(arguments[:-1])
        elif arguments[0] == "play":
            with start_rts(*arguments, "--no-browser", cwd=self._directory) as (_, first_line):
                assert first_line.startswith("Play at"), line
        elif arguments[-1] == "&":
            self._start_background_command(arguments[:-1])
        else:
            self._run_foreground_command(arguments)

    def _start_server(self, arguments):
        documented_address = f"127.0.0.1:{arguments[arguments.index('--port') + 1]}"
        port_flags = ["--port", 0, "--web-port", 0] if arguments[0] == "serve" else ["--port", 0]
        first_line = self._start_background_command([*arguments, *port_flags])
        real_address = first_line.split()[-1].removeprefix("grpc://")
        self._real_addresses[documented_address] = real_address
        self._real_addresses[f"grpc://{documented_address}"] = f"grpc://{real_address}"

    def _start_background_command(self, arguments):
        _, first_line = self._exit_stack.enter_context(start_rts(*arguments, cwd=self._directory))
        assert first_line, arguments
        return first_line

    def _run_foreground_command(self, arguments):
        command_name = " ".join(arguments[:2]) if arguments[0] == "league" else arguments[0]
        budget_flags = SMALL_BUDGET_FLAGS.get(command_name, [])
        process = run_rts_in_process(*arguments, *budget_flags, cwd=self._directory)
        assert process.returncode == 0, f"{arguments}\n{process.stderr}"
        assert "forfeited" not in process.stdout, f"{arguments}\n{process.stderr}"


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.slow
@parametrize_pages
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    with contextlib.ExitStack() as exit_stack:
        runner = ExampleRunner(tmp_path, exit_stack)
        for language, source in blocks:
            runner.run_block(language, source)


@parametrize_pages
def test_relative_links_resolve(page):
    for file_name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file_name if file_name else page
        assert target.exists(), file_name
        if anchor:
            assert anchor in list_anchors(target), f"{file_name}#{anchor}"


@pytest.mark.slow
def test_settings_reference_is_up_to_date():
    reference_text = (REPOSITORY_ROOT / "docs" / "settings.md").read_text()
    assert reference_text == build_settings_page(), "run `make reference`"

"""Golden tests: behavior that a refactoring must not change.

They use only the public Python API, the `rts` command and stored formats. After an intended change,
rewrite `expected/` with `RTS_UPDATE_GOLDEN=1 pytest tests/golden` (without xdist) and review the
diff.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

GOLDEN_DIRECTORY = Path(__file__).parent


@pytest.fixture
def get_expected(request):
    """Return `get_expected(key, actual)`, which reads `key` from the test module's JSON file.

    `actual` is used only when `RTS_UPDATE_GOLDEN` is set, to replace the stored value.
    """
    path = GOLDEN_DIRECTORY / "expected" / f"{request.path.stem.removeprefix('test_')}.json"

    def get_expected(key, actual):
        values = json.loads(path.read_text()) if path.exists() else {}
        if os.environ.get("RTS_UPDATE_GOLDEN"):
            values[key] = actual
            path.write_text(json.dumps(values, indent=1, sort_keys=True) + "\n")
        return values[key]

    return get_expected


@pytest.fixture(scope="session")
def stored_directory():
    """The directory of files that version 1 wrote. Tests must not write to it."""
    return GOLDEN_DIRECTORY.parent / "stored" / "version-1"


@pytest.fixture
def write_scenario(tmp_path):
    """Return a function that writes its keyword arguments to a scenario file, and its path."""

    def write_scenario(**settings):
        path = tmp_path / "scenario.yaml"
        path.write_text(json.dumps(settings))
        return str(path)

    return write_scenario


@pytest.fixture(scope="session")
def run_rts(tmp_path_factory):
    """Return `run_rts(command, directory)`, which runs `rts` and returns its standard output.

    `directory` is the working directory, and contains the data directory.
    """
    server_command = [sys.executable, "-P", GOLDEN_DIRECTORY / "command_server.py"]
    with subprocess.Popen(
        server_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def run_rts(command, directory):
            output_directory = tmp_path_factory.mktemp("output")
            request = [command.split(), str(directory), str(output_directory)]
            print(json.dumps(request), file=server.stdin, flush=True)
            exit_status = int(server.stdout.readline())
            assert exit_status == 0, (output_directory / "stderr").read_text()
            return (output_directory / "stdout").read_text()

        yield run_rts

import os
import subprocess

import pytest

from tests.support.processes import RTS_EXECUTABLE


@pytest.mark.parametrize("command", ["--help", pytest.param("token list", marks=pytest.mark.slow)])
def test_command_exits_silently_when_reader_has_closed_pipe(command):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as stdout:
        process = subprocess.run(
            [RTS_EXECUTABLE, *command.split()], stdout=stdout, stderr=subprocess.PIPE, text=True
        )
    assert process.returncode == 1
    assert process.stderr == ""

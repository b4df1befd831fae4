"""`rts train`."""

import os
import pty
import re
import shlex
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from rts_arena.agents.checkpoint import read_checkpoint, read_header
from tests.support.processes import (
    RTS_EXECUTABLE,
    read_json_in_process,
    run_rts_in_process,
    wait_until,
)

pytestmark = pytest.mark.slow

REGISTER_COMMAND = ["train", "ppo", "--steps", 2000, "--register", "mine"]


@pytest.fixture(scope="module")
def harvest_run(tmp_path_factory):
    """Train DDQN on harvest, and return the command's JSON result and the checkpoint's path."""
    directory = tmp_path_factory.mktemp("harvest")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("RTS_HOME", str(directory))
        result = read_json_in_process(
            "train", "ddqn", "--scenario", "harvest", "--steps", "2e3", cwd=directory
        )
    return result, directory / result["checkpoint"]


def test_train_names_checkpoint_after_learner_and_scenario(harvest_run):
    result, _ = harvest_run
    assert result["checkpoint"] == "runs/ddqn-harvest.safetensors"


def test_train_accepts_scientific_notation(harvest_run):
    result, _ = harvest_run
    assert result["steps"] == 2048


def test_train_command_in_header_reproduces_weights(harvest_run, tmp_path):
    _, checkpoint_path = harvest_run
    header, expected_weights = read_checkpoint(checkpoint_path)
    output_path = tmp_path / "repeated.safetensors"
    read_json_in_process(*shlex.split(header.command)[1:], "--out", output_path)
    np.testing.assert_equal(read_checkpoint(output_path)[1], expected_weights)


def test_eval_defaults_to_training_scenario(harvest_run):
    _, checkpoint_path = harvest_run
    assert read_json_in_process("eval", checkpoint_path, "--episodes", 2)["scenario"] == "harvest"


def read_terminal(descriptor, output):
    """Append everything written to a pseudo-terminal to `output`, until its other end closes."""
    with suppress(OSError):  # Linux reports the end of the stream as EIO.
        while chunk := os.read(descriptor, 4096):
            output += chunk
    os.close(descriptor)


def test_train_saves_checkpoint_on_sigint(tmp_path, monkeypatch):
    # On a terminal, the progress bar shows the step count as soon as training starts.
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    checkpoint_path, output = tmp_path / "a.safetensors", bytearray()
    reader_descriptor, writer_descriptor = pty.openpty()
    command = [RTS_EXECUTABLE, "train", "gadt", "--minutes", "60", "--out", checkpoint_path]
    with (
        subprocess.Popen(command, stderr=writer_descriptor) as process,
        ThreadPoolExecutor() as executor,
    ):
        os.close(writer_descriptor)
        executor.submit(read_terminal, reader_descriptor, output)
        try:
            wait_until(lambda: re.search(rb"[1-9][\d,]* steps", bytes(output)), timeout_s=120)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 130
        finally:
            process.kill()
    assert read_header(checkpoint_path).steps > 0
    assert b"leaked" not in output  # Triton's report at shutdown.


def test_train_registers_rated_checkpoint_in_local_store(tmp_path):
    result = read_json_in_process(*REGISTER_COMMAND, cwd=tmp_path)
    assert result["registered"] == "mine@1"
    assert result["rating"]["anchored"]


def test_train_succeeds_when_arena_is_unreachable(tmp_path):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused_socket.getsockname()[1]}"
        process = run_rts_in_process(*REGISTER_COMMAND, "--arena", address, cwd=tmp_path)
    assert process.returncode == 0
    assert (tmp_path / "runs/ppo-duel.safetensors").exists()
    assert f"rts agent add mine runs/ppo-duel.safetensors --arena {address}" in process.stderr

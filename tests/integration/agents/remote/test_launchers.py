import json
import os
import signal
import stat
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from rts_arena.agents.factory import (
    IN_PROCESS,
    SUBPROCESS,
    WORKER,
    VersionMismatchError,
    create_agent,
    create_verified_agent,
)
from rts_arena.agents.remote.checkpoint_server import CheckpointServer
from rts_arena.agents.remote.client import RemoteAgent
from rts_arena.agents.remote.launchers import SharedServerLauncher, SubprocessLauncher
from rts_arena.agents.spec import BUNDLED_DIRECTORY, InboundSpec, parse_agent_spec
from rts_arena.arena import Clock, play_match
from rts_arena.game import UserError, load_scenario
from tests.support.files import write_bot_file
from tests.support.processes import is_process_alive

pytestmark = pytest.mark.slow

DUEL = load_scenario("duel")
IDLE_SPEC = parse_agent_spec("idle", DUEL)
START_TIMEOUT_S = 120


@pytest.fixture
def read_bot_environment(tmp_path):
    """A function that launches a bot with the given options, and returns its environment."""
    output_path = tmp_path / "environment.json"
    statement = (
        f"import json; pathlib.Path('{output_path}').write_text(json.dumps({{**os.environ}}))"
    )
    spec = parse_agent_spec(write_bot_file(tmp_path / "bot.py", "pass", statement), DUEL)

    def launch_bot(**option_fields):
        create_verified_agent(spec, DUEL, replace(SUBPROCESS, **option_fields)).close()
        return json.loads(output_path.read_text())

    return launch_bot


def test_subprocess_inherits_environment_except_token(read_bot_environment, monkeypatch):
    monkeypatch.setenv("MY_BOT_SETTING", "7")
    monkeypatch.setenv("RTS_TOKEN", "placeholder")
    environment = read_bot_environment()
    assert environment["MY_BOT_SETTING"] == "7"
    assert "RTS_TOKEN" not in environment


def test_explicit_environment_replaces_inherited(read_bot_environment, monkeypatch):
    monkeypatch.setenv("MY_BOT_SETTING", "7")
    variables = {"ONLY_THIS": "1", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    environment = read_bot_environment(environment=variables)
    assert environment["ONLY_THIS"] == "1"
    assert "MY_BOT_SETTING" not in environment


def test_command_prefix_receives_socket_directory(read_bot_environment):
    environment = read_bot_environment(command_prefix=("env", "SOCKETS={socket_directory}"))
    assert Path(environment["SOCKETS"]).name.startswith("rts-")


def test_launcher_rejects_missing_prefix_program(tmp_path):
    program = str(tmp_path / "missing")
    with pytest.raises(UserError) as error_info:
        SubprocessLauncher(IDLE_SPEC, [program])
    assert error_info.value.value == program


def test_subprocess_listens_on_private_unix_socket():
    with closing(SubprocessLauncher(IDLE_SPEC)) as launcher:
        socket_path = Path(launcher.get_address(START_TIMEOUT_S).socket_path)
        assert socket_path.is_socket()
        assert stat.S_IMODE(socket_path.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize("directory_name", ["a b%41?#é", "x" * 120], ids=["special", "long"])
def test_subprocess_supports_unusual_temporary_directory(directory_name, monkeypatch):
    with tempfile.TemporaryDirectory(prefix=directory_name) as directory:
        monkeypatch.setattr(tempfile, "tempdir", directory)
        with closing(RemoteAgent(SubprocessLauncher(IDLE_SPEC), Clock())) as agent:
            assert play_match([agent, "idle"], games=2).standings[0].draws == 2


def test_close_removes_process_and_socket():
    with closing(SubprocessLauncher(IDLE_SPEC)) as launcher:
        socket_path = Path(launcher.get_address(START_TIMEOUT_S).socket_path)
        process_id = launcher.process_id
    assert not is_process_alive(process_id)
    assert not socket_path.parent.exists()


def test_restart_replaces_process():
    with closing(SubprocessLauncher(IDLE_SPEC)) as launcher:
        first_process_id = launcher.process_id
        launcher.restart(is_repeated_failure=False)
        launcher.get_address(START_TIMEOUT_S)
        assert not is_process_alive(first_process_id)
        assert is_process_alive(launcher.process_id)


def test_checkpoint_server_replaces_dead_process():
    with closing(CheckpointServer(BUNDLED_DIRECTORY)) as server:
        first_process_id = server.ensure_started().process_id
        os.kill(first_process_id, signal.SIGKILL)
        assert Path(server.get_address(START_TIMEOUT_S).socket_path).is_socket()
        assert server.process_id != first_process_id


def test_repeated_failure_moves_checkpoint_to_dedicated_server():
    with closing(CheckpointServer(BUNDLED_DIRECTORY)) as server:
        path = BUNDLED_DIRECTORY / "ddqn-duel.safetensors"
        with closing(SharedServerLauncher(server, path)) as launcher:
            launcher.restart(is_repeated_failure=False)
            assert launcher.get_address(START_TIMEOUT_S) == server.get_address(START_TIMEOUT_S)
            launcher.restart(is_repeated_failure=True)
            assert launcher.get_address(START_TIMEOUT_S) != server.get_address(START_TIMEOUT_S)
        assert is_process_alive(server.process_id)


@pytest.mark.parametrize(
    ("options", "remote_names"),
    [(IN_PROCESS, []), (WORKER, ["bot.py"]), (SUBPROCESS, ["ddqn", "bot.py"])],
    ids=["in_process", "worker", "subprocess"],
)
def test_create_agent_follows_launch_options(options, remote_names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bot_file(tmp_path / "bot.py")
    for name in ("hunter", "ddqn", "bot.py"):
        with closing(create_agent(parse_agent_spec(name, DUEL), options)) as agent:
            assert isinstance(agent, RemoteAgent) == (name in remote_names), name


def test_embedded_checkpoint_runs_in_subprocess():
    spec = parse_agent_spec("ddqn", DUEL)
    with closing(create_verified_agent(spec.embed_checkpoint(), DUEL, SUBPROCESS)) as agent:
        assert agent.version == create_agent(spec, IN_PROCESS).version


def test_subprocess_uses_checkpoint_selected_for_scenario():
    result = play_match(["ddqn", "idle"], replace(load_scenario("ffa"), max_steps=5), games=2)
    assert result.steps.tolist() == [[5, 5], [5, 5]]


def test_create_agent_rejects_inbound_spec_without_server():
    with pytest.raises(UserError) as error_info:
        create_agent(InboundSpec(agent_id=1, name="bot@1"))
    assert error_info.value.source_name == "bot@1"


def test_create_verified_agent_rejects_other_version():
    with pytest.raises(VersionMismatchError) as error_info:
        create_verified_agent(replace(IDLE_SPEC, version="0"), DUEL, IN_PROCESS)
    assert error_info.value.value == "1"

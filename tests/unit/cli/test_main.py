"""Exit statuses and error messages, with each command run in this process."""

import click
import pytest

import rts_arena
from rts_arena.cli.command_table import root_command
from rts_arena.game import UserError
from tests.support.files import write_file
from tests.support.processes import run_rts_in_process


def slow_case(*values):
    """Return a test case that is marked slow, for a command that imports torch or Minari."""
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def call_failing_command(monkeypatch):
    """Return a function that runs a command whose callback raises the given exception."""

    def call_failing_command(error):
        def raise_error():
            raise error

        monkeypatch.setitem(
            root_command.commands, "fail", click.Command("fail", callback=raise_error)
        )
        return run_rts_in_process("fail")

    return call_failing_command


def test_main_prints_version():
    assert run_rts_in_process("--version").stdout == f"{rts_arena.__version__}\n"


def test_main_prints_help_without_arguments():
    process = run_rts_in_process()
    assert process.returncode == 0
    assert process.stdout == run_rts_in_process("--help").stdout


def test_main_prints_user_error_on_one_line(call_failing_command):
    process = call_failing_command(UserError("first\nsecond"))
    assert process.returncode == 2
    assert process.stderr == "rts: first second\n"


def test_main_returns_2_on_memory_error(call_failing_command):
    assert call_failing_command(MemoryError()).returncode == 2


def test_main_returns_130_on_keyboard_interrupt(call_failing_command):
    assert call_failing_command(KeyboardInterrupt()).returncode == 130


@pytest.mark.parametrize("error_type", [ValueError, EOFError])
def test_main_propagates_internal_error(error_type, call_failing_command):
    with pytest.raises(error_type):
        call_failing_command(error_type())


@pytest.mark.parametrize(
    ("command", "expected_fragment"),
    [
        ("mtach", "'match'"),
        ("agent", "`rts agent --help`"),
        ("match hunter", "`rts eval`"),
        ("match gatd idle", "'gadt'"),
        ("match idle idle idle", "3"),
        ("match idle idle --gmes 3", "--games"),
        ("match idle idle --games many", "--games"),
        ("match idle idle --deadline-ms soon", "--deadline-ms"),
        ("match idle idle --elo0 30", "elo1"),
        ("match idle idle --gif game.png", "game.png"),
        ("match idle idle --store --gif game.gif", "--gif"),
        ("match idle idle --store --engine deeprts", "deeprts"),
        ("match ddqn idle --map oasis", "10x10"),
        ("eval idle --scenario dual", "'duel'"),
        ("tournament random", "2 agents"),
        ("tournament plan.yaml", "--config plan.yaml"),
        ("tournament random idle --format swiss", "round-robin"),
        ("tournament random idle --json --csv", "--csv"),
        ("tournament random idle --arena 127.0.0.1:0 --workers 1", "--workers"),
        ("leaderboard --scenario dule", "'duel'"),
        ("leaderboard --arena nowhere", "nowhere"),
        ("replay 7", "game 7"),
        ("follow cup", "`rts tournament`"),
        ("token revoke bob", "bob"),
        ("play --fog", "--fog"),
        ("play idle --seat 3", "--seat"),
        ("record random idle --weights 1,100 --games 10", "random"),
        ("record idle --weights 1,2", "weights"),
        ("record idle --weights a,b", "a,b"),
        ("record idle --actions full", "--actions"),
        ("dataset info nothing.npz", "nothing.npz"),
        ("league status --report a.gif", "a.gif"),
        ("agent serve idle --port 70000", "--port"),
        ("agent serve a.py b.py", "a.py"),
        ("train gatd", "gadt"),
        slow_case("reproduce --only nothing", "nothing"),
        slow_case("dataset export a.npz noversion", "noversion"),
        slow_case("train dt", "rts record"),
        slow_case("train DDQN --minutes 0", "minutes"),
        slow_case("train ddqn --out model.pt", ".safetensors"),
        slow_case("train ppo --register random", "random"),
        slow_case("train ppo --register-every 1", "--register NAME"),
    ],
)
def test_main_reports_invalid_input_on_one_line(command, expected_fragment, tmp_path):
    process = run_rts_in_process(*command.split(), cwd=tmp_path)
    assert process.returncode == 2
    assert process.stdout == ""
    assert process.stderr.count("\n") == 1
    assert expected_fragment in process.stderr


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("tournament", "agents: [idle, randum]"),
        ("tournament idle random", "map: gone.txt"),
        ("tournament idle random", "games: 3"),
        ("tournament idle random", "scenario: cartpole"),
        slow_case("train ppo", "scenario: dule"),
        slow_case("train ppo", "opponents: [randum]"),
        slow_case("train ppo", "start: gone.safetensors"),
        slow_case("train dt", "dataset: gone.npz"),
        slow_case("league train", "fixed: rushr"),
        slow_case("league train", "name: ligue é"),
    ],
)
def test_main_names_line_of_setting_rejected_after_parsing(command, setting, tmp_path):
    write_file(tmp_path / "é a.yaml", f"seed: 1\n{setting}")
    process = run_rts_in_process(*command.split(), "--config", "é a.yaml", cwd=tmp_path)
    assert process.returncode == 2
    assert process.stderr.startswith("rts: é a.yaml, line 2: ")


def test_main_names_line_of_list_item(tmp_path):
    config_path = write_file(tmp_path / "a.yaml", "agents:\n- idle\n- randum\n- hunter")
    message = run_rts_in_process("tournament", "--config", config_path).stderr
    assert "a.yaml, line 3: " in message
    assert "'randum'" in message


def test_main_names_no_line_for_overridden_setting(tmp_path):
    config_path = write_file(tmp_path / "a.yaml", "agents: [idle, random]\nscenario: duel")
    message = run_rts_in_process("tournament", "--config", config_path, "--scenario", "dule").stderr
    assert "'dule'" in message
    assert "a.yaml" not in message

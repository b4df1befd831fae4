"""Checks an installation without extras as a new user would. Run it with the installed Python."""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import chdir
from pathlib import Path

RTS_PATH = str(Path(sys.executable).with_name("rts"))


def run_json_command(command_line: str) -> dict:
    """Run `rts command_line --json` and return its output."""
    return json.loads(subprocess.check_output([RTS_PATH, *command_line.split(), "--json"]))


def check_stored_tournament() -> None:
    """Two checkpoints, served over gRPC, play a tournament that later commands read."""
    report = run_json_command("tournament gadt ddqn --games 20 --name smoke")
    assert report["games"] == 20, report
    assert [agent["forfeits"] for agent in report["agents"]] == [0, 0], report
    leaderboard = run_json_command("leaderboard")
    assert leaderboard["games"] == 20, leaderboard
    subprocess.run([RTS_PATH, "replay", "1", "--gif", "game.gif"], check=True)
    assert Path("game.gif").read_bytes().startswith(b"GIF")


def check_browser_page() -> None:
    command = [RTS_PATH, "play", "novice", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"main.js" in opener.open(url).read()
        finally:
            server.terminate()


def check_missing_libraries() -> None:
    """A feature whose library is missing says in one line what to install, and where."""
    expected_hint = "on Python 3.14" if sys.version_info >= (3, 15) else "run `pip install"
    for command_line in (
        "tournament random idle --ray 127.0.0.1:1",
        "dataset import rts/duel-v0 games.npz",
    ):
        process = subprocess.run([RTS_PATH, *command_line.split()], capture_output=True, text=True)
        assert process.returncode == 2, process
        [message] = process.stderr.splitlines()
        assert expected_hint in message, message


def check_parallel_env() -> None:
    from rts_arena.game import ParallelEnv, UserError

    try:
        result = ParallelEnv().possible_agents
    except UserError as error:
        result = str(error)
    assert ("on Python 3.14" if sys.version_info >= (3, 15) else "player_0") in result, result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        os.environ["RTS_HOME"] = str(Path(working_directory, "home"))
        Path("agents.py").write_text('raise SystemExit("imported the user\'s own agents.py")')
        check_stored_tournament()
        check_browser_page()
        check_missing_libraries()
        check_parallel_env()

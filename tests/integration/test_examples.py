"""The bots in examples/."""

import shutil
import subprocess
import sys

import pytest

from rts_arena.arena import Clock, play_match
from rts_arena.arena.conformance import check_agent
from rts_arena.game import load_scenario
from tests.support.files import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"


@pytest.fixture(scope="module")
def node_bot_address():
    if not (EXAMPLES_DIRECTORY / "node/node_modules").exists():
        pytest.skip("run `npm ci --prefix examples/node`")
    command = ["node", EXAMPLES_DIRECTORY / "node/bot.js", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def test_python_bot_beats_random():
    result = play_match([EXAMPLES_DIRECTORY / "guard.py", "random"], games=20)
    assert result.standings[0].score > 0.8


def test_stable_baselines_model_plays_match(tmp_path):
    directory = shutil.copytree(EXAMPLES_DIRECTORY / "sb3", tmp_path / "sb3")
    subprocess.run([sys.executable, directory / "train.py", "--steps", "1"], check=True)
    result = play_match([directory / "agent.py", "idle"], games=20)
    assert not result.forfeited.any()
    assert result.gathered[:, 0].any()


def test_node_bot_passes_all_checks(node_bot_address):
    results = check_agent(node_bot_address, load_scenario("duel"), Clock())
    assert {result.status for result in results} == {"ok"}


def test_node_bot_beats_random(node_bot_address):
    assert play_match([node_bot_address, "random"], games=40).standings[0].score > 0.8

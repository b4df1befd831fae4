import subprocess
import sys

import pytest

from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.arena import evaluate_agent, play_match

pytestmark = pytest.mark.slow


def test_play_match_in_process_equals_subprocess():
    in_subprocess = play_match(["gadt", "ddqn"], games=8)
    in_process = play_match(["gadt", "ddqn"], games=8, in_process=True)
    assert in_process.outcomes.tolist() == in_subprocess.outcomes.tolist()
    assert in_process.steps.tolist() == in_subprocess.steps.tolist()
    assert in_process.gathered.tolist() == in_subprocess.gathered.tolist()


def test_match_command_does_not_import_torch():
    program = (
        "import sys; from rts_arena.cli.main import main;"
        "main(['match', 'gadt', 'ddqn', '--games', '2']);"
        "print('torch' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "2 games of duel" in process.stdout
    assert process.stdout.endswith("False\n")


def test_evaluate_agent_defaults_to_scenario_of_checkpoint():
    path = BUNDLED_DIRECTORY / "ddqn-harvest.safetensors"
    assert evaluate_agent(path, episodes=1, in_process=True).scenario == "harvest"

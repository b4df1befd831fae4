"""Runs the engine compiled with NUMBA_BOUNDSCHECK=1, which checks every index and pointer."""

import os
import subprocess
import sys

import pytest

from tests.support.files import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

ENGINE_TESTS = "tests/unit/game/engine", "tests/unit/game/test_state_reconstruction.py"
INVALID_SLOT_SCRIPT = """
from rts_arena.game import Game

game = Game()
game.batch.records["players"]["selected"] = 9
game.observe()
"""


@pytest.fixture(scope="module")
def run_python(tmp_path_factory):
    """Return a function that runs Python with bounds checks. Its calls share one Numba cache."""
    cache_directory = tmp_path_factory.mktemp("numba_cache")
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache_directory)}
    environment.pop("PYTEST_XDIST_WORKER", None)
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments],
        cwd=REPOSITORY_ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )


def test_engine_tests_pass_with_bounds_checks(run_python):
    process = run_python("-m", "pytest", "-qx", *ENGINE_TESTS)
    assert process.returncode == 0, process.stdout[-3000:]


def test_bounds_checks_detect_invalid_slot(run_python):
    assert "IndexError: unit slot" in run_python("-c", INVALID_SLOT_SCRIPT).stderr

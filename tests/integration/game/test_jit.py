"""Tests of the compilation cache, on a copy of the package that is run in subprocesses."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.files import REPOSITORY_ROOT
from tests.support.processes import build_file_size_limit_code

pytestmark = pytest.mark.slow

KERNEL_SCRIPT = """
import logging
logging.basicConfig(level=logging.INFO, format="%(message)s")
import numpy as np
from rts_arena.game import Options, load_map
from rts_arena.game.batch import create_blank_states
from rts_arena.game.observations.units import get_max_unit_count
terrain = load_map("thesis").terrain[None]
states = create_blank_states(terrain, player_count=2, options=Options(), slot_count=4)
print(get_max_unit_count(np.zeros(1, np.int64), states))
"""


@pytest.fixture
def package_directory(tmp_path):
    """A copy of the packages that the engine needs, with no compiled code."""
    directory = tmp_path / "rts_arena"
    for name in ("common", "game"):
        source = REPOSITORY_ROOT / "rts_arena" / name
        shutil.copytree(source, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    (directory / "__init__.py").touch()
    return directory


def run_kernel_script(package_directory, setup_code="", **environment_overrides):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE_")
    }
    return subprocess.run(
        [sys.executable, "-c", setup_code + KERNEL_SCRIPT],
        cwd=package_directory.parent,
        env=environment | environment_overrides,
        capture_output=True,
        text=True,
    )


def replace_in_file(path, old_text, new_text):
    text = path.read_text()
    assert old_text in text
    path.write_text(text.replace(old_text, new_text))


def test_kernel_runs_without_writable_cache(package_directory):
    # A regular file in place of a directory prevents writes even by root.
    for source in list(package_directory.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    file_path = str(package_directory / "__init__.py")
    process = run_kernel_script(package_directory, HOME=file_path, XDG_CACHE_HOME=file_path)
    assert process.stdout == "0\n"


def test_kernel_runs_after_failed_cache_write(package_directory):
    assert run_kernel_script(package_directory, build_file_size_limit_code(2000)).stdout == "0\n"
    assert run_kernel_script(package_directory).stdout == "0\n"


def test_cache_is_reused_after_uncompiled_source_changes(package_directory):
    first_process = run_kernel_script(package_directory)
    assert first_process.stdout == "0\n"
    assert "Compiling" in first_process.stderr
    with (package_directory / "game/envs/single.py").open("a") as source:
        source.write("# A comment.\n")
    second_process = run_kernel_script(package_directory)
    assert second_process.stdout == "0\n"
    assert second_process.stderr == ""


def test_cache_is_invalidated_by_change_to_renamed_callee(package_directory):
    game_directory = package_directory / "game"
    (game_directory / "engine").rename(game_directory / "renamed")
    for source in game_directory.rglob("*.py"):
        source.write_text(source.read_text().replace("game.engine", "game.renamed"))
    assert run_kernel_script(package_directory).stdout == "0\n"
    replace_in_file(
        game_directory / "renamed/state.py", "if not 0 <= game_index", "if 0 <= game_index"
    )
    assert "IndexError: game index" in run_kernel_script(package_directory).stderr

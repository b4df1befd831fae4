import subprocess
import sys
import tomllib

import pytest

from rts_arena.common import dependencies
from rts_arena.common.dependencies import NEWEST_SUPPORTED_PYTHON, import_optional_module
from rts_arena.game import UserError
from tests.support.files import REPOSITORY_ROOT


def test_import_optional_module_returns_installed_module():
    assert import_optional_module("tomllib", "reading TOML", "tomllib") is tomllib


def test_import_optional_module_names_install_command():
    with pytest.raises(UserError) as error_info:
        import_optional_module("missing_library", "--flag", "missing-library")
    assert "--flag" in str(error_info.value)
    assert "pip install missing-library" in str(error_info.value)
    assert "Python" not in str(error_info.value)


def test_import_optional_module_names_newest_supported_python(monkeypatch):
    monkeypatch.setitem(dependencies.NEWEST_SUPPORTED_PYTHON, "missing_library", (3, 2))
    with pytest.raises(UserError, match=r"Python 3\.2 "):
        import_optional_module("missing_library", "--flag", "missing-library")


@pytest.mark.parametrize("library", NEWEST_SUPPORTED_PYTHON)
def test_newest_supported_python_matches_pinned_marker(library):
    major, minor = NEWEST_SUPPORTED_PYTHON[library]
    pins = (REPOSITORY_ROOT / "constraints.txt").read_text().splitlines()
    [pin] = [line for line in pins if line.startswith(f"{library}==")]
    assert pin.endswith(f"; python_full_version < '{major}.{minor + 1}'")


@pytest.mark.slow
def test_parallel_env_without_pettingzoo_imports_and_raises_on_construction():
    source = """
import sys
sys.modules["pettingzoo"] = None
from rts_arena.game import *
print("imported")
ParallelEnv()
"""
    process = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert process.stdout == "imported\n"
    assert "UserError: ParallelEnv needs pettingzoo" in process.stderr.splitlines()[-1]

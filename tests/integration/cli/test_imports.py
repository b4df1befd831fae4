"""Start-up time is dominated by imports, so each command must import only what it needs."""

import subprocess

import pytest

from tests.support.processes import build_command_with_setup

SAVE_MODULES_AT_EXIT = (
    "import atexit, pathlib, sys; "
    "atexit.register(lambda: pathlib.Path('modules.txt').write_text(' '.join(sys.modules)))"
)
HEAVY_MODULES = {"numpy", "pydantic", "grpc", "numba", "torch", "matplotlib"}


@pytest.mark.parametrize(
    ("command", "allowed_modules"),
    [
        ("--help", set()),
        ("train --help", set()),
        ("agent --help", set()),
        pytest.param("agent new", {"numpy", "pydantic"}, marks=pytest.mark.slow),
        pytest.param("token list", {"numpy", "pydantic"}, marks=pytest.mark.slow),
        pytest.param("league status --help", {"numpy", "pydantic"}, marks=pytest.mark.slow),
        pytest.param("agent serve --help", {"numpy", "pydantic", "grpc"}, marks=pytest.mark.slow),
        pytest.param(
            "match --help", {"numpy", "pydantic", "grpc", "numba"}, marks=pytest.mark.slow
        ),
    ],
)
def test_command_imports_only_needed_libraries(command, allowed_modules, tmp_path):
    arguments = [*build_command_with_setup(SAVE_MODULES_AT_EXIT), *command.split()]
    subprocess.run(arguments, cwd=tmp_path, check=True)
    imported_modules = set((tmp_path / "modules.txt").read_text().split())
    assert "click" in imported_modules
    assert imported_modules & HEAVY_MODULES <= allowed_modules

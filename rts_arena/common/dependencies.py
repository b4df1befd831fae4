"""Imports of libraries that an installation may lack."""

import importlib
import sys
from importlib.util import find_spec
from types import ModuleType

from rts_arena.common.errors import UserError

# Keep equal to the `python_version` markers in pyproject.toml.
NEWEST_SUPPORTED_PYTHON = {"h5py": (3, 14), "pettingzoo": (3, 14), "ray": (3, 14)}


def import_optional_module(module_name: str, feature: str, requirement: str) -> ModuleType:
    """Import `module_name`, which `feature` needs and `pip install requirement` provides.

    Raises:
        UserError: If the module is not installed. The message says how to install it.
    """
    if find_spec(module_name):
        return importlib.import_module(module_name)
    python_version = sys.version_info[:2]
    newest_version = NEWEST_SUPPORTED_PYTHON.get(module_name, python_version)
    hint = f"run `pip install {requirement}`"
    if python_version <= newest_version:
        raise UserError(f"{feature} needs {module_name}, which is not installed; {hint}")
    current, supported = (f"{major}.{minor}" for major, minor in (python_version, newest_version))
    raise UserError(
        f"{feature} needs {module_name}, which has no build for Python {current}; "
        f"install RTS Arena on Python {supported} and {hint} there"
    )

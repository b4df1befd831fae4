"""Checks that the key of the compilation cache covers all the code that kernels can depend on."""

import ast
from pathlib import Path

from rts_arena.game import jit

PACKAGE_DIRECTORY = Path(jit.__file__).parent


def get_module_name(source):
    return ".".join(
        ["rts_arena.game", *source.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts]
    )


def list_imported_modules(source):
    """Return the module of each import in `source`."""
    module_names = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{source} has a relative import"
            module_names.append(node.module)
    return module_names


def test_list_compiled_sources_includes_all_users_of_jit():
    sources = PACKAGE_DIRECTORY.rglob("*.py")
    jit_users = {source for source in sources if jit.__name__ in list_imported_modules(source)}
    assert jit_users
    assert jit_users <= set(jit.list_compiled_sources())


def test_list_compiled_sources_is_closed_under_imports():
    sources = jit.list_compiled_sources()
    hashed_modules = set(map(get_module_name, sources))
    for source in sources:
        for module_name in list_imported_modules(source):
            if module_name.startswith("rts_arena.game"):
                assert module_name in hashed_modules, source

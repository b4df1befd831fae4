"""Imports a bot from a Python file. The file's code runs with the user's permissions."""

import importlib.util
import inspect
import itertools
import sys
import traceback
from pathlib import Path
from types import ModuleType

from rts_arena.agents.base import Agent
from rts_arena.agents.bot import Bot, BotAgent
from rts_arena.common.errors import UserError
from rts_arena.common.files import compute_file_hash, write_atomically
from rts_arena.game.seeds import derive_seed

_module_counter = itertools.count()


def write_bot_template(path: Path) -> None:
    """Write the example bot of `rts agent new` to `path`, which must not exist."""
    if path.suffix != ".py":
        raise UserError(f"a bot's file name must end in .py, got {path}", value=path)
    if path.exists():
        raise UserError(f"{path} already exists; choose another name", value=path)
    write_atomically(path, Path(__file__).with_name("bot_template.py").read_bytes())


def load_bot(path: Path, class_name: str | None) -> Agent:
    """Import `path` and instantiate its `Bot` or `Agent` subclass `class_name`.

    `class_name` may be None if the file defines exactly one such class. The agent's version ends
    in a hash of its source files.
    """
    resolved_path = path.resolve()  # The bot may change the working directory.
    class_name, agent_class = _find_agent_class(_import_file(path), path, class_name)
    try:
        agent = BotAgent(agent_class) if issubclass(agent_class, Bot) else agent_class()
    except UserError:
        raise
    except Exception as error:
        raise _make_load_error(path, error) from error
    source_hash = _compute_source_hash(resolved_path, class_name)
    agent.version = f"{str(agent.version)[:80]} {source_hash}".strip()
    return agent


def _find_agent_class(
    module: ModuleType, path: Path, class_name: str | None
) -> tuple[str, type[Bot] | type[Agent]]:
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Bot | Agent)
    }
    defined_names = [name for name, value in classes.items() if value.__module__ == module.__name__]
    if class_name is None and len(defined_names) == 1:
        class_name = defined_names[0]
    if class_name not in classes or classes[class_name] in (Bot, Agent):
        if not defined_names:
            raise UserError(
                f"{path} has no subclass of rts_arena.agents.Bot; see docs/bots.md",
                source_name=str(path),
            )
        choices = ", ".join(f"{path}:{name}" for name in defined_names)
        raise UserError(
            f"select one of the bots in {path}: {choices}", value=class_name, source_name=str(path)
        )
    agent_class = classes[class_name]
    if inspect.isabstract(agent_class):
        missing_methods = ", ".join(sorted(agent_class.__abstractmethods__))
        raise UserError(
            f"{path}:{class_name} must implement: {missing_methods}",
            value=class_name,
            source_name=str(path),
        )
    return class_name, agent_class


def _compute_source_hash(resolved_path: Path, class_name: str) -> str:
    """Hash the bot's file and the imported modules and packages in the same directory."""
    directory, source_files = resolved_path.parent, {resolved_path}
    for module_name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        package = module_name.partition(".")[0]
        is_sibling = file == directory / f"{package}.py" or directory / package in file.parents
        if is_sibling and package != "rts_arena":
            source_files.add(file)
    file_hashes = sorted(map(compute_file_hash, source_files))
    return f"{derive_seed(' '.join([class_name, *file_hashes])):016x}"


def _import_file(path: Path) -> ModuleType:
    # A generated module name, so that a file such as `random.py` does not shadow another module.
    module_spec = importlib.util.spec_from_file_location(f"_rts_bot_{next(_module_counter)}", path)
    if module_spec is None or module_spec.loader is None:
        raise UserError(
            f"{path} is not a Python file; its name must end in .py", source_name=str(path)
        )
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    sys.path.append(str(path.resolve().parent))  # The bot may import modules from its directory.
    try:
        module_spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise _make_load_error(path, error) from error
    return module


def _make_load_error(path: Path, error: BaseException) -> UserError:
    """Describe `error` on one line, with the innermost traceback line that is in `path`."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == path.resolve()]
    location = f"{path}, line {lines[-1]}" if lines else str(path)
    return UserError(f"{location}: {type(error).__name__}: {error}", source_name=str(path))

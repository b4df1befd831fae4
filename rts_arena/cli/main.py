"""The entry point of `rts`: process setup, and the mapping from errors to exit statuses."""

import atexit
import gc
import os
from collections.abc import Sequence

import click

from rts_arena.cli.command_table import root_command
from rts_arena.cli.output import forward_log_to_stderr, print_notice, reserve_stdout
from rts_arena.cli.signals import EXIT_INTERRUPTED

EXIT_USAGE_ERROR = 2

_STDERR_FILENO = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run one `rts` command, and return its exit status.

    Args:
        argv: The arguments after `rts`. If `None`, they are read from `sys.argv`, and the whole
            process is configured for the command: its environment, garbage collector and stdout.
    """
    if argv is None:
        _configure_process()
    try:
        with forward_log_to_stderr():
            exit_status: int | None = root_command.main(argv, "rts", standalone_mode=False)
        return exit_status or 0
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # Click turns any EOFError into Abort.
            raise error.__cause__ from None
        return EXIT_INTERRUPTED
    except click.UsageError as error:
        message = _format_usage_error(error)
    except click.ClickException as error:
        message = error.format_message()
    except ValueError as error:
        from rts_arena.common.errors import UserError  # Imports pydantic, too slow for --help.

        if not isinstance(error, UserError):
            raise
        message = str(error)
    except MemoryError:
        message = "out of memory; use fewer games or a smaller network"
    print_notice(f"rts: {' '.join(message.splitlines())}")
    return EXIT_USAGE_ERROR


def _configure_process() -> None:
    # The matrices are small: extra threads would busy-wait and take a core from the other agent.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # With default settings, garbage collection adds almost a second to torch's import and exit.
    gc.set_threshold(10_000)
    atexit.register(_skip_final_collection)
    reserve_stdout()


def _skip_final_collection() -> None:
    """Exempt all objects from the garbage collection at shutdown, and silence stderr.

    Triton, which the CUDA build of torch imports, would print the uncollected objects as leaks.
    """
    gc.freeze()
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR_FILENO)


def _format_usage_error(error: click.UsageError) -> str:
    message = error.format_message()
    period = "" if message.endswith((".", "?", ")")) else "."
    return f"{message}{period} See `{error.ctx.command_path if error.ctx else 'rts'} --help`."

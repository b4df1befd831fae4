"""Running `rts` commands, and waiting for processes.

From cheapest to most realistic, a command can run in this process, in a forked process that has the
libraries preloaded, or in a new interpreter (`start_rts`).
"""

import contextlib
import io
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rts_arena.cli.main import main

RTS_EXECUTABLE = str(Path(sys.executable).parent / "rts")
COMMAND_TIMEOUT_S = 300

_PRELOADED_MODULES = [
    "torch._dynamo",
    "numba.np.arraymath",
    "scipy.linalg",
    "matplotlib.figure",
    "gymnasium",
    "pydantic.main",
]
_POLL_INTERVAL_S = 0.02


def run_rts_in_process(*arguments, cwd=None):
    """Run a command in this process, and return a `CompletedProcess`.

    It captures only `sys.stdout` and `sys.stderr`. Do not use it for servers or to test signals.
    """
    argv = [str(argument) for argument in arguments]
    with (
        contextlib.chdir(cwd or Path.cwd()),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        exit_status = main(argv)
    return subprocess.CompletedProcess(argv, exit_status, stdout.getvalue(), stderr.getvalue())


def run_rts_forked(*arguments, cwd=None):
    """Run a command in a forked process, and return a `CompletedProcess`.

    Variables that Python reads at start-up, such as PYTHONIOENCODING, require `start_rts`.
    """
    argv = [str(argument) for argument in arguments]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED_MODULES)
    with tempfile.TemporaryDirectory() as output_directory:
        output_paths = [Path(output_directory, name) for name in ("stdout", "stderr")]
        process = context.Process(
            target=_run_main_in_child,
            args=(argv, cwd or Path.cwd(), dict(os.environ), output_paths),
        )
        process.start()
        process.join(COMMAND_TIMEOUT_S)
        if process.is_alive():
            process.kill()
            process.join()
            raise subprocess.TimeoutExpired(argv, COMMAND_TIMEOUT_S)
        stdout, stderr = (path.read_text() for path in output_paths)
    return subprocess.CompletedProcess(argv, process.exitcode, stdout, stderr)


def _run_main_in_child(argv, working_directory, environment, output_paths):
    os.chdir(working_directory)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(output_paths, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["rts", *argv]
    sys.exit(main())


def read_json_in_process(*arguments, cwd=None):
    """Run a command with `--json` in this process, expect success, and return the parsed JSON."""
    return _parse_json_output(run_rts_in_process(*arguments, "--json", cwd=cwd))


def read_json_forked(*arguments, cwd=None):
    """Run a command with `--json` in a fork, expect success, and return the parsed JSON."""
    return _parse_json_output(run_rts_forked(*arguments, "--json", cwd=cwd))


def _parse_json_output(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@contextlib.contextmanager
def start_rts(*arguments, **popen_kwargs):
    """Start a command, and yield its `Popen` and its first line of stdout. Kills it on exit."""
    command = [RTS_EXECUTABLE, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen_kwargs) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def build_command_with_setup(setup_code):
    """Return a replacement for `[RTS_EXECUTABLE]` that first runs the Python code `setup_code`."""
    main_code = "import sys; from rts_arena.cli.main import main; sys.exit(main())"
    return [sys.executable, "-c", f"{setup_code}; {main_code}"]


def build_file_size_limit_code(limit_bytes):
    """Return Python code that limits the size of the files that its process writes.

    It also disables bytecode caching, because the limit would truncate the cache files.
    """
    return (
        "import resource, sys; sys.dont_write_bytecode = True; "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit_bytes}, {limit_bytes}))"
    )


def format_flags(settings):
    """Convert `{"batch_size": 2}` to `["--batch-size", "2"]`."""
    return [
        argument
        for name, value in settings.items()
        for argument in (f"--{name.replace('_', '-')}", str(value))
    ]


def wait_until(condition, timeout_s=30):
    """Poll `condition()`, and return its first truthy value.

    Raises:
        TimeoutError: If no value is truthy within `timeout_s` seconds.
    """
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"condition was still {value!r} after {timeout_s} s")
        time.sleep(_POLL_INTERVAL_S)
    return value


def is_process_alive(process_id):
    """Return whether the process exists and is not a zombie."""
    command = ["ps", "-o", "stat=", "-p", str(process_id)]
    state = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")

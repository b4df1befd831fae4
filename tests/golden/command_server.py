"""Runs each requested `rts` command in a fork, so that the libraries are imported only once.

A request is one JSON line on standard input: `[arguments, working_directory, output_directory]`.
The response is one line with the exit status.
"""

import importlib
import importlib.metadata
import json
import multiprocessing
import os
import sys
from pathlib import Path

PRELOADED_MODULES = [
    "torch._dynamo",
    "numba.np.arraymath",
    "scipy.linalg",
    "matplotlib.figure",
    "rts_arena.arena",
    "rts_arena.trainers.learners",
]
COMMAND_TIMEOUT_S = 300


def run_command(entry_point, arguments, working_directory, output_directory):
    os.chdir(working_directory)
    os.environ.pop("RTS_TOKEN", None)
    os.environ["RTS_HOME"] = str(Path(working_directory, "home"))
    os.environ["MINARI_DATASETS_PATH"] = str(Path(working_directory, "minari"))
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(Path(output_directory, name), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["rts", *arguments]
    sys.exit(entry_point())


def serve_requests():
    for module in PRELOADED_MODULES:
        importlib.import_module(module)
    entry_point = importlib.metadata.entry_points(group="console_scripts")["rts"].load()
    for line in sys.stdin:
        process = multiprocessing.get_context("fork").Process(
            target=run_command, args=(entry_point, *json.loads(line))
        )
        process.start()
        process.join(COMMAND_TIMEOUT_S)
        process.kill()
        process.join()
        print(process.exitcode, flush=True)


if __name__ == "__main__":
    serve_requests()

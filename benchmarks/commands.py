"""Time and memory of `rts` commands, from start to exit, on all cores."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RTS_EXECUTABLE = str(Path(sys.executable).parent / "rts")
TRIVIAL_BOT_SOURCE = """
from rts_arena.agents import Bot

class Trivial(Bot):
    observation, actions = "planes", "full"

    def act(self, view):
        return 15  # The no-op action.
"""
# A child's peak memory starts from that of the process that forked it, so use a small parent.
_PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _run_command(arguments: str, **environment: str) -> str:
    """Run `rts` in a temporary directory that contains `trivial.py`, and return its output."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "trivial.py").write_text(TRIVIAL_BOT_SOURCE)
        process = subprocess.run(
            [RTS_EXECUTABLE, *arguments.split()],
            cwd=directory,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=True,
        )
    return process.stdout


def measure_duration_s(arguments: str, **environment: str) -> float:
    start_time = time.perf_counter()
    _run_command(arguments, **environment)
    return time.perf_counter() - start_time


def measure_cold_duration_s(arguments: str) -> float:
    """Like `measure_duration_s`, with an empty Numba cache."""
    with tempfile.TemporaryDirectory() as cache_directory:
        return measure_duration_s(arguments, NUMBA_CACHE_DIR=cache_directory)


def measure_trivial_bot_decision_rate(game_count: int, concurrent_count: int = 512) -> float:
    """Return decisions per second of two no-op bots that receive the `planes` observation."""
    flags = f"--games {game_count} --concurrent {concurrent_count} --json"
    return float(
        json.loads(_run_command(f"match trivial.py trivial.py {flags}"))["decisions_per_s"]
    )


def measure_peak_memory_mb(arguments: str) -> float:
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT, RTS_EXECUTABLE, *arguments.split()]
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    # `ru_maxrss` is in bytes on macOS, and in kilobytes on Linux.
    return int(output.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3)

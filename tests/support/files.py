"""Shared paths, and functions that write or read test files."""

import textwrap
from pathlib import Path

import numpy as np

from rts_arena.agents import checkpoint
from rts_arena.agents.spec import BUNDLED_DIRECTORY

REPOSITORY_ROOT = Path(__file__).parents[2]
STORED_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored" / "version-1"
SMALL_LEAGUE_SETTINGS = {
    "scenario": "duel",
    "teachers": "rusher",  # The demonstrator for behavior cloning.
    "teacher_games": 20,
    "fixed": "rusher",  # The opponent that is not trained.
    "games": 32,
    "rollout": 32,
    "periods": 2,
    "exam_games": 2,  # Evaluation games.
}


def write_file(path, text):
    """Write `text` without its common indentation, and return `path` as a string."""
    path.write_text(textwrap.dedent(text))
    return str(path)


def get_stored_games(arena, name):
    """Return the deterministic columns of each game of the tournament `name`."""
    return arena.store.fetch_rows(
        "SELECT pairing, number, seed, steps, final_state, moves FROM games g JOIN tournaments t"
        " ON t.id = tournament WHERE name = ? ORDER BY pairing, number",
        [name],
    )


def save_noisy_checkpoint(path, seed, learner="ddqn"):
    """Save a bundled duel checkpoint with perturbed weights, so that it has its own hash."""
    header, weights = checkpoint.read_checkpoint(BUNDLED_DIRECTORY / f"{learner}-duel.safetensors")
    rng = np.random.default_rng(seed)
    noisy_weights = {
        name: tensor + 0.003 * rng.standard_normal(tensor.shape, np.float32)
        for name, tensor in weights.items()
    }
    checkpoint.save_checkpoint(path, header, noisy_weights)
    return str(path)


def write_bot_file(path, statement="return None", at_start="pass"):
    """Write a bot that runs `at_start` on import and `statement` in `act`, and return its path.

    Each process that imports it creates `PID.pid` in the same directory. Both statements can use
    the modules `os`, `subprocess` and `time`, the bot's `directory`, and `launch_count`, which is
    the number of processes that have imported the bot.
    """
    source = f"""
    import os, pathlib, subprocess, time
    from rts_arena.agents import Bot
    directory = pathlib.Path(__file__).parent
    (directory / f"{{os.getpid()}}.pid").touch()
    launch_count = len(list(directory.glob("*.pid")))
    {at_start}
    class ScriptedBot(Bot):
        def act(self, view):
            {statement}
    """
    return write_file(path, source)

"""The other projects' workloads for `compare.py`. A project is imported only when it is measured.

"The original" is the DeepRTS C++ engine (Andersen, Goodwin and Granmo, 2018). "The thesis" is Eike
and Alves (2023), whose environments and agents run on that engine.
"""

import contextlib
import importlib
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import games
import learning
import numpy as np
from ports import find_free_port

from rts_arena.trainers.core.metrics import RETURN_WINDOW_GAMES

THESIS_OBSERVATION_SHAPE = (32, 32)
STEPS_PER_GAME = 200


def _redirect_stdout() -> contextlib.redirect_stdout[Any]:
    """Send a library's standard output to standard error, so that it is not in the table."""
    return contextlib.redirect_stdout(sys.stderr)


def measure_original_tick_rate(executable: str, ticks_per_action: int) -> float:
    return float(subprocess.check_output([executable, "ticks", str(ticks_per_action)]))


def measure_original_click_tick_rate(executable: str) -> float:
    game_map, clicks = games.create_click_workload()
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "map.txt").write_text(game_map.to_text())
        np.save(Path(directory, "clicks.npy"), clicks)
        return float(subprocess.check_output([executable, "busy", directory]))


def measure_thesis_step_rate() -> float:
    """Return steps per second of the thesis's Full1v1, with its frame skip and random actions."""
    with _redirect_stdout():
        game = importlib.import_module("Gyms.Full1v1").Full1v1Gym(THESIS_OBSERVATION_SHAPE)
    env = importlib.import_module("wrappers").SkipFrame(game, 10)
    rng, step_count, start_time = np.random.default_rng(0), 0, time.perf_counter()
    while time.perf_counter() - start_time < 1:
        env.reset()
        for action in rng.integers(games.ACTION_COUNT, size=STEPS_PER_GAME).tolist():
            game.save_player_state()
            step_count += 1
            is_done = env.step(action)[2]
            if is_done:
                break
    return step_count / (time.perf_counter() - start_time)


def measure_thesis_decision_rate() -> float:
    """Return decisions per second of the thesis's agent, which has no key-value cache."""
    rate_keys = (
        "exploration_rate",
        "exploration_rate_decay",
        "exploration_rate_min",
        "learning_rate",
    )
    config = {"device": "cpu", "batchSize": 1} | dict.fromkeys(rate_keys, 0.0)
    with _redirect_stdout():
        module = importlib.import_module("Agents.decisition_transformer")  # Sic.
        agent = module.DecisionTransformer_Agent(
            THESIS_OBSERVATION_SHAPE, games.ACTION_COUNT, config
        )
    agent.net.eval()
    states = np.random.default_rng(0).random((STEPS_PER_GAME, *THESIS_OBSERVATION_SHAPE))
    action, start_time = 0, time.perf_counter()
    for step_number, state in enumerate(states, start=1):
        action = agent.act(state, action, step_number, 0.0)[0]
    return STEPS_PER_GAME / (time.perf_counter() - start_time)


@contextlib.contextmanager
def _start_kaggle_bot() -> Iterator[str]:
    """Yield the URL of a bot behind kaggle-environments' HTTP server."""
    port = find_free_port()
    flags = ["--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "kaggle_environments.main", "http-server", *flags]
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(
            command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server,
    ):
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/?agents[]=rock"
        finally:
            server.kill()


def measure_kaggle_decision_rate() -> float:
    """Return decisions per second of two HTTP bots at rock-paper-scissors, the cheapest game."""
    with _redirect_stdout():
        kaggle = importlib.import_module("kaggle_environments")
        env = kaggle.make("rps", {"episodeSteps": STEPS_PER_GAME})
    with _start_kaggle_bot() as first_url, _start_kaggle_bot() as second_url:
        env.run([first_url, second_url])  # The first game loads the bots.
        start_time = time.perf_counter()
        steps = env.run([first_url, second_url])
        duration_s = time.perf_counter() - start_time
    assert len(steps) == STEPS_PER_GAME, f"a bot failed after {len(steps)} steps"
    return 2 * (len(steps) - 1) / duration_s


def measure_sb3_time_to_target_return(seed: int, timeout_s: float) -> tuple[float, float]:
    """Train the model of examples/sb3 until the target return or the timeout.

    Returns:
        The seconds taken, and the mean return at that time.
    """
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "sb3"))
    example = importlib.import_module("train")
    model = example.create_model(seed, stats_window_size=RETURN_WINDOW_GAMES)
    start_time = time.perf_counter()

    def compute_mean_return() -> float:
        returns = [episode["r"] for episode in model.ep_info_buffer]
        return statistics.fmean(returns) if len(returns) == RETURN_WINDOW_GAMES else 0.0

    def should_continue(*_: object) -> bool:
        elapsed_s = time.perf_counter() - start_time
        return elapsed_s < timeout_s and compute_mean_return() < learning.TARGET_RETURN

    model.learn(10**9, callback=should_continue)
    return time.perf_counter() - start_time, compute_mean_return()

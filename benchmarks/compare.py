"""Compares RTS Arena with other projects on the same workloads: `python benchmarks/compare.py`.

RTS Arena and each installed peer project are measured alternately on one core, and each pair of
measurements gives a ratio. docs/speed.md describes the method.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import commands
import games
import learning
import peers
import serving
from cpu_affinity import pin_to_one_core
from formatting import format_number, print_header, print_row


class Comparison(NamedTuple):
    title: str
    measure_arena: Callable[[], float]
    measure_peer: Callable[[], float]
    requirements: list[str]
    """The modules and flags that the peer needs."""


def create_comparisons(original_executable: str) -> list[Comparison]:
    original_requirements = ["--original-loop"]
    thesis_requirements = ["--thesis", "DeepRTS", "gym", "cv2"]
    return [
        Comparison(
            "ticks/s, an order every 11 ticks",
            partial(games.measure_tick_rate, ticks_per_action=11),
            partial(peers.measure_original_tick_rate, original_executable, ticks_per_action=11),
            original_requirements,
        ),
        Comparison(
            "ticks/s, an order every tick",
            games.measure_random_seat_tick_rate,
            partial(peers.measure_original_tick_rate, original_executable, ticks_per_action=1),
            original_requirements,
        ),
        Comparison(
            "ticks/s, 40 busy units",
            games.measure_click_tick_rate,
            partial(peers.measure_original_click_tick_rate, original_executable),
            original_requirements,
        ),
        Comparison(
            "steps/s, batched",
            partial(games.measure_vector_env_step_rate, num_envs=1024),
            peers.measure_thesis_step_rate,
            thesis_requirements,
        ),
        Comparison(
            "steps/s, single",
            games.measure_single_env_step_rate,
            peers.measure_thesis_step_rate,
            thesis_requirements,
        ),
        Comparison(
            "decisions/s, Decision Transformer",
            partial(serving.measure_transformer_decision_rate, game_count=64),
            peers.measure_thesis_decision_rate,
            ["--thesis", "transformers"],
        ),
        Comparison(
            "decisions/s, trivial remote bots",
            partial(commands.measure_trivial_bot_decision_rate, game_count=2048),
            peers.measure_kaggle_decision_rate,
            ["kaggle_environments"],
        ),
    ]


def format_median(values: list[float]) -> str:
    return format_number(statistics.median(values))


def format_ratios(numerators: list[float], denominators: list[float]) -> str:
    """Format the median and the range of the pairwise ratios."""
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    return f"{format_median(ratios)} ({format_number(min(ratios))} to {format_number(max(ratios))})"


def compare_rates(comparison: Comparison, repeat_count: int) -> None:
    comparison.measure_arena()  # Warm-up: compiles the kernels and fills the caches.
    arena_rates, peer_rates = [], []
    for _ in range(repeat_count):
        arena_rates.append(comparison.measure_arena())
        peer_rates.append(comparison.measure_peer())
    ratios = format_ratios(arena_rates, peer_rates)
    print_row(comparison.title, format_median(arena_rates), format_median(peer_rates), ratios)


def compare_training_times(title: str, seed_count: int, timeout_factor: float) -> None:
    """Compare the time that our PPO and Stable-Baselines3's PPO need to reach the target return.

    Stable-Baselines3 is stopped after `timeout_factor` times our time for the same seed.
    """
    arena_times = [learning.measure_time_to_target_return(seed) for seed in range(seed_count)]
    peer_results = [
        peers.measure_sb3_time_to_target_return(seed, timeout_factor * arena_time)
        for seed, arena_time in enumerate(arena_times)
    ]
    peer_times, peer_returns = map(list, zip(*peer_results, strict=True))
    peer_text, ratios = format_median(peer_times), format_ratios(peer_times, arena_times)
    if min(peer_returns) < learning.TARGET_RETURN:
        peer_text += (
            f", stopped at returns of {', '.join(f'{value:.0f}' for value in peer_returns)}"
        )
        ratios = f"over {ratios}"
    print_row(title, format_median(arena_times), peer_text, ratios)


@pin_to_one_core()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "filters", nargs="*", help="run only the rows whose titles contain any filter"
    )
    parser.add_argument(
        "--original-loop",
        metavar="EXECUTABLE",
        default="",
        help="a benchmark harness for DeepRTS, the original C++ engine",
    )
    parser.add_argument(
        "--thesis",
        metavar="DIRECTORY",
        default="",
        help="the `src` directory of the code of Eike and Alves's thesis (2023)",
    )
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--patience",
        dest="timeout_factor",
        metavar="FACTOR",
        type=float,
        default=10,
        help="timeout factor: stop Stable-Baselines3 after this multiple of our training time",
    )
    arguments = parser.parse_args()
    flags = {"--original-loop": arguments.original_loop, "--thesis": arguments.thesis}
    if arguments.thesis:
        sys.path.append(arguments.thesis)

    def should_run(title: str, requirements: list[str]) -> bool:
        """Return whether the row is selected and runnable. Print any missing requirements."""
        if arguments.filters and not any(text in title for text in arguments.filters):
            return False
        missing = [
            name for name in requirements if not (flags[name] if name in flags else find_spec(name))
        ]
        if missing:
            print_row(title, "", f"needs {', '.join(missing)}", "")
        return not missing

    print_header("workload", "RTS Arena", "peer", "speedup: median (range)")
    for comparison in create_comparisons(arguments.original_loop):
        if should_run(comparison.title, comparison.requirements):
            compare_rates(comparison, arguments.repeats)
    title = f"seconds for PPO to reach {learning.TARGET_RETURN}"
    if should_run(title, ["stable_baselines3"]):
        compare_training_times(title, arguments.repeats, arguments.timeout_factor)


if __name__ == "__main__":
    main()

"""Measures the speed of each public interface. Run `make bench` on an otherwise idle machine.

With arguments, run only the rows whose titles contain any argument. docs/speed.md describes the
method. A thesis-size DT is a Decision Transformer of the size in Eike and Alves's thesis (2023).
"""

import os
import statistics
import sys
from collections.abc import Callable

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import browser
import commands
import full_game
import games
import leagues
import learning
import serving
import tournaments
from formatting import format_number, print_header, print_row

REPEAT_COUNT = 5

# The title, the function and its arguments, for each row of the results table.
ROWS: list[tuple[str, Callable[..., float], tuple[object, ...]]] = [
    ("ticks/s, an order every 11 ticks", games.measure_tick_rate, (11,)),
    (
        "ticks/s, an order every tick, sampled in the engine",
        games.measure_random_seat_tick_rate,
        (),
    ),
    ("ticks/s, an order every tick, one Python call per tick", games.measure_tick_rate, (1,)),
    ("ticks/s, 64x64, 8 hunters, with their orders", games.measure_large_map_tick_rate, ()),
    ("ticks/s, 32x32, 40 peasants under right clicks", games.measure_click_tick_rate, ()),
    ("ticks/s, 32x32, 40 or more busy units", full_game.measure_busy_tick_rate, ()),
    ("steps/s, skirmish, macros and overview", full_game.measure_skirmish_step_rate, ("overview",)),
    ("steps/s, skirmish, macros and planes", full_game.measure_skirmish_step_rate, ("planes",)),
    (
        "steps/s, skirmish, macros and overview, with fog",
        full_game.measure_skirmish_step_rate,
        ("overview", True),
    ),
    ("steps/s, vector env of 1024", games.measure_vector_env_step_rate, (1024,)),
    ("steps/s, vector env of 16", games.measure_vector_env_step_rate, (16,)),
    ("steps/s, vector env of 16384", games.measure_vector_env_step_rate, (16384,)),
    ("steps/s, vector env of 1024, a YAML scenario", learning.measure_yaml_scenario_step_rate, ()),
    ("steps/s, one env", games.measure_single_env_step_rate, ()),
    ("steps/s, PettingZoo duel", games.measure_parallel_env_step_rate, ()),
    (
        "decisions/s, thesis-size DT over gRPC, 256 games",
        serving.measure_transformer_decision_rate,
        (256,),
    ),
    (
        "decisions/s, thesis-size DT over gRPC, 64 games",
        serving.measure_transformer_decision_rate,
        (64,),
    ),
    ("decisions/s, match of two trivial bots", commands.measure_trivial_bot_decision_rate, (4096,)),
    (
        "decisions/s, two trivial bots, one game at a time",
        commands.measure_trivial_bot_decision_rate,
        (20, 1),
    ),
    (
        "decisions/s, stored round robin of 16 snapshots",
        tournaments.measure_round_robin_decision_rate,
        (),
    ),
    (
        "ms per step, 99th percentile, ddqn over gRPC",
        tournaments.measure_step_latency_ms,
        ("ddqn",),
    ),
    (
        "ms per step, 99th percentile, gadt over gRPC",
        tournaments.measure_step_latency_ms,
        ("gadt",),
    ),
    (
        "seconds, leaderboard over gRPC, new games",
        tournaments.measure_leaderboard_duration_s,
        ("gRPC", True),
    ),
    (
        "seconds, leaderboard over gRPC, no new games",
        tournaments.measure_leaderboard_duration_s,
        ("gRPC", False),
    ),
    (
        "seconds, rts leaderboard, new games",
        tournaments.measure_leaderboard_duration_s,
        ("command", True),
    ),
    (
        "seconds, rts leaderboard, no new games",
        tournaments.measure_leaderboard_duration_s,
        ("command", False),
    ),
    ("steps/s, training DDQN", learning.measure_training_step_rate, ("ddqn", 100_000)),
    ("steps/s, training PPO", learning.measure_training_step_rate, ("ppo", 150_000)),
    ("steps/s, league training, one worker on one core", leagues.measure_single_core_step_rate, ()),
    (
        "speedup, league training, two workers relative to one",
        leagues.measure_two_worker_speedup,
        (),
    ),
    ("browser: frames/s, 32x32, over 100 units", browser.measure_frame_rate, ()),
    ("browser: ms to acknowledge an order, slowest of 30", browser.measure_click_latency_ms, ()),
    (
        "browser: seconds from rts play champion to the first frame",
        browser.measure_time_to_first_frame_s,
        (),
    ),
    (
        "browser: ms per step at 8x, 99th percentile, no spectators",
        browser.measure_step_interval_ms,
        (0,),
    ),
    (
        "browser: ms per step at 8x, 99th percentile, 50 spectators",
        browser.measure_step_interval_ms,
        (50,),
    ),
    ("seconds, rts --help", commands.measure_duration_s, ("--help",)),
    (
        "seconds, first game, warm cache",
        commands.measure_duration_s,
        ("match gadt ddqn --games 1",),
    ),
    (
        "seconds, first game, cold cache",
        commands.measure_cold_duration_s,
        ("match gadt ddqn --games 1",),
    ),
    (
        "seconds, recording 1,000 games",
        commands.measure_duration_s,
        ("record ddqn --scenario harvest",),
    ),
    (
        "seconds, the demo's match",
        commands.measure_duration_s,
        ("match gadt ddqn --games 1000 --gif a.gif",),
    ),
    (
        "megabytes, arena, 100,000 games",
        commands.measure_peak_memory_mb,
        ("match random hunter --games 100000",),
    ),
]


def main(filters: list[str]) -> None:
    print_header("workload", f"median of {REPEAT_COUNT}", "range")
    for title, measure, arguments in ROWS:
        if filters and not any(text in title for text in filters):
            continue
        measure(*arguments)  # Warm-up: compiles the kernels and fills the caches.
        values = [measure(*arguments) for _ in range(REPEAT_COUNT)]
        value_range = f"{format_number(min(values))} to {format_number(max(values))}"
        print_row(title, format_number(statistics.median(values)), value_range)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Each interface on a typical input, and on one ten times larger: `python benchmarks/scaling.py`.

A ratio well above 10 means superlinear growth. Arguments select tables: commands, store or maps.
"""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gymnasium
import numpy as np
from browser import measure_page_load_s
from commands import RTS_EXECUTABLE, TRIVIAL_BOT_SOURCE
from formatting import format_number, print_header, print_row
from games import ACTION_COUNT, FULL1V1_ENV_ID, create_large_map
from synthetic_store import TOURNAMENT_NAME, SyntheticStore

from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.arena import ArenaClient, play_match
from rts_arena.arena.server import ArenaServer
from rts_arena.game import Game, ParallelEnv, load_scenario, render

type Timings = Iterator[tuple[str, float]]

# `{1000}` is replaced by 1000 times the scale, which is 1 or 10, and likewise for other numbers.
# `LAST` is replaced by the id of a game of the tournament `long`.
COMMANDS = [
    "match hunter random --games {1000}",
    "match rusher archer --scenario skirmish --games {20}",
    "match rusher archer pusher turtle greedy random random random --scenario wide.yaml --games 1",
    "eval gadt --scenario full1v1 --episodes {100}",
    "tournament hunter random idle --name t --games {1000}",
    "tournament random idle --name long --scenario long.yaml --games 2",
    "replay LAST",
    "replay LAST --gif a.gif",
    "replay LAST --html",
    "record random --scenario full1v1 --games {1000} --out a.npz",
    "dataset info a.npz",
    "train dt --dataset a.npz --steps 20000 --out a.safetensors",
]
STORE_COMMANDS = [
    "leaderboard --top 200 --payoff",
    "games --limit 1000",
    "agent list",
    "tournaments",
    f"follow {TOURNAMENT_NAME}",
    "strike agent1 --agent",
]
# The CSS selector that matches once each page has loaded.
PAGE_SELECTORS = {
    "": "canvas",
    "league": ".heatmap",
    "agent?name=agent2": "table",
    "watch": "table",
    "games?agent=agent2&against=agent3": "table, .empty",
    "tournaments": "table",
    f"tournament?name={TOURNAMENT_NAME}": ".heatmap",
}
REPLAY_PAGE_SELECTOR = ".playback-bar"


def time_call_s(function: Callable[[], object]) -> float:
    return timeit.timeit(function, number=1)


def time_call_us(function: Callable[[], object]) -> float:
    """Return the mean duration of 50 calls, after one that compiles the kernels."""
    function()
    return 1e6 * timeit.timeit(function, number=50) / 50


def run_command(arguments: str) -> None:
    process = subprocess.run([RTS_EXECUTABLE, *arguments.split()], capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{arguments}: {process.stderr}")


def measure_commands(scale: int) -> Timings:
    Path("wide.txt").write_text(create_large_map().to_text())
    Path("wide.yaml").write_text(f"base: ffa\nmap: wide.txt\nseats: 8\nmax_steps: {200 * scale}")
    Path("long.yaml").write_text(
        f"base: duel\nmap: |\n  S#S\n  .#.\n  .#.\nmax_steps: {2000 * scale}"
    )
    long_game_id = 3000 * scale + 1  # The tournament `t` stores 3 pairings of 1000 * scale games.
    placeholders = {f"{{{size}}}": size * scale for size in (20, 100, 1000)}
    placeholders["LAST"] = long_game_id
    for template in COMMANDS:
        arguments = " ".join(str(placeholders.get(word, word)) for word in template.split())
        yield f"`{template}`", time_call_s(partial(run_command, arguments))
    with ArenaServer(web_port=0) as server, ArenaClient(server.address) as client:
        yield "`GetReplay`", time_call_s(partial(client.replay, long_game_id))
        url = f"{server.url}#/replay?id={long_game_id}"
        yield "the page `replay`", measure_page_load_s(url, REPLAY_PAGE_SELECTOR)


def measure_store(scale: int) -> Timings:
    store = SyntheticStore(
        os.environ["RTS_HOME"], agent_count=100 * scale, game_count=100_000 * scale
    )
    store.arena.close()
    with ArenaServer(web_port=0) as server, ArenaClient(server.address) as client:
        client.leaderboard()  # Caches the ratings. `make bench` measures the fit.
        calls: dict[str, Callable[[], object]] = {
            "`ListAgents`": client.agents,
            "`ListGames`, 1,000": partial(client.games, limit=1000),
            "`ListGames` of an agent": partial(client.games, "agent2"),
            "`ListGames` of a tournament": partial(client.games, tournament=TOURNAMENT_NAME),
            "`ListTournaments`": client.tournaments,
            "`FollowTournament`, ended": lambda: list(client.follow(TOURNAMENT_NAME)),
            "`GetLeaderboard`, 200 payoffs": partial(client.leaderboard, top=200, payoff=True),
        }
        for title, call in calls.items():
            yield title, time_call_s(call)
        for page, selector in PAGE_SELECTORS.items():
            duration_s = measure_page_load_s(f"{server.url}#/{page}", selector)
            yield f"the page `{page.partition('?')[0] or 'lobby'}`", duration_s
        checkpoint_path = str(BUNDLED_DIRECTORY / "ddqn-duel.safetensors")
        yield "`RegisterAgent`", time_call_s(partial(client.register, "new", checkpoint_path))
    for arguments in STORE_COMMANDS:
        yield f"`{arguments}`", time_call_s(partial(run_command, arguments))


def measure_maps(scale: int) -> Timings:
    game_map, player_count = ("fords", 2) if scale == 1 else (create_large_map(), 8)
    scenario = replace(load_scenario("ffa", game_map).with_seats(player_count), max_steps=100)

    game = Game(scenario.map, players=player_count, options=scenario.options)
    yield "`Game.observe`", time_call_us(game.observe)
    yield "`Game.copy`", time_call_us(game.copy)
    observation = game.observe()
    reconstruct_game = partial(Game.from_observation, observation, scenario.options)
    yield "`Game.from_observation`", time_call_us(reconstruct_game)
    yield "`render`", time_call_us(partial(render, observation))

    rng, opponents = np.random.default_rng(0), ("random",) * (player_count - 1)
    single_seat_scenario = replace(scenario, seats=1, actions="full", opponents=opponents)
    single_env = gymnasium.make(FULL1V1_ENV_ID, scenario=single_seat_scenario)
    vector_env = gymnasium.make_vec(FULL1V1_ENV_ID, 256, scenario=single_seat_scenario)
    parallel_env = ParallelEnv(scenario)
    for env in (single_env, vector_env, parallel_env):
        env.reset(seed=0)
    yield "step, single env", time_call_us(lambda: single_env.step(rng.integers(ACTION_COUNT)))
    vector_step_us = time_call_us(lambda: vector_env.step(rng.integers(ACTION_COUNT, size=256)))
    yield "step per game, vector env of 256", vector_step_us / 256
    parallel_step_us = time_call_us(
        lambda: parallel_env.step(dict.fromkeys(parallel_env.agents, 0))
    )
    yield "step, `ParallelEnv`", parallel_step_us

    Path("planes.py").write_text(TRIVIAL_BOT_SOURCE)
    Path("units.py").write_text(TRIVIAL_BOT_SOURCE.replace('"planes"', '"units"'))
    for agent in ("planes.py", "units.py", "champion"):
        result = play_match([agent, *["idle"] * (player_count - 1)], scenario, games=64)
        step_us = 1e6 * result.seconds / result.steps[:, 0].sum()
        yield f"step per game, 64 games, `{agent}` over gRPC", step_us


# The function and the unit of each table.
TABLES = {
    "commands": (measure_commands, "seconds"),
    "store": (measure_store, "seconds"),
    "maps": (measure_maps, "microseconds"),
}


def main(table_names: list[str]) -> None:
    for name, (measure, unit) in TABLES.items():
        if table_names and name not in table_names:
            continue
        columns = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as directory, chdir(directory):
                os.environ["RTS_HOME"] = directory
                columns.append(dict(measure(scale)))
        print()
        print_header(name, unit, "at ten times the size")
        for title in columns[0]:
            print_row(title, *(format_number(column[title]) for column in columns))


if __name__ == "__main__":
    main(sys.argv[1:])

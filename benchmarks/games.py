"""Throughput of the engine and the environments under random play, including resets."""

import time
from collections.abc import Callable

import gymnasium
import numpy as np
from cpu_affinity import pin_to_one_core
from numpy.typing import NDArray

from rts_arena.arena import play_match
from rts_arena.game import Action, GameBatch, Map, Options, ParallelEnv, load_scenario
from rts_arena.game.rules import Verb
from rts_arena.game.scenarios import TICKS_PER_STEP

FULL1V1_ENV_ID = "RTSArena/Full1v1-v0"
GAME_COUNT = 512
TICK_LIMIT = 200 * TICKS_PER_STEP
ACTION_COUNT = len(Action)


def _measure_batch(play_games: Callable[[GameBatch], None], random_seats: bool = False) -> float:
    """Return ticks per second, over 1 s of `play_games`. Only ticks that were run count."""
    scenario, rng = load_scenario("duel"), np.random.default_rng(0)
    batch = GameBatch(
        scenario.map, range(GAME_COUNT), options=scenario.options, tick_limit=TICK_LIMIT
    )
    if random_seats:
        batch.set_random_seats([0, 1], list(Action))
    tick_count, start_time = 0, time.perf_counter()
    while time.perf_counter() - start_time < 1:
        batch.reset_games(batch.game_indices, rng.integers(2**63, size=GAME_COUNT, dtype=np.uint64))
        play_games(batch)
        tick_count += int(batch.ticks.sum())
    return tick_count / (time.perf_counter() - start_time)


@pin_to_one_core()
def measure_tick_rate(ticks_per_action: int) -> float:
    """Return ticks per second when both players act at random every `ticks_per_action` ticks."""
    rng = np.random.default_rng(0)
    shape = TICK_LIMIT // ticks_per_action, GAME_COUNT, 2
    actions = rng.integers(1, ACTION_COUNT + 1, shape, np.int8)

    def play_games(batch: GameBatch) -> None:
        for index in rng.permutation(len(actions)):
            batch.step(actions[index], ticks_per_action)

    return _measure_batch(play_games)


@pin_to_one_core()
def measure_random_seat_tick_rate() -> float:
    """Return ticks per second when the engine samples both players' actions on every tick."""
    return _measure_batch(lambda batch: batch.step(ticks=TICK_LIMIT), random_seats=True)


def create_click_workload(game_count: int = 256) -> tuple[Map, NDArray[np.int32]]:
    """Return a 32x32 map, and right clicks [200 steps, games, 2 players, 2 clicks, 3 fields].

    The fields are unit id, x and y. Each player has a town hall and 20 peasants, which are sent in
    rotation to a random resource tile or a random grass tile.
    """
    rng = np.random.default_rng(0)
    # The symbols are grass, lumber, gold and wall. "S" is a start position.
    tiles = rng.choice(list(".TG#"), (32, 32), p=[0.9, 0.04, 0.02, 0.04])
    for center in (6, 25):
        tiles[center - 4 : center + 5, center - 4 : center + 5] = "."
        tiles[center, center] = "S"
    tiles[[0, -1]] = tiles[:, [0, -1]] = "#"
    shape = 200, game_count, 2, 2
    resource_tiles, grass_tiles = (
        np.argwhere(np.isin(tiles, list(symbols)))[:, ::-1] for symbols in ("TG", ".")
    )
    targets = np.where(
        rng.random((*shape, 1)) < 0.5,
        rng.choice(resource_tiles, shape),
        rng.choice(grass_tiles, shape),
    )
    # Ids 0 to 3 are each player's first peasant and town hall. The rest alternate between players.
    peasant_ids = np.array([[2 * seat, *range(4 + seat, 42, 2)] for seat in range(2)])
    step_indices, _, seats, click_indices = np.indices(shape)
    unit_ids = peasant_ids[seats, (2 * step_indices + click_indices) % 20]
    clicks = np.concatenate([unit_ids[..., None], targets], axis=-1).astype(np.int32)
    return Map(tuple(map("".join, tiles))), clicks


@pin_to_one_core()
def measure_click_tick_rate() -> float:
    """Return ticks per second while 40 peasants follow right-click orders."""
    game_map, clicks = create_click_workload()
    orders = np.insert(clicks, 0, Verb.COMMAND, axis=-1)
    options = Options(start_town_hall=True, extra_peasants=19)
    batch = GameBatch(game_map, range(clicks.shape[1]), options=options)
    # One step with no orders lets the first peasants finish their town halls and leave them.
    batch.step(ticks=TICKS_PER_STEP, orders=np.zeros_like(orders[0]))
    initial_ticks, start_time = int(batch.ticks.sum()), time.perf_counter()
    for step_orders in orders:
        batch.step(ticks=TICKS_PER_STEP, orders=step_orders)
    return (int(batch.ticks.sum()) - initial_ticks) / (time.perf_counter() - start_time)


def create_large_map() -> Map:
    """Return a 64x64 map for eight players."""
    rng = np.random.default_rng(0)
    tiles = rng.choice(list(".TG#~"), (64, 64), p=[0.88, 0.04, 0.02, 0.03, 0.03])
    for seat in range(8):
        x, y = 6 + 17 * (seat % 4), 6 + 50 * (seat // 4)
        tiles[y - 2 : y + 3, x - 2 : x + 3] = "."
        tiles[y, x] = "S"
    return Map(tuple(map("".join, tiles)))


@pin_to_one_core()
def measure_large_map_tick_rate() -> float:
    """Return ticks per second in a match of eight `hunter` agents, including their own time."""
    result = play_match(["hunter"] * 8, load_scenario("duel", create_large_map()), games=32)
    return float(result.steps.max(axis=1).sum()) * TICKS_PER_STEP / result.seconds


@pin_to_one_core()
def measure_vector_env_step_rate(num_envs: int, scenario: str = "full1v1") -> float:
    envs = gymnasium.make_vec(FULL1V1_ENV_ID, num_envs, scenario=scenario)
    envs.reset(seed=0)
    step_count = max(201, 1_000_000 // num_envs)
    actions = np.random.default_rng(0).integers(ACTION_COUNT, size=(step_count, num_envs))
    start_time = time.perf_counter()
    for step_actions in actions:
        envs.step(step_actions)
    return actions.size / (time.perf_counter() - start_time)


@pin_to_one_core()
def measure_single_env_step_rate() -> float:
    env = gymnasium.make(FULL1V1_ENV_ID)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(ACTION_COUNT, size=150_000)
    start_time = time.perf_counter()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.perf_counter() - start_time)


@pin_to_one_core()
def measure_parallel_env_step_rate() -> float:
    env = ParallelEnv()
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(ACTION_COUNT, size=(30_000, 2))
    start_time = time.perf_counter()
    for step_actions in actions:
        env.step(dict(zip(env.agents, step_actions, strict=True)))
        if not env.agents:
            env.reset()
    return len(actions) / (time.perf_counter() - start_time)

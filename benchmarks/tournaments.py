"""Stored tournaments, step latency, and the leaderboard of a large store."""

import functools
import tempfile
import time
from pathlib import Path

import commands
import numpy as np
from synthetic_store import SyntheticStore

from rts_arena.arena import ArenaClient, LocalArena, play_match
from rts_arena.arena.server import ArenaServer
from rts_arena.league.store.tournaments import get_tournament
from rts_arena.trainers.learners import train

SNAPSHOT_COUNT = 16
AGENT_COUNT = 1000

_TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()


@functools.cache
def _train_snapshots() -> list[str]:
    """Return the paths of DDQN and PPO checkpoints for `duel`, with different seeds and budgets."""
    runs = (
        train(
            ("ddqn", "ppo")[index % 2],
            Path(_TEMPORARY_DIRECTORY.name, f"{index}.safetensors"),
            steps=20_000 * (index // 2 + 1),
            seed=index,
        )
        for index in range(SNAPSHOT_COUNT)
    )
    return [str(run.out) for run in runs]


def measure_round_robin_decision_rate() -> float:
    agents = _train_snapshots()
    with tempfile.TemporaryDirectory() as home:
        commands.measure_duration_s(f"tournament {' '.join(agents)} --name t", RTS_HOME=home)
        with LocalArena(home) as arena:
            tournament = get_tournament(arena.store, "t")
    assert tournament.game_count == 12_000  # 120 pairings of 100 games.
    return tournament.decision_count / tournament.duration_s


def measure_step_latency_ms(agent: str) -> float:
    """Return the 99th percentile of the time from the end of one step to the end of the next."""
    end_times: list[float] = []
    play_match(
        [agent, "random"],
        games=40,
        concurrent=1,
        on_progress=lambda _: end_times.append(time.perf_counter()),
    )
    return 1000 * float(np.quantile(np.diff(end_times), 0.99))


@functools.cache
def _get_large_store() -> SyntheticStore:
    return SyntheticStore(f"{_TEMPORARY_DIRECTORY.name}/store", AGENT_COUNT, game_count=1_000_000)


def measure_leaderboard_duration_s(transport: str, has_new_games: bool) -> float:
    """Return the time to get the leaderboard by `transport`, which is "command" or "gRPC"."""
    store = _get_large_store()
    store.arena.leaderboard()  # Caches the ratings. New games invalidate the cache.
    if has_new_games:
        store.add_rounds(1)
    if transport == "command":
        return commands.measure_duration_s("leaderboard", RTS_HOME=store.home)
    with ArenaServer(home=store.home) as server, ArenaClient(server.address) as client:
        start_time = time.perf_counter()
        assert len(client.leaderboard().ratings) == AGENT_COUNT
        return time.perf_counter() - start_time

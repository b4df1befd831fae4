"""Selects the backend for a scenario."""

import numpy as np

from rts_arena.game.backends.cartpole import CartPoleBatch
from rts_arena.game.backends.deeprts import DeepRtsBatch
from rts_arena.game.backends.protocols import Backend
from rts_arena.game.scenarios import Scenario
from rts_arena.game.stepping import ScenarioBatch


def create_backend(scenario: Scenario, game_count: int, threads: int = 1) -> Backend:
    """Return `game_count` games of `scenario`, all with seed 0. Only our engine uses `threads`."""
    seeds = np.zeros(game_count, np.uint64)
    if scenario.engine == "deeprts":
        return DeepRtsBatch(scenario, seeds)
    if scenario.is_cartpole:
        return CartPoleBatch(scenario, seeds)
    return ScenarioBatch(scenario, seeds, threads)

"""DeepRTS: rules, maps, scenarios, observations and environments.

A seat is a player slot, numbered from 0. A tick is the engine's unit of time, and a step is the
`TICKS_PER_STEP` ticks between two actions of an agent.

Importing this package registers the Gymnasium ids. Names that need Numba or Pillow are imported on
first use, so that a bot that only reads observations starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from rts_arena.common.errors import UserError
from rts_arena.game.interface import Interface, Reward
from rts_arena.game.layouts import Macro, Outcome, Overview, Plane, Scalar, Side
from rts_arena.game.map_generator import generate_map
from rts_arena.game.maps import Map, load_map
from rts_arena.game.rules import STATS, Action, Activity, Kind, Options, Order, Terrain
from rts_arena.game.scenarios import Scenario, load_scenario

if TYPE_CHECKING:
    from rts_arena.game.batch import GameBatch
    from rts_arena.game.envs.parallel import ParallelEnv
    from rts_arena.game.rendering.frame import render
    from rts_arena.game.single import Game

__all__ = [
    "STATS",
    "Action",
    "Activity",
    "Game",
    "GameBatch",
    "Interface",
    "Kind",
    "Macro",
    "Map",
    "Options",
    "Order",
    "Outcome",
    "Overview",
    "ParallelEnv",
    "Plane",
    "Reward",
    "Scalar",
    "Scenario",
    "Side",
    "Terrain",
    "UserError",
    "generate_map",
    "load_map",
    "load_scenario",
    "render",
]

_LAZY_MODULES = {
    "Game": "single",
    "GameBatch": "batch",
    "ParallelEnv": "envs.parallel",
    "render": "rendering.frame",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)


for _title in ("Simple1v1", "Random1v1", "Full1v1", "Harvest"):
    gymnasium.register(
        f"RTSArena/{_title}-v0",
        entry_point="rts_arena.game.envs.single:Env",
        vector_entry_point="rts_arena.game.envs.vector:VectorEnv",
        kwargs={"scenario": _title.lower()},
        disable_env_checker=True,  # The checker slows every step, so only the tests run it.
    )
gymnasium.register("RTSArena/CartPole-v0", entry_point="rts_arena.game.backends.cartpole:make_env")

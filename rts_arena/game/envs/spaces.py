"""Gymnasium spaces for the observations and action sets."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rts_arena.game.interface import ActionSpec, Interface, get_observation_layout
from rts_arena.game.layouts import FULL_SCALE
from rts_arena.game.rules import NONE, RESOURCE_PER_TILE, STATS, Terrain, Verb
from rts_arena.game.scenarios import Scenario

_MAX_INT = np.iinfo(np.int32).max - 1  # `Box.sample` computes `high + 1`, which must not overflow.
_BOUNDS_BY_ARRAY_NAME: dict[str, tuple[float, float]] = {
    "actions": (-_MAX_INT - 2, _MAX_INT),
    "pole": (-4.8, 4.8),
    "planes": (0, FULL_SCALE),
    "scalars": (0, FULL_SCALE),
    "overview": (0, FULL_SCALE),
    "units": (NONE, _MAX_INT),
    "players": (-_MAX_INT, _MAX_INT),
    "terrain": (0, max(Terrain)),
    "resources": (0, RESOURCE_PER_TILE),
    "status": (0, _MAX_INT),
    "tiles": (NONE, int(STATS["armour"].max())),
}


def create_box_space(name: str, dtype: Any, shape: tuple[Any, ...]) -> spaces.Box:
    """Return a `Box` with the bounds of the array `name`."""
    low, high = _BOUNDS_BY_ARRAY_NAME[name]
    return spaces.Box(low, high, shape, dtype)


def create_observation_space(scenario: Scenario, interface: Interface) -> spaces.Space[Any]:
    """Return the `Dict` space of one seat's observation."""
    layout = get_observation_layout(
        interface.observation, scenario.map.height, scenario.map.width, scenario.players
    )
    subspaces: dict[str, spaces.Space[Any]] = {}
    for name, (dtype, shape) in layout.items():
        if shape[0] is None:
            subspaces[name] = spaces.Sequence(create_box_space(name, dtype, shape[1:]), stack=True)
        else:
            subspaces[name] = create_box_space(name, dtype, shape)
    return spaces.Dict(subspaces)


def create_action_space(action_spec: ActionSpec) -> spaces.Space[Any]:
    """Return the space of one seat's action: `Discrete`, or a `Sequence` of orders."""
    if action_spec.is_discrete:
        return spaces.Discrete(action_spec.size)
    high = np.array([max(Verb), _MAX_INT, _MAX_INT, _MAX_INT])
    return spaces.Sequence(spaces.Box(0, high, dtype=np.int32), stack=True)

"""What the Gymnasium and PettingZoo adapters share: construction, rendering and conversions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.game.backends.protocols import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import StepObserver
from rts_arena.game.interface import ActionSpec, Interface, Observation, get_game_observation
from rts_arena.game.layouts import ORDER_COLUMN_COUNT, Outcome
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.scenarios import TICKS_PER_SECOND, TICKS_PER_STEP, Scenario, check_not_cartpole

METADATA = {"render_modes": ["rgb_array"], "render_fps": round(TICKS_PER_SECOND / TICKS_PER_STEP)}

INTEGER_TYPES = int, np.integer
_INT8 = np.dtype(np.int8)

# These are indexed by an outcome's value, which is faster than the enum's own lookups.
_OUTCOMES = tuple(Outcome)
IS_TERMINATED = tuple(outcome.terminal for outcome in Outcome)
IS_TRUNCATED = tuple(outcome == Outcome.OUT_OF_TIME for outcome in Outcome)


class EnvRenderer(StepObserver):
    """Renders each game as it was last observed. The engine's state is 10 ticks later."""

    def __init__(self, env: MultiAgentVectorEnv) -> None:
        self._game_batch = env.game_batch
        self._observations: dict[int, Observation] = {}

    def before_step(self, game_indices: Indices) -> None:
        observation = build_spectator_observation(self._game_batch, game_indices)
        for index, game_index in enumerate(game_indices.tolist()):
            self._observations[game_index] = get_game_observation(observation, index)

    def render_game(self, game_index: int) -> NDArray[np.uint8]:
        """Return an RGB image [height, width, 3]."""
        from rts_arena.game.rendering.frame import render  # Imports Pillow.

        return render(self._observations[game_index])


def create_training_env(
    scenario: Scenario,
    num_envs: int,
    observation: str,
    actions: str | None,
    *,
    threads: int = 1,
    autoreset_mode: AutoresetMode = AutoresetMode.DISABLED,
) -> MultiAgentVectorEnv:
    """Validate an adapter's arguments, and return an environment on the training maps."""
    with convert_validation_errors():
        interface = Interface.model_validate({"observation": observation or "", "actions": actions})
    check_not_cartpole(scenario)
    return MultiAgentVectorEnv(
        scenario.for_training(),
        num_envs,
        interface=interface,
        threads=threads,
        autoreset_mode=autoreset_mode,
    )


def attach_renderer(env: MultiAgentVectorEnv, render_mode: str | None) -> EnvRenderer | None:
    """Add a renderer to `env` and return it, unless `render_mode` is None."""
    if render_mode is None:
        return None
    if render_mode != "rgb_array":
        raise UserError(f"render_mode must be 'rgb_array' or None, got {render_mode!r}")
    renderer = EnvRenderer(env)
    env.add_observer(renderer)
    return renderer


def build_info(outcome: int, action_mask: NDArray[np.bool_]) -> dict[str, Any]:
    """Return the `info` dictionary of one seat. The `orders` action set has no mask."""
    if not len(action_mask):
        return {"outcome": _OUTCOMES[outcome]}
    # `Discrete.sample` requires an int8 mask.
    return {"outcome": _OUTCOMES[outcome], "action_mask": action_mask.view(_INT8)}


def stack_actions(
    actions: Sequence[Any] | NDArray[Any], action_spec: ActionSpec, expected_count: int
) -> NDArray[Any]:
    """Stack `expected_count` elements of the action space into one array.

    Returns:
        Indices [expected_count], or zero-padded orders [expected_count, max_orders, order_fields].
    """
    array = np.asarray(actions) if action_spec.is_discrete else _pad_orders(actions)
    if array.shape[:1] != (expected_count,):
        raise UserError(f"expected {expected_count} actions, got shape {list(array.shape)}")
    return array


def _pad_orders(actions: Sequence[Any] | NDArray[Any]) -> NDArray[np.int64]:
    tables = [np.asarray(orders) for orders in actions]
    for table in tables:
        if table.size and (
            table.shape[1:] != (ORDER_COLUMN_COUNT,) or table.dtype.kind not in "iu"
        ):
            raise UserError(
                "an action of the 'orders' set must be a list of orders of 4 integers each, "
                f"got {table.dtype} of shape {list(table.shape)}"
            )
    order_counts = [table.size // ORDER_COLUMN_COUNT for table in tables]
    padded = np.zeros((len(tables), max(order_counts, default=0), ORDER_COLUMN_COUNT), np.int64)
    for index, table in enumerate(tables):
        padded[index, : order_counts[index]] = table.reshape(-1, ORDER_COLUMN_COUNT)
    return padded

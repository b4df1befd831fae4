"""The Gymnasium adapter: one game of a single-seat scenario."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from rts_arena.game.envs.adapter_support import (
    INTEGER_TYPES,
    IS_TERMINATED,
    IS_TRUNCATED,
    METADATA,
    attach_renderer,
    build_info,
    create_training_env,
    stack_actions,
)
from rts_arena.game.envs.spaces import create_action_space, create_observation_space
from rts_arena.game.interface import get_game_observation
from rts_arena.game.maps import Map
from rts_arena.game.observations.builders import ObservationArrays
from rts_arena.game.scenarios import Scenario, load_single_seat_scenario


class Env(gymnasium.Env[ObservationArrays, Any]):
    """`info` has the current `outcome` and, for a discrete action set, the `action_mask`.

    Gymnasium specs, which Minari stores in datasets, refer to this class by module and name.
    """

    metadata: ClassVar[dict[str, Any]] = METADATA  # type: ignore[misc]

    def __init__(
        self,
        scenario: str | Scenario = "full1v1",
        *,
        map: str | Map | None = None,
        observation: str = "planes",
        actions: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.scenario = load_single_seat_scenario(scenario, map)
        self.render_mode = render_mode
        self._env = env = create_training_env(self.scenario, 1, observation, actions)
        self._renderer = attach_renderer(env, render_mode)
        self._action_spec = env.controller.action_spec
        self.observation_space = create_observation_space(env.scenario, env.controller.interface)
        self.action_space = create_action_space(self._action_spec)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ObservationArrays, dict[str, Any]]:
        super().reset(seed=seed)
        observation, masks, _, (outcome,) = self._env.reset(seed=seed).get_game_values(0)
        self._action_mask: NDArray[np.bool_] = masks[0]
        return get_game_observation(observation, 0), build_info(outcome, self._action_mask)

    def step(self, action: Any) -> tuple[ObservationArrays, float, bool, bool, dict[str, Any]]:
        if isinstance(action, INTEGER_TYPES) and 0 <= action < self._action_spec.size:
            observation, masks, (reward,), (outcome,) = self._env.step_single_game((action,))
        else:
            timestep = self._env.step(stack_actions([action], self._action_spec, 1)[None])
            observation, masks, (reward,), (outcome,) = timestep.get_game_values(0)
        self._action_mask = masks[0]
        return (
            get_game_observation(observation, 0),
            reward,
            IS_TERMINATED[outcome],
            IS_TRUNCATED[outcome],
            build_info(outcome, self._action_mask),
        )

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the current action mask. sb3-contrib's `MaskablePPO` calls this method by name."""
        return self._action_mask.copy()

    def render(self) -> Any:
        return self._renderer.render_game(0) if self._renderer else None

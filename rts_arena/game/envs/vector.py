"""The Gymnasium vector adapter: many games of a single-seat scenario."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from rts_arena.common.errors import UserError
from rts_arena.game.envs.adapter_support import (
    IS_TERMINATED,
    IS_TRUNCATED,
    METADATA,
    attach_renderer,
    create_training_env,
    stack_actions,
)
from rts_arena.game.envs.spaces import create_action_space, create_observation_space
from rts_arena.game.envs.types import DecisionInput
from rts_arena.game.interface import Observation, get_game_observation
from rts_arena.game.maps import Map
from rts_arena.game.scenarios import Scenario, load_single_seat_scenario

MAX_ENVS = 2**20

_IS_TERMINATED = np.array(IS_TERMINATED)
_IS_TRUNCATED = np.array(IS_TRUNCATED)

type Info = dict[str, Any]


class VectorEnv(gymnasium.vector.VectorEnv[dict[str, Any], Any, NDArray[Any]]):
    """Returns the same values as Gymnasium's `SyncVectorEnv` of `Env`, but steps one batch."""

    def __init__(
        self,
        num_envs: int = 1,
        scenario: str | Scenario = "full1v1",
        *,
        map: str | Map | None = None,
        observation: str = "planes",
        actions: str | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
    ) -> None:
        if not 1 <= num_envs <= MAX_ENVS:
            raise UserError(f"num_envs must be from 1 to {MAX_ENVS:,}, got {num_envs}")
        self.scenario = load_single_seat_scenario(scenario, map)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self._env = env = create_training_env(
            self.scenario,
            num_envs,
            observation,
            actions,
            threads=threads,
            autoreset_mode=AutoresetMode(autoreset_mode),
        )
        self._renderer = attach_renderer(env, render_mode)
        self._action_spec = env.controller.action_spec
        self.metadata = METADATA | {"autoreset_mode": env.autoreset_mode}
        self.single_observation_space = create_observation_space(
            env.scenario, env.controller.interface
        )
        self.single_action_space = create_action_space(self._action_spec)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[dict[str, Any], Info]:
        """Reset the games that `options["reset_mask"]` selects, or all. Game i gets `seed + i`."""
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
        reset_mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_)))
        timestep = self._env.reset(seed=seed, reset_mask=reset_mask)
        info = self._build_info(timestep.outcomes[:, 0], timestep.action_masks[:, 0], reset_mask)
        return self._convert_observation(timestep.observation), info

    def step(
        self, actions: Any
    ) -> tuple[dict[str, Any], NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        timestep = self._env.step(stack_actions(actions, self._action_spec, self.num_envs)[:, None])
        outcomes, action_masks = timestep.outcomes[:, 0], timestep.action_masks[:, 0]
        all_games = np.ones(self.num_envs, np.bool_)
        if timestep.final_input is None:
            info = self._build_info(outcomes, action_masks, all_games)
        else:
            info = self._build_info(np.zeros_like(outcomes), action_masks, all_games)
            info |= self._build_final_info(timestep.final_input, outcomes)
        return (
            self._convert_observation(timestep.observation),
            timestep.rewards[:, 0],
            _IS_TERMINATED.take(outcomes),
            _IS_TRUNCATED.take(outcomes),
            info,
        )

    def render(self) -> Any:
        if not self._renderer:
            return None
        return tuple(map(self._renderer.render_game, range(self.num_envs)))

    def _convert_observation(self, observation: Observation) -> dict[str, Any]:
        """Remove the seat axis, and split `units` into a tuple, as its batched space requires."""
        arrays: dict[str, Any] = {name: array[:, 0] for name, array in observation.items()}
        if "units" in arrays:
            arrays["units"] = tuple(
                get_game_observation(arrays, index)["units"] for index in range(self.num_envs)
            )
        return arrays

    def _build_info(
        self, outcomes: NDArray[np.int8], action_masks: NDArray[np.bool_], has_info: NDArray[Any]
    ) -> Info:
        """Return the `info` dictionary, in which the key `_x` marks the games that have `x`."""
        info = {"outcome": outcomes, "_outcome": has_info}
        if self._action_spec.is_discrete:
            info |= {"action_mask": action_masks.view(np.int8), "_action_mask": has_info}
        return info

    def _build_final_info(self, final_input: DecisionInput, outcomes: NDArray[np.int8]) -> Info:
        """Return the entries of `info` for the games that same-step autoreset has replaced."""
        has_ended = outcomes.astype(np.bool_)
        observations = np.full(self.num_envs, None, object)
        observations[has_ended] = [
            get_game_observation(final_input.observation, (index, 0))
            for index in range(len(final_input.action_masks))
        ]
        action_masks = np.zeros((self.num_envs, self._action_spec.size), np.bool_)
        action_masks[has_ended] = final_input.action_masks[:, 0]
        return {
            "final_obs": observations,
            "_final_obs": has_ended,
            "final_info": self._build_info(outcomes, action_masks, has_ended),
            "_final_info": has_ended,
        }

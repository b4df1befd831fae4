"""The PettingZoo adapter: one game, with an agent for each seat."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import gymnasium

from rts_arena.common.dependencies import import_optional_module
from rts_arena.common.errors import UserError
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
from rts_arena.game.envs.types import SingleGameStep
from rts_arena.game.interface import get_game_observation
from rts_arena.game.maps import Map
from rts_arena.game.scenarios import Scenario, load_scenario

# Without PettingZoo the class still imports, so `from rts_arena.game import *` works.
if find_spec("pettingzoo"):
    from pettingzoo import ParallelEnv as _BaseEnv
else:
    _BaseEnv = object

type AgentDict = dict[str, Any]


class ParallelEnv(_BaseEnv):  # type: ignore[misc]
    """Agents are named `player_0`, `player_1`, ... A defeated agent is removed from `agents`."""

    metadata = METADATA | {"name": "rts_arena_v0", "is_parallelizable": True}

    def __init__(
        self,
        scenario: str | Scenario = "duel",
        *,
        map: str | Map | None = None,
        players: int | None = None,
        observation: str = "planes",
        actions: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        import_optional_module("pettingzoo", "ParallelEnv", "pettingzoo")
        scenario = load_scenario(scenario, map)
        self.scenario = scenario if players is None else scenario.with_seats(players)
        self.render_mode = render_mode
        self._env = env = create_training_env(self.scenario, 1, observation, actions)
        self._renderer = attach_renderer(env, render_mode)
        self._action_spec = env.controller.action_spec
        self._noop_action = self._action_spec.create_noop_actions(1)[0].tolist()
        self._seats = {f"player_{seat}": seat for seat in range(self.scenario.seats)}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: create_observation_space(env.scenario, env.controller.interface)
            for agent in self._seats
        }
        self.action_spaces = {
            agent: create_action_space(self._action_spec) for agent in self._seats
        }

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[AgentDict, AgentDict]:
        timestep = self._env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        observations, _, _, _, infos = self._split_by_agent(timestep.get_game_values(0))
        return observations, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[AgentDict, AgentDict, AgentDict, AgentDict, AgentDict]:
        seat_actions = [self._noop_action] * len(self._seats)
        for agent in self.agents:
            if agent not in actions:
                raise UserError(f"actions has no entry for {agent}", value=agent)
            seat_actions[self._seats[agent]] = actions[agent]
        action_count = self._action_spec.size
        if all(
            isinstance(action, INTEGER_TYPES) and 0 <= action < action_count
            for action in seat_actions
        ):
            game_step = self._env.step_single_game(seat_actions)
        else:
            action_array = stack_actions(seat_actions, self._action_spec, len(seat_actions))
            game_step = self._env.step(action_array[None]).get_game_values(0)
        results = self._split_by_agent(game_step)
        _, _, terminated, truncated, _ = results
        self.agents = [
            agent for agent in self.agents if not (terminated[agent] or truncated[agent])
        ]
        return results

    def render(self) -> Any:
        return self._renderer.render_game(0) if self._renderer else None

    def _split_by_agent(
        self, game_step: SingleGameStep
    ) -> tuple[AgentDict, AgentDict, AgentDict, AgentDict, AgentDict]:
        """Return the five values of `step` for the current `agents`."""
        seat_observations, seat_masks, seat_rewards, seat_outcomes = game_step
        observations, rewards, terminated, truncated, infos = {}, {}, {}, {}, {}
        for agent in self.agents:
            seat = self._seats[agent]
            outcome = seat_outcomes[seat]
            observations[agent] = get_game_observation(seat_observations, seat)
            rewards[agent] = seat_rewards[seat]
            terminated[agent] = IS_TERMINATED[outcome]
            truncated[agent] = IS_TRUNCATED[outcome]
            infos[agent] = build_info(outcome, seat_masks[seat])
        return observations, rewards, terminated, truncated, infos

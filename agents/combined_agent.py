"""The combined agent of Eike and Alves (2023), which switches agents at a fixed step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rts_arena.agents.base import Agent, Result, SequentialAgent, Start, Step
from rts_arena.common.config import ConfigModel
from rts_arena.common.errors import UserError
from rts_arena.game.interface import Interface, concatenate_padded
from rts_arena.game.rules import Verb
from rts_arena.game.scenarios import Scenario


class CombinedAgentConfig(ConfigModel):
    """A combined agent's YAML file. Paths are relative to the file's directory."""

    version: int = Field(default=1, ge=1, le=1)
    opening: str
    """The first agent."""
    then: str
    """The second agent."""
    at_step: int = Field(ge=1, le=10**8)
    """The index, from 0, of the first step that the second agent plays."""


class CombinedAgent(Agent):
    """Plays `first_agent` before `switch_step`, and `second_agent` from that step on.

    For `second_agent` a game starts at the switch, so its step indices count from there.
    """

    def __init__(self, first_agent: Agent, second_agent: Agent, switch_step: int) -> None:
        self._first_agent = first_agent
        self._second_agent = second_agent
        self._switch_step = switch_step
        self._first_agent_games: dict[int, Start] = {}
        self.version = f"{first_agent.version[-40:]}, {switch_step}, {second_agent.version[-40:]}"
        # A `SequentialAgent` meets the time limit for a large batch by sending partial replies,
        # but a combined agent sends one reply for the whole batch.
        self.large_steps = all(
            agent.large_steps and not isinstance(agent, SequentialAgent)
            for agent in (first_agent, second_agent)
        )

    def interface(self, scenario: Scenario) -> Interface:
        first = scenario.resolve_interface(self._first_agent.interface(scenario))
        second = scenario.resolve_interface(self._second_agent.interface(scenario))
        observations = {first.observation, second.observation} - {None}
        if len(observations) > 1 or first.actions != second.actions:
            raise UserError(
                "the two agents of a combined agent must share an observation and an action set, "
                f"got {first.observation}/{first.actions} and {second.observation}/{second.actions}"
            )
        is_same_reward = first.reward == second.reward
        return Interface(
            observation=first.observation or second.observation,
            actions=first.actions,
            reward=first.reward,
            later_reward=None if is_same_reward else second.reward,
            later_step=0 if is_same_reward else self._switch_step,
        )

    def start(self, starts: Sequence[Start]) -> None:
        self._first_agent_games.update((start.id, start) for start in starts)
        self._first_agent.start(starts)

    def act(self, step: Step) -> NDArray[Any]:
        step_indices = step.numbers
        if switching_ids := step.ids[step_indices == self._switch_step].tolist():
            self._first_agent.finish(list(map(Result.for_abandoned_game, switching_ids)))
            self._second_agent.start(list(map(self._first_agent_games.pop, switching_ids)))
        shifted_indices = step_indices - self._switch_step
        shifted_step = replace(
            step, numbers=shifted_indices, rewards=np.where(shifted_indices > 0, step.rewards, 0)
        )
        actions, batch_indices = [], []
        for agent, agent_step, selected in (
            (self._first_agent, step, shifted_indices < 0),
            (self._second_agent, shifted_step, shifted_indices >= 0),
        ):
            if selected.any():
                actions.append(np.asarray(agent.act(agent_step[selected])))
                batch_indices.append(np.flatnonzero(selected))
        return concatenate_padded(actions, Verb.NOTHING)[np.concatenate(batch_indices).argsort()]

    def finish(self, results: Sequence[Result]) -> None:
        first_agent_results: list[Result] = []
        second_agent_results: list[Result] = []
        for result in results:
            if self._first_agent_games.pop(result.id, None):
                first_agent_results.append(result)
            else:
                second_agent_results.append(result)
        self._second_agent.finish(second_agent_results)
        self._first_agent.finish(first_agent_results)

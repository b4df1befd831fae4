"""An observer that turns running games into episodes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.arena.game_observer import GameObserver, StartedGames
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import TransitionObserver
from rts_arena.game.envs.types import DecisionInput, SeatGroup, StepResult
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.trainers.data.episodes import DatasetHeader, Episode, concatenate_episode_arrays


class EpisodeRecorder(TransitionObserver, GameObserver):
    """Records the episodes of the first agent of each game.

    Args:
        header: Defines the recorded observation and action set, which may differ from the agent's.
        agent_index: The recorded agent's index in `header.agents`.
        on_episode: Called with each episode when the agent's game ends.
    """

    def __init__(
        self,
        header: DatasetHeader,
        agent_index: int,
        on_episode: Callable[[Episode], None],
        env: MultiAgentVectorEnv,
    ) -> None:
        self._agent_index, self._on_episode = agent_index, on_episode
        self._controller = env.create_controller(header.interface)
        self._seats = np.full(env.num_envs, NONE, np.int64)
        """The recorded agent's seat (player slot) in each game, or NONE after its episode ends."""
        self._buffers: dict[int, dict[str, list[NDArray[Any]]]] = {}
        """The rows recorded so far, by game index and array name."""

    def on_games_started(self, games: StartedGames) -> None:
        self._seats[games.game_indices] = games.seats[:, 0]
        for game_index in games.game_indices.tolist():
            self._buffers[game_index] = defaultdict(list)

    def select_seats(self, game_indices: Indices) -> SeatGroup:
        game_indices = game_indices[self._seats[game_indices] != NONE]
        return SeatGroup(self._controller, game_indices, self._seats[game_indices])

    def on_transition(
        self, group: SeatGroup, decision: DecisionInput, actions: NDArray[Any], result: StepResult
    ) -> None:
        step_arrays = {
            "masks": decision.action_masks,
            "actions": actions,
            "rewards": result.rewards,
        }
        self._append_rows(group.game_indices, decision.observation | step_arrays)
        if (has_ended := result.outcomes != Outcome.PLAYING).any():
            self._finish_episodes(group.game_indices[has_ended], result.outcomes[has_ended])

    def _append_rows(self, game_indices: Indices, arrays: Mapping[str, NDArray[Any]]) -> None:
        for row, game_index in enumerate(game_indices.tolist()):
            buffer = self._buffers[game_index]
            for name, array in arrays.items():
                buffer[name].append(array[row : row + 1])

    def _finish_episodes(self, game_indices: Indices, outcomes: NDArray[np.int8]) -> None:
        seats = self._seats[game_indices]
        final_observation = self._controller.observe(game_indices, seats)
        final_masks = self._controller.get_action_masks(game_indices, seats)
        self._append_rows(game_indices, final_observation | {"masks": final_masks})
        self._seats[game_indices] = NONE
        for game_index, seat, outcome in zip(
            game_indices.tolist(), seats.tolist(), outcomes.tolist(), strict=True
        ):
            buffer = self._buffers.pop(game_index)
            arrays = {name: concatenate_episode_arrays(name, rows) for name, rows in buffer.items()}
            self._on_episode(Episode.from_arrays(arrays, outcome, seat, self._agent_index))

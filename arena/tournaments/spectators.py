"""Streams running tournament games to spectators. A slow spectator drops frames."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from rts_arena.arena.game_observer import GameObserver, StartedGames
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.interface import Observation
from rts_arena.game.layouts import Outcome
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.rules import NONE
from rts_arena.league.store.agents import get_display_names
from rts_arena.league.store.database import Store
from rts_arena.league.store.tournaments import Tournament, get_tournament_agents

MAX_QUEUED_FRAMES = 256
"""The queue size of each spectator. One extra slot is reserved for the final frame of a game."""


class Frame(NamedTuple):
    """The state of one game after one step."""

    pairing_index: int
    game_number: int
    seats: list[int]
    """The seat of each participant, in the order of the pairing."""
    step: int
    """The number of finished steps."""
    is_final: bool
    units: Observation
    """The `units` observation, with a first axis of length 1."""


def create_player_name_resolver(
    store: Store, tournament: Tournament
) -> Callable[[Frame], list[str]]:
    """Return a function that lists, by seat, the players in a frame of `tournament`."""
    names = get_display_names(get_tournament_agents(store, tournament.id))
    pairings = Plan.from_tournament(tournament).build_pairings()

    def get_player_names(frame: Frame) -> list[str]:
        return [names[index] for index in pairings[frame.pairing_index][np.argsort(frame.seats)]]

    return get_player_names


class Spectator:
    """A subscription. `FramePublisher` fills `frames`, and sets the game that is being shown."""

    def __init__(self) -> None:
        self.frames: queue.SimpleQueue[Frame] = queue.SimpleQueue()
        self.game_index = NONE
        self.game_key = NONE, NONE
        """(pairing index, game number), to detect when `game_index` is reused."""


class SpectatorHub:
    """The spectators of all tournaments. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spectators: dict[str, tuple[Spectator, ...]] = {}
        """By tournament name. The tuples are replaced, so the game loop reads without the lock."""

    @contextmanager
    def subscribe(self, tournament_name: str) -> Iterator[Spectator]:
        """Receive the frames of the tournament's most recently started game, from its next step."""
        spectator = Spectator()
        with self._lock:
            self._spectators[tournament_name] = (
                *self._spectators.get(tournament_name, ()),
                spectator,
            )
        try:
            yield spectator
        finally:
            with self._lock:
                spectators = self._spectators.pop(tournament_name)
                if remaining := tuple(other for other in spectators if other is not spectator):
                    self._spectators[tournament_name] = remaining

    def create_publisher(self, tournament_name: str, env: MultiAgentVectorEnv) -> GameObserver:
        """Return the observer that sends the games in `env` to the tournament's spectators."""
        return FramePublisher(partial(self._spectators.get, tournament_name), env)


class FramePublisher(GameObserver):
    """After each step, queues a frame for every spectator whose game has advanced."""

    def __init__(
        self, get_spectators: Callable[[], tuple[Spectator, ...] | None], env: MultiAgentVectorEnv
    ) -> None:
        self._get_spectators, self._env = get_spectators, env
        self._pairing_indices = np.full(env.num_envs, NONE)
        self._game_numbers = np.full(env.num_envs, NONE)
        self._seats = np.zeros((env.num_envs, env.scenario.seats), np.int64)

    def on_games_started(self, games: StartedGames) -> None:
        self._pairing_indices[games.game_indices] = games.pairing_indices
        self._game_numbers[games.game_indices] = games.game_numbers
        self._seats[games.game_indices] = games.seats

    def after_step(self, game_indices: Indices) -> None:
        frames: dict[int, Frame] = {}
        for spectator in self._get_spectators() or ():
            game_index = spectator.game_index
            if game_index == NONE or spectator.game_key != self._get_game_key(game_index):
                game_index = int(game_indices[self._env.step_counts[game_indices].argmin()])
                spectator.game_index = game_index
                spectator.game_key = self._get_game_key(game_index)
            if game_index in game_indices:
                frame = frames[game_index] = frames.get(game_index) or self._build_frame(game_index)
                capacity = MAX_QUEUED_FRAMES + 1 if frame.is_final else MAX_QUEUED_FRAMES
                if spectator.frames.qsize() < capacity:
                    spectator.frames.put(frame)

    def _get_game_key(self, game_index: int) -> tuple[int, int]:
        return int(self._pairing_indices[game_index]), int(self._game_numbers[game_index])

    def _build_frame(self, game_index: int) -> Frame:
        env, seats = self._env, self._seats[game_index]
        game_indices = np.full(len(seats), game_index)
        _, outcomes = env.controller.compute_step_results(game_indices, seats)
        return Frame(
            *self._get_game_key(game_index),
            seats=seats.tolist(),
            step=int(env.step_counts[game_index]),
            is_final=bool((outcomes != Outcome.PLAYING).all()),
            units=build_spectator_observation(env.game_batch, game_indices[:1]),
        )

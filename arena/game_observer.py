"""Observers of scheduled games: step hooks, plus the pairing and seats of each new game."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import StepObserver
from rts_arena.game.seeds import Seeds


class StartedGames(NamedTuple):
    """A batch of games that have just been reset. `Schedule` defines pairings and game numbers."""

    game_indices: Indices
    """[games] index in the environment."""
    pairing_indices: Indices
    """[games] index in the schedule."""
    game_numbers: Indices
    """[games] number among the games of its pairing."""
    seeds: Seeds
    """[games]"""
    seats: Indices
    """[games, seats] seat of each participant, in the order of the pairing."""


class GameObserver(StepObserver):
    """A `StepObserver` that is also told which scheduled game runs at each game index."""

    def on_games_started(self, games: StartedGames) -> None:
        """Called before the first step of `games`.

        A voided game has no final step, so this is where per-game buffers must be reset.
        """


type ObserverFactory = Callable[[MultiAgentVectorEnv], StepObserver]


def attach_observers(
    env: MultiAgentVectorEnv, factories: Iterable[ObserverFactory]
) -> list[GameObserver]:
    """Add an observer from each of `factories` to `env`, and return the `GameObserver`s."""
    observers = [create_observer(env) for create_observer in factories]
    for observer in observers:
        env.add_observer(observer)
    return [observer for observer in observers if isinstance(observer, GameObserver)]

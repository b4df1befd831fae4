"""A worker task that plays games between frozen players, to fill the league's payoff matrix."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.factory import WORKER
from rts_arena.agents.spec import AgentSpec
from rts_arena.arena.game_observer import GameObserver, StartedGames
from rts_arena.arena.runner.loop import run_games
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.arena.runner.state import GameResults
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.rules import STATS
from rts_arena.game.scenarios import Scenario
from rts_arena.league.training.state import LeagueState, PairResults

type PlayerPair = tuple[int, int]
"""Two indices into `LeagueState.players`."""


class EvaluationResult(NamedTuple):
    games: GameResults
    """`games.pairing_indices` are indices into the task's `pairs`."""
    unit_counts: NDArray[np.int64]
    """[pairs, 2 players, unit kinds]: the units produced, summed over the pair's games."""
    faults: dict[str, str]
    """For each player that failed, its first error message, by player name."""

    @property
    def step_count(self) -> int:
        return int(self.games.step_counts.sum())


@dataclass(frozen=True)
class EvaluationTask:
    scenario: Scenario
    pairs: list[PlayerPair]
    player_specs: dict[int, AgentSpec]
    """The players in `pairs`, by index."""
    games_per_pair: int
    seed: int
    new_player_index: int | None = None
    """The newly added player that this task evaluates, or None in the finals."""

    def __call__(self) -> EvaluationResult:
        player_indices = list(self.player_specs)
        participants = [Participant.from_spec(spec, WORKER) for spec in self.player_specs.values()]
        pairings = [[player_indices.index(index) for index in pair] for pair in self.pairs]
        unit_counts = np.zeros((len(self.pairs), 2, len(STATS)), np.int64)
        batches = run_games(
            self.scenario,
            participants,
            Schedule(pairings, self.games_per_pair, self.seed),
            observers=[partial(UnitCounter, unit_counts)],
            synchronous=True,
        )
        games = GameResults.concatenate(batches)
        faults = {
            participant.name: participant.first_fault
            for participant in participants
            if participant.first_fault
        }
        return EvaluationResult(games, unit_counts, faults)


class UnitCounter(GameObserver):
    """Adds the units that each player produces to `unit_counts` [pairs, 2 players, unit kinds]."""

    def __init__(self, unit_counts: NDArray[np.int64], env: MultiAgentVectorEnv) -> None:
        self._unit_counts, self._batch = unit_counts, env.game_batch
        self._pairing_indices = np.zeros(env.num_envs, np.int64)
        self._first_player_seats = np.zeros(env.num_envs, np.int64)

    def on_games_started(self, games: StartedGames) -> None:
        self._pairing_indices[games.game_indices] = games.pairing_indices
        self._first_player_seats[games.game_indices] = games.seats[:, 0]

    def after_actions(self, game_indices: Indices) -> None:
        self._owned_before = self._get_owned_units(game_indices)

    def after_step(self, game_indices: Indices) -> None:
        increases = self._get_owned_units(game_indices) - self._owned_before
        offsets, seats, kinds = produced = np.nonzero(increases > 0)
        producing_games = game_indices[offsets]
        # Convert each seat (player slot) to the player's position in its pair, 0 or 1.
        positions = seats ^ self._first_player_seats[producing_games]
        pairing_indices = self._pairing_indices[producing_games]
        np.add.at(self._unit_counts, (pairing_indices, positions, kinds), increases[produced])

    def _get_owned_units(self, game_indices: Indices) -> NDArray[np.int32]:
        """Return the unit counts [games, 2 seats, unit kinds]."""
        owned_units: NDArray[np.int32] = self._batch.records["players"]["unit_counts"][
            game_indices, :2
        ]
        return owned_units


def record_evaluation(state: LeagueState, task: EvaluationTask, result: EvaluationResult) -> None:
    """Add `result` to the pair results and the players' counts in `state`.

    A round is two games with the seats swapped. A forfeit says nothing about playing strength, so
    a forfeited game is not counted, and neither is its round.
    """
    games = result.games
    points = np.full((len(task.pairs), task.games_per_pair), np.nan)
    is_counted = ~games.forfeited.any(axis=1)
    points[games.pairing_indices[is_counted], games.game_numbers[is_counted]] = games.points[
        is_counted, 0
    ]
    results_by_pair = {
        (results.first_index, results.second_index): results for results in state.pair_results
    }
    for pair, game_points, unit_counts in zip(task.pairs, points, result.unit_counts, strict=True):
        if (pair_results := results_by_pair.get(pair)) is None:
            pair_results = PairResults(first_index=pair[0], second_index=pair[1])
            state.pair_results.append(pair_results)
        # The first player scores 0 to 4 half points in a round; count the rounds with each score.
        half_points = 2 * game_points.reshape(-1, 2).sum(axis=1)
        round_counts = np.bincount(
            half_points[~np.isnan(half_points)].astype(np.int64), minlength=5
        )
        pair_results.round_counts = (round_counts + pair_results.round_counts).tolist()
        for player_index, player_unit_counts in zip(pair, unit_counts, strict=True):
            player = state.players[player_index]
            player.unit_counts = (player_unit_counts + (player.unit_counts or 0)).tolist()
            player.game_count += int((~np.isnan(game_points)).sum())
    if task.new_player_index is not None:
        state.players[task.new_player_index].evaluated = True

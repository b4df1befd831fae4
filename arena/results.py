"""The results of a match or an evaluation, and the statistics computed from them."""

import math
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Ending
from rts_arena.arena.sprt import SequentialTest
from rts_arena.game.layouts import Outcome
from rts_arena.league.rating.bradley_terry import Z_95


@dataclass(frozen=True)
class Standing:
    """One agent's totals. A forfeit also counts as a loss."""

    name: str
    wins: int
    draws: int
    losses: int
    forfeits: int
    score: float
    """Mean points per game: 1 for a win and 0.5 for a draw."""
    low: float
    """Lower bound of the 95% confidence interval of `score`."""
    high: float
    """Upper bound of the 95% confidence interval of `score`."""
    mean_place: float
    """Mean rank, where 1 is best."""
    score_by_seat: list[float | None]
    """None for a seat that the agent never took."""
    forfeits_by_cause: dict[str, int]
    fault: str | None = None
    """Description of the agent's first fault."""
    withdrawn: bool = False
    """Whether the agent could not reconnect, and so forfeited its remaining games."""


@dataclass
class MatchResult:
    """The result of `play_match`. Arrays are [games, agents], with agents in the given order."""

    names: list[str]
    seats: NDArray[np.int8]
    outcomes: NDArray[np.int8]
    """Values of `Outcome`."""
    places: NDArray[np.int8]
    """Ranks, from 1. Agents eliminated in the same step tie, as do those left at the time limit."""
    endings: NDArray[np.int8]
    """Values of `Ending`."""
    forfeited: NDArray[np.bool_]
    connection_failed: NDArray[np.bool_]
    """Whether the forfeit was caused by a fault that ended all the agent's running games."""
    returns: NDArray[np.float64]
    """Sum of the scenario's reward, even for an agent that requested another reward."""
    gathered: NDArray[np.int32]
    """Resources harvested."""
    steps: NDArray[np.int32]
    """Steps until the game ended for the agent."""
    decision_times_s: NDArray[np.float64]
    """Total time that the agent took to choose its actions."""
    seconds: float = 0.0
    """Wall time from the start of the first game. It excludes agent startup."""
    decision_count: int = 0
    """Decisions in all finished games, including games that the sequential test did not count."""
    test: SequentialTest | None = None
    """The sequential probability ratio test, if `play_match` was given `sprt`."""
    faults: dict[int, str] = field(default_factory=dict)
    """Description of the first fault, by agent index."""
    withdrawn: set[int] = field(default_factory=set)
    """Indices of the agents that could not reconnect, and so forfeited their remaining games."""

    @classmethod
    def allocate(cls, names: list[str], game_count: int) -> Self:
        """Return a result for `game_count` games whose arrays are zero."""
        shape = game_count, len(names)
        return cls(
            names,
            seats=np.zeros(shape, np.int8),
            outcomes=np.zeros(shape, np.int8),
            places=np.zeros(shape, np.int8),
            endings=np.zeros(shape, np.int8),
            forfeited=np.zeros(shape, np.bool_),
            connection_failed=np.zeros(shape, np.bool_),
            returns=np.zeros(shape),
            gathered=np.zeros(shape, np.int32),
            steps=np.zeros(shape, np.int32),
            decision_times_s=np.zeros(shape),
        )

    def truncate_games(self, game_count: int) -> Self:
        """Return a copy with only the first `game_count` games."""
        arrays: dict[str, Any] = {
            name: value[:game_count]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def games(self) -> int:
        """The number of games."""
        return len(self.outcomes)

    @property
    def decisions_per_s(self) -> float:
        return self.decision_count / self.seconds

    @property
    def standings(self) -> list[Standing]:
        """One standing per agent, in the given order."""
        ranks, forfeit_causes = self.places, self.endings * self.forfeited
        columns = self.seats, self.outcomes, ranks, forfeit_causes
        return [
            replace(
                compute_standing(name, len(self.names), *(column[:, index] for column in columns)),
                fault=self.faults.get(index),
                withdrawn=index in self.withdrawn,
            )
            for index, name in enumerate(self.names)
        ]

    def compute_mean_return(self, agent_index: int = 0) -> tuple[float, float | None]:
        """Return an agent's mean return, and its standard error or None for a single round."""
        returns = self.returns[:, agent_index]
        round_means = compute_round_means(returns, len(self.names))
        if len(round_means) == 1:
            return float(returns.mean()), None
        return float(returns.mean()), float(round_means.std(ddof=1)) / math.sqrt(len(round_means))


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate_agent`. All fields but `match` are the keys of `rts eval --json`."""

    agent: str
    scenario: str
    seed: int
    episodes: int
    mean_return: float
    stderr: float | None
    """Standard error of `mean_return`, or None if all episodes had the same seed."""
    win_rate: float
    gathered: float
    """Mean resources harvested per episode."""
    forfeits: int
    fault: str | None
    """Description of the agent's first fault."""
    match: MatchResult = field(repr=False)
    """The games. The evaluated agent is first, followed by its opponents."""

    def to_dict(self) -> dict[str, Any]:
        """Return all fields except `match`."""
        names = (definition.name for definition in fields(self))
        return {name: getattr(self, name) for name in names if name != "match"}


def compute_points(outcomes: NDArray[Any]) -> NDArray[np.float64]:
    """Map `outcomes` to 1 for a win, 0 for a loss and 0.5 otherwise."""
    return np.array((1.0 + (outcomes == Outcome.WON) - (outcomes == Outcome.LOST)) / 2)


def compute_standing(
    name: str,
    round_size: int,
    seats: NDArray[Any],
    outcomes: NDArray[Any],
    ranks: NDArray[Any],
    forfeit_causes: NDArray[Any],
) -> Standing:
    """Summarize one agent's games. The arrays are [games], in rounds of `round_size` games.

    `forfeit_causes` holds the `Ending` by which the agent forfeited each game, or 0.
    """
    has_won, has_lost = outcomes == Outcome.WON, outcomes == Outcome.LOST
    points = compute_points(outcomes)
    forfeit_counts = Counter(forfeit_causes[forfeit_causes != 0].tolist())
    points_by_seat = [points[seats == seat] for seat in range(round_size)]
    low, high = compute_score_interval(points, round_size)
    return Standing(
        name=name,
        wins=int(has_won.sum()),
        draws=int((~has_won & ~has_lost).sum()),
        losses=int(has_lost.sum()),
        forfeits=forfeit_counts.total(),
        score=float(points.mean()),
        low=low,
        high=high,
        mean_place=float(ranks.mean()),
        score_by_seat=[float(values.mean()) if len(values) else None for values in points_by_seat],
        forfeits_by_cause={Ending(cause).label: count for cause, count in forfeit_counts.items()},
    )


def compute_round_means(values: NDArray[np.float64], round_size: int) -> NDArray[np.float64]:
    """Average `values` [games] over each round of `round_size` games.

    The games of a round share a seed, so only rounds are independent samples.
    """
    round_numbers = np.arange(len(values)) // round_size
    return np.bincount(round_numbers, values) / np.bincount(round_numbers)


def compute_score_interval(points: NDArray[np.float64], round_size: int) -> tuple[float, float]:
    """Return a 95% confidence interval for the mean of `points`, from the variance of the rounds.

    As in the Agresti-Coull interval, about two lost and two won rounds are added first. That keeps
    the coverage correct for few games, and the width above zero for an unbeaten agent.
    """
    round_means, pseudocount = compute_round_means(points, round_size), Z_95**2 / 2
    round_count = len(round_means) + 2 * pseudocount
    center = (round_means.sum() + pseudocount) / round_count
    variance = (np.square(round_means).sum() + pseudocount) / round_count - center**2
    margin = Z_95 * math.sqrt(variance / round_count)
    return max(float(center - margin), 0.0), min(float(center + margin), 1.0)

"""A sequential probability ratio test (SPRT) of whether one agent is stronger than another.

It is the generalized pentanomial SPRT that chess engines are tested with. A sample is a pair of
games with the same seed and swapped seats, which has five possible scores. Each hypothesis uses
the maximum-likelihood distribution over those scores that has the hypothesis's mean.
"""

import math
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from rts_arena.common.config import ConfigModel
from rts_arena.common.errors import UserError

PAIR_SCORES = np.linspace(0, 1, 5)
_PSEUDOCOUNT = 1e-3
"""Initial count of each pair score, so that an unobserved score has a nonzero probability."""
_BISECTION_STEPS = 50

type Verdict = Literal["stronger", "not stronger", "undecided"]


class Sprt(ConfigModel):
    """Settings of a sequential probability ratio test (SPRT).

    The first agent leads by `elo0` under the null hypothesis H0, and by `elo1` under the
    alternative hypothesis H1.
    """

    elo0: float = Field(
        default=0,
        ge=-1000,
        le=1000,
        description="SPRT null hypothesis: the Elo lead that counts as no improvement.",
    )
    elo1: float = Field(
        default=20,
        ge=-1000,
        le=1000,
        description="SPRT alternative hypothesis: the Elo lead that the test must detect.",
    )
    alpha: float = Field(
        default=0.05,
        gt=0,
        lt=0.5,
        description='SPRT false positive rate: the probability of "stronger" at elo0.',
    )
    beta: float = Field(
        default=0.05,
        gt=0,
        lt=0.5,
        description='SPRT false negative rate: the probability of "not stronger" at elo1.',
    )

    @model_validator(mode="after")
    def _validate_hypotheses(self) -> Self:
        if self.elo0 >= self.elo1:
            raise ValueError(f"elo1 must be above elo0 ({self.elo0:g}), got {self.elo1:g}")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """Wald's lower and upper stopping bounds on the log-likelihood ratio."""
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)


class SprtResult(BaseModel):
    """The state of a test. `llr` is the log-likelihood ratio of H1 to H0."""

    verdict: Verdict
    llr: float
    bounds: tuple[float, float]


def validate_sprt_agent_count(agent_count: int) -> None:
    """Raise `UserError` unless `agent_count` is 2."""
    if agent_count != 2:
        raise UserError(f"sprt compares exactly two agents, got {agent_count}", "sprt")


def compute_expected_score(elo: float) -> float:
    """Return the expected score of an agent that leads by `elo`."""
    return 1 / (1 + math.pow(10, -elo / 400))


def _compute_max_log_likelihood(counts: NDArray[np.float64], elo: float) -> NDArray[np.float64]:
    """Return the maximum log-likelihood [tallies] given `elo`, up to a constant.

    Each row of `counts` [tallies, pair_scores] holds the number of pairs that had each score.
    The maximizing probabilities are proportional to `counts / (1 + multiplier * (score - mean))`.
    Bisection finds the Lagrange multiplier at which their mean is the expected score of `elo`.
    """
    offsets = PAIR_SCORES - compute_expected_score(elo)
    low = np.full((len(counts), 1), -1 / offsets[-1])
    high = np.full((len(counts), 1), -1 / offsets[0])
    for _ in range(_BISECTION_STEPS):
        multiplier = (low + high) / 2
        is_too_low = (counts * offsets / (1 + multiplier * offsets)).sum(axis=1, keepdims=True) > 0
        low, high = np.where(is_too_low, multiplier, low), np.where(is_too_low, high, multiplier)
    return np.array(-(counts * np.log1p((low + high) / 2 * offsets)).sum(axis=1))


class SequentialTest:
    """A running SPRT. It ignores all games after the pair that decides it."""

    def __init__(self, settings: Sprt) -> None:
        self.settings = settings
        self.pair_count = 0
        """Pairs counted so far: games 0 to `2 * pair_count - 1`."""
        self.llr = 0.0
        self.verdict: Verdict = "undecided"
        self._score_counts = np.full(len(PAIR_SCORES), _PSEUDOCOUNT)
        self._buffered_points = np.zeros((0, 2))
        """[pairs, 2] points of both games of each uncounted pair; NaN for an unfinished game."""

    @property
    def is_decided(self) -> bool:
        return self.verdict != "undecided"

    @property
    def result(self) -> SprtResult:
        return SprtResult(verdict=self.verdict, llr=self.llr, bounds=self.settings.bounds)

    def add_results(self, game_numbers: NDArray[np.int64], points: NDArray[np.float64]) -> None:
        """Add the first agent's `points` [games] for `game_numbers` [games], in any order.

        Pairs are counted in schedule order, because the games that finish first are a biased
        sample. A pair is buffered until it and all earlier pairs are complete.
        """
        if self.is_decided or not len(game_numbers):
            return
        pair_offsets = game_numbers // 2 - self.pair_count
        buffered = self._buffered_points
        if (missing_count := pair_offsets.max() + 1 - len(buffered)) > 0:
            buffered = np.concatenate([buffered, np.full((missing_count, 2), np.nan)])
        buffered[pair_offsets, game_numbers % 2] = points
        scores = buffered.mean(axis=1)
        complete_count = np.flatnonzero(np.isnan(scores)).min(initial=len(scores))
        self._buffered_points = buffered[complete_count:]
        if complete_count:
            self._add_pair_scores(scores[:complete_count])

    def _add_pair_scores(self, scores: NDArray[np.float64]) -> None:
        """Count the mean `scores` of the next pairs, up to the first that decides the test."""
        counts = self._score_counts + (scores[:, None] == PAIR_SCORES).cumsum(axis=0)
        h0_log_likelihoods = _compute_max_log_likelihood(counts, self.settings.elo0)
        h1_log_likelihoods = _compute_max_log_likelihood(counts, self.settings.elo1)
        llrs = h1_log_likelihoods - h0_log_likelihoods
        lower_bound, upper_bound = self.settings.bounds
        is_decisive = (llrs <= lower_bound) | (llrs >= upper_bound)
        last_index = int(np.flatnonzero(is_decisive).min(initial=len(scores) - 1))
        self.pair_count += last_index + 1
        self.llr = float(llrs[last_index])
        self._score_counts = counts[last_index]
        if is_decisive[last_index]:
            self.verdict = "stronger" if self.llr > 0 else "not stronger"

"""Prioritized fictitious self-play (PFSP) and snapshot rules, from Vinyals et al. (2019).

A snapshot is a frozen copy of a learner's weights. A period is the part of the training budget
between two snapshots of a main agent. There are three learner roles:

- A main agent trains against itself and all frozen players.
- A main exploiter trains against a main agent, to find its weaknesses.
- A league exploiter trains against all frozen players, to find weaknesses that they share.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

type Role = Literal["main", "main-exploiter", "league-exploiter"]
type WinRates = NDArray[np.float64]

RESULT_DECAY = 0.99
"""The factor by which each new result against an opponent discounts the earlier results."""
BEATEN_WIN_RATE = 0.7
"""An opponent counts as beaten above this win rate.

A main agent has forgotten one of its own snapshots if its win rate against it is lower.
"""
EXPLOITED_WIN_RATE = 0.3
"""A main exploiter's snapshot exploits a main agent whose win rate against it is below this."""
CURRICULUM_WIN_RATE = 0.2
"""Below this win rate, a main exploiter also trains against the main agent's snapshots."""
CURRICULUM_PROBABILITY = 0.5
SELF_PLAY_PROBABILITY = 0.35
PFSP_PROBABILITY = 0.5
"""The probability that a main agent samples its opponent from all frozen players."""

MAX_PERIODS_PER_SNAPSHOT: dict[Role, int] = {"main": 1, "main-exploiter": 2, "league-exploiter": 1}
RESET_PROBABILITIES: dict[Role, float] = {"main": 0, "main-exploiter": 1, "league-exploiter": 0.25}


def compute_hard_weights(win_rates: WinRates) -> WinRates:
    """Return PFSP weights `(1 - win_rate)^2`, which favor the strongest opponents."""
    return np.square(1 - win_rates)


def compute_variance_weights(win_rates: WinRates) -> WinRates:
    """Return PFSP weights `win_rate * (1 - win_rate)`, which favor evenly matched opponents."""
    return win_rates * (1 - win_rates)


class WinRateTracker(BaseModel):
    """One learner's exponentially weighted win rate against each opponent."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    totals: dict[str, tuple[float, float]] = Field(
        default={}, validation_alias="against", serialization_alias="against"
    )
    """The weighted `(points, game_count)` by opponent name."""

    def add_results(self, opponent: str, points: Iterable[float]) -> None:
        """Add one result per game, oldest first: 1 for a win, 0.5 for a draw, 0 for a loss."""
        for game_points in points:
            total_points, game_count = self.totals.get(opponent, (0, 0))
            self.totals[opponent] = (
                RESULT_DECAY * total_points + game_points,
                RESULT_DECAY * game_count + 1,
            )

    def get_win_rate(self, opponent: str) -> float:
        """Return the weighted mean points against `opponent`, or 0.5 before the first game."""
        total_points, game_count = self.totals.get(opponent, (0.5, 1))
        return total_points / game_count

    def sample_opponent(
        self,
        candidates: Sequence[str],
        compute_weights: Callable[[WinRates], WinRates],
        rng: np.random.Generator,
    ) -> str:
        """Sample from `candidates`, weighted by `compute_weights`, or uniformly if all weigh 0."""
        weights = compute_weights(np.array([self.get_win_rate(name) for name in candidates]))
        total_weight = weights.sum()
        probabilities = weights / total_weight if total_weight > 1e-9 else None
        return candidates[rng.choice(len(candidates), p=probabilities)]


def sample_main_opponent(
    main_name: str,
    win_rates: WinRateTracker,
    frozen_players: Sequence[str],
    main_snapshots: Sequence[str],
    exploiter_snapshots: Sequence[str],
    rng: np.random.Generator,
) -> str:
    """Sample a main agent's opponent, and return its name. Return `main_name` for self-play.

    With `SELF_PLAY_PROBABILITY`, choose self-play. With `PFSP_PROBABILITY`, sample from
    `frozen_players`. Otherwise sample from the forgotten `main_snapshots` and the
    `exploiter_snapshots` that exploit the main agent, or choose self-play if there are none.
    """
    random_value = rng.random()
    if random_value < SELF_PLAY_PROBABILITY:
        return main_name
    if random_value < SELF_PLAY_PROBABILITY + PFSP_PROBABILITY:
        return win_rates.sample_opponent(frozen_players, compute_hard_weights, rng)
    candidates = [
        *(name for name in main_snapshots if win_rates.get_win_rate(name) < BEATEN_WIN_RATE),
        *(
            name
            for name in exploiter_snapshots
            if win_rates.get_win_rate(name) < EXPLOITED_WIN_RATE
        ),
    ]
    if not candidates:
        return main_name
    return win_rates.sample_opponent(candidates, compute_hard_weights, rng)


def sample_main_exploiter_opponent(
    win_rates: WinRateTracker,
    main_name: str,
    main_snapshots: Sequence[str],
    rng: np.random.Generator,
) -> str:
    """Sample a main exploiter's opponent: the main agent, or one of `main_snapshots`.

    An exploiter that always loses gets no learning signal, so the snapshots serve as a curriculum.
    """
    if (
        main_snapshots
        and win_rates.get_win_rate(main_name) < CURRICULUM_WIN_RATE
        and rng.random() < CURRICULUM_PROBABILITY
    ):
        return win_rates.sample_opponent(main_snapshots, compute_variance_weights, rng)
    return main_name


def is_snapshot_due(
    role: Role, elapsed_periods: float, win_rates: WinRateTracker, targets: Sequence[str]
) -> bool:
    """Return whether to snapshot a learner, `elapsed_periods` after its last snapshot.

    An exploiter's snapshot is due early once it has beaten all the opponents in `targets`.
    """
    has_beaten_targets = (
        role != "main"
        and bool(targets)
        and all(win_rates.get_win_rate(target) > BEATEN_WIN_RATE for target in targets)
    )
    return has_beaten_targets or elapsed_periods >= MAX_PERIODS_PER_SNAPSHOT[role]


def should_reset(role: Role, rng: np.random.Generator) -> bool:
    """Sample whether a learner returns to the initial weights after a snapshot."""
    return bool(rng.random() < RESET_PROBABILITIES[role])

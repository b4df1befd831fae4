from collections import Counter
from functools import partial

import numpy as np
import pytest

from rts_arena.league.training import pfsp
from rts_arena.league.training.pfsp import WinRateTracker
from tests.support.league_states import build_win_rates

SAMPLE_COUNT = 4000


def assert_frequencies(sample, expected):
    """Assert that `sample(rng)` returns each key of `expected` with that frequency."""
    rng = np.random.default_rng(0)
    counts = Counter(sample(rng) for _ in range(SAMPLE_COUNT))
    frequencies = {value: count / SAMPLE_COUNT for value, count in counts.items()}
    assert frequencies == pytest.approx(expected, abs=0.025)


def test_get_win_rate_is_half_without_games():
    assert WinRateTracker().get_win_rate("opponent") == 0.5


def test_add_results_decays_older_results():
    tracker = WinRateTracker()
    tracker.add_results("opponent", [1, 0, 0.5])
    assert tracker.get_win_rate("opponent") == pytest.approx((0.99**2 + 0.5) / (0.99**2 + 0.99 + 1))


def test_add_results_does_not_affect_other_trackers():
    WinRateTracker().add_results("opponent", [1])
    assert WinRateTracker().totals == {}


@pytest.mark.parametrize(
    ("candidates", "compute_weights", "expected"),
    [
        (["strong", "equal", "weak"], pfsp.compute_hard_weights, {"strong": 0.8, "equal": 0.2}),
        (["strong", "equal", "weak"], pfsp.compute_variance_weights, {"equal": 1}),
        (["strong", "weak"], pfsp.compute_variance_weights, {"strong": 0.5, "weak": 0.5}),
    ],
    ids=["hard", "variance", "all weights zero"],
)
def test_sample_opponent_follows_weights(candidates, compute_weights, expected):
    tracker = build_win_rates(strong=0, equal=0.5, weak=1)
    assert_frequencies(partial(tracker.sample_opponent, candidates, compute_weights), expected)


@pytest.mark.parametrize(
    ("main_snapshots", "exploiter_snapshots", "expected"),
    [
        (
            ["forgotten", "beaten"],
            ["exploiter", "harmless"],
            {"main": 0.35, "scripted": 0.5, "forgotten": 0.03, "exploiter": 0.12},
        ),
        (["beaten"], ["harmless"], {"main": 0.5, "scripted": 0.5}),
    ],
    ids=["with weaknesses", "without weaknesses"],
)
def test_sample_main_opponent_mixes_self_play_pfsp_and_weaknesses(
    main_snapshots, exploiter_snapshots, expected
):
    tracker = build_win_rates(scripted=0.5, forgotten=0.6, beaten=0.8, exploiter=0.2, harmless=0.4)
    sample = partial(
        pfsp.sample_main_opponent,
        "main",
        tracker,
        ["scripted"],
        main_snapshots,
        exploiter_snapshots,
    )
    assert_frequencies(sample, expected)


@pytest.mark.parametrize(
    ("win_rate", "expected"), [(0.1, {"main": 0.5, "snapshot": 0.5}), (0.3, {"main": 1})]
)
def test_sample_main_exploiter_opponent_uses_snapshots_at_low_win_rate(win_rate, expected):
    tracker = build_win_rates(main=win_rate)
    sample = partial(pfsp.sample_main_exploiter_opponent, tracker, "main", ["snapshot"])
    assert_frequencies(sample, expected)


@pytest.mark.parametrize(
    ("role", "elapsed_periods", "targets", "expected"),
    [
        ("main", 0.9, ["beaten"], False),
        ("main", 1, ["unbeaten"], True),
        ("main-exploiter", 1.9, ["unbeaten"], False),
        ("main-exploiter", 2, ["unbeaten"], True),
        ("main-exploiter", 0.5, ["beaten"], True),
        ("league-exploiter", 0.5, ["beaten", "unplayed"], False),
        ("league-exploiter", 0.5, ["beaten"], True),
        ("league-exploiter", 1, ["unbeaten"], True),
    ],
)
def test_is_snapshot_due_after_role_period_or_beaten_targets(
    role, elapsed_periods, targets, expected
):
    tracker = build_win_rates(beaten=0.71, unbeaten=0.69)
    assert pfsp.is_snapshot_due(role, elapsed_periods, tracker, targets) == expected


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        ("main", {False: 1}),
        ("main-exploiter", {True: 1}),
        ("league-exploiter", {True: 0.25, False: 0.75}),
    ],
)
def test_should_reset_uses_probability_of_role(role, expected):
    assert_frequencies(partial(pfsp.should_reset, role), expected)

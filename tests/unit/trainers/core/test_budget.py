from types import SimpleNamespace

import pytest

from rts_arena.trainers.core.budget import Budget


@pytest.fixture
def clock():
    return SimpleNamespace(time_s=0.0)


@pytest.fixture
def create_budget(clock):
    def create(max_steps, max_minutes, **usage):
        return Budget(
            max_steps, max_minutes, default_minutes=2, clock=lambda: clock.time_s, **usage
        )

    return create


@pytest.mark.parametrize(
    ("max_steps", "max_minutes", "expected_progress"),
    [
        (100, None, 0.1),
        (None, 1, 0.5),
        (100, 1, 0.5),
        (12.5, 1, 0.8),
        (None, None, 0.25),
        (5, 1, 1),
    ],
)
def test_compute_progress_uses_nearest_limit(
    create_budget, max_steps, max_minutes, expected_progress
):
    budget = create_budget(max_steps, max_minutes)
    assert budget.compute_progress(steps=10, seconds=30) == expected_progress


def test_record_steps_starts_clock_on_first_call(create_budget, clock):
    budget = create_budget(max_steps=None, max_minutes=1)
    for clock.time_s in (100, 107):
        budget.record_steps(3)
    assert budget.steps == 6
    assert budget.seconds == 7


def test_stop_clock_keeps_resumed_time(create_budget, clock):
    budget = create_budget(max_steps=None, max_minutes=1, seconds=10)
    budget.start_clock()
    clock.time_s = 5
    budget.stop_clock()
    clock.time_s = 50
    assert budget.seconds == 15


def test_step_limit_exhausts_budget_without_running_out_of_time(create_budget):
    budget = create_budget(max_steps=10, max_minutes=1, steps=10)
    assert budget.is_exhausted
    assert not budget.is_out_of_time


def test_time_limit_exhausts_budget(create_budget):
    budget = create_budget(max_steps=10, max_minutes=1, seconds=60)
    assert budget.is_exhausted
    assert budget.is_out_of_time

from types import SimpleNamespace

import pytest

from rts_arena.arena.live.step_timer import StepTimer


@pytest.fixture
def clock():
    return SimpleNamespace(time_s=100.0)


@pytest.fixture
def timer(clock):
    return StepTimer(speed=1, get_time_s=lambda: clock.time_s)


def test_resume_sets_deadline_half_a_step_ahead(timer):
    timer.resume()
    assert timer.deadline_s == pytest.approx(100 + timer.step_duration_s / 2)


def test_resume_keeps_deadline_when_running(timer, clock):
    timer.resume()
    deadline_s = timer.deadline_s
    clock.time_s += 1
    timer.resume()
    assert timer.deadline_s == deadline_s


@pytest.mark.parametrize("speed", [1, 4])
def test_begin_step_spaces_deadlines_by_speed(timer, speed):
    real_time_step_s = timer.step_duration_s
    timer.resume()
    previous_deadline_s = timer.deadline_s
    timer.set_speed(speed)
    timer.begin_step()
    assert timer.deadline_s - previous_deadline_s == pytest.approx(real_time_step_s / speed)


def test_begin_step_does_not_catch_up_after_delay(timer, clock):
    timer.resume()
    clock.time_s = 200
    timer.begin_step()
    assert timer.deadline_s == pytest.approx(200 + timer.step_duration_s / 2)


@pytest.mark.parametrize("end_wait", [StepTimer.skip_wait, StepTimer.enable_fast_forward])
def test_wait_for_deadline_can_end_while_paused(timer, end_wait):
    end_wait(timer)
    timer.wait_for_deadline()
    assert timer.paused

from rts_arena.trainers.core.checkpointer import Checkpointer


def test_save_if_due_measures_interval_from_last_save():
    time_s, save_times = 0, []
    checkpointer = Checkpointer(
        lambda: save_times.append(time_s), interval_s=10, clock=lambda: time_s
    )
    for time_s in range(40):
        if time_s == 15:
            checkpointer.save()
        assert checkpointer.save_if_due() == (time_s in (11, 26, 37))
    assert save_times == [11, 15, 26, 37]

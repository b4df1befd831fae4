"""Callbacks for the `on_start` argument of `train`."""


def stop_at_step(step_count):
    """Return a callback that requests a stop as soon as the run has `step_count` steps."""

    def configure_run(run):
        record_steps = run.record_steps

        def record_steps_then_check(*arguments):
            record_steps(*arguments)
            run.stopping = run.steps >= step_count

        run.record_steps = record_steps_then_check
        run.stopping = run.steps >= step_count

    return configure_run


def save_at_every_update(run):
    run.checkpointer.interval_s = 0

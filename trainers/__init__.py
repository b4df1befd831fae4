"""Training: one module per learner, the shared harness in `core`, datasets and leagues."""

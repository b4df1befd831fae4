"""The registry of learners (training algorithms). It imports none, so that `rts --help` is fast.

To add a learner, write `trainers/NAME.py` with `Settings` and `train(settings, run)`, and add its
name here. Its command, flags and reference table are generated.
"""

LEARNERS = {
    "ddqn": "Double deep Q-learning.",
    "dt": "A Decision Transformer, trained offline on a dataset.",
    "gadt": "A Genetic Algorithm Decision Transformer, trained on its own best games.",
    "ppo": "Proximal policy optimization, with action masks.",
    "dqn": "Q-learning on a stack of the last four observations.",
    "drqn": "Q-learning with a GRU over the last observations.",
    "dtqn": "Q-learning with a transformer encoder over the last observations.",
}
"""Help text by learner name. Each name is a module that has `Settings` and `train`."""

"""DQN of Upadhyay et al. (2019): an MLP over a frame stack. The algorithm is in `qlearning.py`."""

from rts_arena.trainers import qlearning
from rts_arena.trainers.core.run import TrainingRun


class Settings(qlearning.FrameStackSettings):
    pass


def train(settings: Settings, run: TrainingRun) -> None:
    qlearning.train(settings, run, body="mlp")

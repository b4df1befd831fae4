"""The deep recurrent Q-network (DRQN) of Upadhyay et al. (2019): a GRU over a frame stack.

The algorithm is in `qlearning.py`.
"""

from rts_arena.trainers import qlearning
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.settings import HiddenWidth, LayerCount, LearningRate


class Settings(qlearning.FrameStackSettings):
    learning_rate: LearningRate = 3e-3
    width: HiddenWidth = 32
    layers: LayerCount = 1


def train(settings: Settings, run: TrainingRun) -> None:
    qlearning.train(settings, run, body="gru")

"""The deep transformer Q-network (DTQN) of Upadhyay et al. (2019): attention over a frame stack.

The algorithm is in `qlearning.py`.
"""

from rts_arena.trainers import qlearning
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.settings import HeadCount, HiddenWidth


class Settings(qlearning.FrameStackSettings):
    width: HiddenWidth = 32
    heads: HeadCount = 2


def train(settings: Settings, run: TrainingRun) -> None:
    qlearning.train(settings, run, body="transformer")

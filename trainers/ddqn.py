"""Double DQN (van Hasselt, Guez and Silver, 2016). The algorithm is in `qlearning.py`.

The `thesis` preset has the settings of "Mastering DeepRTS with Transformers" (Eike and Alves,
2023).
"""

from pydantic import Field

from rts_arena.trainers import qlearning
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.settings import Presets

# Table A.4 of the thesis, with the network of its figure 4.7.
THESIS_PRESET = {
    "observation": "classic",
    "convolutions": True,
    "window": 3,
    "width": 64,
    "masks": False,
    "dueling": False,
    "squash": False,
    "n_steps": 1,
    "games": 1,
    "update_period": 3,
    "batch_size": 512,
    "discount": 0.9,
    "learning_rate": 0.00025,
    "final_rate": 1,
    "replay_size": 100_000,
    "burn_in": 10_000,
    "target_period": 10_000,
    "epsilon": 0.001,
    "play_epsilon": 0.001,
}
THESIS_SCENARIOS = ("simple1v1", "random1v1", "full1v1", "harvest")
THESIS_EPSILON_DECAYS = {"random1v1": 0.99998, "full1v1": 0.999997, "harvest": 0.9999991}
DEFAULT_THESIS_EPSILON_DECAY = 0.99999


class Settings(qlearning.Settings):
    convolutions: bool = Field(
        default=False,
        description="Use the convolutional network of Eike and Alves (2023) instead of an MLP.",
    )

    @classmethod
    def get_presets(cls, scenario_name: str) -> Presets:
        epsilon_decay = THESIS_EPSILON_DECAYS.get(scenario_name, DEFAULT_THESIS_EPSILON_DECAY)
        return {
            # Random actions stop a greedy policy from repeating itself. These scenarios' opponents
            # cannot exploit repetition, so random actions would only lower the return.
            "tuned": {"play_epsilon": 0} if scenario_name in THESIS_SCENARIOS else {},
            "thesis": THESIS_PRESET | {"epsilon_decay": epsilon_decay},
        }


def train(settings: Settings, run: TrainingRun) -> None:
    qlearning.train(settings, run, body="conv" if settings.convolutions else "mlp")

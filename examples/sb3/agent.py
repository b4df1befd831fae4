"""An agent for the model that `train.py` saves.

The model file contains pickles, which can run code, so load only a file that you trust.
"""

import hashlib
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO

from rts_arena.agents import Agent, Step
from rts_arena.game import Interface, Scenario
from rts_arena.game.seeds import uniform

MODEL_PATH = Path(__file__).with_name("model.zip")


def flatten_observation(observation: dict[str, np.ndarray]) -> np.ndarray:
    """Convert a `planes` observation to [features] in [0, 1], or a batch to [games, features]."""
    planes, scalars = observation["planes"], observation["scalars"]
    features = np.concatenate([planes.reshape(*scalars.shape[:-1], -1), scalars], axis=-1)
    return features.astype(np.float32) / 255


class Baseline(Agent):
    large_steps = True  # The network evaluates hundreds of games in one forward pass.

    def __init__(self) -> None:
        self.policy = PPO.load(MODEL_PATH, device="cpu").policy
        self.version = hashlib.sha256(MODEL_PATH.read_bytes()).hexdigest()[:12]

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation="planes", actions="full")

    @torch.no_grad()
    def act(self, step: Step) -> np.ndarray:
        features = torch.from_numpy(flatten_observation(step.observation))
        probabilities = self.policy.get_distribution(features).distribution.probs.numpy()
        # Sample with each game's seed, so that a match is reproducible.
        step_indices = step.numbers
        random_values = uniform(step.seeds, step_indices)
        return (probabilities.cumsum(axis=1) > random_values[:, None]).argmax(axis=1)

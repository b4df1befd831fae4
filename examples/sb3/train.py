"""Train Stable-Baselines3's PPO on Full1v1, and save it for `agent.py`.

pip install stable-baselines3
python examples/sb3/train.py
rts match examples/sb3/agent.py random
"""

import argparse

import gymnasium
import numpy as np
from agent import MODEL_PATH, flatten_observation
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


def make_env() -> gymnasium.Env:
    env = gymnasium.make("rts_arena.game:RTSArena/Full1v1-v0")
    shape = flatten_observation(env.observation_space.sample()).shape
    space = gymnasium.spaces.Box(0, 1, shape, np.float32)
    return gymnasium.wrappers.TransformObservation(env, flatten_observation, space)


def create_model(seed: int, **kwargs: int) -> PPO:
    envs = VecNormalize(make_vec_env(make_env, n_envs=32, seed=seed), norm_obs=False)
    return PPO("MlpPolicy", envs, n_steps=64, batch_size=256, n_epochs=4, seed=seed, **kwargs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500_000)
    model = create_model(seed=0, verbose=1)
    model.learn(parser.parse_args().steps, log_interval=20)
    model.save(MODEL_PATH)
    print(f"Saved {MODEL_PATH}")

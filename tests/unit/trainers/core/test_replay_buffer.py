import numpy as np
import pytest
import torch

from rts_arena.game import Outcome
from rts_arena.trainers.core.environment import AUTORESET_STEP
from rts_arena.trainers.core.replay_buffer import ReplayBuffer

PLAYING = Outcome.PLAYING


def sample_batch(buffer, discount):
    rng = np.random.default_rng(0)
    return buffer.sample_batch(rng, batch_size=100, discount=discount, device=torch.device("cpu"))


@pytest.mark.parametrize(("outcome", "bootstrap"), [(Outcome.LOST, 0), (Outcome.OUT_OF_TIME, 1)])
def test_sample_batch_bootstraps_from_final_observation_at_time_limit(outcome, bootstrap):
    buffer = ReplayBuffer(
        capacity=20, num_envs=1, observation_size=1, action_count=2, frame_count=1, n_steps=2
    )
    step_types = [PLAYING, PLAYING, outcome, AUTORESET_STEP, PLAYING, PLAYING]
    for time, step_type in enumerate(step_types):
        reward = 8 if time < 3 else 1000
        buffer.add_step(
            observations=[[time]],
            step_indices=[time % 4],
            action_masks=[[time == 3, True]],
            actions=[0],
            rewards=[reward],
            step_types=[step_type],
        )
    batch = sample_batch(buffer, discount=0.5)
    columns = (
        batch.observations.flatten(),
        batch.returns,
        batch.discounts,
        batch.next_observations.flatten(),
        batch.next_action_masks[:, 0],
    )
    assert torch.column_stack(columns).unique(dim=0).tolist() == [
        [0, 12, 0.25, 2, False],
        [1, 12, 0.25 * bootstrap, 3, True],
        [2, 8, 0.5 * bootstrap, 3, True],
    ]


def test_sample_batch_frame_stacks_exclude_other_games_and_overwritten_steps():
    buffer = ReplayBuffer(
        capacity=8, num_envs=1, observation_size=1, action_count=1, frame_count=3, n_steps=1
    )
    for time in range(12):  # The second game starts at time 8.
        step_type = {6: Outcome.LOST, 7: AUTORESET_STEP}.get(time, PLAYING)
        buffer.add_step(
            observations=[[time]],
            step_indices=[time % 8],
            action_masks=[[True]],
            actions=[0],
            rewards=[0],
            step_types=[step_type],
        )
    frame_stacks = sample_batch(buffer, discount=1).observations[..., 0]
    assert frame_stacks.unique(dim=0).tolist() == [[4, 5, 6], [8, 8, 8], [8, 8, 9], [8, 9, 10]]

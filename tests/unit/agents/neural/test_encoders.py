import numpy as np
import pytest
import torch

from rts_arena.agents.checkpoint import PolicyIOSpec
from rts_arena.agents.neural.encoders import create_encoder
from rts_arena.game import Interface, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from tests.support.networks import DEVICES


def observe_first_step(scenario_name, observation_name):
    """Return the encoder for an observation, and seat 0's observation and masks in two games."""
    scenario, interface = load_scenario(scenario_name), Interface(observation=observation_name)
    timestep = MultiAgentVectorEnv(scenario, 2, interface=interface).reset(seed=0)
    observation = {name: array[:, 0] for name, array in timestep.observation.items()}
    encoder = create_encoder(PolicyIOSpec.from_scenario(scenario, interface))
    return encoder, observation, timestep.action_masks[:, 0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("scenario_name", "observation_name"),
    [("duel", "planes"), ("duel", "classic"), ("skirmish", "overview"), ("cartpole", "pole")],
)
def test_encoder_shapes_match_declared_sizes(scenario_name, observation_name, device):
    encoder, observation, masks = observe_first_step(scenario_name, observation_name)
    encoded = encoder.encode(observation, masks)
    assert encoded.dtype == np.uint8
    assert encoded.shape == (2, encoder.encoded_size)
    features = encoder.to(device).decode(torch.from_numpy(encoded).to(device))
    assert features.dtype == torch.float32
    assert features.shape == (2, encoder.feature_count)


def test_classic_encoder_repeats_tiles_to_32x32():
    encoder, observation, masks = observe_first_step("duel", "classic")
    observation["tiles"][0, 2, 2, 5] = 0.3  # a peasant's health
    features = encoder.decode(torch.from_numpy(encoder.encode(observation, masks)))
    expected_features = np.resize(observation["tiles"][0], 32 * 32)
    assert features[0].numpy() == pytest.approx(expected_features, abs=0.004)

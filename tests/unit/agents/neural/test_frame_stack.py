import pytest
import torch

from rts_arena.agents.checkpoint import FrameStackSpec
from rts_arena.agents.neural.frame_stack import FrameStackNetwork
from rts_arena.game import UserError
from tests.support.networks import DUEL_IO_SPEC

ACTION_MASK = torch.ones(2, DUEL_IO_SPEC.action_count, dtype=torch.bool)


def create_network(window=1, body="mlp", head="policy"):
    torch.manual_seed(0)
    spec = FrameStackSpec(body=body, window=window, width=8, layers=1, head=head)
    return FrameStackNetwork(DUEL_IO_SPEC, spec).requires_grad_(False)


def generate_frames(network, frame_count):
    return torch.randint(256, (2, frame_count, network.encoder.encoded_size), dtype=torch.uint8)


@pytest.mark.parametrize("body", ["mlp", "gru", "transformer"])
def test_forward_stacks_frames_and_repeats_first(body):
    network = create_network(window=3, body=body)
    frames, state = generate_frames(network, 4), network.get_initial_state(2)
    for step_index, frame_indices in enumerate([[0, 0, 0], [0, 0, 1], [0, 1, 2], [1, 2, 3]]):
        distribution, _, state = network(frames[:, step_index], ACTION_MASK, state)
        expected_logits = network.compute_action_scores(frames[:, frame_indices])
        torch.testing.assert_close(distribution.logits, expected_logits)


def test_single_frame_network_has_no_state():
    assert create_network(window=1).get_initial_state(2) == ()


def test_dueling_value_is_mean_q_value():
    network = create_network(head="dueling")
    distribution, values = network.evaluate_frame_stacks(generate_frames(network, 1), ACTION_MASK)
    torch.testing.assert_close(values, distribution.logits.mean(dim=1))


def test_plain_value_is_best_allowed_q_value():
    network = create_network(head="plain")
    action_mask = ACTION_MASK & (torch.arange(ACTION_MASK.shape[1]) == 3)
    distribution, values = network.evaluate_frame_stacks(generate_frames(network, 1), action_mask)
    torch.testing.assert_close(values, distribution.logits[:, 3])


def test_scale_advantages_keeps_state_value():
    network = create_network(head="dueling")
    frames = generate_frames(network, 1)
    q_values = network.compute_action_scores(frames)
    values = q_values.mean(dim=1, keepdim=True)
    network.scale_advantages(0.5)
    torch.testing.assert_close(network.compute_action_scores(frames), (q_values + values) / 2)


def test_convolutional_body_rejects_planes_observation():
    with pytest.raises(UserError, match="planes"):
        create_network(body="conv")

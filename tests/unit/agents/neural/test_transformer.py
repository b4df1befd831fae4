import pytest
import torch

from tests.support.networks import create_transformer, generate_transformer_inputs


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("input_index", range(3), ids=["action", "return", "observation"])
def test_changed_input_affects_only_steps_within_context(input_index):
    _, network = create_transformer(context=3, layer_count=1)
    inputs = generate_transformer_inputs(network, 8)
    changed_inputs = [tensor.clone() for tensor in inputs]
    changed_inputs[input_index][0, 2] = (inputs[input_index][0, 2] + 5) % 16
    differences = (network(*inputs) - network(*changed_inputs)).abs().amax(dim=2)[0]
    assert (differences > 1e-6).nonzero()[:, 0].tolist() == [2, 3, 4]


def test_forward_separates_games_in_one_sequence():
    _, network = create_transformer(context=50)
    first_game, second_game = (generate_transformer_inputs(network, length) for length in (4, 5))
    logits = network(*(torch.cat(pair, 1) for pair in zip(first_game, second_game, strict=True)))
    torch.testing.assert_close(logits[:, 4:], network(*second_game))


def test_zero_output_layer_makes_logits_zero():
    _, network = create_transformer(context=3)
    network.zero_output_layer()
    assert network(*generate_transformer_inputs(network, 4)).count_nonzero() == 0

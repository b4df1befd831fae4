import pytest
import torch
from torch import nn

from rts_arena.trainers.core.optimization import apply_gradients
from rts_arena.trainers.core.soap_optimizer import Soap
from tests.support.networks import DEVICES


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def regression_data():
    inputs = torch.randn(64, 3)
    return inputs, inputs @ torch.randn(3, 4) + torch.randn(4)


def fit_network(network, inputs, targets, step_count, create_optimizer=Soap):
    """Minimize the squared error, and return the final predictions."""
    optimizer = create_optimizer(network)
    for _ in range(step_count):
        loss = (network(inputs) - targets).square().mean()
        apply_gradients(optimizer, loss, learning_rate=0.03, max_gradient_norm=0)
    return network(inputs).detach()


def create_zero_layer():
    layer = nn.Linear(3, 4)
    nn.utils.vector_to_parameters(torch.zeros(16), layer.parameters())
    return layer


def test_soap_is_less_sensitive_to_input_rotation_than_adam(regression_data):
    inputs, targets = regression_data
    rotation = torch.linalg.qr(torch.randn(3, 3))[0]

    def measure_rotation_effect(create_optimizer):
        original, rotated = (
            fit_network(create_zero_layer(), layer_inputs, targets, 20, create_optimizer)
            for layer_inputs in (inputs, inputs @ rotation)
        )
        return (original - rotated).abs().max()

    adam_effect = measure_rotation_effect(lambda layer: torch.optim.Adam(layer.parameters()))
    assert measure_rotation_effect(Soap) < adam_effect / 10


@pytest.mark.parametrize("device", DEVICES)
def test_soap_fits_linear_layer(regression_data, device):
    inputs, targets = (tensor.to(device) for tensor in regression_data)
    predictions = fit_network(create_zero_layer().to(device), inputs, targets, step_count=400)
    torch.testing.assert_close(predictions, targets, atol=0.2, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_soap_fits_network_without_linear_layers(device):
    network, targets = nn.Embedding(4, 2).to(device), torch.ones(4, 2, device=device)
    predictions = fit_network(network, torch.arange(4, device=device), targets, step_count=300)
    torch.testing.assert_close(predictions, targets, atol=0.05, rtol=0)


def test_soap_updates_exactly_the_parameters_with_gradients(regression_data):
    network = nn.Sequential(
        nn.Linear(3, 5, bias=False), nn.LayerNorm(5), nn.Linear(5, 5), nn.Linear(5, 4)
    )
    network[2].bias.requires_grad_(False)
    network[1].unused = nn.Linear(1, 1)
    initial_weights = {name: weight.clone() for name, weight in network.named_parameters()}
    fit_network(network, *regression_data, step_count=2)
    unchanged_names = {
        name
        for name, weight in network.named_parameters()
        if torch.equal(weight, initial_weights[name])
    }
    assert unchanged_names == {"2.bias", "1.unused.weight", "1.unused.bias"}

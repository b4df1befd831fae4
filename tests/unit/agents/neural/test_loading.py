import hashlib

import numpy as np
import pytest
import torch

from rts_arena.agents.checkpoint import encode_checkpoint, read_checkpoint
from rts_arena.agents.neural.loading import load_checkpoint, resolve_device
from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.game import UserError
from tests.support.networks import DEVICES

DDQN_PATH = BUNDLED_DIRECTORY / "ddqn-duel.safetensors"


@pytest.mark.parametrize("source", [DDQN_PATH, DDQN_PATH.read_bytes()], ids=["path", "bytes"])
def test_load_checkpoint_version_is_content_hash(source):
    assert load_checkpoint(source).version == hashlib.sha256(DDQN_PATH.read_bytes()).hexdigest()


@pytest.mark.parametrize("device", DEVICES)
def test_load_checkpoint_moves_every_tensor_to_device(device):
    network = load_checkpoint(DDQN_PATH, device).network
    tensors = [*network.parameters(), *network.buffers()]
    assert {tensor.device.type for tensor in tensors} == {device}
    assert network.device.type == device


@pytest.mark.parametrize("name", ["ddqn-duel", "gadt-duel", "drqn-cartpole", "dtqn-cartpole"])
def test_load_checkpoint_keeps_random_state(name):
    random_state = torch.get_rng_state()
    load_checkpoint(BUNDLED_DIRECTORY / f"{name}.safetensors")
    assert torch.equal(torch.get_rng_state(), random_state)


def test_load_checkpoint_rejects_network_larger_than_stored_weights():
    header, weights = read_checkpoint(DDQN_PATH)
    spec = header.network.model_copy(update={"window": 64, "width": 4096, "layers": 32})
    data = encode_checkpoint(header.model_copy(update={"network": spec}), weights)
    with pytest.raises(UserError, match="do not match") as error_info:
        load_checkpoint(data, name="my-agent")
    assert error_info.value.source_name == "my-agent"


def test_load_checkpoint_rejects_nan_weights():
    header, weights = read_checkpoint(DDQN_PATH)
    data = encode_checkpoint(header, weights | {"head.bias": weights["head.bias"] * np.nan})
    with pytest.raises(UserError, match="not finite"):
        load_checkpoint(data)


def test_resolve_device_rejects_unknown_name():
    with pytest.raises(UserError) as error_info:
        resolve_device("tpu")
    assert error_info.value.value == "tpu"

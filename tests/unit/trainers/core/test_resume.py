import json

import pytest
import safetensors
import torch

from rts_arena.game import UserError
from rts_arena.trainers.core.metrics import MetricsRow
from rts_arena.trainers.core.optimization import apply_gradients
from rts_arena.trainers.core.resume import ResumeMetadata, encode_resume_state, read_resume_state

METADATA = ResumeMetadata(identity={"seed": 1}, steps=5, seconds=2, algorithm_state={"scale": 3})
ROWS = [MetricsRow(steps=5, seconds=2, mean_return=0.5, loss=0.25)]


def create_network_and_optimizer():
    network = torch.nn.Linear(2, 1)
    return network, torch.optim.Adam(network.parameters())


def update_network(network, optimizer):
    loss = network(torch.ones(2)).square().sum()
    apply_gradients(optimizer, loss, learning_rate=0.1, max_gradient_norm=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.resume"


def test_restore_continues_training_identically(path):
    original, restored = create_network_and_optimizer(), create_network_and_optimizer()
    update_network(*original)
    path.write_bytes(encode_resume_state(METADATA, *original, ROWS))
    read_resume_state(path).restore(*restored)
    update_network(*original)
    update_network(*restored)
    assert torch.equal(restored[0].weight, original[0].weight)


def test_read_resume_state_returns_metadata_and_rows(path):
    path.write_bytes(encode_resume_state(METADATA, *create_network_and_optimizer(), ROWS))
    state = read_resume_state(path)
    assert state.metadata == METADATA
    assert state.metrics_rows == ROWS


def test_algorithm_state_is_stored_under_version_1_key(path):
    path.write_bytes(encode_resume_state(METADATA, *create_network_and_optimizer(), ROWS))
    with safetensors.safe_open(path, "numpy") as file:
        assert json.loads(file.metadata()["rts_arena_run"])["memo"] == {"scale": 3}


def test_read_resume_state_rejects_damaged_file(path):
    path.write_bytes(b"damaged")
    with pytest.raises(UserError, match="--resume false"):
        read_resume_state(path)


def test_read_resume_state_rejects_newer_format(path):
    metadata = METADATA.model_copy(update={"format_version": 2})
    path.write_bytes(encode_resume_state(metadata, *create_network_and_optimizer(), ROWS))
    with pytest.raises(UserError, match="upgrade"):
        read_resume_state(path)

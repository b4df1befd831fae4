import pytest
import torch

from rts_arena.agents.checkpoint import (
    NETWORK_SPEC_TYPES,
    FrameStackSpec,
    NetworkSpec,
    encode_checkpoint,
    read_header,
)
from rts_arena.agents.neural.agent import PolicyAgent
from rts_arena.agents.neural.architectures import ARCHITECTURES, register_architecture
from rts_arena.agents.neural.loading import load_checkpoint
from rts_arena.arena import play_match
from rts_arena.game import UserError, load_scenario
from rts_arena.trainers.core.checkpointer import build_header
from rts_arena.trainers.core.optimization import export_weights
from tests.support.arrays import assert_arrays_equal
from tests.support.networks import CARTPOLE_IO_SPEC, RecurrentPolicy, RecurrentSpec


@pytest.fixture
def agent():
    torch.manual_seed(0)
    spec = RecurrentSpec(hidden_size=5)
    return PolicyAgent(spec, RecurrentPolicy(CARTPOLE_IO_SPEC, spec))


@pytest.fixture
def checkpoint_data(agent):
    scenario = load_scenario("cartpole")
    header = build_header(agent, learner="ppo", scenario=scenario, command="", steps=0)
    return encode_checkpoint(header, export_weights(agent))


@pytest.fixture
def registered_architecture():
    register_architecture(RecurrentSpec, RecurrentPolicy)
    yield
    del ARCHITECTURES["test-recurrent"], NETWORK_SPEC_TYPES["test-recurrent"]


def test_every_spec_type_has_an_architecture():
    assert ARCHITECTURES.keys() == NETWORK_SPEC_TYPES.keys()


def test_unregistered_architecture_is_rejected(checkpoint_data):
    with pytest.raises(UserError, match="test-recurrent"):
        read_header(checkpoint_data)


@pytest.mark.usefixtures("registered_architecture")
def test_registered_architecture_loads_spec_and_weights(agent, checkpoint_data):
    loaded_agent = load_checkpoint(checkpoint_data)
    assert loaded_agent.spec == agent.spec
    assert_arrays_equal(export_weights(loaded_agent), export_weights(agent))


@pytest.mark.usefixtures("registered_architecture")
def test_registered_architecture_plays_like_original(agent, checkpoint_data):
    original_result, loaded_result = (
        play_match([player], "cartpole", games=8, in_process=True)
        for player in (agent, load_checkpoint(checkpoint_data))
    )
    assert original_result.steps.min() > 1
    assert loaded_result.steps.tolist() == original_result.steps.tolist()


@pytest.mark.usefixtures("registered_architecture")
def test_registered_architecture_loads_without_changing_random_state(checkpoint_data):
    random_state = torch.get_rng_state()
    load_checkpoint(checkpoint_data)
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(
    ("spec_type", "expected_name"), [(FrameStackSpec, "window"), (NetworkSpec, "NetworkSpec")]
)
def test_register_architecture_rejects_duplicate_or_missing_kind(spec_type, expected_name):
    with pytest.raises(ValueError, match=expected_name):
        register_architecture(spec_type, RecurrentPolicy)

"""Networks, steps and markers for the tests of neural agents and learners."""

from typing import Literal

import numpy as np
import pytest
import torch
from torch import nn

from rts_arena.agents import Step
from rts_arena.agents.checkpoint import NetworkSpec, PolicyIOSpec, TransformerSpec
from rts_arena.agents.neural.distributions import MaskedCategorical
from rts_arena.agents.neural.policy import Policy, PolicyOutput
from rts_arena.agents.neural.transformer import DecisionTransformer
from rts_arena.game import Interface, load_scenario

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=requires_cuda)]

DUEL_IO_SPEC = PolicyIOSpec.from_scenario(load_scenario("duel"), Interface())
CARTPOLE_IO_SPEC = PolicyIOSpec.from_scenario(
    load_scenario("cartpole"), Interface(observation="pole")
)


def build_step(observation, masks, step_indices=0, game_ids=None, seeds=None):
    """Return a step without rewards. The ids and the seeds default to 0, 1, 2 and so on."""
    game_count = len(masks)
    return Step(
        np.arange(game_count) if game_ids is None else np.array(game_ids),
        np.array(range(game_count) if seeds is None else seeds, np.uint64),
        np.full(game_count, step_indices, np.int32),
        np.zeros(game_count, np.float32),
        np.array(masks, np.bool_),
        observation,
    )


def create_transformer(context, layer_count=2, head_count=2):
    """Return the spec of a small Decision Transformer for `duel`, and a random network."""
    spec = TransformerSpec(
        width=16,
        layers=layer_count,
        heads=head_count,
        context=context,
        max_steps=12,
        return_scale=1,
        target_return=1,
        temperature=0,
    )
    return spec, DecisionTransformer(DUEL_IO_SPEC, spec).eval().requires_grad_(False)


def generate_transformer_inputs(network, step_count):
    """Return the inputs of `network` for one random game, each [1, step_count, ...]."""
    inputs = (
        torch.randint(network.io_spec.action_count, (1, step_count)),
        torch.randn(1, step_count),
        torch.randint(256, (1, step_count, network.encoder.encoded_size), dtype=torch.uint8),
        torch.arange(step_count)[None],
    )
    return tuple(tensor.to(network.device) for tensor in inputs)


class RecurrentSpec(NetworkSpec):
    kind: Literal["test-recurrent"] = "test-recurrent"
    hidden_size: int = 8


class RecurrentPolicy(Policy):
    """A policy that shares no layer names, and no state layout, with the built-in ones."""

    def __init__(self, io_spec, spec):
        super().__init__(io_spec)
        self.cell = nn.GRUCell(self.encoder.feature_count, spec.hidden_size)
        self.actor = nn.Linear(spec.hidden_size, io_spec.action_count)
        self.critic = nn.Linear(spec.hidden_size, 1)
        self.register_buffer("initial_hidden", torch.ones(spec.hidden_size), persistent=False)

    def get_initial_state(self, batch_size):
        return (self.initial_hidden.repeat(batch_size, 1),)

    def forward(self, observation, action_mask, state):
        hidden = self.cell(self.encoder.decode(observation), *state)
        distribution = MaskedCategorical(self.actor(hidden), action_mask)
        return PolicyOutput(distribution, self.critic(hidden)[:, 0], (hidden,))

"""The optimizer step, and initializing, exporting and checking a network's weights."""

import numpy as np
import torch

from rts_arena.agents.checkpoint import Weights
from rts_arena.agents.neural.agent import NeuralAgent
from rts_arena.agents.neural.loading import load_checkpoint
from rts_arena.agents.spec import CheckpointSpec
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import resolve_agent_spec

MAX_WEIGHT_MAGNITUDE = 1e6
"""Larger weights count as divergence. Products of weights below this limit do not overflow."""


def configure_torch(seed: int, thread_count: int) -> None:
    """Set torch's global seed and thread count for training."""
    torch.set_num_threads(thread_count)
    torch.manual_seed(seed)
    # Adam's moments for inputs that are almost always 0 decay into denormals, which are slow.
    torch.set_flush_denormal(True)


def apply_gradients(
    optimizer: torch.optim.Optimizer,
    loss: torch.Tensor,
    learning_rate: float,
    max_gradient_norm: float,
) -> None:
    """Backpropagate `loss` and take one optimizer step. A `max_gradient_norm` of 0 is no limit."""
    (parameter_group,) = optimizer.param_groups
    parameter_group["lr"] = learning_rate
    optimizer.zero_grad()
    loss.backward()
    if max_gradient_norm:
        torch.nn.utils.clip_grad_norm_(parameter_group["params"], max_gradient_norm, foreach=True)
    optimizer.step()


@attribute_errors_to("start")
def load_start_agent(name: str, scenario: Scenario) -> NeuralAgent:
    """Return the agent of the checkpoint `name`, the value of `--start`, on the CPU."""
    spec = resolve_agent_spec(name, scenario, verify_version=False)
    if not isinstance(spec, CheckpointSpec):
        raise UserError(f"--start must be a checkpoint, got {spec.name}")
    return load_checkpoint(spec.content)


@attribute_errors_to("start")
def load_initial_weights(name: str, scenario: Scenario, agent: NeuralAgent) -> None:
    """Copy the weights of the checkpoint `name` into `agent`, which must have the same shapes."""
    start_agent = load_start_agent(name, scenario)
    try:
        agent.network.load_state_dict(start_agent.network.state_dict())
    except RuntimeError as error:
        reason = _explain_shape_mismatch(start_agent, agent)
        raise UserError(f"{name} has a network of another shape: {reason}") from error


def _explain_shape_mismatch(start_agent: NeuralAgent, agent: NeuralAgent) -> str:
    if start_agent.spec.kind != agent.spec.kind:
        return "it is from another kind of learner"
    start_interface, interface = (
        f"{io_spec.interface.observation} and {io_spec.interface.actions}"
        for io_spec in (start_agent.io_spec, agent.io_spec)
    )
    if start_interface != interface:
        return (
            f"it uses {start_interface}, but this run uses {interface}; "
            "choose a scenario with the checkpoint's action set"
        )
    sizes = start_agent.spec.model_dump(include={"width", "layers"})
    size_flags = " and ".join(f"--{name} {size}" for name, size in sizes.items())
    return f"use the checkpoint's learner and map, with {size_flags}"


def export_weights(agent: NeuralAgent) -> Weights:
    """Return a copy of the agent's weights on the host."""
    return {key: tensor.cpu().numpy().copy() for key, tensor in agent.network.state_dict().items()}


def import_weights(agent: NeuralAgent, weights: Weights) -> None:
    """Copy `weights`, as returned by `export_weights`, into the agent's network."""
    agent.network.load_state_dict({key: torch.from_numpy(array) for key, array in weights.items()})


def are_weights_bounded(weights: Weights) -> bool:
    """Return whether all `weights` are finite and below `MAX_WEIGHT_MAGNITUDE`."""
    return all((np.abs(array) < MAX_WEIGHT_MAGNITUDE).all() for array in weights.values())

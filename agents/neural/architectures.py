"""The architecture registry: the network and agent classes for each `NetworkSpec.kind`.

A checkpoint only names its architecture. The code must already be registered in the process that
loads it, so loading a checkpoint never imports or runs code from the file.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rts_arena.agents.checkpoint import NETWORK_SPEC_TYPES, NetworkSpec, PolicyIOSpec
from rts_arena.agents.neural.agent import NeuralAgent, PolicyAgent
from rts_arena.agents.neural.frame_stack import FrameStackNetwork
from rts_arena.agents.neural.policy import Network, Policy
from rts_arena.agents.neural.transformer import DecisionTransformer
from rts_arena.agents.neural.transformer_agent import TransformerAgent


class Architecture(NamedTuple):
    create_network: Callable[[PolicyIOSpec, Any], Network]
    create_agent: Callable[[Any, Any], NeuralAgent]
    """Takes the spec and the network."""
    is_built_in: bool = False
    """Built-in networks can be constructed on the meta device, without initialization."""


ARCHITECTURES = {
    "window": Architecture(FrameStackNetwork, PolicyAgent, is_built_in=True),
    "decision-transformer": Architecture(DecisionTransformer, TransformerAgent, is_built_in=True),
}


def register_architecture[SpecT: NetworkSpec](
    spec_type: type[SpecT], create_policy: Callable[[PolicyIOSpec, SpecT], Policy]
) -> None:
    """Let this process read and load checkpoints of another architecture.

    Args:
        spec_type: The hyperparameter class. The default of its `kind` is the architecture's name.
        create_policy: Constructs the policy; usually its class.

    Raises:
        ValueError: If `kind` has no default, or is already registered.
    """
    kind = spec_type.model_fields["kind"].default
    if not isinstance(kind, str):
        raise ValueError(f"{spec_type.__name__}.kind must default to the architecture's name")
    if kind in ARCHITECTURES:
        raise ValueError(f"the architecture {kind!r} is already registered; choose another kind")
    NETWORK_SPEC_TYPES[kind] = spec_type
    ARCHITECTURES[kind] = Architecture(create_policy, PolicyAgent)

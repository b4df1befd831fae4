"""Creates an agent from a checkpoint, and selects the device that it runs on."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rts_arena.agents.checkpoint import Header, get_source_name, read_checkpoint
from rts_arena.agents.neural.agent import NeuralAgent
from rts_arena.agents.neural.architectures import ARCHITECTURES, Architecture
from rts_arena.agents.neural.policy import Network
from rts_arena.common.errors import UserError
from rts_arena.common.files import compute_file_hash


def resolve_device(name: str) -> torch.device:
    """Return the device for `name`: `cpu`, `cuda`, or `auto` for CUDA if it is available."""
    if name not in ("auto", "cpu", "cuda"):
        raise UserError(f"device must be auto, cpu or cuda, got {name!r}", "device", value=name)
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("no CUDA device is available; use --device cpu", "device", value=name)
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def load_checkpoint(source: Path | bytes, device: str = "cpu", name: str = "") -> NeuralAgent:
    """Return the agent of a checkpoint. Its `version` is the SHA-256 hash of the checkpoint.

    Args:
        source: The checkpoint's path or contents.
        device: See `resolve_device`.
        name: The checkpoint's name in error messages; by default its path.
    """
    name = get_source_name(source, name)
    header, arrays = read_checkpoint(source, name)
    target_device = resolve_device(device)
    weights = {key: torch.from_numpy(array) for key, array in arrays.items()}
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise UserError(f"{name} has weights that are not finite; retrain it", source_name=name)

    architecture = ARCHITECTURES[header.network.kind]
    network = _construct_network(architecture, header)
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise UserError(
            f"{name}: the weights do not match the network that the header describes",
            source_name=name,
        ) from error
    agent = architecture.create_agent(header.network, network.to(target_device).eval())
    if isinstance(source, bytes):
        agent.version = hashlib.sha256(source).hexdigest()
    else:
        agent.version = compute_file_hash(source)
    return agent


def _construct_network(architecture: Architecture, header: Header) -> Network:
    """Construct the network of `header` without advancing torch's random number generator."""
    if architecture.is_built_in:
        # The meta device allocates nothing, so memory use is bounded by the file's size.
        with torch.device("meta"), _SkipInitialization():
            return architecture.create_network(header.io_spec, header.network)
    with torch.random.fork_rng(devices=[]):
        return architecture.create_network(header.io_spec, header.network)


class _SkipInitialization(TorchFunctionMode):
    """Skips `torch.nn.init`, which on the meta device spends 0.3 s importing SymPy."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == torch.nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})

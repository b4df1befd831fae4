"""The resume file: a safetensors file with everything that an unfinished run needs to continue.

Its tensor keys are `network/KEY`, `curve/points` and, for the optimizer, `PARAMETER_INDEX/KEY`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rts_arena.common.errors import UserError
from rts_arena.trainers.core.metrics import MetricsRow

FORMAT_VERSION = 1
_METADATA_KEY = "rts_arena_run"


class ResumeMetadata(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format_version: int = FORMAT_VERSION
    identity: dict[str, Any]
    """The learner, the scenario, and the settings that must be unchanged for the run to resume."""
    steps: int
    seconds: float
    budget_spent: bool = False
    """Whether the run had exhausted its budget when it was saved."""
    algorithm_state: dict[str, float] = Field(validation_alias="memo", serialization_alias="memo")


class ResumeState(NamedTuple):
    """The contents of a resume file."""

    metadata: ResumeMetadata
    tensors: dict[str, torch.Tensor]

    @property
    def metrics_rows(self) -> list[MetricsRow]:
        return [MetricsRow(*row) for row in self.tensors["curve/points"].tolist()]

    def restore(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        """Load the saved weights into `network`, and the saved state into `optimizer`."""
        weights, optimizer_state = {}, optimizer.state_dict()
        for key, tensor in self.tensors.items():
            group, _, name = key.partition("/")
            if group == "network":
                weights[name] = tensor
            elif group.isdigit():
                optimizer_state["state"].setdefault(int(group), {})[name] = tensor
        network.load_state_dict(weights)
        optimizer.load_state_dict(optimizer_state)


def encode_resume_state(
    metadata: ResumeMetadata,
    network: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    metrics_rows: Sequence[MetricsRow],
) -> bytes:
    """Return the contents of a resume file."""
    groups = {
        "network": network.state_dict(),
        "curve": {"points": torch.tensor(metrics_rows, dtype=torch.float64)},
        **optimizer.state_dict()["state"],
    }
    tensors = {
        f"{group}/{name}": tensor.cpu().clone()
        for group, group_tensors in groups.items()
        for name, tensor in group_tensors.items()
    }
    return safetensors.torch.save(tensors, {_METADATA_KEY: metadata.model_dump_json()})


def read_resume_state(path: Path) -> ResumeState:
    """Read a resume file. Raises `UserError` if it is damaged or has a newer format."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata_json = (file.metadata() or {}).get(_METADATA_KEY, "")
            metadata = ResumeMetadata.model_validate_json(metadata_json)
            keys = file.keys()
            tensors = {key: file.get_tensor(key).clone() for key in keys}
    except (OSError, safetensors.SafetensorError, ValidationError) as error:
        raise UserError(f"{path} is damaged; start a new run with --resume false") from error
    if metadata.format_version > FORMAT_VERSION:
        raise UserError(f"{path} was made by a newer version; upgrade rts-arena")
    return ResumeState(metadata, tensors)

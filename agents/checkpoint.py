"""The checkpoint format: a safetensors file with a JSON header that describes the network.

This module does not import torch, so the arena's process can read and validate checkpoints. The
fields of the models below are the stored JSON keys.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rts_arena.common.errors import UserError, format_validation_error, make_unknown_name_error
from rts_arena.common.files import write_atomically
from rts_arena.game.interface import (
    ACTION_SET_VERSIONS,
    ACTION_SPECS,
    OBSERVATION_VERSIONS,
    ActionSpec,
    Interface,
)
from rts_arena.game.layouts import CLASSIC_CHANNEL_COUNT
from rts_arena.game.rules import MAX_MAP_SIZE, RULES_VERSION
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import Scenario
from rts_arena.game.versions import VersionHeader

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
MAX_WIDTH = 4096
MAX_LAYERS = 32
MAX_CONTEXT = 4096
MAX_STEPS = 100_000
MAX_WINDOW = 64
MAX_RETURN = 1e18  # Its square fits in a float32.
CONV_INPUT_SIZE = 32
"""Height and width of the input image of the CNN of Eike and Alves (2023)."""
TOKENS_PER_STEP = 3
"""A Decision Transformer's tokens for one step: previous action, return-to-go and observation."""

_METADATA_KEY = "rts_arena"
_PICKLE_SIGNATURES = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_LENGTH_PREFIX_BYTES = 8
_FLOAT_BYTES = 4

type BodyName = Literal["mlp", "gru", "transformer", "conv"]
type Weights = dict[str, NDArray[np.float32]]
"""A network's tensors, by their keys in its `state_dict`."""


class _FrozenModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True
    )


class PolicyIOSpec(_FrozenModel):
    """The observation that a network takes and the action set that it outputs."""

    interface: Interface
    map_width: int = Field(ge=1, le=MAX_MAP_SIZE)
    map_height: int = Field(ge=1, le=MAX_MAP_SIZE)
    """The largest supported map. Smaller maps are padded; `overview` supports any size."""
    observation_version: int
    action_set_version: int
    masked: bool = True
    """Whether the network applies the action mask."""

    @model_validator(mode="after")
    def _validate_versions(self) -> Self:
        observation, actions = self.interface.observation, self.interface.actions
        if observation is None or actions is None:
            raise ValueError(
                f"a network needs an observation and an action set, got {observation} and {actions}"
            )
        versions = self.observation_version, self.action_set_version
        supported_versions = OBSERVATION_VERSIONS[observation], ACTION_SET_VERSIONS[actions]
        if versions != supported_versions:
            raise ValueError(
                f"the versions of {observation} and {actions} must be {supported_versions}, "
                f"got {versions}; upgrade rts-arena"
            )
        return self

    @classmethod
    def from_scenario(cls, scenario: Scenario, interface: Interface, masked: bool = True) -> Self:
        """Return the specification of a network that plays `scenario` through `interface`."""
        interface = scenario.resolve_interface(interface)
        return cls(
            interface=interface,
            map_width=scenario.map.width,
            map_height=scenario.map.height,
            observation_version=OBSERVATION_VERSIONS[str(interface.observation)],
            action_set_version=ACTION_SET_VERSIONS[str(interface.actions)],
            masked=masked,
        )

    @property
    def action_spec(self) -> ActionSpec:
        return ACTION_SPECS[str(self.interface.actions)]

    @property
    def action_count(self) -> int:
        return self.action_spec.size

    def get_action_mask(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return the environment's `masks`, or all true if the network does not apply masks."""
        return masks if self.masked else np.ones_like(masks)

    def get_interface(self, scenario: Scenario) -> Interface:
        """Return the interface. Raises `UserError` if the network cannot play `scenario`."""
        self.check_compatibility(scenario)
        return self.interface

    def check_compatibility(self, scenario: Scenario) -> None:
        """Raise `UserError` if the network's interface or map size rules out `scenario`."""
        scenario.resolve_interface(self.interface)
        width, height = scenario.map.width, scenario.map.height
        map_fits = width <= self.map_width and height <= self.map_height
        if not map_fits and self.interface.observation != "overview":
            raise UserError(
                f"the checkpoint supports maps up to {self.map_width}x{self.map_height}, got "
                f"{width}x{height}; choose another --scenario or --map, or retrain"
            )


class SamplingParameters(NamedTuple):
    """How an agent selects actions in a match."""

    temperature: float = 1.0
    """Softmax temperature; 0 selects the action with the highest score."""
    epsilon: float = 0.0
    """Probability of a uniformly random allowed action."""


class NetworkSpec(_FrozenModel):
    """Hyperparameters of one architecture."""

    kind: str
    """The architecture's name. Each subclass declares its own name as the default."""

    @property
    def sampling(self) -> SamplingParameters:
        return SamplingParameters()

    @property
    def outputs_q_values(self) -> bool:
        """Whether the network's action scores are Q-values rather than logits."""
        return False

    def validate_io_spec(self, io_spec: PolicyIOSpec) -> None:
        """Raise `UserError` if the architecture does not support `io_spec`."""
        observation, actions = io_spec.interface.observation, io_spec.interface.actions
        if observation == "units" or not io_spec.action_spec.is_discrete:
            raise UserError(
                f"a {self.kind} network needs a fixed-size observation and discrete actions, "
                f"got {observation} and {actions}"
            )

    def estimate_memory_bytes(self, io_spec: PolicyIOSpec) -> int:
        """Return the approximate peak memory that the agent needs for each running game."""
        return 0


def validate_head_count(width: int, head_count: int) -> None:
    """Raise `ValueError` unless `width` divides evenly among the attention heads."""
    if width % head_count:
        raise ValueError(f"width {width} is not a multiple of heads {head_count}")


def _validate_heads_field(head_count: int, info: ValidationInfo) -> int:
    if "width" in info.data:  # It is absent if it failed its own validation.
        validate_head_count(info.data["width"], head_count)
    return head_count


type _HeadCount = Annotated[int, Field(ge=1, le=MAX_WIDTH), AfterValidator(_validate_heads_field)]
"""The number of attention heads, in a spec that declares `width` before `heads`."""


class FrameStackSpec(NetworkSpec):
    """A network over a stack of the last `window` observations, with hidden size `width`."""

    kind: Literal["window"] = "window"
    body: BodyName
    window: int = Field(ge=1, le=MAX_WINDOW)
    width: int = Field(ge=1, le=MAX_WIDTH)
    layers: int = Field(ge=1, le=MAX_LAYERS)
    heads: _HeadCount = 1
    head: Literal["plain", "dueling", "policy"]
    """The output layer: Q-values, a value and advantages, or a value and policy logits."""
    epsilon: float = Field(default=0, ge=0, le=1)
    temperature: FiniteFloat = Field(default=0, ge=0)

    @property
    def sampling(self) -> SamplingParameters:
        return SamplingParameters(self.temperature, self.epsilon)

    @property
    def outputs_q_values(self) -> bool:
        return self.head != "policy"

    def validate_io_spec(self, io_spec: PolicyIOSpec) -> None:
        super().validate_io_spec(io_spec)
        observation = io_spec.interface.observation
        tile_count = io_spec.map_width * io_spec.map_height
        max_tile_count = CONV_INPUT_SIZE**2 // CLASSIC_CHANNEL_COUNT
        if self.body == "conv" and (observation != "classic" or tile_count > max_tile_count):
            raise UserError(
                "the convolutional network needs the classic observation and at most "
                f"{max_tile_count} tiles, got {observation} and {tile_count} tiles"
            )

    def estimate_memory_bytes(self, io_spec: PolicyIOSpec) -> int:
        frame_size = io_spec.map_width * io_spec.map_height * CLASSIC_CHANNEL_COUNT
        return _FLOAT_BYTES * self.window * max(frame_size, self.width)


class TransformerSpec(NetworkSpec):
    """A Decision Transformer with hidden size `width`, attending to the last `context` steps."""

    kind: Literal["decision-transformer"] = "decision-transformer"
    width: int = Field(ge=1, le=MAX_WIDTH)
    layers: int = Field(ge=1, le=MAX_LAYERS)
    heads: _HeadCount
    context: int = Field(ge=1, le=MAX_CONTEXT)
    max_steps: int = Field(ge=1, le=MAX_STEPS)
    return_scale: float = Field(ge=1 / MAX_RETURN, le=MAX_RETURN)
    target_return: float = Field(ge=-MAX_RETURN, le=MAX_RETURN)
    temperature: FiniteFloat = Field(ge=0)
    dropout: float = Field(default=0, ge=0, lt=1)

    @property
    def sampling(self) -> SamplingParameters:
        return SamplingParameters(self.temperature)

    def estimate_memory_bytes(self, io_spec: PolicyIOSpec) -> int:
        cached_token_count = TOKENS_PER_STEP * self.layers * self.context
        return _FLOAT_BYTES * 2 * cached_token_count * self.width  # a key and a value per token


NETWORK_SPEC_TYPES: dict[str, type[NetworkSpec]] = {
    "window": FrameStackSpec,
    "decision-transformer": TransformerSpec,
}
"""The `kind` values that a header may have. `register_architecture` adds entries."""


class Header(_FrozenModel):
    """A checkpoint's metadata."""

    format_version: int = FORMAT_VERSION
    rules_version: int = RULES_VERSION
    learner: str
    scenario: ScenarioConfig
    command: str
    """The command that trained the checkpoint. It is displayed, and never executed."""
    steps: int = Field(ge=0)
    io_spec: PolicyIOSpec = Field(validation_alias="senses", serialization_alias="senses")
    network: SerializeAsAny[NetworkSpec]

    @field_validator("network", mode="before")
    @classmethod
    def _parse_network_spec(cls, raw_spec: Any) -> Any:
        if not isinstance(raw_spec, dict):
            return raw_spec
        kind = str(raw_spec.get("kind"))
        if kind not in NETWORK_SPEC_TYPES:
            raise make_unknown_name_error("architecture", kind, NETWORK_SPEC_TYPES)
        return NETWORK_SPEC_TYPES[kind].model_validate(raw_spec)

    @model_validator(mode="after")
    def _validate_io_spec(self) -> Self:
        self.network.validate_io_spec(self.io_spec)
        return self

    @property
    def memory_bytes_per_game(self) -> int:
        return self.network.estimate_memory_bytes(self.io_spec)


def save_checkpoint(path: Path, header: Header, weights: Mapping[str, NDArray[Any]]) -> None:
    """Write a checkpoint to `path` atomically."""
    write_atomically(path, encode_checkpoint(header, weights))


def encode_checkpoint(header: Header, weights: Mapping[str, NDArray[Any]]) -> bytes:
    """Return the contents of a checkpoint file."""
    return safetensors.numpy.save(dict(weights), {_METADATA_KEY: header.model_dump_json()})


def get_source_name(source: str | Path | bytes, name: str = "") -> str:
    """Return the checkpoint's name for error messages: `name` if given, or else its path."""
    return name or ("the checkpoint" if isinstance(source, bytes) else str(source))


def read_header(source: str | Path | bytes, name: str = "") -> Header:
    """Return the header of a checkpoint.

    Args:
        source: The checkpoint's path or contents.
        name: The checkpoint's name in error messages; by default its path.

    Raises:
        UserError: If `source` is unreadable, is not a checkpoint, or has a newer format.
    """
    name = get_source_name(source, name)
    with _convert_read_errors(source, name):
        if isinstance(source, bytes):
            safetensors.deserialize(source)  # Validates the layout that `_read_metadata` assumes.
            return _parse_header(_read_metadata(source), name)
        with _open_file(source) as file:
            return _parse_header(file.metadata(), name)


def read_checkpoint(source: str | Path | bytes, name: str = "") -> tuple[Header, Weights]:
    """Return the header and the weights of a checkpoint. The arguments are as in `read_header`."""
    name = get_source_name(source, name)
    with _convert_read_errors(source, name):
        data = source if isinstance(source, bytes) else _read_file(source)
        tensors = safetensors.deserialize(data)
    header = _parse_header(_read_metadata(data), name)
    weights = {}
    for key, tensor in sorted(tensors):
        if tensor["dtype"] != "F32":
            raise UserError(
                f"{name}: weights must be float32, got {tensor['dtype']}", source_name=name
            )
        weights[key] = np.frombuffer(tensor["data"], np.float32).reshape(tensor["shape"])
    return header, weights


def _open_file(path: str | Path) -> Any:
    with Path(path).open("rb"):  # Unlike safetensors, `open` raises errors that have a `strerror`.
        return safetensors.safe_open(path, framework="numpy")


def _read_file(path: str | Path) -> bytes:
    with _open_file(path):  # Rejects any other kind of file before it is read into memory.
        return Path(path).read_bytes()


def _read_metadata(data: bytes) -> dict[str, str] | None:
    """Return the metadata of valid safetensors `data`; the library reads it only from files."""
    json_end = _LENGTH_PREFIX_BYTES + int.from_bytes(data[:_LENGTH_PREFIX_BYTES], "little")
    metadata: dict[str, str] | None = json.loads(data[_LENGTH_PREFIX_BYTES:json_end]).get(
        "__metadata__"
    )
    return metadata


@contextmanager
def _convert_read_errors(source: str | Path | bytes, name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot read {name}: {error.strerror or error}", source_name=name
        ) from error
    except safetensors.SafetensorError as error:
        if _is_pickle(source):
            problem = (
                "is a pickle, which could run code, so it is not loaded; "
                "use a checkpoint from `rts train`"
            )
        else:
            problem = "is truncated or is not a safetensors file; copy it again or retrain"
        raise UserError(f"{name} {problem}", source_name=name) from error


def _is_pickle(source: str | Path | bytes) -> bool:
    if isinstance(source, bytes):
        return source.startswith(_PICKLE_SIGNATURES)
    with Path(source).open("rb") as file:
        return _is_pickle(file.read(max(map(len, _PICKLE_SIGNATURES))))


def _parse_header(metadata: dict[str, str] | None, name: str) -> Header:
    header_json = (metadata or {}).get(_METADATA_KEY)
    if header_json is None:
        raise UserError(
            f"{name} has no {_METADATA_KEY!r} metadata; use a checkpoint from `rts train`",
            source_name=name,
        )
    try:
        VersionHeader.check_supported(header_json, FORMAT_VERSION, name)
        return Header.model_validate_json(header_json)
    except ValidationError as error:
        raise UserError(
            f"{name} has an invalid header: {format_validation_error(error)}", source_name=name
        ) from error

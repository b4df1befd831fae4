"""Observation encoders. Buffers store observations as bytes; networks decode them to floats."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rts_arena.agents.checkpoint import CONV_INPUT_SIZE, PolicyIOSpec
from rts_arena.agents.neural.plane_features import PlaneFeatureExtractor
from rts_arena.game.interface import Observation
from rts_arena.game.layouts import CLASSIC_CHANNEL_COUNT, FULL_SCALE, OVERVIEW_SCALES, Scalar
from rts_arena.game.rules import Terrain

_CLASSIC_TERRAIN_CHANNEL = 0
_CLASSIC_HEALTH_CHANNEL = 5


class ObservationEncoder(nn.Module, ABC):
    """Converts observations to bytes on the host, and bytes to network inputs on the device."""

    def __init__(self, encoded_size: int, feature_count: int) -> None:
        super().__init__()
        self.encoded_size = encoded_size
        """Bytes per encoded observation."""
        self.feature_count = feature_count
        """Floats per decoded observation."""

    @abstractmethod
    def encode(self, observation: Observation, masks: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """Return [batch, encoded_size] for the arrays of `observation` and the action `masks`."""

    @abstractmethod
    def decode(self, encoded: Tensor) -> Tensor:
        """Return float32 [..., feature_count] for uint8 `encoded` [..., encoded_size]."""


class PlaneEncoder(ObservationEncoder):
    """Encodes `planes` as the map layers, a local view, the scalars and the action mask."""

    def __init__(self, io_spec: PolicyIOSpec) -> None:
        extractor = PlaneFeatureExtractor(io_spec.map_height, io_spec.map_width)
        size = extractor.feature_count + len(Scalar) + io_spec.action_count
        super().__init__(size, size)
        self._extractor = extractor

    def encode(self, observation: Observation, masks: NDArray[np.bool_]) -> NDArray[np.uint8]:
        map_layers, local_view = self._extractor.extract_features(observation["planes"])
        parts = map_layers, local_view, observation["scalars"], masks * np.uint8(FULL_SCALE)
        return np.concatenate([part.reshape(len(masks), -1) for part in parts], axis=1)

    def decode(self, encoded: Tensor) -> Tensor:
        return encoded.float().mul_(1 / FULL_SCALE)


class ClassicEncoder(ObservationEncoder):
    """Encodes `classic`, flattened and repeated to fill 32x32, as in Eike and Alves (2023)."""

    _decoding_scales: Tensor
    _repeat_indices: Tensor

    def __init__(self, io_spec: PolicyIOSpec) -> None:
        shape = io_spec.map_width, io_spec.map_height, CLASSIC_CHANNEL_COUNT
        # Health is a fraction. Every other channel holds integers of at least -1.
        scales = np.ones(shape, np.float32)
        scales[..., _CLASSIC_HEALTH_CHANNEL] = FULL_SCALE // 2
        super().__init__(scales.size, max(scales.size, CONV_INPUT_SIZE**2))
        self._scales = scales
        repeat_indices = np.arange(self.feature_count) % self.encoded_size
        self.register_buffer("_decoding_scales", torch.from_numpy(scales.ravel()), persistent=False)
        self.register_buffer("_repeat_indices", torch.from_numpy(repeat_indices), persistent=False)

    def encode(self, observation: Observation, masks: NDArray[np.bool_]) -> NDArray[np.uint8]:
        batch_size, width, height, _ = observation["tiles"].shape
        tiles = np.full((batch_size, *self._scales.shape), -1, np.float32)
        tiles[..., _CLASSIC_TERRAIN_CHANNEL] = Terrain.WALL
        tiles[:, :width, :height] = observation["tiles"]
        return np.array((tiles + 1) * self._scales + 0.5, np.uint8).reshape(batch_size, -1)

    def decode(self, encoded: Tensor) -> Tensor:
        return (encoded / self._decoding_scales - 1)[..., self._repeat_indices]


class OverviewEncoder(ObservationEncoder):
    """Encodes `overview` and the action mask. Decoding appends each overview value's square root.

    The square roots make small counts easier to distinguish.
    """

    def __init__(self, io_spec: PolicyIOSpec) -> None:
        encoded_size = len(OVERVIEW_SCALES) + io_spec.action_count
        super().__init__(encoded_size, encoded_size + len(OVERVIEW_SCALES))

    def encode(self, observation: Observation, masks: NDArray[np.bool_]) -> NDArray[np.uint8]:
        return np.concatenate([observation["overview"], masks * np.uint8(FULL_SCALE)], axis=1)

    def decode(self, encoded: Tensor) -> Tensor:
        fractions = encoded / FULL_SCALE
        return torch.cat([fractions, 2 * fractions[..., : len(OVERVIEW_SCALES)].sqrt()], dim=-1)


class CartPoleEncoder(ObservationEncoder):
    """Encodes `pole`, the cart's position and the pole's angle, as two float32 values."""

    def __init__(self, io_spec: PolicyIOSpec) -> None:
        # Velocities appear only as small differences between steps, so the inputs are scaled up.
        scales = np.array([4, 40], np.float32)
        super().__init__(scales.nbytes, scales.size)
        self._scales = scales

    def encode(self, observation: Observation, masks: NDArray[np.bool_]) -> NDArray[np.uint8]:
        return np.array(observation["pole"] * self._scales, np.float32).view(np.uint8)

    def decode(self, encoded: Tensor) -> Tensor:
        return encoded.contiguous().view(torch.float32)


_ENCODER_TYPES: dict[str, Callable[[PolicyIOSpec], ObservationEncoder]] = {
    "planes": PlaneEncoder,
    "classic": ClassicEncoder,
    "overview": OverviewEncoder,
    "pole": CartPoleEncoder,
}


def create_encoder(io_spec: PolicyIOSpec) -> ObservationEncoder:
    """Return the built-in encoder for the observation of `io_spec`."""
    return _ENCODER_TYPES[str(io_spec.interface.observation)](io_spec)

"""Networks over a stack of a game's last observations, for PPO and the Q-learners.

A body maps [batch, frames, features] to [batch, width], with the newest frame last. The names and
the order of the modules' attributes are the tensor keys of checkpoints.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rts_arena.agents.checkpoint import CONV_INPUT_SIZE, BodyName, FrameStackSpec, PolicyIOSpec
from rts_arena.agents.neural.distributions import MaskedCategorical, mask_logits
from rts_arena.agents.neural.policy import Policy, PolicyOutput, PolicyState
from rts_arena.agents.neural.transformer import TransformerBlock, apply_blocks

_NEWEST_TOKEN = slice(-1, None)
_CONVOLUTION_INPUT_SCALE = 20


def _create_mlp_body(feature_count: int, spec: FrameStackSpec) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for input_size in [spec.window * feature_count] + [spec.width] * (spec.layers - 1):
        layers += [nn.Linear(input_size, spec.width), nn.ReLU()]
    return nn.Sequential(*layers)


class _GruBody(nn.Module):
    def __init__(self, feature_count: int, spec: FrameStackSpec) -> None:
        super().__init__()
        self.embed = nn.Linear(feature_count, spec.width)
        self.gru = nn.GRU(spec.width, spec.width, spec.layers, batch_first=True)

    def forward(self, frames: Tensor) -> Tensor:
        final_hidden_states: Tensor = self.gru(self.embed(frames))[1]
        return final_hidden_states[-1]


class _TransformerBody(nn.Module):
    """A transformer encoder, read at the newest frame. `places` is the position embedding."""

    def __init__(self, feature_count: int, spec: FrameStackSpec) -> None:
        super().__init__()
        self.embed = nn.Linear(feature_count, spec.width)
        self.places = nn.Parameter(torch.randn(spec.window, spec.width))
        self.blocks = nn.ModuleList(
            TransformerBlock(spec.width, spec.heads) for _ in range(spec.layers)
        )

    def forward(self, frames: Tensor) -> Tensor:
        tokens = self.embed(frames) + self.places
        return apply_blocks(self.blocks, tokens, _NEWEST_TOKEN, _attend_to_all)[:, -1]


def _attend_to_all(
    layer_index: int, query_tokens: slice, queries: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    return functional.scaled_dot_product_attention(queries, keys, values)


class _ConvolutionalBody(nn.Module):
    """The CNN of Eike and Alves (2023). Each frame is one 32x32 channel."""

    def __init__(self, feature_count: int, spec: FrameStackSpec) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(spec.window, 32, kernel_size=4, stride=2), nn.ReLU()),
            *(nn.Conv2d(32, 64, kernel_size=4, stride=2), nn.ReLU()),
            *(nn.Conv2d(64, 64, kernel_size=4), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(64 * 3 * 3, 2 * spec.width), nn.ReLU()),
            *(nn.Linear(2 * spec.width, spec.width), nn.ReLU()),
        )

    def forward(self, frames: Tensor) -> Tensor:
        images = frames.unflatten(2, (CONV_INPUT_SIZE, CONV_INPUT_SIZE))
        features: Tensor = self.layers(images / _CONVOLUTION_INPUT_SCALE)
        return features


_BODY_FACTORIES: dict[BodyName, Callable[[int, FrameStackSpec], nn.Module]] = {
    "mlp": _create_mlp_body,
    "gru": _GruBody,
    "transformer": _TransformerBody,
    "conv": _ConvolutionalBody,
}


class FrameStackNetwork(Policy):
    """A policy or a Q-network whose state is the previous `spec.window - 1` observations.

    A game's first observation is repeated to fill the stack. Learners that store whole games build
    the `frame_stacks` [batch, window, encoded_size] themselves, and skip `forward`.
    """

    def __init__(self, io_spec: PolicyIOSpec, spec: FrameStackSpec) -> None:
        spec.validate_io_spec(io_spec)
        super().__init__(io_spec)
        self._frame_count, self._head_type = spec.window, spec.head
        self.body = _BODY_FACTORIES[spec.body](self.encoder.feature_count, spec)
        # Except in a plain head, output 0 is the state value.
        value_count = 0 if spec.head == "plain" else 1
        self.head = nn.Linear(spec.width, value_count + io_spec.action_count)

    def get_initial_state(self, batch_size: int) -> PolicyState:
        if self._frame_count == 1:
            return ()
        shape = batch_size, self._frame_count - 1, self.encoder.encoded_size
        previous_frames = torch.zeros(shape, dtype=torch.uint8, device=self.device)
        is_first_step = previous_frames.new_ones(batch_size, 1, 1)
        return previous_frames, is_first_step

    def forward(self, observation: Tensor, action_mask: Tensor, state: PolicyState) -> PolicyOutput:
        frame_stacks = observation[:, None]
        if state:
            previous_frames, is_first_step = state
            # At a game's first step `previous_frames` is 0, so adding the observation fills the
            # stack with copies of it. This is faster than `torch.where`.
            previous_frames = previous_frames.addcmul(is_first_step, frame_stacks)
            frame_stacks = torch.cat([previous_frames, frame_stacks], dim=1)
            state = frame_stacks[:, 1:], torch.zeros_like(is_first_step)
        return PolicyOutput(*self.evaluate_frame_stacks(frame_stacks, action_mask), state)

    def evaluate_frame_stacks(
        self, frame_stacks: Tensor, action_mask: Tensor
    ) -> tuple[MaskedCategorical, Tensor]:
        """Return the action distribution and the state values [batch]."""
        outputs = self._compute_outputs(frame_stacks)
        if self._head_type == "plain":
            values = mask_logits(outputs, action_mask).amax(dim=1)
        else:
            values = outputs[:, 0]
        return MaskedCategorical(self._extract_action_scores(outputs), action_mask), values

    def compute_action_scores(self, frame_stacks: Tensor) -> Tensor:
        """Return unmasked Q-values, or a policy head's logits, [batch, actions]."""
        return self._extract_action_scores(self._compute_outputs(frame_stacks))

    @torch.no_grad()
    def scale_advantages(self, factor: float) -> None:
        """Multiply a dueling head's advantages by `factor`, leaving its state value unchanged."""
        for parameter in self.head.parameters():
            parameter[1:] *= factor

    def _compute_outputs(self, frame_stacks: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.body(self.encoder.decode(frame_stacks)))
        return outputs

    def _extract_action_scores(self, outputs: Tensor) -> Tensor:
        if self._head_type == "dueling":  # Wang et al., 2016
            return outputs[:, :1] + outputs[:, 1:] - outputs[:, 1:].mean(dim=1, keepdim=True)
        return outputs[:, 1:] if self._head_type == "policy" else outputs

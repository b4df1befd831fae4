"""The key-value cache of a Decision Transformer, so that a decision computes only one step."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rts_arena.agents.checkpoint import TOKENS_PER_STEP, TransformerSpec
from rts_arena.agents.neural.transformer import AttentionFunction

_SLOT_AXIS = 2
_TOKEN_AXIS = 4
_MAX_SPAN_PER_GAME = 3
"""Up to this ratio of slot range to active games, attending over the whole range, including its
unused slots, is faster than copying the active slots."""


class KeyValueCache:
    """A ring buffer of `spec.context` steps for each slot of a `SlotAllocator`.

    A slot needs no clearing between games, because its unwritten positions are masked.
    """

    def __init__(self, spec: TransformerSpec, device: torch.device) -> None:
        self._context = spec.context
        # [layer, key or value, slot, head, token, head width]
        self._buffer = torch.zeros(
            spec.layers, 2, 0, spec.heads, 0, spec.width // spec.heads, device=device
        )

    def _reserve(self, slot_count: int, token_count: int) -> None:
        """Grow the buffer to at least `slot_count` slots of `token_count` tokens."""
        old_buffer, shape = self._buffer, list(self._buffer.shape)
        old_slot_count, old_token_count = shape[_SLOT_AXIS], shape[_TOKEN_AXIS]
        if slot_count <= old_slot_count and token_count <= old_token_count:
            return
        if slot_count > old_slot_count:
            shape[_SLOT_AXIS] = max(slot_count, old_slot_count * 3 // 2)
        if token_count > old_token_count:
            shape[_TOKEN_AXIS] = min(4 * token_count, TOKENS_PER_STEP * self._context)
        # NumPy's zeros use huge pages, and take no memory until they are written.
        self._buffer = torch.from_numpy(np.zeros(shape, np.float32)).to(old_buffer.device)
        self._buffer[:, :, :old_slot_count, :, :old_token_count] = old_buffer

    def create_attention(
        self, slots: NDArray[np.int64], step_indices: NDArray[np.int64]
    ) -> AttentionFunction:
        """Return the attention function for one new step of each game.

        Args:
            slots: Each game's slot, [batch].
            step_indices: The index of each game's new step, [batch].
        """
        first_slot, last_slot = int(slots.min()), int(slots.max())
        token_count = TOKENS_PER_STEP * min(int(step_indices.max()) + 1, self._context)
        self._reserve(last_slot + 1, token_count)

        def to_device(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(self._buffer.device)

        new_positions = TOKENS_PER_STEP * (step_indices[:, None] % self._context)
        new_positions = new_positions + np.arange(TOKENS_PER_STEP)  # [batch, new tokens]
        positions = np.arange(token_count)
        is_unwritten = positions >= TOKENS_PER_STEP * (step_indices[:, None, None] + 1)
        is_future = (positions > new_positions[:, :, None]) & (
            positions <= new_positions[:, -1:, None]
        )
        # [batch, 1, new tokens, token_count]; axis 1 broadcasts over the heads.
        is_hidden = to_device((is_unwritten | is_future)[:, None])
        write_slots, write_positions = to_device(slots[:, None]), to_device(new_positions)

        # Attend in place over the span of slots, unless the games are sparse within it.
        is_dense = _MAX_SPAN_PER_GAME * len(slots) > last_slot - first_slot
        read_slots = slice(first_slot, last_slot + 1) if is_dense else to_device(slots)
        is_aligned = not is_dense or bool((np.diff(slots) == 1).all())
        game_offsets = slice(None) if is_aligned else to_device(slots - first_slot)

        def align_with_slots(tensor: Tensor) -> Tensor:
            if is_aligned:
                return tensor
            aligned = tensor.new_zeros(last_slot + 1 - first_slot, *tensor.shape[1:])
            aligned[game_offsets] = tensor
            return aligned

        attention_bias = align_with_slots(torch.where(is_hidden, -torch.inf, 0.0))

        def attend(
            layer_index: int, query_tokens: slice, queries: Tensor, keys: Tensor, values: Tensor
        ) -> Tensor:
            cached_keys, cached_values = self._buffer[layer_index]
            cached_keys[write_slots, :, write_positions] = keys.transpose(1, 2)
            cached_values[write_slots, :, write_positions] = values.transpose(1, 2)
            # For so few queries, two matrix products are much faster than fused attention.
            scores = (cached_keys[read_slots, :, :token_count] @ align_with_slots(queries).mT).mT
            scale = keys.shape[3] ** -0.5
            weights = torch.add(attention_bias[:, :, query_tokens], scores, alpha=scale).softmax(3)
            return torch.matmul(weights, cached_values[read_slots, :, :token_count])[game_offsets]

        return attend

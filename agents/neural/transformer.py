"""The Decision Transformer (Chen et al., 2021).

Each step adds three tokens: the previous action, the return-to-go and the observation. The action
is predicted from the observation's token. A token attends to the last `context` steps in both
training and inference, so a sliding key-value cache gives the same result as recomputation.

The names and the order of the modules' attributes are the tensor keys of checkpoints.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rts_arena.agents.checkpoint import TOKENS_PER_STEP, PolicyIOSpec, TransformerSpec
from rts_arena.agents.neural.policy import Network

ALL_TOKENS = slice(None)
_OBSERVATION_TOKENS = slice(TOKENS_PER_STEP - 1, None, TOKENS_PER_STEP)

type AttentionFunction = Callable[[int, slice, Tensor, Tensor, Tensor], Tensor]
"""Maps (layer index, query tokens, queries, keys, values) to a tensor shaped like the queries.

The tensors are [batch, heads, tokens, head width].
"""


class TransformerBlock(nn.Module):
    """Pre-norm self-attention and an MLP. `merge` is the attention's output projection."""

    def __init__(self, width: int, head_count: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.head_count = head_count
        self.dropout = nn.Dropout(dropout)
        self.attention_norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def forward(
        self, tokens: Tensor, layer_index: int, query_tokens: slice, attend: AttentionFunction
    ) -> Tensor:
        """Return the outputs for `tokens[:, query_tokens]`; `tokens` is [batch, tokens, width]."""
        normalized = self.attention_norm(tokens)
        projections = (
            self.query(normalized[:, query_tokens]),
            *self.key_value(normalized).chunk(2, dim=2),
        )
        queries, keys, values = (
            projection.unflatten(2, (self.head_count, -1)).transpose(1, 2)
            for projection in projections
        )
        attended = attend(layer_index, query_tokens, queries, keys, values)
        attended = attended.transpose(1, 2).flatten(2)
        tokens = tokens[:, query_tokens] + self.dropout(self.merge(attended))
        outputs: Tensor = tokens + self.dropout(self.mlp(tokens))
        return outputs


def apply_blocks(
    blocks: nn.ModuleList, tokens: Tensor, output_tokens: slice, attend: AttentionFunction
) -> Tensor:
    """Run `tokens` through `blocks`. The last block computes only `output_tokens`."""
    for layer_index, block in enumerate(blocks):
        query_tokens = output_tokens if layer_index == len(blocks) - 1 else ALL_TOKENS
        tokens = block(tokens, layer_index, query_tokens, attend)
    return tokens


class DecisionTransformer(Network):
    """Not a `Policy`, because its inputs include past actions and returns-to-go."""

    def __init__(self, io_spec: PolicyIOSpec, spec: TransformerSpec) -> None:
        super().__init__(io_spec)
        self._context = spec.context
        self.dropout = nn.Dropout(spec.dropout)
        self.embed_action = nn.Embedding(io_spec.action_count, spec.width)
        self.embed_return = nn.Linear(1, spec.width)
        self.embed_state = nn.Linear(self.encoder.feature_count, spec.width)
        self.embed_number = nn.Embedding(spec.max_steps, spec.width)  # Embeds the step index.
        self.embed_norm = nn.LayerNorm(spec.width)
        self.blocks = nn.ModuleList(
            TransformerBlock(spec.width, spec.heads, spec.dropout) for _ in range(spec.layers)
        )
        self.head = nn.Sequential(
            nn.LayerNorm(spec.width), nn.Linear(spec.width, io_spec.action_count)
        )
        for embedding in (self.embed_action, self.embed_number):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(
        self,
        previous_actions: Tensor,
        returns_to_go: Tensor,
        observations: Tensor,
        step_indices: Tensor,
        attend: AttentionFunction | None = None,
    ) -> Tensor:
        """Return logits [batch, steps, actions]. A sequence may hold several consecutive games.

        Args:
            previous_actions: [batch, steps]; the no-op at a game's first step.
            returns_to_go: [batch, steps], divided by the spec's `return_scale`.
            observations: Encoded observations, [batch, steps, encoded_size].
            step_indices: Each step's index within its game, [batch, steps].
            attend: From a `KeyValueCache`. By default, tokens attend within the given sequence.
        """
        attend = attend or _create_causal_attention(
            step_indices, self._context, self.dropout.p * self.training
        )
        embeddings = (
            self.embed_action(previous_actions),
            self.embed_return(returns_to_go[..., None]),
            self.embed_state(self.encoder.decode(observations)),
        )
        max_step_index = self.embed_number.num_embeddings - 1
        step_embeddings = self.embed_number(step_indices.clamp(max=max_step_index))
        tokens = torch.stack(embeddings, dim=2) + step_embeddings[:, :, None]
        tokens = self.dropout(self.embed_norm(tokens).flatten(1, 2))
        logits: Tensor = self.head(apply_blocks(self.blocks, tokens, _OBSERVATION_TOKENS, attend))
        return logits

    @torch.no_grad()
    def zero_output_layer(self) -> None:
        """Make every logit 0, so that the policy is uniform."""
        for parameter in self.head[-1].parameters():
            parameter.zero_()


def _create_causal_attention(
    step_indices: Tensor, context: int, dropout: float
) -> AttentionFunction:
    """Return attention over the last `context` steps of each token's own game."""
    positions = torch.arange(step_indices.shape[1] * TOKENS_PER_STEP, device=step_indices.device)
    token_steps = positions // TOKENS_PER_STEP
    max_distances = step_indices.clamp(max=context - 1)[:, token_steps, None]
    is_visible = (positions <= positions[:, None]) & (
        token_steps[:, None] - token_steps <= max_distances
    )  # [batch, tokens, tokens]

    def attend(
        layer_index: int, query_tokens: slice, queries: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        mask = is_visible[:, None, query_tokens]
        return functional.scaled_dot_product_attention(queries, keys, values, mask, dropout)

    return attend

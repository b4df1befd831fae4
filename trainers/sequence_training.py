"""Supervised training of a Decision Transformer on complete games, for `dt` and `gadt`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional

from rts_arena.agents.checkpoint import (
    MAX_CONTEXT,
    MAX_RETURN,
    MAX_STEPS,
    MAX_WIDTH,
    PolicyIOSpec,
    TransformerSpec,
    validate_head_count,
)
from rts_arena.agents.neural.distributions import mask_logits
from rts_arena.agents.neural.transformer import DecisionTransformer
from rts_arena.agents.neural.transformer_agent import TransformerAgent
from rts_arena.trainers.core.optimization import apply_gradients
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.settings import (
    BatchSize,
    HeadCount,
    LayerCount,
    LearnerSettings,
    MaxGradientNorm,
)

# Hugging Face's DecisionTransformerModel, as in tables A.5 and A.6 of the thesis "Mastering DeepRTS
# with Transformers" (Eike and Alves, 2023).
THESIS_PRESET = {
    "observation": "classic",
    "masks": False,
    "width": 128,
    "layers": 3,
    "heads": 1,
    "context": 200,
    "dropout": 0.1,
    "squared_error": True,
    "return_scale": 1,
    "batch_size": 2048,
    "learning_rate": 0.00025,
    "final_rate": 1,
    "max_gradient": 0,
    "weight_decay": 0,
    "play_temperature": 0,
}
MIN_SEQUENCE_LENGTH = 8


class SequenceSettings(LearnerSettings):
    max_gradient: MaxGradientNorm = 1
    width: int = Field(default=64, ge=1, le=MAX_WIDTH, description="Token embedding size.")
    layers: LayerCount = 2
    heads: HeadCount = 1
    context: int = Field(default=4, ge=1, le=MAX_CONTEXT, description="Context length in steps.")
    dropout: float = Field(default=0, ge=0, lt=1, description="Dropout rate in training.")
    squared_error: bool = Field(
        default=False,
        description="Squared error between tanh outputs and one-hot actions, not cross-entropy.",
    )
    batch_size: BatchSize = 512
    weight_decay: float = Field(default=0.01, ge=0, description="Weight decay of AdamW.")
    target_return: float | None = Field(
        default=None,
        ge=-MAX_RETURN,
        le=MAX_RETURN,
        description="Target return in matches; by default it comes from --target-quantile.",
    )
    target_quantile: float = Field(
        default=0.75,
        ge=0,
        le=1,
        description="Quantile of the training games' returns to use as the target return.",
    )
    return_scale: float | None = Field(
        default=None,
        ge=1 / MAX_RETURN,
        le=MAX_RETURN,
        description="Divisor of the returns; by default their mean absolute value.",
    )
    play_temperature: float = Field(
        default=0.3, ge=0, description="Softmax temperature in matches."
    )

    @model_validator(mode="after")
    def _validate_heads(self) -> Self:
        validate_head_count(self.width, self.heads)
        return self


class TrajectoryBatch(NamedTuple):
    """Complete games, concatenated. Every array is [steps, ...]."""

    previous_actions: NDArray[np.int64]
    returns_to_go: NDArray[np.float32]
    observations: NDArray[np.uint8]
    """Encoded by the network's encoder."""
    step_indices: NDArray[np.int32]
    """Each step's index within its game."""
    action_masks: NDArray[np.bool_]
    actions: NDArray[np.int64]

    @classmethod
    def concatenate(cls, batches: Sequence[TrajectoryBatch]) -> TrajectoryBatch:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def select(self, index: NDArray[Any]) -> TrajectoryBatch:
        """Return the steps selected by `index`, an array of integers or booleans."""
        return TrajectoryBatch._make(array[index] for array in self)

    @property
    def step_count(self) -> int:
        return len(self.actions)

    @property
    def episode_returns(self) -> NDArray[np.float32]:
        """Each game's return, [games]."""
        returns: NDArray[np.float32] = self.returns_to_go[self.step_indices == 0]
        return returns


def compute_action_loss(
    logits: Tensor, action_masks: Tensor, actions: Tensor, squared_error: bool
) -> Tensor:
    """Return the mean loss for `actions` [steps]. The other tensors are [steps, actions]."""
    if squared_error:
        one_hot_actions = functional.one_hot(actions, action_masks.shape[1]).float()
        return functional.mse_loss(logits.tanh(), one_hot_actions)
    return functional.cross_entropy(mask_logits(logits, action_masks), actions)


class SequenceLearner:
    """Creates or restores the agent of `run`, and fits its network to trajectories."""

    def __init__(self, settings: SequenceSettings, run: TrainingRun, io_spec: PolicyIOSpec) -> None:
        self._settings = settings
        self._run = run
        spec = TransformerSpec(
            width=settings.width,
            layers=settings.layers,
            heads=settings.heads,
            context=settings.context,
            max_steps=min(run.scenario.max_steps, MAX_STEPS),
            return_scale=run.algorithm_state.get("return_scale", 1),
            target_return=run.algorithm_state.get("target_return", 0),
            temperature=settings.play_temperature,
            dropout=settings.dropout,
        )
        network = DecisionTransformer(io_spec, spec).to(run.device).eval()
        self.agent = TransformerAgent(spec, network)
        self._optimizer = torch.optim.AdamW(
            network.parameters(), weight_decay=settings.weight_decay, fused=True
        )
        run.restore_or_initialize(self.agent, self._optimizer)

    def set_target_return(self, episode_returns: NDArray[Any]) -> None:
        """Set the agent's target return and return scale from the training games' returns."""
        settings = self._settings
        target_return = settings.target_return
        if target_return is None:
            target_return = float(np.quantile(episode_returns, settings.target_quantile))
        return_scale = settings.return_scale or max(float(np.abs(episode_returns).mean()), 1.0)
        spec_fields = {"target_return": target_return, "return_scale": return_scale}
        self._run.algorithm_state.update(spec_fields)
        self.agent.spec = self.agent.spec.model_copy(update=spec_fields)

    def update_network(self, trajectories: TrajectoryBatch) -> int:
        """Run one gradient update on random sequences of `trajectories`. Return the step count."""
        settings, run = self._settings, self._run
        spec, network = self.agent.spec, self.agent.network
        previous_actions, returns_to_go, observations, step_indices, action_masks, actions = (
            torch.from_numpy(array).to(run.device) for array in self._sample_sequences(trajectories)
        )
        network.train(spec.dropout > 0)
        scaled_returns = returns_to_go / spec.return_scale
        logits = network(previous_actions, scaled_returns, observations, step_indices)
        loss = compute_action_loss(
            logits.flatten(0, 1),
            action_masks.flatten(0, 1),
            actions.flatten(),
            settings.squared_error,
        )
        learning_rate = settings.get_learning_rate(run.budget.progress)
        apply_gradients(self._optimizer, loss, learning_rate, settings.max_gradient)
        run.record_losses([loss.detach()])
        network.eval()
        return actions.numel()

    def _sample_sequences(self, trajectories: TrajectoryBatch) -> TrajectoryBatch:
        """Return arrays of shape [sequences, length, ...], with about `batch_size` steps in all."""
        spec, rng = self.agent.spec, self._run.rng
        # In a sequence twice as long as the context, half of the steps have a full context.
        length = min(max(2 * spec.context, MIN_SEQUENCE_LENGTH), spec.max_steps)
        sequence_count = max(self._settings.batch_size // length, 1)
        if spec.context >= spec.max_steps:
            starts = rng.choice(np.flatnonzero(trajectories.step_indices == 0), sequence_count)
        else:
            starts = rng.integers(trajectories.step_count, size=sequence_count)
        return trajectories.select((starts[:, None] + np.arange(length)) % trajectories.step_count)

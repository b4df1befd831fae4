"""Q-learning with experience replay. `ddqn`, `dqn`, `drqn` and `dtqn` are configurations of it."""

import copy
import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from rts_arena.agents.checkpoint import BodyName, FrameStackSpec, validate_head_count
from rts_arena.agents.neural.agent import NeuralAgent, PolicyAgent
from rts_arena.agents.neural.distributions import mask_logits
from rts_arena.agents.neural.frame_stack import FrameStackNetwork
from rts_arena.common.errors import UserError
from rts_arena.trainers.core.environment import OpponentWrapper
from rts_arena.trainers.core.opponents import create_opponent_pool
from rts_arena.trainers.core.optimization import apply_gradients, load_start_agent
from rts_arena.trainers.core.replay_buffer import ReplayBuffer, TransitionBatch
from rts_arena.trainers.core.reward_shaping import create_training_io_spec
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.settings import (
    BatchSize,
    DiscountFactor,
    EnvCount,
    FrameStackSize,
    HeadCount,
    HiddenWidth,
    LayerCount,
    LearnerSettings,
    Presets,
)

CARTPOLE_PRESET = {
    "games": 64,
    "update_period": 64,
    "batch_size": 128,
    "target_period": 3200,
    "final_rate": 0.02,
    "epsilon": 0.01,
    "play_epsilon": 0,
    "finalists": 16,
}
SELECTION_FRACTION = 0.3
"""Candidates for the best checkpoint come from this final fraction of the budget."""
SELECTION_GAME_COUNT = 256
DISTILLATION_TEMPERATURE = 0.02
"""The softmax temperature that converts Q-values to a policy, to compare it with the teacher's."""


class Settings(LearnerSettings):
    window: FrameStackSize = 1
    width: HiddenWidth = 128
    layers: LayerCount = 2
    heads: HeadCount = 1
    double: bool = Field(
        default=True, description="Double Q-learning: the online network selects the next action."
    )
    dueling: bool = Field(
        default=True, description="Dueling head: separate state value and advantages."
    )
    squash: bool = Field(
        default=True, description="Value rescaling: learn values on a square-root scale."
    )
    huber: bool = Field(default=True, description="Huber loss instead of squared error.")
    fall_reward: float | None = Field(
        default=None, description="In cartpole, the training reward when the pole falls."
    )
    games: EnvCount = 256
    update_period: int = Field(default=256, ge=1, description="Steps between gradient updates.")
    batch_size: BatchSize = 256
    discount: DiscountFactor = 0.99
    n_steps: int = Field(
        default=5, ge=1, le=200, description="N-step returns: rewards summed before bootstrapping."
    )
    replay_size: int = Field(
        default=500_000,
        ge=1,
        le=10**8,
        description="Replay buffer capacity in steps; each takes 1 kB on a 10x10 map.",
    )
    replay_megabytes: float = Field(
        default=2000, gt=0, description="Replay buffer memory limit; it reduces the capacity."
    )
    burn_in: int = Field(default=2000, ge=0, description="Steps before learning starts.")
    target_period: int = Field(
        default=12_800, ge=1, description="Steps between target network updates."
    )
    epsilon: float = Field(default=0.03, ge=0, le=1, description="Final exploration rate.")
    exploration: float = Field(
        default=0.3,
        gt=0,
        le=1,
        description="Exploration fraction: the part of the budget in which epsilon decays from 1.",
    )
    epsilon_decay: float | None = Field(
        default=None, gt=0, le=1, description="Decay epsilon by this factor per step instead."
    )
    play_epsilon: float = Field(
        default=0.01, ge=0, le=1, description="Epsilon in matches; random actions break loops."
    )
    anchor: float = Field(
        default=0,
        ge=0,
        description="Distillation coefficient toward the policy of --start, a PPO checkpoint.",
    )
    finalists: int = Field(
        default=0,
        ge=0,
        le=1000,
        description="Checkpoint selection: evaluate this many late networks, and keep the best.",
    )

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        validate_head_count(self.width, self.heads)
        if self.anchor and not (self.start and self.dueling):
            raise ValueError(f"--anchor needs {'--dueling true' if self.start else '--start'}")
        return self


class FrameStackSettings(Settings):
    """Settings of `dqn`, `drqn` and `dtqn`. Their `paper` preset follows Upadhyay et al. (2019)."""

    window: FrameStackSize = 4

    @classmethod
    def get_presets(cls, scenario_name: str) -> Presets:
        tuned = CARTPOLE_PRESET if scenario_name == "cartpole" else {}
        # The paper specifies only the loss, so its preset keeps the other tuned settings.
        plain = {"double": False, "dueling": False, "squash": False, "huber": False, "n_steps": 1}
        return {"tuned": tuned, "paper": tuned | plain | {"fall_reward": -1, "finalists": 0}}


def compute_bootstrap_values(
    selection_q: Tensor, evaluation_q: Tensor, action_mask: Tensor
) -> Tensor:
    """Select the best allowed action by `selection_q`, and return its value in `evaluation_q`.

    All three arguments are [batch, actions], and the result is [batch].
    """
    best_actions = selection_q.masked_fill(~action_mask, -torch.inf).argmax(dim=1, keepdim=True)
    return evaluation_q.gather(1, best_actions)[:, 0]


def rescale_values(values: Tensor) -> Tensor:
    """Compress `values` as in Pohlen et al. (2018), so one learning rate suits any reward scale."""
    return values.sign() * ((values.abs() + 1).sqrt() - 1)


def invert_value_rescaling(values: Tensor) -> Tensor:
    """Return the inverse of `rescale_values`."""
    return values.sign() * ((values.abs() + 1).square() - 1)


def compute_td_loss(
    settings: Settings,
    online_network: FrameStackNetwork,
    target_network: FrameStackNetwork,
    batch: TransitionBatch,
) -> Tensor:
    """Return the mean n-step temporal-difference loss of `batch`."""
    uses_value_rescaling = settings.squash
    with torch.no_grad():
        selection_q = target_q = target_network.compute_action_scores(batch.next_observations)
        if settings.double:
            # A network overestimates the action that it selects itself (van Hasselt et al., 2016).
            selection_q = online_network.compute_action_scores(batch.next_observations)
        next_values = compute_bootstrap_values(selection_q, target_q, batch.next_action_masks)
        if uses_value_rescaling:
            next_values = invert_value_rescaling(next_values)
        targets = batch.returns + batch.discounts * next_values
        if uses_value_rescaling:
            targets = rescale_values(targets)
    q_values = online_network.compute_action_scores(batch.observations)
    predictions = q_values.gather(1, batch.actions[:, None])[:, 0]
    loss_function = functional.huber_loss if settings.huber else functional.mse_loss
    return loss_function(predictions, targets)


def compute_distillation_loss(
    online_network: FrameStackNetwork, teacher: FrameStackNetwork, batch: TransitionBatch
) -> Tensor:
    """Return the cross-entropy from `teacher`'s policy to the softmax of the Q-values.

    In a long game, a single action's effect is smaller than the noise in the return, so Q-learning
    alone soon forgets the initial policy. Hester et al. (2018) use demonstrations in the same way.
    """
    observations, action_masks = batch.next_observations, batch.next_action_masks
    with torch.no_grad():
        teacher_logits = teacher.compute_action_scores(observations)
        teacher_probabilities = mask_logits(teacher_logits, action_masks).softmax(dim=1)
    logits = online_network.compute_action_scores(observations) / DISTILLATION_TEMPERATURE
    return functional.cross_entropy(mask_logits(logits, action_masks), teacher_probabilities)


def compute_epsilon(settings: Settings, step_count: int, progress: float) -> float:
    """Return the exploration rate: exponential in `step_count`, or else linear in `progress`."""
    if settings.epsilon_decay:
        return max(settings.epsilon_decay**step_count, settings.epsilon)
    return max(1 - progress / settings.exploration, settings.epsilon)


class BestCheckpointSelector:
    """Evaluates `network` `candidate_count` times late in training, and keeps the best weights.

    A greedy policy can change sharply in one update, so the final weights may be poor.
    """

    def __init__(
        self, network: nn.Module, candidate_count: int, evaluate: Callable[[], Sequence[float]]
    ) -> None:
        """`evaluate` plays games with the current weights of `network`, and gives the returns."""
        self._network = network
        self._candidate_count = candidate_count
        self._evaluate = evaluate
        self._evaluated_count = 0
        self._best_return = -math.inf
        self._best_weights = network.state_dict()

    def evaluate_if_due(self, progress: float) -> None:
        """Evaluate the current weights, if a candidate is due at `progress` of the budget."""
        due_count = math.ceil(self._candidate_count * (1 - (1 - progress) / SELECTION_FRACTION))
        if due_count > self._evaluated_count:
            self._evaluated_count = due_count
            mean_return = statistics.fmean(self._evaluate())
            if mean_return >= self._best_return:
                self._best_return = mean_return
                self._best_weights = copy.deepcopy(self._network.state_dict())

    def restore_best_weights(self) -> None:
        self._network.load_state_dict(self._best_weights)


def _create_agent(
    settings: Settings, run: TrainingRun, body: BodyName
) -> PolicyAgent[FrameStackNetwork]:
    io_spec = create_training_io_spec(run.scenario, settings, settings.fall_reward)
    spec = FrameStackSpec(
        body=body,
        window=settings.window,
        width=settings.width,
        layers=settings.layers,
        heads=settings.heads,
        head="dueling" if settings.dueling else "plain",
        epsilon=settings.play_epsilon,
    )
    return PolicyAgent(spec, FrameStackNetwork(io_spec, spec).to(run.device))


def _load_teacher(name: str, run: TrainingRun) -> FrameStackNetwork:
    teacher = load_start_agent(name, run.scenario)
    if not isinstance(teacher.network, FrameStackNetwork) or teacher.spec.outputs_q_values:
        raise UserError(f"--anchor needs a PPO or league checkpoint as --start, got {name}")
    return teacher.network.to(run.device)


def _create_evaluation_env(
    settings: Settings, run: TrainingRun, agent: NeuralAgent
) -> OpponentWrapper:
    opponents = create_opponent_pool(settings, run.scenario, run.seed, agent.clone)
    return OpponentWrapper(run.scenario, run.seed, agent.clone(), opponents, SELECTION_GAME_COUNT)


def train(settings: Settings, run: TrainingRun, body: BodyName) -> None:
    """Train a Q-network whose frame stack is processed by `body`."""
    agent = _create_agent(settings, run, body)
    online_network = agent.network
    optimizer = torch.optim.Adam(online_network.parameters(), fused=True)
    run.restore_or_initialize(agent, optimizer)
    distillation_coefficient, initial_checkpoint = settings.anchor, settings.start
    teacher = None
    if distillation_coefficient and initial_checkpoint:
        teacher = _load_teacher(initial_checkpoint, run)
        if run.steps == 0:  # The initial weights output the teacher's logits, not advantages.
            online_network.scale_advantages(DISTILLATION_TEMPERATURE)
    # `to` also makes the copy of a GRU's weights contiguous, as cuDNN expects.
    target_network = copy.deepcopy(online_network).to(run.device)

    observation_size, num_envs = online_network.encoder.encoded_size, settings.games
    replay_buffer = ReplayBuffer(
        capacity=min(settings.replay_size, int(settings.replay_megabytes * 1e6 / observation_size)),
        num_envs=num_envs,
        observation_size=observation_size,
        action_count=agent.io_spec.action_count,
        frame_count=settings.window,
        n_steps=settings.n_steps,
    )

    def update_online_network(batch: TransitionBatch) -> None:
        distillation_loss: Tensor | float = 0
        if teacher:
            distillation_loss = distillation_coefficient * compute_distillation_loss(
                online_network, teacher, batch
            )
        loss = compute_td_loss(settings, online_network, target_network, batch) + distillation_loss
        learning_rate = settings.get_learning_rate(run.budget.progress)
        apply_gradients(optimizer, loss, learning_rate, settings.max_gradient)
        run.record_losses([loss.detach()])

    opponents = create_opponent_pool(
        settings, run.scenario, run.seed, lambda: PolicyAgent(agent.spec, target_network)
    )
    env = OpponentWrapper(
        run.scenario, run.seed, agent, opponents, num_envs, autoreset=True, on_step=run.record_steps
    )
    with closing(env), ExitStack() as stack:
        selector = None
        if candidate_count := settings.finalists:
            evaluation_env = stack.enter_context(
                closing(_create_evaluation_env(settings, run, agent))
            )
            selector = BestCheckpointSelector(
                online_network, candidate_count, evaluation_env.evaluate_policy_returns
            )
        learning_starts = settings.burn_in
        step_count = last_update_step = last_target_update_step = 0
        while not run.is_finished:
            step = env.observe()
            epsilon = compute_epsilon(settings, run.steps, run.budget.progress)
            actions, _, observations = agent.select_actions(step, epsilon)
            rewards, step_types = env.step(actions)
            action_masks = agent.io_spec.get_action_mask(step.masks)
            step_indices = step.numbers  # Each game's step index, from 0.
            replay_buffer.add_step(
                observations, step_indices, action_masks, actions, rewards, step_types
            )

            step_count += num_envs
            if step_count < learning_starts or not replay_buffer.can_sample:
                last_update_step = step_count
            while step_count - last_update_step >= settings.update_period:
                last_update_step += settings.update_period
                batch = replay_buffer.sample_batch(
                    run.rng, settings.batch_size, settings.discount, run.device
                )
                if len(batch.actions):
                    update_online_network(batch)
            if step_count - last_target_update_step >= settings.target_period:
                last_target_update_step = step_count
                target_network.load_state_dict(online_network.state_dict())
            if selector:
                selector.evaluate_if_due(run.budget.progress)
            run.save_if_due()
        if selector and run.budget.is_exhausted:
            selector.restore_best_weights()

"""Proximal policy optimization (Schulman et al., 2017), with action masks."""

import math
from contextlib import closing
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from rts_arena.agents.base import Step
from rts_arena.agents.checkpoint import FrameStackSpec, PolicyIOSpec
from rts_arena.agents.neural.agent import PolicyAgent
from rts_arena.agents.neural.frame_stack import FrameStackNetwork
from rts_arena.agents.neural.policy import Policy, PolicyOutput
from rts_arena.game.layouts import Outcome
from rts_arena.trainers.core.environment import OpponentWrapper, TrainingEnv, get_bootstrap_mask
from rts_arena.trainers.core.opponents import create_opponent_pool
from rts_arena.trainers.core.optimization import apply_gradients
from rts_arena.trainers.core.reward_shaping import (
    DiversityBonusWrapper,
    TimeLimitAsDrawWrapper,
    UnitValueBonusWrapper,
    create_training_io_spec,
)
from rts_arena.trainers.core.rollout_buffer import RolloutBatch, RolloutBuffer
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.settings import (
    BaseTrainingSettings,
    BatchSize,
    DiscountFactor,
    EnvCount,
    FrameStackSize,
    HiddenWidth,
    LayerCount,
    LearnerSettings,
    MaxGradientNorm,
    Presets,
)

MIN_RETURN_SCALE = 1e-3
_RETURN_SCALE_KEY = "return_size"  # in `TrainingRun.algorithm_state`; stored in resume files

RolloutLength = Annotated[
    int, Field(ge=2, le=4096, description="Rollout length: steps per environment per update.")
]
GaeLambda = Annotated[float, Field(ge=0, le=1, description="GAE lambda.")]
EntropyCoefficient = Annotated[
    float, Field(ge=0, description="Entropy coefficient; it decays linearly to 0.")
]
DiversityCoefficient = Annotated[
    float,
    Field(ge=0, description="Diversity bonus for owning a rare mix of units; it decays to 0."),
]
UnitValueCoefficient = Annotated[
    float,
    Field(
        ge=0,
        description="Shaping reward for a growing lead in total unit cost; "
        "needs the `overview` observation and no fog.",
    ),
]
ValueLossCoefficient = Annotated[float, Field(ge=0, description="Value loss coefficient.")]
PlayTemperature = Annotated[
    float, Field(ge=0, description="Softmax temperature in matches; training uses 1.")
]


class PPOSettings(BaseTrainingSettings):
    """The settings that `rts train ppo` shares with `rts league train`."""

    window: FrameStackSize = 1
    width: HiddenWidth = 128
    layers: LayerCount = 2
    games: EnvCount = 256
    rollout: RolloutLength = 32
    epochs: int = Field(default=1, ge=1, description="Passes over each rollout.")
    batch_size: BatchSize = 256
    discount: DiscountFactor = 0.98
    trace_decay: GaeLambda = 0.8
    clip: float = Field(default=0.2, gt=0, description="Clip range of the probability ratio.")
    entropy: EntropyCoefficient = 0.15
    variety: DiversityCoefficient = 1
    lead: UnitValueCoefficient = 0
    value_weight: ValueLossCoefficient = 10
    play_temperature: PlayTemperature = 0.5


class Settings(PPOSettings, LearnerSettings):
    max_gradient: MaxGradientNorm = 0.5

    @classmethod
    def get_presets(cls, scenario_name: str) -> Presets:
        if scenario_name == "cartpole":
            return {"tuned": {"window": 4, "discount": 0.99, "entropy": 0.02}}
        return {"tuned": {}}


def compute_gae(
    rewards: NDArray[np.floating],
    values: NDArray[np.floating],
    step_types: NDArray[np.int8],
    discount: float,
    gae_lambda: float,
) -> NDArray[np.float32]:
    """Return generalized advantage estimates [steps, num_envs].

    Args:
        rewards: [steps, num_envs].
        values: [steps + 1, num_envs]. The row after a game's last step has the value of that
            game's final observation.
        step_types: [steps, num_envs], from `TrainingEnv.step`.
        discount: The discount factor, gamma.
        gae_lambda: From 0 for one-step TD errors to 1 for Monte Carlo returns.
    """
    td_errors = rewards + discount * get_bootstrap_mask(step_types) * values[1:] - values[:-1]
    decay_factors = discount * gae_lambda * (step_types == Outcome.PLAYING)
    advantages = td_errors
    for step_index in reversed(range(len(rewards) - 1)):
        advantages[step_index] += decay_factors[step_index] * advantages[step_index + 1]
    return np.array(advantages, np.float32)


def compute_surrogate_objective(ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """Return the clipped objective [batch] for probability `ratios` and `advantages` [batch]."""
    return torch.minimum(
        ratios * advantages, ratios.clamp(1 - clip_range, 1 + clip_range) * advantages
    )


class PPOLearner:
    """Trains any `Policy` on a `TrainingEnv` that resets its games automatically.

    A recurrent policy is trained one step at a time, from the states stored during the rollout.
    """

    def __init__(
        self,
        settings: PPOSettings,
        policy: Policy,
        optimizer: torch.optim.Optimizer,
        env: TrainingEnv,
    ) -> None:
        self._settings = settings
        self._policy = policy
        self._optimizer = optimizer
        self._env = env
        self._buffer = RolloutBuffer(settings.rollout)
        self._state = policy.get_initial_state(env.num_envs)
        self.return_scale = MIN_RETURN_SCALE
        """The divisor of the rewards, which keeps values near 1 in any scenario. It is the largest
        standard deviation of the discounted returns in any rollout so far."""

    @torch.no_grad()
    def collect_rollout(self, progress: float) -> RolloutBatch:
        """Play `settings.rollout` steps in each environment, and estimate their advantages.

        `progress` is the fraction of the budget that is used; shaping rewards depend on it.
        """
        buffer, env, rollout_length = self._buffer, self._env, self._settings.rollout
        for step_index in range(rollout_length):
            step = env.observe()
            observation, action_mask, output = self._evaluate_step(step)
            actions = output.distribution.sample(step.seeds, step_indices=step.numbers)
            buffer.store_decision(
                step_index, observation, action_mask, self._state, actions, output
            )
            buffer.store_result(step_index, *env.step(actions.cpu().numpy()))
            self._state = output.state
        *_, final_output = self._evaluate_step(env.observe())
        return self._build_batch(buffer.get_values(final_output.value), progress)

    def _evaluate_step(self, step: Step) -> tuple[Tensor, Tensor, PolicyOutput]:
        policy = self._policy
        step_indices = step.numbers  # Each game's step index; 0 resets that game's state.
        policy.reset_state(self._state, step_indices)
        observation, action_mask = policy.create_inputs(step, policy.encode_observation(step))
        return observation, action_mask, policy(observation, action_mask, self._state)

    def _build_batch(self, values: NDArray[np.float32], progress: float) -> RolloutBatch:
        rewards, step_types = self._buffer.rewards, self._buffer.step_types
        discount, gae_lambda = self._settings.discount, self._settings.trace_decay
        # With zero values and a lambda of 1, the advantages are the discounted returns.
        unshaped_returns = compute_gae(rewards, 0 * values, step_types, discount, gae_lambda=1)
        self.return_scale = max(self.return_scale, float(unshaped_returns.std()))
        rewards = self._env.shape_rewards(rewards / self.return_scale, progress)
        advantages = compute_gae(rewards, values, step_types, discount, gae_lambda)
        return self._buffer.build_batch(advantages, returns=advantages + values[:-1])

    def update_policy(self, batch: RolloutBatch, progress: float) -> list[Tensor]:
        """Run `settings.epochs` of minibatch updates, and return each update's detached loss.

        `progress` is the fraction of the budget that is used; it sets the learning rate and the
        entropy coefficient.
        """
        settings = self._settings
        learning_rate = settings.get_learning_rate(progress)
        max_gradient_norm = settings.max_gradient
        entropy_coefficient = settings.entropy * (1 - progress)
        step_count = len(batch.actions)
        minibatch_count = math.ceil(step_count / settings.batch_size)
        losses = []
        for _ in range(settings.epochs):
            permutation = torch.randperm(step_count).to(batch.actions.device)
            for indices in permutation.chunk(minibatch_count):
                loss = self._compute_loss(batch.select(indices), entropy_coefficient)
                apply_gradients(self._optimizer, loss, learning_rate, max_gradient_norm)
                losses.append(loss.detach())
        return losses

    def _compute_loss(self, batch: RolloutBatch, entropy_coefficient: float) -> Tensor:
        output = self._policy(batch.observations, batch.action_masks, batch.states)
        ratios = (output.distribution.log_prob(batch.actions) - batch.log_probs).exp()
        objective = compute_surrogate_objective(ratios, batch.advantages, self._settings.clip)
        entropy = output.distribution.entropy()
        value_loss = self._settings.value_weight * (output.value - batch.returns).square()
        return (value_loss - objective - entropy_coefficient * entropy).mean()


def create_ppo_agent(
    settings: PPOSettings, io_spec: PolicyIOSpec
) -> PolicyAgent[FrameStackNetwork]:
    """Return an agent with a randomly initialized MLP policy, on the CPU."""
    spec = FrameStackSpec(
        body="mlp",
        window=settings.window,
        width=settings.width,
        layers=settings.layers,
        head="policy",
        temperature=settings.play_temperature,
    )
    return PolicyAgent(spec, FrameStackNetwork(io_spec, spec))


def wrap_environment(env: OpponentWrapper, settings: PPOSettings) -> TrainingEnv:
    """Return `env` with the shaping wrappers that `settings` enable and its observation allows."""
    wrapped_env: TrainingEnv = env
    observation_name = env.interface.observation
    if env.scenario.seats > 1:
        wrapped_env = TimeLimitAsDrawWrapper(wrapped_env)
    diversity_coefficient, unit_value_coefficient = settings.variety, settings.lead
    if diversity_coefficient and observation_name in DiversityBonusWrapper.UNIT_COUNT_COLUMNS:
        wrapped_env = DiversityBonusWrapper(
            wrapped_env, observation_name, diversity_coefficient, settings.discount
        )
    # Under fog of war, only visible enemies count, so this bonus would penalize scouting.
    if unit_value_coefficient and observation_name == "overview" and not env.scenario.options.fog:
        wrapped_env = UnitValueBonusWrapper(wrapped_env, unit_value_coefficient)
    return wrapped_env


def train(settings: Settings, run: TrainingRun) -> None:
    agent = create_ppo_agent(settings, create_training_io_spec(run.scenario, settings))
    policy = agent.network.to(run.device)
    optimizer = torch.optim.Adam(policy.parameters(), eps=1e-5, fused=True)
    run.restore_or_initialize(agent, optimizer)

    opponents = create_opponent_pool(settings, run.scenario, run.seed, agent.clone)
    env = OpponentWrapper(
        run.scenario,
        run.seed,
        agent,
        opponents,
        num_envs=settings.games,
        autoreset=True,
        on_step=run.record_steps,
    )
    with closing(env):
        learner = PPOLearner(settings, policy, optimizer, wrap_environment(env, settings))
        learner.return_scale = run.algorithm_state.get(_RETURN_SCALE_KEY, MIN_RETURN_SCALE)
        while not run.is_finished:
            batch = learner.collect_rollout(run.budget.progress)
            run.algorithm_state[_RETURN_SCALE_KEY] = learner.return_scale
            run.record_losses(learner.update_policy(batch, run.budget.progress))
            run.save_if_due()

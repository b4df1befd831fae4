import numpy as np
import pytest
import torch
from torch import nn, tensor

from rts_arena.agents.checkpoint import PolicyIOSpec
from rts_arena.agents.neural.agent import PolicyAgent
from rts_arena.agents.neural.distributions import FactoredCategorical
from rts_arena.agents.neural.encoders import ObservationEncoder
from rts_arena.agents.neural.policy import Policy, PolicyOutput
from rts_arena.game import Interface, Outcome, load_scenario
from rts_arena.trainers.core.environment import AUTORESET_STEP, OpponentWrapper, TrainingEnv
from rts_arena.trainers.core.opponents import OpponentPool
from rts_arena.trainers.core.soap_optimizer import Soap
from rts_arena.trainers.ppo import (
    PPOLearner,
    PPOSettings,
    compute_gae,
    compute_surrogate_objective,
    create_ppo_agent,
)
from tests.support.networks import (
    CARTPOLE_IO_SPEC,
    DEVICES,
    RecurrentPolicy,
    RecurrentSpec,
    build_step,
)

MAX_UNITS = 4
COMMAND_COUNT = 3


@pytest.mark.parametrize(
    ("outcome", "expected_advantages"), [(Outcome.LOST, [0.5, -2]), (Outcome.OUT_OF_TIME, [3, 8])]
)
def test_compute_gae_bootstraps_only_at_time_limit(outcome, expected_advantages):
    rewards, values = np.float32([[1], [2], [1000]]), np.float32([[2], [4], [20], [1000]])
    step_types = np.int8([[Outcome.PLAYING], [outcome], [AUTORESET_STEP]])
    advantages = compute_gae(rewards, values, step_types, discount=0.5, gae_lambda=0.5)
    assert advantages[:2, 0].tolist() == expected_advantages


def test_compute_surrogate_objective_clips_only_gains():
    ratios, advantages = tensor([2.0, 2.0, 0.5, 0.5]), tensor([1.0, -1, 1, -1])
    objective = compute_surrogate_objective(ratios, advantages, clip_range=0.25)
    assert objective.tolist() == [1.25, -2, 0.5, -0.75]


class UnitCommandEnv(TrainingEnv):
    """One-step games with 1 to `MAX_UNITS` units. Unit type `i` must get command `i`.

    The reward is the fraction of the units that received the correct command.
    """

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.mean_rewards = []
        self._rng = np.random.default_rng(0)
        self._start_games()

    def _start_games(self):
        rng, num_envs = self._rng, self.num_envs
        self._kinds = rng.integers(COMMAND_COUNT, size=(num_envs, MAX_UNITS), dtype=np.uint8)
        self._is_present = np.arange(MAX_UNITS) <= rng.integers(MAX_UNITS, size=(num_envs, 1))
        masks = self._is_present[:, :, None].repeat(COMMAND_COUNT, axis=2)
        seeds = rng.integers(2**63, size=num_envs)
        self._step = build_step({"kinds": self._kinds}, masks, seeds=seeds)

    def observe(self):
        return self._step

    def step(self, actions):
        assert actions.shape == (self.num_envs, MAX_UNITS)
        rewards = (actions == self._kinds).mean(axis=1, where=self._is_present)
        self.mean_rewards.append(rewards.mean())
        self._start_games()
        return rewards, np.full(self.num_envs, Outcome.WON, np.int8)


class UnitKindEncoder(ObservationEncoder):
    def encode(self, observation, masks):
        return observation["kinds"]

    def decode(self, encoded):
        return encoded.long()


class UnitCommandPolicy(Policy):
    """One command per unit, from an embedding, a layer norm and a convolution over the units."""

    def __init__(self):
        interface = Interface(observation="units", actions="orders")
        io_spec = PolicyIOSpec.from_scenario(load_scenario("duel"), interface)
        super().__init__(io_spec, UnitKindEncoder(MAX_UNITS, MAX_UNITS))
        self.unit_features = nn.Sequential(nn.Embedding(COMMAND_COUNT, 8), nn.LayerNorm(8))
        self.actor = nn.Conv1d(8, COMMAND_COUNT, kernel_size=1)
        self.critic = nn.Linear(8, 1)

    def forward(self, observation, action_mask, state):
        features = self.unit_features(self.encoder.decode(observation))
        distribution = FactoredCategorical(self.actor(features.mT).mT, action_mask)
        return PolicyOutput(distribution, self.critic(features.mean(dim=1))[:, 0], state)


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "create_optimizer",
    [lambda policy: torch.optim.Adam(policy.parameters()), Soap],
    ids=["adam", "soap"],
)
def test_learner_trains_policy_with_factored_actions(create_optimizer, device):
    torch.manual_seed(0)
    policy, env = UnitCommandPolicy().to(device), UnitCommandEnv(num_envs=64)
    initial_weights = {name: weight.clone() for name, weight in policy.named_parameters()}
    settings = PPOSettings(rollout=4, batch_size=64, learning_rate=0.02, entropy=0, value_weight=1)
    learner = PPOLearner(settings, policy, create_optimizer(policy), env)
    for _ in range(20):
        learner.update_policy(learner.collect_rollout(progress=0), progress=0)
    assert env.mean_rewards[0] < 0.5
    assert env.mean_rewards[-1] > 0.95
    for name, weight in policy.named_parameters():
        assert not torch.equal(weight, initial_weights[name]), name


def create_cartpole_learner(agent, settings):
    pool = OpponentPool([], create_opponent=None)
    env = OpponentWrapper(
        load_scenario("cartpole"),
        seed=0,
        learner=agent,
        opponents=pool,
        num_envs=settings.games,
        autoreset=True,
    )
    optimizer = torch.optim.Adam(agent.network.parameters())
    return PPOLearner(settings, agent.network, optimizer, env)


@pytest.fixture
def settings():
    torch.manual_seed(0)
    return PPOSettings(games=4, rollout=40, window=3, width=8, batch_size=50, epochs=2)


@pytest.fixture
def recurrent_agent(settings):
    return PolicyAgent(RecurrentSpec(), RecurrentPolicy(CARTPOLE_IO_SPEC, RecurrentSpec()))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["frame stack", "recurrent"])
def test_collect_rollout_stores_inputs_that_reproduce_log_probs(
    settings, recurrent_agent, architecture, device
):
    is_recurrent = architecture == "recurrent"
    agent = recurrent_agent if is_recurrent else create_ppo_agent(settings, CARTPOLE_IO_SPEC)
    policy = agent.network.to(device)
    batch = create_cartpole_learner(agent, settings).collect_rollout(progress=0)
    assert batch.observations.device.type == device
    distribution = policy(batch.observations, batch.action_masks, batch.states).distribution
    torch.testing.assert_close(distribution.log_prob(batch.actions), batch.log_probs)


def test_collect_rollout_resets_state_for_each_new_game(settings, recurrent_agent):
    batch = create_cartpole_learner(recurrent_agent, settings).collect_rollout(progress=0)
    autoreset_count = settings.games * settings.rollout - len(batch.actions)
    initial_state_count = (batch.states[0] == 1).all(dim=1).sum()
    assert autoreset_count > 0
    # An autoreset in the rollout's last step starts a game that has no step in the batch.
    assert autoreset_count < initial_state_count <= settings.games + autoreset_count


def test_collect_rollout_does_not_overwrite_earlier_batch(settings, recurrent_agent):
    learner = create_cartpole_learner(recurrent_agent, settings)
    first_batch = learner.collect_rollout(progress=0)
    observations = first_batch.observations.clone()
    learner.collect_rollout(progress=0)
    assert torch.equal(first_batch.observations, observations)


def test_collect_rollout_never_lowers_return_scale(settings, recurrent_agent):
    learner = create_cartpole_learner(recurrent_agent, settings)
    learner.collect_rollout(progress=0)
    assert 1 < learner.return_scale < 100
    learner.return_scale = 100
    learner.collect_rollout(progress=0)
    assert learner.return_scale == 100


def test_update_policy_returns_one_loss_per_minibatch(settings, recurrent_agent):
    learner = create_cartpole_learner(recurrent_agent, settings)
    batch = learner.collect_rollout(progress=0).select(torch.arange(101))
    minibatch_count = 3  # 101 steps, with a batch size of 50
    assert len(learner.update_policy(batch, progress=0)) == minibatch_count * settings.epochs

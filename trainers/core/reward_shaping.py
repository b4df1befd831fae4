"""Game-specific reward shaping. It is kept here so that the learners stay game-independent."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Step
from rts_arena.agents.checkpoint import PolicyIOSpec
from rts_arena.game.interface import Interface, Reward
from rts_arena.game.layouts import KIND_ORDER, OVERVIEW_SCALES, Outcome, Overview, Scalar, Side
from rts_arena.game.rules import STATS
from rts_arena.game.scenarios import Scenario
from rts_arena.trainers.core.environment import Rewards, StepTypes, TrainingEnv
from rts_arena.trainers.settings import LearnerSettings

# There is no time penalty, because the fastest win is a risky rush with the first peasant.
DAMAGE_SHAPING_WEIGHTS = {"damage_done": 0.0002}
DIVERSITY_BONUS_FRACTION = 0.7
"""The diversity bonus decays to 0 over this fraction of the budget."""
UNIT_VALUE_SMOOTHING = 3000
"""Added to the total unit value, so that one early peasant is not a large advantage."""

# The `overview` observation counts a player's units by kind: first completed, then in progress.
_UNIT_STATS = STATS[np.tile(KIND_ORDER, 2)]
_UNIT_COSTS = _UNIT_STATS["gold"] + _UNIT_STATS["lumber"]
_COST_PER_OVERVIEW_UNIT = _UNIT_COSTS / OVERVIEW_SCALES[Overview.MINE :][: len(_UNIT_COSTS)]


def create_training_io_spec(
    scenario: Scenario, settings: LearnerSettings, fall_reward: float | None = None
) -> PolicyIOSpec:
    """Return a learner's observation, action set and training reward for `scenario`.

    The reward is the scenario's, with damage shaping if it only rewards the result and
    `settings.shaping` is set. In CartPole, `fall_reward` replaces the reward of a losing step.
    """
    reward = scenario.reward
    if scenario.is_cartpole:
        if fall_reward is not None:
            reward = Reward(weights=reward.weights | {"loss": fall_reward}, first_only=True)
    elif settings.shaping and reward.weights.keys() <= {"win", "loss"}:
        reward = Reward(weights=reward.weights | DAMAGE_SHAPING_WEIGHTS)
    observation_name = settings.get_observation_name(scenario.actions)
    interface = Interface.model_validate({"observation": observation_name, "reward": reward})
    return PolicyIOSpec.from_scenario(scenario, interface, settings.masks)


def compute_diversity_bonus(unit_counts: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return a bonus [steps, num_envs] for rare rows of `unit_counts` [steps, num_envs, kinds].

    A row's bonus is the negative log of its frequency, centered to a mean of 0.
    """
    mix_keys = unit_counts.astype(np.int64) @ 256 ** np.arange(unit_counts.shape[2])
    _, mix_indices, mix_counts = np.unique(mix_keys, return_inverse=True, return_counts=True)
    surprisal = -np.log(mix_counts[mix_indices])
    return np.array(surprisal - surprisal.mean(), np.float32)


def compute_unit_value_advantage(overviews: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the learner's lead in total unit cost, from -1 to 1, in `overviews` [..., columns]."""
    own_value, enemy_value = (
        overviews[..., first_column : first_column + len(_UNIT_COSTS)] @ _COST_PER_OVERVIEW_UNIT
        for first_column in (Overview.MINE, Overview.THEIRS)
    )
    total_value = own_value + enemy_value + UNIT_VALUE_SMOOTHING
    return np.array((own_value - enemy_value) / total_value, np.float32)


class TrainingEnvWrapper(TrainingEnv):
    """Forwards every call to `env`."""

    def __init__(self, env: TrainingEnv) -> None:
        self.env = env
        self.num_envs = env.num_envs

    def observe(self) -> Step:
        return self.env.observe()

    def step(self, actions: NDArray[np.int64]) -> tuple[Rewards, StepTypes]:
        return self.env.step(actions)

    def shape_rewards(self, rewards: Rewards, progress: float) -> Rewards:
        return self.env.shape_rewards(rewards, progress)


class TimeLimitAsDrawWrapper(TrainingEnvWrapper):
    """Converts truncation to a terminal draw, because matches score the time limit as a draw."""

    def step(self, actions: NDArray[np.int64]) -> tuple[Rewards, StepTypes]:
        rewards, step_types = self.env.step(actions)
        step_types[step_types == Outcome.OUT_OF_TIME.value] = Outcome.DRAWN.value
        return rewards, step_types


class DiversityBonusWrapper(TrainingEnvWrapper):
    """Rewards owning a mix of units that is rare in the rollout.

    A new build order wins only once it is played well. Without the bonus, the first build order
    that works displaces all others before the policy has learned them.
    """

    UNIT_COUNT_COLUMNS: ClassVar[dict[str, tuple[str, slice]]] = {
        "planes": ("scalars", slice(Scalar.MY_PEASANTS, Scalar.THEIR_PEASANTS)),
        "overview": ("overview", slice(Overview.MINE, Overview.MINE + Side.COMING_PEASANTS)),
    }
    """For each supported observation, the array and the columns with the learner's unit counts."""

    def __init__(
        self, env: TrainingEnv, observation_name: str, coefficient: float, discount: float
    ) -> None:
        """Each bonus is multiplied by 1 - `discount`, so `coefficient` is in units of return."""
        super().__init__(env)
        self._array_name, self._columns = self.UNIT_COUNT_COLUMNS[observation_name]
        self._coefficient = coefficient
        self._discount = discount
        self._unit_counts: list[NDArray[np.uint8]] = []

    def step(self, actions: NDArray[np.int64]) -> tuple[Rewards, StepTypes]:
        self._unit_counts.append(self.env.observe().observation[self._array_name][:, self._columns])
        return self.env.step(actions)

    def shape_rewards(self, rewards: Rewards, progress: float) -> Rewards:
        bonus = compute_diversity_bonus(np.stack(self._unit_counts))
        self._unit_counts.clear()
        decay = max(1 - progress / DIVERSITY_BONUS_FRACTION, 0)
        weight = self._coefficient * decay * (1 - self._discount)
        return self.env.shape_rewards(rewards, progress) + weight * bonus


class UnitValueBonusWrapper(TrainingEnvWrapper):
    """Potential-based shaping with the lead in unit cost. It needs the `overview` observation."""

    def __init__(self, env: TrainingEnv, coefficient: float) -> None:
        super().__init__(env)
        self._coefficient = coefficient
        self._potentials: list[NDArray[np.float32]] = []

    def step(self, actions: NDArray[np.int64]) -> tuple[Rewards, StepTypes]:
        self._potentials.append(self._compute_potential())
        return self.env.step(actions)

    def shape_rewards(self, rewards: Rewards, progress: float) -> Rewards:
        bonus = np.diff([*self._potentials, self._compute_potential()], axis=0)
        self._potentials.clear()
        return self.env.shape_rewards(rewards, progress) + self._coefficient * bonus

    def _compute_potential(self) -> NDArray[np.float32]:
        return compute_unit_value_advantage(self.env.observe().observation["overview"])

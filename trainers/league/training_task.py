"""A worker task that collects one rollout for a league learner and runs the PPO update on it.

Only weights and results are sent between processes. The environments and the optimizer state stay
in the worker's cache from one task to the next.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from rts_arena.agents.base import Agent
from rts_arena.agents.checkpoint import PolicyIOSpec, Weights
from rts_arena.agents.factory import WORKER, create_verified_agent
from rts_arena.agents.neural.agent import PolicyAgent
from rts_arena.agents.neural.frame_stack import FrameStackNetwork
from rts_arena.agents.neural.loading import resolve_device
from rts_arena.agents.spec import AgentSpec, CheckpointSpec
from rts_arena.common.closeable import Closeable
from rts_arena.game.interface import Interface
from rts_arena.game.scenarios import Scenario
from rts_arena.trainers.core.environment import OpponentWrapper
from rts_arena.trainers.core.opponents import OpponentFailedError, OpponentPool
from rts_arena.trainers.core.optimization import configure_torch, export_weights, import_weights
from rts_arena.trainers.core.soap_optimizer import Soap
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.ppo import PPOLearner, create_ppo_agent, wrap_environment
from rts_arena.workers.cache import get_worker_cache

LEAGUE_INTERFACE = Interface(observation="overview", actions="macro")

type LeagueAgent = PolicyAgent[FrameStackNetwork]


def create_league_agent(settings: LeagueSettings, scenario: Scenario) -> LeagueAgent:
    """Return a randomly initialized agent with the architecture that all learners share."""
    return create_ppo_agent(settings, PolicyIOSpec.from_scenario(scenario, LEAGUE_INTERFACE))


class TrainingResult(NamedTuple):
    weight_deltas: Weights
    """The weights after the update, minus the weights before it."""
    step_count: int
    points_by_opponent: dict[str, list[float]]
    """The learner's points (1, 0.5 or 0) in each game that ended during the rollout."""


class OpponentFailure(NamedTuple):
    """The result of a task that was aborted because an opponent failed."""

    opponent_name: str
    message: str


@dataclass(frozen=True, kw_only=True)
class TrainingTask:
    learner_name: str
    reset_count: int
    """How often the learner was reset to the initial policy. When it changes, the worker discards
    this learner's environments and optimizer state."""
    settings: LeagueSettings
    scenario: Scenario
    seed: int
    progress: float
    """From 0 to 1. It anneals the learning rate and the entropy coefficient."""
    opponent_names: list[str]
    """The opponents of the games that start during this task."""
    frozen_specs: dict[str, AgentSpec]
    """The opponents that are frozen players, by name."""
    learner_weights: dict[str, Weights]
    """The current weights of this learner and of the opponents that are learners, by name."""

    def __call__(self) -> TrainingResult | OpponentFailure:
        cache = get_worker_cache()
        try:
            worker = cache.get_or_create(
                self.learner_name, self.reset_count, lambda: LearnerWorker(self)
            )
            return worker.run_iteration(self)
        except OpponentFailedError as error:
            cache.evict_entry(self.learner_name)
            return OpponentFailure(error.opponent_name, str(error))


class LearnerWorker(Closeable):
    """One learner's environments, opponents and optimizer in one worker."""

    def __init__(self, task: TrainingTask) -> None:
        configure_torch(task.seed, thread_count=1)
        self._learner_agents: dict[str, LeagueAgent] = {}
        # Only checkpoints are numerous and cheap to reload, so other opponents stay loaded.
        self._persistent_opponents: set[str] = set()
        self._opponent_pool = OpponentPool(
            task.opponent_names,
            self._create_opponent,
            keep_loaded=self._persistent_opponents.__contains__,
            on_results=lambda name, points: self._points_by_opponent[name].extend(points),
        )
        self._load_task(task)
        self._agent = self._learner_agents[task.learner_name]
        self.env = OpponentWrapper(
            task.scenario,
            task.seed,
            self._agent,
            self._opponent_pool,
            num_envs=task.settings.games,
            autoreset=True,
        )
        policy = self._agent.network
        self._ppo = PPOLearner(
            task.settings, policy, Soap(policy), wrap_environment(self.env, task.settings)
        )

    def run_iteration(self, task: TrainingTask) -> TrainingResult:
        """Collect one rollout with the weights and opponents of `task`, and update the policy."""
        self._load_task(task)
        # All workers must learn values on the same scale, so discard the previous rollout's scale.
        self._ppo.return_scale = 1.0
        rollout = self._ppo.collect_rollout(task.progress)
        self._ppo.update_policy(rollout, task.progress)
        old_weights = task.learner_weights[task.learner_name]
        weight_deltas = {
            name: array - old_weights[name] for name, array in export_weights(self._agent).items()
        }
        return TrainingResult(weight_deltas, len(rollout.actions), dict(self._points_by_opponent))

    def close(self) -> None:
        self.env.close()

    def _load_task(self, task: TrainingTask) -> None:
        self._task, self._opponent_pool.names = task, task.opponent_names
        self._points_by_opponent: dict[str, list[float]] = defaultdict(list)
        self._persistent_opponents.update(
            name for name, spec in task.frozen_specs.items() if not isinstance(spec, CheckpointSpec)
        )
        for name, weights in task.learner_weights.items():
            if name not in self._learner_agents:
                self._learner_agents[name] = create_league_agent(task.settings, task.scenario)
                self._learner_agents[name].network.to(resolve_device(task.settings.device))
            import_weights(self._learner_agents[name], weights)

    def _create_opponent(self, name: str) -> Agent:
        if name in self._learner_agents:
            return self._learner_agents[name].clone()
        return create_verified_agent(self._task.frozen_specs[name], self._task.scenario, WORKER)

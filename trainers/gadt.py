"""The Genetic Algorithm Decision Transformer (GADT), which trains on its own best games.

It comes from the thesis "Mastering DeepRTS with Transformers" (Eike and Alves, 2023). Each
generation plays a batch of games, adds the best of them to the training set, and trains on that.

The thesis keeps a pool of the highest-return games of all generations (`--selection pool`). Those
are mostly games with favorable random events. By default, this learner instead plays groups of
games that share a seed and keeps the best game of each group, so that only the policy's actions
decide the selection.
"""

import logging
from collections import deque
from contextlib import closing
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rts_arena.agents.neural.transformer_agent import TransformerAgent
from rts_arena.trainers import sequence_training
from rts_arena.trainers.core.environment import OpponentWrapper
from rts_arena.trainers.core.opponents import create_opponent_pool
from rts_arena.trainers.core.reward_shaping import create_training_io_spec
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.sequence_training import SequenceLearner, SequenceSettings, TrajectoryBatch
from rts_arena.trainers.settings import CaseInsensitive, Presets

# Algorithm 4 and table A.6 of the thesis: 300 games per generation, and a pool of 100.
THESIS_PRESET = sequence_training.THESIS_PRESET | {
    "selection": "pool",
    "groups": 100,
    "group_size": 3,
    "epochs": 50,
    "target_return": 10_000,
    "temperature": 0,
    "epsilon": 0.001,
    "exploration": 1 / 3,
}
POOL_SHRINK_FACTOR = 3 / 4
EPSILON_DECAY = 0.999

_MEMORY_WARNING_BYTES = 2 * 10**9
# Keys in `TrainingRun.algorithm_state`; stored in resume files.
_MEAN_GAME_LENGTH_KEY = "game_length"
_POOL_SIZE_KEY = "pool_size"

_logger = logging.getLogger(__name__)


class Settings(SequenceSettings):
    selection: Annotated[Literal["groups", "overall", "pool"], CaseInsensitive] = Field(
        default="groups",
        description="Games to train on. groups: the best of each group that shares a seed. "
        "overall: the best of a generation, each with its own seed. "
        "pool: the best of all generations, in the shrinking pool of Eike and Alves (2023).",
    )
    groups: int = Field(default=64, ge=1, le=4096, description="Games selected per generation.")
    group_size: int = Field(default=8, ge=2, le=256, description="Games played per selected game.")
    pool_generations: int = Field(
        default=2, ge=1, le=1000, description="Generations whose selected games are trained on."
    )
    epochs: float = Field(
        default=1.0, gt=0, description="Passes over the training set per generation."
    )
    temperature: float = Field(
        default=1, ge=0, description="Softmax temperature while collecting games."
    )
    epsilon: float = Field(
        default=0.01, ge=0, le=1, description="Exploration rate while collecting games."
    )
    exploration: float = Field(
        default=0,
        ge=0,
        le=1,
        description="Exploration fraction: the part of the budget in which each generation "
        "starts with a higher epsilon.",
    )

    @classmethod
    def get_presets(cls, scenario_name: str) -> Presets:
        return {"tuned": {}, "thesis": THESIS_PRESET}


def select_best_per_group(returns: NDArray[np.float32], group_size: int) -> NDArray[np.int64]:
    """Return the index of the best game in each group of `returns` [groups * group_size].

    A group whose returns are all equal is skipped. Imitating an arbitrary game would reinforce
    random behavior, and end exploration before any reward is found.
    """
    groups = returns.reshape(-1, group_size)
    best_indices = groups.argmax(axis=1) + group_size * np.arange(len(groups))
    return np.array(best_indices[np.ptp(groups, axis=1) > 0], np.int64)


def select_best_overall(returns: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """Return the indices of the `count` highest `returns`, best first. Ties favor lower indices."""
    return np.argsort(-returns, kind="stable")[:count]


def merge_into_pool(
    pool: TrajectoryBatch | None, generation: TrajectoryBatch, pool_size: int
) -> tuple[TrajectoryBatch, int]:
    """Return the best `pool_size` games of `pool` and `generation`, and the new pool size.

    As in the thesis, the pool shrinks if no game of `generation` is among the best. `pool` is None
    for the first generation.
    """
    candidates = TrajectoryBatch.concatenate([pool, generation] if pool else [generation])
    best_indices = select_best_overall(candidates.episode_returns, pool_size)
    if pool and best_indices.max() < len(pool.episode_returns):
        pool_size = int(pool_size * POOL_SHRINK_FACTOR)
    game_indices = np.cumsum(candidates.step_indices == 0) - 1
    return candidates.select(np.isin(game_indices, best_indices[:pool_size])), pool_size


def compute_epsilons(
    settings: Settings, run: TrainingRun, game_indices: NDArray[np.int64], step_index: int
) -> NDArray[np.float64]:
    """Return the exploration rate [games, 1] of each game at `step_index`.

    The thesis plays a generation's games in sequence, and decays epsilon at every step. This
    learner plays them in parallel. To get a similar schedule, it assumes that game `i` starts after
    `i` games of the previous generation's mean length.
    """
    if not settings.exploration:
        return np.full((len(game_indices), 1), settings.epsilon)
    if _MEAN_GAME_LENGTH_KEY not in run.algorithm_state:  # The first generation acts at random.
        return np.ones((len(game_indices), 1))
    mean_game_length = run.algorithm_state[_MEAN_GAME_LENGTH_KEY]
    preceding_steps = game_indices[:, None] * mean_game_length + step_index
    epsilons = (1 - run.budget.progress / settings.exploration) * EPSILON_DECAY**preceding_steps
    return np.array(np.maximum(epsilons, settings.epsilon))


def collect_generation(
    settings: Settings, run: TrainingRun, env: OpponentWrapper, agent: TransformerAgent
) -> TrajectoryBatch | None:
    """Play one game in each environment, and return the selected games, or None if interrupted."""
    is_grouped = settings.selection == "groups"
    env.reset(group_size=settings.group_size if is_grouped else 1)
    returns = np.zeros(env.num_envs, np.float32)
    previous_actions = np.full(env.num_envs, agent.io_spec.action_spec.noop_action)
    history: list[tuple[NDArray[np.int64], TrajectoryBatch]] = []
    while len(game_indices := env.active_game_indices):
        if run.is_interrupted:
            return None
        step = env.observe()
        step_indices = step.numbers  # Each game's step index, from 0.
        epsilons = compute_epsilons(settings, run, game_indices, step_index=len(history))
        actions, _, observations = agent.select_actions(step, epsilons)
        transitions = TrajectoryBatch(
            previous_actions=previous_actions[game_indices],
            returns_to_go=-returns[game_indices],  # The game's return is added once it is known.
            observations=observations,
            step_indices=step_indices,
            action_masks=agent.io_spec.get_action_mask(step.masks),
            actions=actions,
        )
        history.append((game_indices, transitions))
        rewards, _ = env.step(actions)
        returns[game_indices] += rewards
        previous_actions[game_indices] = actions
        run.record_steps(len(game_indices))
    # Short games end first, so recording each return as its game ends would bias the mean return.
    run.record_returns(returns)
    step_count = sum(len(game_indices) for game_indices, _ in history)
    run.algorithm_state[_MEAN_GAME_LENGTH_KEY] = step_count / env.num_envs

    is_selected = np.zeros(env.num_envs, np.bool_)
    if is_grouped:
        is_selected[select_best_per_group(returns, settings.group_size)] = True
    else:
        is_selected[select_best_overall(returns, count=settings.groups)] = True
    return _assemble_games(history, is_selected, returns)


def _assemble_games(
    history: list[tuple[NDArray[np.int64], TrajectoryBatch]],
    is_selected: NDArray[np.bool_],
    returns: NDArray[np.float32],
) -> TrajectoryBatch:
    """Return the selected games of `history`, with each game's steps consecutive.

    Args:
        history: For each step, the indices of the running games and their transitions.
        is_selected: [num_envs], true for the games to keep.
        returns: [num_envs], each game's return.
    """
    game_indices = np.concatenate([indices[is_selected[indices]] for indices, _ in history])
    steps = TrajectoryBatch.concatenate(
        [transitions.select(is_selected[indices]) for indices, transitions in history]
    )
    steps = steps._replace(returns_to_go=steps.returns_to_go + returns[game_indices])
    return steps.select(game_indices.argsort(kind="stable"))


def train(settings: Settings, run: TrainingRun) -> None:
    learner = SequenceLearner(settings, run, create_training_io_spec(run.scenario, settings))
    agent = learner.agent
    initial_checkpoint = settings.start
    has_random_weights = run.steps == 0 and not initial_checkpoint
    if settings.temperature and has_random_weights:
        # Start from a uniform policy. Random output weights favor some actions, and exploration
        # with that bias may never reach a reward.
        agent.network.zero_output_layer()
    collection_agent, self_play_agent = agent.clone(), agent.clone()
    recent_generations: deque[TrajectoryBatch] = deque(maxlen=settings.pool_generations)
    training_set: TrajectoryBatch | None = None

    num_envs = settings.groups * settings.group_size
    max_bytes = num_envs * run.scenario.max_steps * agent.network.encoder.encoded_size
    if max_bytes > _MEMORY_WARNING_BYTES:
        _logger.warning(
            "A generation may need %.0f GB of memory; lower --groups to reduce it.", max_bytes / 1e9
        )
    opponents = create_opponent_pool(settings, run.scenario, run.seed, lambda: self_play_agent)
    env = OpponentWrapper(run.scenario, run.seed, collection_agent, opponents, num_envs)
    with closing(env):
        while not run.is_finished:
            self_play_agent.spec = agent.spec
            collection_agent.spec = agent.spec.model_copy(
                update={"temperature": settings.temperature}
            )
            generation = collect_generation(settings, run, env, collection_agent)
            if generation is None or not generation.step_count:
                run.save_if_due()
                continue
            if settings.selection == "pool":
                is_first_generation = training_set is None
                pool_size = int(run.algorithm_state.get(_POOL_SIZE_KEY, settings.groups))
                training_set, pool_size = merge_into_pool(training_set, generation, pool_size)
                run.algorithm_state[_POOL_SIZE_KEY] = pool_size
                if pool_size < 2 and not is_first_generation:
                    _logger.info("The pool has fewer than two games, so training ends.")
                    return
            else:
                recent_generations.append(generation)
                training_set = TrajectoryBatch.concatenate(recent_generations)
            learner.set_target_return(training_set.episode_returns)

            # `is_interrupted` ignores the step budget, so the last generation is trained on too.
            remaining_steps = settings.epochs * training_set.step_count
            while remaining_steps > 0 and not run.is_interrupted:
                remaining_steps -= learner.update_network(training_set)
                run.log_metrics()
                run.save_if_due()

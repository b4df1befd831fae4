"""Behavior cloning of a league's initial policy, from teacher agents and recorded datasets."""

import math
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from rts_arena.agents.factory import create_agent
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import derive_seed
from rts_arena.league.agent_resolution import resolve_agent_spec
from rts_arena.rpc.address import redact_token
from rts_arena.trainers.core.optimization import apply_gradients
from rts_arena.trainers.data.dataset import Dataset
from rts_arena.trainers.data.episodes import Episode
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.league.training_task import LEAGUE_INTERFACE, LeagueAgent
from rts_arena.trainers.settings import split_names
from rts_arena.workers.pool import WorkerPool

MAX_STEPS = 4_000_000
"""The limit on the steps in the teachers' games, and separately on those in the datasets."""
EPOCH_COUNT = 12
MAX_UPDATES = 6000
BATCH_SIZE = 512
LEARNING_RATE = 3e-3
LABEL_SMOOTHING = 0.003
"""Keeps some probability on actions that no teacher takes, so that PPO can explore them."""
VALUE_LOSS_COEFFICIENT = 0.02
"""Small, because all steps of a game share one outcome and the value head would overfit."""


class Demonstrations(NamedTuple):
    """Supervised training data, with one row per step."""

    frame_stacks: Tensor
    """[steps, frames, encoded_size]."""
    action_masks: Tensor
    """[steps, actions]."""
    actions: Tensor
    """[steps]."""
    returns: Tensor
    """[steps]: the discounted outcome of the step's game."""

    @classmethod
    def from_episode(cls, episode: Episode, settings: LeagueSettings, agent: LeagueAgent) -> Self:
        frames = agent.network.encoder.encode(episode.observations, episode.masks)
        step_indices, frame_count = np.arange(len(episode.actions)), settings.window
        # The first frame is repeated to fill the stacks of the first steps.
        frame_indices = (step_indices[:, None] + np.arange(1 - frame_count, 1)).clip(0)
        returns = episode.rewards.sum() * settings.discount ** step_indices[::-1]
        action_masks = episode.masks[:-1]
        actions = episode.get_effective_actions(action_masks)
        arrays = frames[frame_indices], action_masks, actions, returns.astype(np.float32)
        return cls._make(map(torch.from_numpy, arrays))


def compute_cloning_loss(log_probs: Tensor, action_masks: Tensor, actions: Tensor) -> Tensor:
    """Return the mean cross-entropy, with `LABEL_SMOOTHING` spread over the legal actions.

    Args:
        log_probs: [batch, actions].
        action_masks: [batch, actions], true for legal actions.
        actions: [batch], the teachers' actions.
    """
    teacher_log_probs = log_probs.gather(1, actions[:, None])[:, 0]
    mean_legal_log_probs = (log_probs * action_masks).sum(dim=1) / action_masks.sum(dim=1)
    return -torch.lerp(teacher_log_probs, mean_legal_log_probs, LABEL_SMOOTHING).mean()


def clone_behavior(
    settings: LeagueSettings, scenario: Scenario, agent: LeagueAgent, worker_pool: WorkerPool
) -> None:
    """Fit the policy and the value head of `agent` to the teachers' games and the datasets."""
    demonstrations = _collect_demonstrations(settings, scenario, agent, worker_pool)
    step_count = len(demonstrations.actions)
    optimizer = torch.optim.Adam(agent.network.parameters(), fused=True)
    update_count = min(math.ceil(EPOCH_COUNT * step_count / BATCH_SIZE), MAX_UPDATES)
    for update_index in range(update_count):
        indices = torch.randint(step_count, (BATCH_SIZE,))
        batch = Demonstrations._make(tensor.index_select(0, indices) for tensor in demonstrations)
        distribution, values = agent.network.evaluate_frame_stacks(
            batch.frame_stacks, batch.action_masks
        )
        policy_loss = compute_cloning_loss(
            distribution.log_probs, batch.action_masks, batch.actions
        )
        loss = policy_loss + VALUE_LOSS_COEFFICIENT * (values - batch.returns).square().mean()
        learning_rate = LEARNING_RATE * (1 - update_index / update_count)
        apply_gradients(optimizer, loss, learning_rate, settings.max_gradient)


def _collect_demonstrations(
    settings: LeagueSettings, scenario: Scenario, agent: LeagueAgent, worker_pool: WorkerPool
) -> Demonstrations:
    teachers = split_names(settings.teachers)
    dataset_paths = [Path(name).expanduser() for name in split_names(settings.datasets)]
    if not teachers and not dataset_paths:
        raise UserError("the initial policy has no source; set --teachers, --datasets or --start")
    for teacher in teachers:
        _validate_teacher(teacher, scenario)
    with attribute_errors_to("datasets"):
        episodes = _load_demonstrations(dataset_paths, settings, agent)
    with tempfile.TemporaryDirectory() as directory:
        recording_paths = [Path(directory, f"{index}.npz") for index in range(len(teachers))]
        for index, (path, opponent) in enumerate(zip(recording_paths, teachers, strict=True)):
            record_dataset(
                teachers,
                path,
                scenario,
                game_count=max(settings.teacher_games // len(teachers), len(teachers)),
                seed=derive_seed("teachers", settings.seed, index),
                opponent=opponent,
                worker_pool=worker_pool,
            )
        episodes += _load_demonstrations(recording_paths, settings, agent)
    return Demonstrations._make(map(torch.cat, zip(*episodes, strict=True)))


def _validate_teacher(name: str, scenario: Scenario) -> None:
    with (
        attribute_errors_to("teachers", name),
        closing(create_agent(resolve_agent_spec(name, scenario))) as teacher,
    ):
        action_set = scenario.resolve_interface(teacher.interface(scenario)).actions
        if action_set != LEAGUE_INTERFACE.actions:
            raise UserError(
                f"teacher {redact_token(name)} uses the {action_set} action set, expected macro"
            )


def _load_demonstrations(
    paths: Iterable[Path], settings: LeagueSettings, agent: LeagueAgent
) -> list[Demonstrations]:
    """Return one item per episode in the datasets at `paths`."""
    demonstrations: list[Demonstrations] = []
    step_count = 0
    for path in paths:
        with Dataset(path) as dataset:
            observation, action_set = dataset.header.observation, dataset.header.actions
            if (observation, action_set) != (
                LEAGUE_INTERFACE.observation,
                LEAGUE_INTERFACE.actions,
            ):
                raise UserError(
                    f"{path} has the {observation} observation and {action_set} actions; "
                    "behavior cloning requires overview and macro"
                )
            step_count += int(dataset.games["steps"].sum())
            if step_count > MAX_STEPS:
                raise UserError(
                    f"behavior cloning is limited to {MAX_STEPS:,} steps, got {step_count:,}; "
                    "use fewer games"
                )
            demonstrations += (
                Demonstrations.from_episode(episode, settings, agent) for episode in dataset
            )
    return demonstrations

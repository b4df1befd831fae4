"""The Decision Transformer (Chen et al., 2021), trained offline on a dataset.

The `thesis` preset has the settings of "Mastering DeepRTS with Transformers" (Eike and Alves,
2023).
"""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from rts_arena.agents.checkpoint import PolicyIOSpec
from rts_arena.agents.neural.policy import Network
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.interface import ACTION_SPECS, Interface
from rts_arena.game.scenarios import Scenario, load_scenario
from rts_arena.trainers.core.environment import OpponentWrapper
from rts_arena.trainers.core.metrics import RETURN_WINDOW_GAMES
from rts_arena.trainers.core.opponents import create_opponent_pool
from rts_arena.trainers.core.run import TrainingRun
from rts_arena.trainers.data.dataset import Dataset
from rts_arena.trainers.data.episodes import Episode
from rts_arena.trainers.sequence_training import (
    THESIS_PRESET,
    SequenceLearner,
    SequenceSettings,
    TrajectoryBatch,
)
from rts_arena.trainers.settings import Presets, ScenarioName

EVALUATION_COUNT = 10
EVALUATION_GAME_COUNT = RETURN_WINDOW_GAMES // 4


class Settings(SequenceSettings):
    scenario: ScenarioName = ""
    dataset: str = Field(
        default="", description="A dataset from `rts record`. It determines the scenario."
    )
    pool_megabytes: float = Field(
        default=300, gt=0, description="Memory limit for the loaded part of the dataset."
    )

    @classmethod
    def get_presets(cls, scenario_name: str) -> Presets:
        return {"tuned": {}, "thesis": THESIS_PRESET | {"target_return": 10}}

    @attribute_errors_to("dataset")
    def open_dataset(self) -> Dataset:
        if not self.dataset:
            raise UserError("dt needs --dataset FILE; create one with `rts record`")
        return Dataset(Path(self.dataset).expanduser())

    def get_resume_identity(self) -> dict[str, Any]:
        with self.open_dataset() as dataset:
            return super().get_resume_identity() | {"dataset": dataset.checksum}

    def load_scenario(self) -> Scenario:
        with self.open_dataset() as dataset:
            recorded_scenario = dataset.scenario
        if load_scenario(self.scenario or recorded_scenario, self.map) != recorded_scenario:
            raise UserError(
                f"{self.dataset} was recorded in {recorded_scenario.name}; "
                "omit --scenario and --map"
            )
        return recorded_scenario


def build_trajectory(episode: Episode, network: Network) -> TrajectoryBatch:
    """Return `episode`, without its final observation, encoded for `network`."""
    observations = {name: array[:-1] for name, array in episode.observations.items()}
    masks = episode.masks[:-1]
    action_masks = network.io_spec.get_action_mask(masks)
    actions = episode.get_effective_actions(action_masks)
    return TrajectoryBatch(
        previous_actions=np.concatenate([[network.io_spec.action_spec.noop_action], actions[:-1]]),
        returns_to_go=episode.rewards[::-1].cumsum()[::-1].astype(np.float32),
        observations=network.encoder.encode(observations, masks),
        step_indices=np.arange(len(actions), dtype=np.int32),
        action_masks=action_masks,
        actions=actions,
    )


def iterate_chunks(
    dataset: Dataset, network: Network, max_bytes: float, rng: np.random.Generator
) -> Iterator[TrajectoryBatch]:
    """Yield chunks of `dataset` forever. A chunk is random blocks with about `max_bytes` in total.

    Every block is used before any block repeats. A dataset within `max_bytes` is read only once.
    """
    pending_blocks: deque[int] = deque()
    while True:
        blocks: list[TrajectoryBatch] = []
        remaining_bytes = max_bytes
        while remaining_bytes > 0 and len(blocks) < dataset.block_count:
            pending_blocks = pending_blocks or deque(rng.permutation(dataset.block_count).tolist())
            episodes = dataset.read_block(pending_blocks.popleft())
            blocks.append(
                TrajectoryBatch.concatenate(
                    [build_trajectory(episode, network) for episode in episodes]
                )
            )
            remaining_bytes -= blocks[-1].observations.nbytes
        chunk = TrajectoryBatch.concatenate(blocks)
        is_whole_dataset = len(blocks) == dataset.block_count
        del blocks
        yield chunk
        while is_whole_dataset:
            yield chunk


def _create_io_spec(settings: Settings, scenario: Scenario, dataset: Dataset) -> PolicyIOSpec:
    header = dataset.header
    if not ACTION_SPECS[header.actions].is_discrete:
        raise UserError(f"{settings.dataset} holds {header.actions}, but dt needs discrete actions")
    expected_observation = settings.get_observation_name(header.actions)
    if header.observation != expected_observation:
        raise UserError(
            f"{settings.dataset} holds the {header.observation} observation, but these settings "
            f"need {expected_observation}; record it with --observation {expected_observation}"
        )
    interface = Interface(observation=header.observation, actions=header.actions)
    return PolicyIOSpec.from_scenario(scenario, interface, settings.masks)


def train(settings: Settings, run: TrainingRun) -> None:
    with settings.open_dataset() as dataset:
        learner = SequenceLearner(settings, run, _create_io_spec(settings, run.scenario, dataset))
        learner.set_target_return(dataset.returns)
        agent = learner.agent
        max_chunk_bytes = settings.pool_megabytes * 1e6
        chunks = iterate_chunks(dataset, agent.network, max_chunk_bytes, run.rng)

        opponents = create_opponent_pool(settings, run.scenario, run.seed, agent.clone)
        env = OpponentWrapper(run.scenario, run.seed, agent, opponents, EVALUATION_GAME_COUNT)
        with closing(env):
            evaluation_count = 0
            while not run.is_finished:
                chunk = next(chunks)
                remaining_steps = chunk.step_count
                while remaining_steps > 0 and not run.is_finished:
                    step_count = learner.update_network(chunk)
                    remaining_steps -= step_count
                    run.record_steps(step_count)
                    due_count = int(run.budget.progress * EVALUATION_COUNT)
                    if due_count > evaluation_count:
                        evaluation_count = due_count
                        # Repeat the returns to fill the logger's moving average, so that it
                        # reports only this evaluation.
                        repeat_count = RETURN_WINDOW_GAMES // EVALUATION_GAME_COUNT
                        run.record_returns(env.evaluate_policy_returns() * repeat_count)
                    run.save_if_due()
                del chunk

"""Recording a dataset. The games are played as matches, so any kind of agent can be recorded."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rts_arena.agents.base import Agent
from rts_arena.agents.factory import WORKER, create_agent
from rts_arena.agents.spec import AgentSpec
from rts_arena.arena.match import play_match
from rts_arena.arena.runner.schedule import DEFAULT_CONCURRENT, MAX_GAMES
from rts_arena.common.errors import UserError, prefix_error
from rts_arena.game.layouts import CLASSIC_CHANNEL_COUNT
from rts_arena.game.scenarios import Scenario, load_scenario
from rts_arena.game.seeds import derive_seed
from rts_arena.league.agent_resolution import resolve_agent_spec
from rts_arena.rpc.address import redact_token
from rts_arena.trainers.data.dataset import write_dataset
from rts_arena.trainers.data.episode_recorder import EpisodeRecorder
from rts_arena.trainers.data.episodes import DatasetHeader, Episode, create_header
from rts_arena.workers.pool import Task, WorkerPool

_MAX_TASK_BYTES = 400_000_000
"""The limit on the estimated worst-case memory of one task's episodes."""
_MIN_STEP_BYTES = 1000


@dataclass(frozen=True)
class NamedAgent:
    """A display name, with either a running agent or the spec from which a worker creates it."""

    name: str
    source: Agent | AgentSpec

    def get_agent(self) -> Agent:
        if isinstance(self.source, AgentSpec):
            return create_agent(self.source, WORKER)
        return self.source


@dataclass(frozen=True)
class RecordingTask:
    """Plays `game_count` games, and returns the episodes of the first of `players`."""

    scenario: Scenario
    header: DatasetHeader
    agent_index: int
    """The recorded agent's index in `header.agents`."""
    players: list[NamedAgent]
    game_count: int
    seed: int

    def __call__(self) -> list[Episode]:
        episodes: list[Episode] = []
        result = play_match(
            [player.get_agent() for player in self.players],
            self.scenario,
            games=self.game_count,
            seed=self.seed,
            watch=partial(EpisodeRecorder, self.header, self.agent_index, episodes.append),
        )
        for player, standing in zip(self.players, result.standings, strict=True):
            if standing.forfeits:
                raise UserError(
                    f"{player.name} forfeited, so no dataset was saved. {standing.fault}",
                    value=player.name,
                )
        return episodes


def allocate_games(weights: Sequence[float], game_count: int) -> list[int]:
    """Split `game_count` into integer counts proportional to `weights`.

    Raises:
        UserError: If a weight is negative, or the sum of `weights` is zero or not finite.
    """
    total_weight = sum(weights)
    if any(weight < 0 for weight in weights) or not 0 < total_weight < math.inf:
        raise UserError(f"weights must be non-negative with a finite, positive sum, got {weights}")
    cumulative_counts = np.round(np.cumsum(np.divide(weights, total_weight)) * game_count)
    return [int(count) for count in np.diff(cumulative_counts, prepend=0)]


def record_dataset(
    agents: Sequence[str],
    output_path: str | Path,
    scenario: str | Scenario = "duel",
    *,
    game_count: int = 1000,
    weights: Sequence[float] | None = None,
    seed: int = 0,
    opponent: str | None = None,
    observation: str | None = None,
    worker_pool: WorkerPool | None = None,
    on_progress: Callable[[int], None] = lambda recorded_count: None,
) -> None:
    """Record `game_count` games in total. Agents rotate through the seats (player slots).

    Args:
        agents: The names of the agents to record.
        output_path: The `.npz` file to write.
        weights: Each agent's relative number of games. Equal by default.
        opponent: The agent in the other seats. Defaults to the scenario's.
        observation: The observation to record. Defaults to that of the agents' action set.
        worker_pool: Used if all agents are built in or checkpoints. Defaults to a new local pool.
        on_progress: Called with the number of episodes written so far.
    """
    scenario = load_scenario(scenario)
    opponent_names = scenario.list_opponent_names(opponent)
    scenario = scenario.for_agent_count(len(opponent_names) + 1).for_training()
    game_counts = _allocate_agent_games(agents, weights, game_count)
    names = [*agents, *opponent_names]
    specs = [resolve_agent_spec(name, scenario) for name in names]
    with ExitStack() as stack:
        worker_pool = worker_pool or stack.enter_context(WorkerPool())
        sources: Sequence[Agent | AgentSpec]
        run_tasks: Callable[[Iterable[Task]], Iterator[Any]]
        max_step_count = game_count * scenario.max_steps
        if all(spec.is_portable for spec in specs) and worker_pool.should_parallelize(
            max_step_count
        ):
            sources = [spec.embed_checkpoint() for spec in specs]
            run_tasks = worker_pool.run_tasks_in_order
        else:  # Each agent is started once, and serves all tasks.
            sources = [stack.enter_context(closing(create_agent(spec))) for spec in specs]
            run_tasks = partial(map, operator.call)
        players = list(map(NamedAgent, map(redact_token, names), sources, strict=True))
        recorded_players, opponents = players[: len(agents)], players[len(agents) :]
        # Run this as a task, so that a parallel recording imports torch only in the workers.
        [action_sets] = run_tasks([partial(_get_action_sets, recorded_players, scenario)])
        recorded_names = [player.name for player in recorded_players]
        header = create_header(scenario, action_sets, recorded_names, observation)
        writer = stack.enter_context(write_dataset(Path(output_path).expanduser(), header))
        games_per_task = _compute_games_per_task(scenario, header)
        tasks = (
            RecordingTask(
                scenario,
                header,
                agent_index,
                [recorded_players[agent_index], *opponents],
                min(games_per_task, agent_game_count - first_game),
                # The label "recording" makes these seeds differ from those of matches.
                derive_seed("recording", seed, agent_index, first_game),
            )
            for agent_index, agent_game_count in enumerate(game_counts)
            for first_game in range(0, agent_game_count, games_per_task)
        )
        episodes = itertools.chain.from_iterable(run_tasks(tasks))
        for recorded_count, episode in enumerate(episodes, start=1):
            writer.add_episode(episode)
            on_progress(recorded_count)


def _allocate_agent_games(
    agents: Sequence[str], weights: Sequence[float] | None, game_count: int
) -> list[int]:
    """Validate the arguments, and return the number of games of each agent."""
    weights = [1] * len(agents) if weights is None else weights
    if len(weights) != len(agents):
        raise UserError(f"expected {len(agents)} weights, one per agent, got {len(weights)}")
    if not 1 <= game_count <= MAX_GAMES:
        raise UserError(f"games must be from 1 to {MAX_GAMES:,}, got {game_count}")
    game_counts = allocate_games(weights, game_count)
    for name, count, weight in zip(agents, game_counts, weights, strict=True):
        if weight and not count:
            raise UserError(
                f"{redact_token(name)} gets none of the {game_count} games at weight {weight:g}; "
                "increase --games"
            )
    return game_counts


def _compute_games_per_task(scenario: Scenario, header: DatasetHeader) -> int:
    """Return how many games fit in `_MAX_TASK_BYTES`, as a multiple of the number of seats."""
    tile_count = 0 if header.observation == "overview" else scenario.map.terrain.size
    step_bytes = max(tile_count * CLASSIC_CHANNEL_COUNT * np.float32().nbytes, _MIN_STEP_BYTES)
    max_games = min(_MAX_TASK_BYTES // (scenario.max_steps * step_bytes), DEFAULT_CONCURRENT // 2)
    return max(max_games // scenario.seats, 1) * scenario.seats


def _get_action_sets(players: Iterable[NamedAgent], scenario: Scenario) -> dict[str, str]:
    """Return the action set of each of `players`, by name."""
    action_sets = {}
    for player in players:
        try:
            interface = scenario.resolve_interface(player.get_agent().interface(scenario))
        except UserError as error:
            raise prefix_error(player.name, error) from error
        action_sets[player.name] = str(interface.actions)
    return action_sets

"""Matches and evaluations: many games between the same agents, with rotated seats."""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import numpy as np

from rts_arena.agents.base import Agent
from rts_arena.agents.factory import IN_PROCESS, SUBPROCESS, LaunchOptions, create_agent
from rts_arena.agents.time_control import Clock
from rts_arena.arena.game_observer import GameObserver, ObserverFactory, StartedGames
from rts_arena.arena.results import Evaluation, MatchResult
from rts_arena.arena.runner.loop import run_games
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import DEFAULT_CONCURRENT, MAX_CONCURRENT, MAX_GAMES, Schedule
from rts_arena.arena.runner.state import GameResults
from rts_arena.arena.sprt import SequentialTest, Sprt, validate_sprt_agent_count
from rts_arena.common.errors import UserError
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.interface import Observation, get_game_observation
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.scenarios import EngineName, Scenario, load_scenario
from rts_arena.league.agent_resolution import resolve_agent_spec, resolve_default_scenario
from rts_arena.rpc.address import redact_token

type AgentOrName = Agent | str | os.PathLike[str]


def play_match(
    agents: Sequence[AgentOrName],
    scenario: str | Scenario = "duel",
    *,
    games: int = 100,
    seed: int = 0,
    concurrent: int = DEFAULT_CONCURRENT,
    clock: Clock | None = None,
    in_process: bool = False,
    engine: EngineName = "arena",
    sprt: Sprt | None = None,
    on_progress: Callable[[int], None] | None = None,
    on_frame: Callable[[Observation], None] | None = None,
    watch: ObserverFactory | None = None,
) -> MatchResult:
    """Play a match, in rounds that share a seed and give each agent each seat (player slot) once.

    Args:
        agents: Agent names, files or addresses, which are started and closed here, or `Agent`
            objects. If their number equals `scenario.seats`, the scenario's built-in opponents
            also play. With any other number, the agents take all the seats.
        scenario: A scenario, or its name or file.
        games: The number of games.
        seed: The seed from which each round's seed is derived.
        concurrent: The maximum number of games that run at once. It does not affect the results.
        clock: The time control of agents in other processes.
        in_process: Whether to run bot files and checkpoints in this process, without time control.
        engine: "arena", or "deeprts" for the original engine.
        sprt: Settings of a sequential probability ratio test. The match stops at the pair of games
            that decides the test, and the result holds only the games up to that pair.
        on_progress: Called regularly with the number of finished games.
        on_frame: Called with the `units` observation of the first game, before each step and at
            the end.
        watch: An observer factory. It is called once with the environment that runs the games.
    """
    scenario = replace(load_scenario(scenario).for_agent_count(len(agents)), engine=engine)
    if not 1 <= games <= MAX_GAMES:
        raise UserError(f"games must be from 1 to {MAX_GAMES:,}, got {games}", value=games)
    if not 1 <= concurrent <= MAX_CONCURRENT:
        raise UserError(
            f"concurrent must be from 1 to {MAX_CONCURRENT:,}, got {concurrent}", value=concurrent
        )
    if sprt:
        validate_sprt_agent_count(len(agents))
    if on_frame and scenario.is_cartpole:
        raise UserError(f"only DeepRTS games can be rendered, got scenario {scenario.name}")

    observers = [watch] if watch else []
    if on_frame:
        observers.append(partial(_FirstGameObserver, on_frame))
    launch_options = IN_PROCESS if in_process else SUBPROCESS
    with ExitStack() as stack:
        participants = [
            _create_participant(agent, scenario, launch_options, clock, stack) for agent in agents
        ]
        result = MatchResult.allocate([participant.name for participant in participants], games)
        result.test = SequentialTest(sprt) if sprt else None
        batches = run_games(
            scenario,
            participants,
            Schedule([range(len(agents))], games, seed),
            max_concurrent=concurrent,
            observers=observers,
            synchronous=True,
        )
        _collect_results(stack.enter_context(closing(batches)), result, on_progress)
    for index, participant in enumerate(participants):
        if participant.first_fault:
            result.faults[index] = participant.first_fault
        if participant.is_withdrawn:
            result.withdrawn.add(index)
    if result.test and result.test.is_decided:
        return result.truncate_games(2 * result.test.pair_count)
    return result


def evaluate_agent(
    agent: AgentOrName,
    scenario: str | Scenario | None = None,
    *,
    episodes: int = 1000,
    seed: int = 0,
    opponent: str | None = None,
    concurrent: int = DEFAULT_CONCURRENT,
    clock: Clock | None = None,
    in_process: bool = False,
    engine: EngineName = "arena",
    on_progress: Callable[[int], None] | None = None,
    on_frame: Callable[[Observation], None] | None = None,
) -> Evaluation:
    """Measure the mean return, win rate and harvest of `agent` over `episodes` games.

    `scenario` defaults to the training scenario of a checkpoint, and otherwise to duel.
    `opponent` names the agent for the other seats. The other arguments are those of `play_match`.
    """
    if scenario is None:
        scenario = resolve_default_scenario(*([] if isinstance(agent, Agent) else [str(agent)]))
    scenario = load_scenario(scenario)
    match = play_match(
        [agent, *scenario.list_opponent_names(opponent)],
        scenario,
        games=episodes,
        seed=seed,
        concurrent=concurrent,
        clock=clock,
        in_process=in_process,
        engine=engine,
        on_progress=on_progress,
        on_frame=on_frame,
    )
    standing = match.standings[0]
    mean_return, standard_error = match.compute_mean_return()
    return Evaluation(
        agent=standing.name,
        scenario=scenario.name,
        seed=seed,
        episodes=episodes,
        mean_return=mean_return,
        stderr=standard_error,
        win_rate=standing.wins / episodes,
        gathered=float(match.gathered[:, 0].mean()),
        forfeits=standing.forfeits,
        fault=standing.fault,
        match=match,
    )


def _create_participant(
    agent: AgentOrName,
    scenario: Scenario,
    launch_options: LaunchOptions,
    clock: Clock | None,
    stack: ExitStack,
) -> Participant:
    """Wrap `agent`. An agent that is given by name is started here, and closed by `stack`."""
    if isinstance(agent, Agent):
        return Participant(type(agent).__name__, agent)
    if not isinstance(agent, str | os.PathLike):
        raise UserError(
            f"an agent must be a name or an Agent, got {agent!r}; wrap a Bot class in BotAgent",
            value=agent,
        )
    spec = resolve_agent_spec(str(agent), scenario)
    spec.check_compatibility(scenario)
    instance = stack.enter_context(closing(create_agent(spec, launch_options, clock)))
    return Participant(redact_token(str(agent)), instance)


def _collect_results(
    batches: Iterable[GameResults], result: MatchResult, on_progress: Callable[[int], None] | None
) -> None:
    """Copy `batches` into `result`, until they end or the sequential test is decided."""
    finished_count, start_time_s, sequential_test = 0, math.inf, result.test
    for batch in batches:
        if len(batch):
            finished_count += len(batch)
            start_time_s = min(start_time_s, float(batch.start_times_s.min()))
            _copy_columns(batch, result)
            if sequential_test:
                sequential_test.add_results(batch.game_numbers, batch.points[:, 0])
        if on_progress:
            on_progress(finished_count)
        if sequential_test and sequential_test.is_decided:
            break
    result.seconds = time.perf_counter() - start_time_s
    result.decision_count = int(result.steps.sum())


def _copy_columns(batch: GameResults, result: MatchResult) -> None:
    game_numbers = batch.game_numbers
    result.seats[game_numbers] = batch.seats
    result.outcomes[game_numbers] = batch.outcomes
    result.places[game_numbers] = batch.ranks
    result.endings[game_numbers] = batch.endings
    result.forfeited[game_numbers] = batch.forfeited
    result.connection_failed[game_numbers] = batch.connection_failed
    result.returns[game_numbers] = batch.returns
    result.gathered[game_numbers] = batch.gathered
    result.steps[game_numbers] = batch.seat_step_counts
    result.decision_times_s[game_numbers] = batch.decision_times_s


class _FirstGameObserver(GameObserver):
    """Passes each state of game number 0, which runs at game index 0, to `on_frame`."""

    def __init__(self, on_frame: Callable[[Observation], None], env: MultiAgentVectorEnv) -> None:
        self._on_frame = on_frame
        self._batch = env.game_batch
        self._is_running = False

    def on_games_started(self, games: StartedGames) -> None:
        if games.game_indices[0] == 0:
            self._is_running = games.game_numbers[0] == 0
            self.after_step(games.game_indices)

    def after_step(self, game_indices: Indices) -> None:
        if self._is_running and 0 in game_indices:
            observation = build_spectator_observation(self._batch, np.zeros(1, np.int64))
            self._on_frame(get_game_observation(observation, 0))

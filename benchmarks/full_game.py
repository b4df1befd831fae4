"""Throughput of the full game between scripted macro-action bots, excluding the bots' own time."""

import time
from collections.abc import Callable

import numpy as np
from cpu_affinity import pin_to_one_core

from rts_arena.agents import Step
from rts_arena.agents.scripted.macro_bots import MACRO_BOT_PARAMETERS, MacroBot
from rts_arena.game import Activity, Interface, Scenario, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import DecisionInput, SeatGroup

GAME_COUNT = 256
STEP_COUNT = 700
MIN_BUSY_UNITS = 40
BOT_NAMES = ("archer", "greedy", "turtle")
BUSY_ACTIVITIES = [Activity.WALKING, Activity.HARVESTING, Activity.COMBAT]


class _Timer:
    """Accumulates the duration of calls."""

    def __init__(self) -> None:
        self.elapsed_s = 0.0

    def time_call[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        start_time = time.perf_counter()
        result = function(*arguments)
        self.elapsed_s += time.perf_counter() - start_time
        return result


def _start_env(scenario: Scenario) -> MultiAgentVectorEnv:
    env = MultiAgentVectorEnv(scenario, GAME_COUNT)
    env.reset_games(env.game_indices, env.game_indices.astype(np.uint64))
    return env


def _create_bots(env: MultiAgentVectorEnv) -> list[MacroBot]:
    names = (BOT_NAMES[seat % len(BOT_NAMES)] for seat in range(env.scenario.seats))
    return [MacroBot(MACRO_BOT_PARAMETERS[name]) for name in names]


def _create_seat_groups(env: MultiAgentVectorEnv, observation: str) -> list[SeatGroup]:
    """Return a group for each seat, over all games."""
    controller = env.create_controller(Interface(observation=observation))
    return [
        SeatGroup(controller, env.game_indices, np.full(env.num_envs, seat))
        for seat in range(env.scenario.seats)
    ]


def _choose_actions(bot: MacroBot, decision: DecisionInput) -> np.ndarray:
    indices = np.arange(GAME_COUNT)
    # `indices` is a placeholder for the step numbers and the rewards.
    step = Step(
        ids=indices,
        seeds=indices.astype(np.uint64),
        numbers=indices,
        rewards=indices,
        masks=decision.action_masks,
        observation=decision.observation,
    )
    return bot.act(step)


@pin_to_one_core()
def measure_skirmish_step_rate(observation: str, fog: bool = False) -> float:
    """Return steps per second.

    A step is 11 ticks, plus the observations, action masks, actions and rewards of both seats.
    """
    env = _start_env(load_scenario("skirmish").with_fog(fog))
    timer, rng, bots = _Timer(), np.random.default_rng(0), _create_bots(env)
    groups = _create_seat_groups(env, observation)
    # The bots always read `overview`, which is computed outside the timer.
    bot_groups = _create_seat_groups(env, "overview")
    for _ in range(STEP_COUNT):
        overviews = [controller.observe(games, seats) for controller, games, seats in bot_groups]
        decisions = timer.time_call(env.begin_step, env.game_indices, groups)
        for bot, group, overview, decision in zip(bots, groups, overviews, decisions, strict=True):
            actions = _choose_actions(bot, DecisionInput(overview, decision.action_masks))
            timer.time_call(env.submit_actions, group, actions)
        results = timer.time_call(env.finish_step, env.game_indices, groups)
        ended_indices = np.flatnonzero(results[-1].outcomes)
        seeds = ended_indices.astype(np.uint64) + rng.integers(2**32, dtype=np.uint64)
        timer.time_call(env.reset_games, ended_indices, seeds)
    return STEP_COUNT * GAME_COUNT / timer.elapsed_s


@pin_to_one_core()
def measure_busy_tick_rate() -> float:
    """Return ticks per second for five players on a 32x32 map."""
    env = _start_env(load_scenario("ffa").with_seats(5))
    _measure_busy_steps(env)  # Warm-up: grows the batch's unit arrays to their final size.
    env.reset_games(env.game_indices, (env.game_indices + GAME_COUNT).astype(np.uint64))
    return _measure_busy_steps(env)


def _measure_busy_steps(env: MultiAgentVectorEnv) -> float:
    """Return ticks per second, timing only games with at least `MIN_BUSY_UNITS` busy units."""
    timer, batch, tick_count = _Timer(), env.game_batch, 0
    bots, groups = _create_bots(env), _create_seat_groups(env, "overview")
    for _ in range(500):
        units = batch.records["units"]
        is_used = np.arange(units.shape[1]) < batch.records["game"]["unit_count"][:, None]
        busy_counts = (is_used & np.isin(units["activity"], BUSY_ACTIVITIES)).sum(axis=1)
        timed_indices = np.flatnonzero(busy_counts >= MIN_BUSY_UNITS)
        other_indices = np.flatnonzero(busy_counts < MIN_BUSY_UNITS)
        initial_ticks = batch.ticks
        # Only the ticks are timed, so the observations and masks are computed separately.
        overviews = [controller.observe(games, seats) for controller, games, seats in groups]
        timer.time_call(env.begin_step, timed_indices)
        env.begin_step(other_indices)
        for bot, group, overview in zip(bots, groups, overviews, strict=True):
            masks = group.controller.get_action_masks(group.game_indices, group.seats)
            env.submit_actions(group, _choose_actions(bot, DecisionInput(overview, masks)))
        timer.time_call(env.finish_step, timed_indices)
        env.finish_step(other_indices)
        tick_count += int((batch.ticks - initial_ticks)[timed_indices].sum())
    return tick_count / timer.elapsed_s

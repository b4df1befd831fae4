"""`tactician`, a scripted agent for the full game that controls individual units.

It reconstructs each game from the observation and simulates it up to the tick at which its orders
take effect. In that state it runs a `MacroBot`, then overrides the orders of units in combat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Result, Start, Step
from rts_arena.agents.scripted.baselines import ScriptedAgent
from rts_arena.agents.scripted.macro_bots import MacroBot, MacroBotParameters
from rts_arena.game.interface import Interface, concatenate_padded
from rts_arena.game.layouts import ORDER_COLUMN_COUNT, UNIT_ROW_DTYPE, view_as_records
from rts_arena.game.rules import MAX_PLAYERS, NONE, STATS
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import generate_uint64

if TYPE_CHECKING:
    from rts_arena.game.stepping import ScenarioBatch

_MACRO_PARAMETERS = MacroBotParameters(
    target_peasants=23,
    peasants_before_barracks=6,
    target_town_halls=2,
    peasants_per_barracks=4,
    lumber_fraction=0.17,
    archer_fraction=1,
    soldier_ratio=0.9,
    min_attack_strength=5,
    attack_ratio=1,
    retreat_ratio=0.65,
    arm_peasants_ratio=0.3,
)

_HEALTH_OFFSET = 10**6  # Exceeds the damage that a unit can take in one step.


@dataclass
class _GameState:
    """The state of one game that an observation does not contain."""

    start: Start
    macro_state: NDArray[np.int32] | int = 0
    spawn_points: NDArray[np.int8] | None = None


class TacticianAgent(ScriptedAgent):
    def __init__(self) -> None:
        self._macro_bot = MacroBot(_MACRO_PARAMETERS)
        self._games: dict[int, _GameState] = {}

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation="units", actions="orders")

    def start(self, starts: Sequence[Start]) -> None:
        self._games.update((start.id, _GameState(start)) for start in starts)

    def finish(self, results: Sequence[Result]) -> None:
        for result in results:
            del self._games[result.id]

    def act(self, step: Step) -> NDArray[np.int32]:
        games = np.array([self._games[game_id] for game_id in step.ids.tolist()])
        scenario_ids = np.array([id(game.start.scenario) for game in games])
        groups = [scenario_ids == scenario_id for scenario_id in np.unique(scenario_ids)]
        orders = [self._plan_orders(step[group], games[group]) for group in groups]
        return concatenate_padded(orders, 0)[scenario_ids.argsort(kind="stable").argsort()]

    def _plan_orders(self, step: Step, games: Sequence[_GameState]) -> NDArray[np.int32]:
        """Return orders [games, max_orders, order_fields] for `games` that share one scenario."""
        # Numba is slow to import, and the other scripted agents do not need it.
        from rts_arena.game.macro.micro import MAX_ORDERS_PER_UNIT, plan_micro_orders
        from rts_arena.game.stepping import ScenarioBatch

        scenario, seats = games[0].start.scenario, np.array([game.start.seat for game in games])
        step_indices = step.numbers
        simulation_seeds = generate_uint64(step.seeds, step_indices)
        batch = ScenarioBatch.from_observation(scenario, step.observation, simulation_seeds)
        game_indices, spawn_points = batch.game_indices, batch.records["game"]["spawns"]
        for index, game in enumerate(games):
            if game.spawn_points is None:
                unit_table = step.observation["units"][index]
                game.spawn_points = _infer_spawn_points(unit_table, seats[index], scenario)
            spawn_points[index] = game.spawn_points
            batch.macro_states[index, seats[index]] = game.macro_state

        controller = batch.create_controller(self._macro_bot.interface(scenario))
        _advance_without_deaths(batch)
        predicted_step = replace(
            step,
            observation=controller.observe(game_indices, seats),
            masks=controller.get_action_masks(game_indices, seats),
        )
        controller.submit_actions(game_indices, seats, self._macro_bot.act(predicted_step))

        macro_states = batch.macro_states[game_indices, seats]
        max_order_count = MAX_ORDERS_PER_UNIT * batch.max_unit_count
        micro_orders = np.zeros((len(games), max_order_count, ORDER_COLUMN_COUNT), np.int32)
        plan_micro_orders(game_indices, seats, macro_states, micro_orders, batch.states)
        for game, macro_state in zip(games, macro_states, strict=True):
            game.macro_state = macro_state
        # A unit executes its last valid order, so the macro order applies if a micro target died.
        micro_orders = micro_orders[:, micro_orders.any(axis=(0, 2))]
        return np.concatenate([batch.orders[game_indices, seats], micro_orders], axis=1)


def _advance_without_deaths(batch: ScenarioBatch) -> None:
    """Advance to the action tick. Damage rolls are unknown, so units keep at least 1 health."""
    health = batch.records["units"]["health"]
    health += _HEALTH_OFFSET * (health > 0)
    batch.advance_to_action_tick(batch.game_indices)
    health = batch.records["units"]["health"]
    health[:] = np.where(health > 0, np.maximum(health - _HEALTH_OFFSET, 1), 0)


def _infer_spawn_points(
    unit_table: NDArray[np.int32], seat: int, scenario: Scenario
) -> NDArray[np.int8]:
    """Return [MAX_PLAYERS, 2]: the (x, y) of each player's first unit in `unit_table`.

    A player hidden by fog is assumed to start diagonally opposite to `seat`.
    """
    units = view_as_records(unit_table, UNIT_ROW_DTYPE)
    spawn_points = np.full((MAX_PLAYERS, 2), NONE, np.int8)
    for unit in units[units.x != NONE][::-1]:
        spawn_points[unit.owner] = np.array([unit.x, unit.y]) + STATS[unit.kind]["size"] // 2
    last_tile = scenario.map.width - 1, scenario.map.height - 1
    opposite_point = last_tile - spawn_points[seat].clip(0)
    return np.where(spawn_points == NONE, opposite_point, spawn_points).astype(np.int8)

"""The baseline agents `random`, `idle` and `hunter`."""

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, Step
from rts_arena.game.interface import ActionSpec, Interface
from rts_arena.game.layouts import (
    ORDER_COLUMN_COUNT,
    PLAYER_ROW_DTYPE,
    UNIT_ROW_DTYPE,
    Status,
    view_as_records,
)
from rts_arena.game.rules import MAX_MAP_SIZE, NONE, STATS, Activity, Kind, Verb
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import uniform

_TRAINABLE_KINDS = np.zeros((len(STATS), 2), np.int32)
"""[kinds, 2]: the unit kinds that each kind of building trains, padded with 0."""
_TRAINABLE_KINDS[Kind.TOWN_HALL, 0] = Kind.PEASANT
_TRAINABLE_KINDS[Kind.BARRACKS] = Kind.FOOTMAN, Kind.ARCHER

_PRIORITY_STEP = 2 * MAX_MAP_SIZE**2
"""Exceeds any squared distance, so that distance only breaks ties within a priority."""
_TARGET_COSTS = np.where(STATS["moves"], 0, _PRIORITY_STEP)
"""[kinds]: added to the squared distance of a target."""
_TARGET_COSTS[Kind.FARM] = 2 * _PRIORITY_STEP
_NON_TARGET_COST = 3 * _PRIORITY_STEP


class ScriptedAgent(Agent):
    """Base class of the built-in agents, which are vectorized over the batch."""

    version = "1"  # Override when a subclass's behavior changes, to reset that agent's rating.
    large_steps = True


class RandomAgent(ScriptedAgent):
    """Samples uniformly from the scenario's action set, ignoring the action mask."""

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation=None)

    def act(self, step: Step) -> NDArray[np.int64]:
        step_indices, action_count = step.numbers, step.masks.shape[1]
        return np.array(uniform(step.seeds, step_indices) * action_count, np.int64)


class IdleAgent(ScriptedAgent):
    """Always takes the no-op action."""

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation=None)

    def act(self, step: Step) -> NDArray[np.int64]:
        return ActionSpec(step.masks.shape[1]).create_noop_actions(len(step))


class HunterAgent(ScriptedAgent):
    """Spends its starting resources on an army, and attacks the nearest enemy with every unit.

    Its target priority is mobile units, then buildings that train units, then farms.
    """

    def interface(self, scenario: Scenario) -> Interface:
        return Interface(observation="units", actions="orders")

    def act(self, step: Step) -> NDArray[np.int32]:
        # units is [games, unit slots], and players is [games, players].
        units = view_as_records(step.observation["units"], UNIT_ROW_DTYPE).view(np.ndarray)
        players = view_as_records(step.observation["players"], PLAYER_ROW_DTYPE).view(np.ndarray)
        seats = step.observation["status"][:, Status.SEAT]
        is_on_map = (units["x"] != NONE) & (units["health"] > 0)
        is_friendly = units["owner"] == seats[:, None]
        is_owner_active = np.take_along_axis(players["defeated"], units["owner"], axis=1) == 0
        game_indices, slots = np.nonzero(is_on_map & is_friendly)
        attackers, owners = units[game_indices, slots], players[game_indices, seats[game_indices]]

        # Each unit gets two build orders and an attack order, and executes the first valid one.
        build_kinds = _TRAINABLE_KINDS[attackers["kind"]]
        is_peasant = attackers["kind"] == Kind.PEASANT
        can_train = _TRAINABLE_KINDS[units["kind"]].any(axis=2)
        has_production = (is_friendly & can_train).any(axis=1)[game_indices]
        food_consumption, food_capacity = owners["eaten"], owners["food"]
        build_kinds[is_peasant & (food_consumption >= food_capacity)] = Kind.FARM, 0
        build_kinds[is_peasant & ~has_production] = Kind.BARRACKS, Kind.TOWN_HALL
        is_target = is_on_map & ~is_friendly & is_owner_active
        target_ids = _select_targets(attackers, game_indices, units, is_target)
        activity, activity_after_walk = attackers["activity"], attackers["errand"]
        is_attacking = (activity == Activity.COMBAT) | (activity_after_walk == Activity.COMBAT)
        # Repeating an attack order would restart the unit's walk.
        target_ids[is_attacking & (attackers["target"] == target_ids)] = NONE

        # [games, unit slots, orders per unit, order fields]. The fields are verb, unit and target.
        orders = np.zeros((*units.shape, 3, ORDER_COLUMN_COUNT), np.int32)
        orders[game_indices, slots, :, 0] = Verb.BUILD, Verb.BUILD, Verb.ATTACK
        orders[game_indices, slots, :, 1] = attackers["id"][:, None]
        orders[game_indices, slots, :, 2] = np.column_stack([build_kinds, target_ids])
        return orders.reshape(len(step), -1, ORDER_COLUMN_COUNT)


def _select_targets(
    attackers: NDArray[np.void],
    game_indices: NDArray[np.intp],
    units: NDArray[np.void],
    is_target: NDArray[np.bool_],
) -> NDArray[np.int32]:
    """Return [attackers]: the id of the nearest target of the highest priority, or NONE.

    Args:
        attackers: [attackers] unit records.
        game_indices: [attackers] the game of each attacker.
        units: [games, unit slots] unit records.
        is_target: [games, unit slots] whether a unit may be attacked.
    """
    costs = np.where(is_target, _TARGET_COSTS[units["kind"]], _NON_TARGET_COST)[game_indices]
    for axis in "xy":
        costs += (units[axis][game_indices] - attackers[axis][:, None]) ** 2
    best_index = game_indices, costs.argmin(axis=1)
    return np.where(is_target[best_index], units["id"][best_index], NONE)

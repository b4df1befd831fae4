"""Converts a human's commands to engine orders, which are the same orders that a bot can give.

The engine has no training queues or rally points, stops a move at the first obstacle, and builds
only on the tile where the peasant stands. One command can therefore need orders in many steps.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rts_arena.arena.live.commands import (
    BuildCommand,
    MoveCommand,
    StopCommand,
    TrainCommand,
    UnitCommand,
)
from rts_arena.game.interface import Observation
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, UNIT_ROW_DTYPE, view_as_records
from rts_arena.game.rules import (
    MOVE_DELAY_TICKS,
    NEIGHBOR_OFFSETS,
    NONE,
    STATS,
    Activity,
    Kind,
    Options,
    Order,
)

MAX_QUEUE_LENGTH = 5

_MAX_ATTEMPTS = 8
_AUTO_ATTACK_RANGE_TILES = 5
_ARRIVAL_RADIUS_TILES = 2
_COST_RESOURCES = "gold", "lumber"

type UnitRecord = Any
"""A row of `UNIT_ROW_DTYPE`.

`errand` is the activity that follows the current walk. `site_x` and `site_y` are the center of the
building that trained the unit.
"""


@dataclass
class ActiveCommand:
    """A command that a unit has not completed."""

    command: MoveCommand | StopCommand | BuildCommand
    attempt_count: int = 0


class OrderController:
    """Tracks the commands of one seat. Call `update_observation` before each `generate_orders`."""

    def __init__(self, seat: int, options: Options, send_notice: Callable[[str], None]) -> None:
        """`send_notice` receives the reason when a command is rejected or fails."""
        self.training_queues: dict[int, list[Kind]] = defaultdict(list)
        """The unit types that wait to be trained, by building id."""
        self.rally_points: dict[int, MoveCommand] = {}
        """The command that a building gives to each unit that it trains, by building id."""
        self._seat, self._options, self._send_notice = seat, options, send_notice
        self._active_commands: dict[int, ActiveCommand] = {}
        self._own_units: dict[int, UnitRecord] = {}
        self._interrupted_harvests: dict[int, MoveCommand] = {}
        """The harvest command that a peasant resumes after building, by peasant id."""

    @property
    def build_sites(self) -> list[BuildCommand]:
        """The build commands whose peasants have not yet started construction."""
        commands = (active_command.command for active_command in self._active_commands.values())
        return [command for command in commands if isinstance(command, BuildCommand)]

    def update_observation(self, observation: Observation) -> None:
        """Set the seat's `units` observation, taken at the tick on which the next orders apply."""
        units = [
            unit
            for unit in view_as_records(observation["units"], UNIT_ROW_DTYPE)
            if unit.x != NONE and unit.health
        ]
        players = view_as_records(observation["players"].copy(), PLAYER_ROW_DTYPE)
        self._player = players[self._seat]
        previous_ids = set(self._own_units)
        self._own_units = {int(unit.id): unit for unit in units if unit.owner == self._seat}
        self._enemy_units = [
            unit for unit in units if unit.owner != self._seat and not players[unit.owner].defeated
        ]
        self._is_free_tile = MOVE_DELAY_TICKS[observation["terrain"]] > 0
        for unit in units:
            size = STATS[unit.kind]["size"]
            self._is_free_tile[unit.y : unit.y + size, unit.x : unit.x + size] = False
        for state_by_id in (self._active_commands, self.training_queues, self.rally_points):
            for unit_id in state_by_id.keys() - self._own_units.keys():
                del state_by_id[unit_id]
        for unit_id in self._own_units.keys() - previous_ids:
            harvest_command = self._interrupted_harvests.pop(unit_id, None)
            if command := harvest_command or self._find_rally_point(self._own_units[unit_id]):
                self._active_commands[unit_id] = ActiveCommand(command)

    def _find_rally_point(self, unit: UnitRecord) -> MoveCommand | None:
        """Return the rally point of the building that trained `unit`, if it has one."""
        if not _is_mobile(unit):
            return None
        for building_id, command in self.rally_points.items():
            building = self._own_units[building_id]
            radius = _get_radius(building)
            if (unit.site_x, unit.site_y) == (building.x + radius, building.y + radius):
                return command
        return None

    def describe_shortage(self, kind: Kind) -> str:
        """Return why the player cannot afford a unit of `kind`, or "" if they can."""
        stats, player = STATS[kind], self._player
        for resource in _COST_RESOURCES:
            if stats[resource] > player[resource]:
                return f"Needs {stats[resource] - player[resource]} more {resource}"
        food_cost, food_used = stats["eats"], player["eaten"]
        if food_cost and food_used + food_cost > self._options.food_limit:
            return f"The limit is {self._options.food_limit} units"
        if food_cost and food_used + food_cost > player["food"]:
            return "Needs more food: build a farm"
        return ""

    def handle_command(self, command: UnitCommand) -> None:
        """Start `command`. Units that the seat does not own are ignored."""
        if isinstance(command, MoveCommand | StopCommand):
            for unit_id in self._own_units.keys() & command.units:
                self._interrupted_harvests.pop(unit_id, None)
                if _is_mobile(self._own_units[unit_id]):
                    self._active_commands[unit_id] = ActiveCommand(command)
                elif isinstance(command, MoveCommand):
                    self.rally_points[unit_id] = command
        elif command.unit in self._own_units:
            self._handle_production_command(command)

    def _handle_production_command(self, command: BuildCommand | TrainCommand) -> None:
        producer, queue = self._own_units[command.unit], self.training_queues[command.unit]
        if command.kind is None:
            del queue[-1:]
        elif command.kind not in self._options.get_build_menu(Kind(producer.kind)):
            return
        elif shortage := self.describe_shortage(command.kind):
            self._send_notice(shortage)
        elif isinstance(command, BuildCommand) and _is_mobile(producer):
            self._active_commands[command.unit] = ActiveCommand(command)
            if _is_harvesting(producer):
                x, y = int(producer.harvest_x), int(producer.harvest_y)
                self._interrupted_harvests[command.unit] = MoveCommand(units=[], x=x, y=y)
        elif len(queue) >= MAX_QUEUE_LENGTH:
            self._send_notice("The queue is full")
        elif not _is_mobile(producer):
            queue.append(command.kind)

    def generate_orders(self) -> Iterator[Order]:
        """Yield the orders of this step."""
        for unit_id, unit in list(self._own_units.items()):
            is_idle = unit.activity == Activity.IDLE
            if active_command := self._active_commands.get(unit_id):
                match active_command.command:
                    case BuildCommand() as command:
                        yield from self._generate_build_orders(unit, active_command, command)
                    case MoveCommand() as command:
                        yield from self._generate_move_orders(unit, active_command, command)
                    case StopCommand():
                        del self._active_commands[unit_id]
                        if not is_idle:  # The engine has no stop order, so move one tile.
                            yield self._move_to_free_tile(unit, unit.x, unit.y)
            elif is_idle and (queue := self.training_queues.get(unit_id)):
                if not self.describe_shortage(queue[0]):
                    yield self._order_production(unit_id, queue.pop(0))
            elif is_idle and unit.kind != Kind.PEASANT and _is_mobile(unit):
                yield from self._attack_nearby_enemy(unit)

    def _order_production(self, producer_id: int, kind: Kind) -> Order:
        """Return the build order, and deduct its cost for the other orders of this step."""
        for resource in _COST_RESOURCES:
            self._player[resource] -= STATS[kind][resource]
        food_cost = STATS[kind]["eats"]
        self._player["eaten"] += food_cost  # `eaten` is the food in use.
        return Order.build(producer_id, kind)

    def _attack_nearby_enemy(self, unit: UnitRecord) -> list[Order]:
        """Return an attack on the nearest enemy in range, if any. Buildings have lower priority."""
        candidates = [
            (not _is_mobile(enemy), distance, int(enemy.id))
            for enemy in self._enemy_units
            if (distance := _compute_distance(unit, enemy)) <= _AUTO_ATTACK_RANGE_TILES
        ]
        if not candidates:
            return []
        *_, target_id = min(candidates)
        return [Order.attack(unit.id, target_id)]

    def _generate_move_orders(
        self, unit: UnitRecord, active_command: ActiveCommand, command: MoveCommand
    ) -> Iterator[Order]:
        height, width = self._is_free_tile.shape
        x, y = min(command.x, width - 1), min(command.y, height - 1)
        if command.target is not None:
            del self._active_commands[unit.id]
            yield Order.attack(unit.id, command.target)
        elif command.attack_move and (attack_orders := self._attack_nearby_enemy(unit)):
            active_command.attempt_count = 1
            yield from attack_orders
        elif not active_command.attempt_count:
            active_command.attempt_count = 1
            # Only a peasant accepts a resource tile as its target. Other units move next to it.
            if unit.kind == Kind.PEASANT and not command.attack_move:
                yield Order.command(unit.id, x, y)
            else:
                yield self._move_to_free_tile(unit, x, y)
        elif unit.activity == Activity.IDLE:
            active_command.attempt_count += 1
            has_arrived = math.dist((unit.x, unit.y), (x, y)) < _ARRIVAL_RADIUS_TILES
            if has_arrived or active_command.attempt_count > _MAX_ATTEMPTS:
                del self._active_commands[unit.id]
            else:
                yield self._move_to_free_tile(unit, x, y)
        elif _is_harvesting(unit):
            del self._active_commands[unit.id]

    def _move_to_free_tile(self, unit: UnitRecord, x: int, y: int) -> Order:
        """Return a move to the free tile nearest to (`x`, `y`), or to (`x`, `y`) on a full map."""
        free_y, free_x = np.nonzero(self._is_free_tile)
        if len(free_x):
            nearest_index = (np.square(free_x - x) + np.square(free_y - y)).argmin()
            x, y = int(free_x[nearest_index]), int(free_y[nearest_index])
        return Order.command(unit.id, x, y)

    def _generate_build_orders(
        self, unit: UnitRecord, active_command: ActiveCommand, command: BuildCommand
    ) -> Iterator[Order]:
        is_only_walking = unit.activity == Activity.WALKING and unit.errand == Activity.IDLE
        if active_command.attempt_count and is_only_walking:
            return
        active_command.attempt_count += 1
        is_on_site = (unit.x, unit.y) == (command.x, command.y)
        is_idle = unit.activity == Activity.IDLE
        if is_on_site and is_idle and self._is_site_free(command):
            del self._active_commands[unit.id]
            if shortage := self.describe_shortage(command.kind):
                self._send_notice(shortage)
            else:
                # The peasant leaves the map while it builds. Removing it here makes
                # `update_observation` resume its harvest, even if it returns within one step.
                del self._own_units[unit.id]
                yield self._order_production(unit.id, command.kind)
        elif active_command.attempt_count > _MAX_ATTEMPTS:
            del self._active_commands[unit.id]
            self._send_notice(
                "The site is blocked" if is_on_site else "The peasant cannot reach the site"
            )
        elif not is_on_site:
            yield Order.command(unit.id, command.x, command.y)
        elif not is_idle:  # Only a move makes a unit idle.
            yield self._move_to_free_tile(unit, command.x, command.y)

    def _is_site_free(self, command: BuildCommand) -> bool:
        """Return whether the building's tiles, except the center where the peasant is, are free."""
        if STATS[command.kind]["size"] == 1:
            return True
        height, width = self._is_free_tile.shape
        return all(
            0 <= x < width and 0 <= y < height and self._is_free_tile[y, x]
            for x, y in NEIGHBOR_OFFSETS + np.array([command.x, command.y])
        )


def _is_mobile(unit: UnitRecord) -> bool:
    return bool(STATS[unit.kind]["moves"])


def _is_harvesting(unit: UnitRecord) -> bool:
    return Activity.HARVESTING in (unit.activity, unit.errand)


def _get_radius(unit: UnitRecord) -> int:
    return int(STATS[unit.kind]["size"]) // 2


def _compute_distance(unit: UnitRecord, target: UnitRecord) -> float:
    """Return the approximate distance in tiles from `unit` to the edge of `target`."""
    radius = _get_radius(target)
    return math.dist((unit.x, unit.y), (target.x + radius, target.y + radius)) - radius

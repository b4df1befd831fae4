"""The game's enums, constants, unit statistics and options. `engine/` implements the rules."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from pydantic import Field

from rts_arena.common.config import ConfigModel

RULES_VERSION = 1

MAX_PLAYERS = 8
MAX_MAP_SIZE = 64  # The maximum width and height. A map row must fit in a uint64 bitboard.
MAX_TICKS = 1_000_000_000
MAX_RESOURCE_AMOUNT = 1_000_000_000

NONE = -1  # The sentinel for a missing slot, id, seat or coordinate.
RESOURCE_PER_TILE = 1000
CARRY_LIMIT = 10  # The maximum cargo of a peasant, summed over all resources.
HARVEST_TICKS = 5  # The delay before each point of resource is gathered.
COMBAT_TICKS = 10  # The attack cooldown.
HARVEST_WAIT_TICKS = 10  # The delay before a blocked harvester retries.
HOME_RADIUS_TILES = 8  # `away_percent` applies beyond this distance from a player's town halls.
ARMOR_FACTOR = 0.12  # The damage that one point of armor absorbs.


class Terrain(IntEnum):
    """A tile's type, with the ids of DeepRTS."""

    GRASS = 2
    WALL = 3
    DESERT = 4
    WATER = 5
    LUMBER = 6
    GOLD = 7
    STONE = 8
    LAVA = 9


class Kind(IntEnum):
    """A unit's type, with the ids of DeepRTS. Buildings are units."""

    PEASANT = 1
    TOWN_HALL = 3
    BARRACKS = 4
    FOOTMAN = 5
    FARM = 6
    ARCHER = 7


class Activity(IntEnum):
    """A state of a unit's state machine.

    During production, the new unit is SPAWNING, and the unit that produces it is BUILDING.
    """

    REMOVED = 0
    SPAWNING = 1
    WALKING = 2
    HARVESTING = 4
    BUILDING = 5
    COMBAT = 6
    DEAD = 7
    IDLE = 8


class HarvestPhase(IntEnum):
    """A substate of `Activity.HARVESTING`."""

    APPROACH = 0
    GATHER = 1
    DELIVER = 2
    WAIT = 3


class Action(IntEnum):
    """The 16 actions, with the ids of DeepRTS. Agents submit indices into an action set instead."""

    PREVIOUS_UNIT = 1
    NEXT_UNIT = 2
    MOVE_LEFT = 3
    MOVE_RIGHT = 4
    MOVE_UP = 5
    MOVE_DOWN = 6
    MOVE_UP_LEFT = 7
    MOVE_UP_RIGHT = 8
    MOVE_DOWN_LEFT = 9
    MOVE_DOWN_RIGHT = 10
    ATTACK = 11
    HARVEST = 12
    BUILD_0 = 13
    BUILD_1 = 14
    BUILD_2 = 15
    NO_ACTION = 16


class Verb(IntEnum):
    """The opcode of an `Order`."""

    NOTHING = 0
    COMMAND = 1
    ATTACK = 2
    BUILD = 3


class Order(NamedTuple):
    """An order for one unit, created with `Order.command`, `Order.attack` or `Order.build`.

    Attributes:
        verb: A `Verb`.
        unit: The id of the unit that receives the order.
        a: The first operand: x, the target's id or the `Kind`, depending on `verb`.
        b: The second operand: y for `Verb.COMMAND`, and otherwise 0.
    """

    verb: int
    unit: int
    a: int = 0
    b: int = 0

    @classmethod
    def command(cls, unit: int, x: int, y: int) -> Order:
        """Right-click (x, y): harvest the tile, attack the enemy on it, or walk to it."""
        return cls(Verb.COMMAND, unit, x, y)

    @classmethod
    def attack(cls, unit: int, target: int) -> Order:
        """Attack the enemy with id `target`, at its position when the order is applied."""
        return cls(Verb.ATTACK, unit, target)

    @classmethod
    def build(cls, unit: int, kind: Kind) -> Order:
        """Construct a building of `kind` at a peasant's position, or train `kind` in a building."""
        return cls(Verb.BUILD, unit, kind)


class Options(ConfigModel):
    """The configurable rules of a game. `docs/rules.md` describes each option.

    Attributes:
        farm, barracks, footman, archer: Whether that kind is on the build menus.
        load_worth: Harvest multiplier: the resources gained for each point that is delivered.
        archer_percent: Damage multiplier of archers, in percent.
        away_percent: Damage multiplier, in percent, of a peasant that is more than
            `HOME_RADIUS_TILES` from all of its town halls.
        near_side: Whether a unit walks to the nearest side of its target, rather than to the
            top-left corner as in DeepRTS.
    """

    start_gold: int = Field(default=1500, ge=0, le=MAX_RESOURCE_AMOUNT)
    start_lumber: int = Field(default=750, ge=0, le=MAX_RESOURCE_AMOUNT)
    start_stone: int = Field(default=0, ge=0, le=MAX_RESOURCE_AMOUNT)
    start_food: int = Field(default=1, ge=0, le=MAX_RESOURCE_AMOUNT)
    start_town_hall: bool = False
    instant_building: bool = True
    harvest_forever: bool = True
    auto_attack: bool = True
    food_limit: int = Field(default=100, ge=0, le=MAX_RESOURCE_AMOUNT)
    farm: bool = True
    barracks: bool = False
    footman: bool = True
    archer: bool = False
    lava_damage: int = Field(default=1, ge=0, le=MAX_RESOURCE_AMOUNT)
    extra_peasants: int = Field(default=0, ge=0, le=20)
    load_worth: int = Field(default=1, ge=1, le=100)
    archer_percent: int = Field(default=100, ge=1, le=1000)
    away_percent: int = Field(default=100, ge=1, le=1000)
    near_side: bool = False
    fog: bool = False

    def get_build_menu(self, producer_kind: Kind) -> list[Kind]:
        """Return the kinds that `producer_kind` produces with the actions BUILD_0 to BUILD_2."""
        is_enabled = {
            Kind.FARM: self.farm,
            Kind.BARRACKS: self.barracks,
            Kind.FOOTMAN: self.footman,
            Kind.ARCHER: self.archer,
        }
        return [kind for kind in BUILD_MENUS.get(producer_kind, ()) if is_enabled.get(kind, True)]


BUILD_MENUS = {
    Kind.PEASANT: (Kind.TOWN_HALL, Kind.FARM, Kind.BARRACKS),
    Kind.TOWN_HALL: (Kind.PEASANT,),
    Kind.BARRACKS: (Kind.FOOTMAN, Kind.ARCHER),
}
"""The kinds that each producer can produce if `Options` enables them all."""
BUILD_MENU_LENGTH = 3

_STATS_COLUMNS = (
    "size moves health armour min_damage max_damage piercing range sight "
    "gold lumber build_ticks eats feeds"
)
STATS = np.zeros(max(Kind) + 1, [(name, np.int32) for name in _STATS_COLUMNS.split()])
"""Unit statistics, indexed by `Kind`: `STATS[Kind.ARCHER]["range"]`.

`size` is the side length in tiles, and `moves` is 1 for a mobile unit. `gold` and `lumber` are the
cost. `eats` is the food that the unit consumes, and `feeds` is the food that it provides.
"""
# fmt: off
#                        size moves health armour min max pierce range sight gold lumber ticks food
STATS[Kind.PEASANT] =   (1,   1,    30,    0,     2,  9,  2,     1,    2,    400, 0,     450,  1, 0)
STATS[Kind.TOWN_HALL] = (3,   0,    1200,  0,     0,  0,  0,     0,    4,    500, 250,   600,  0, 1)
STATS[Kind.BARRACKS] =  (3,   0,    800,   20,    0,  0,  0,     0,    3,    700, 450,   1000, 0, 0)
STATS[Kind.FOOTMAN] =   (1,   1,    60,    4,     2,  9,  4,     1,    3,    600, 0,     600,  1, 0)
STATS[Kind.FARM] =      (1,   0,    400,   20,    0,  0,  0,     0,    2,    500, 250,   1000, 0, 4)
STATS[Kind.ARCHER] =    (1,   1,    40,    0,     3,  9,  2,     4,    4,    500, 50,    750,  1, 0)
# fmt: on
STATS.flags.writeable = False

MOVE_DELAY_TICKS = np.zeros(max(Terrain) + 1, np.int32)
"""By `Terrain`: the ticks that a unit waits before leaving a tile, or 0 for unwalkable terrain."""
MOVE_DELAY_TICKS[[Terrain.GRASS, Terrain.DESERT, Terrain.LAVA]] = 10, 5, 5

RESOURCE_TERRAINS = (Terrain.LUMBER, Terrain.GOLD, Terrain.STONE)

NEIGHBOR_OFFSETS = np.array([(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)])
"""(dx, dy) of a tile's neighbors, in the order that searches use: NW, N, NE, W, E, SW, S, SE."""

MOVE_OFFSETS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, -1), (-1, 1), (1, 1)])
"""(dx, dy) of the move actions, indexed by `action - Action.MOVE_LEFT`."""

"""The column names, indices and scales of the observations, and the codes of outcomes and rewards.

`proto/agent.proto` specifies each value. A change to a layout requires a new version of that
observation in `interface.py`.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.rules import Kind

# `errand` is the activity that follows the current walk, `step_limit` is the number of tiles
# that the walk may still cover (0 for no limit), and `making` is the kind in production.
# A trained unit enters the map at `exit_*` or near `site_*`, and a builder returns near `site_*`.
_UNIT_COLUMN_NAMES = (
    "id owner kind x y health activity gold lumber stone "
    "target goal_x goal_y step_limit errand phase harvest_x harvest_y resource "
    "making site_x site_y exit_x exit_y walk_timer combat_timer harvest_timer build_timer"
)
UNIT_ROW_DTYPE = np.dtype([(name, np.int32) for name in _UNIT_COLUMN_NAMES.split()])
UNIT_COLUMN_COUNT = len(_UNIT_COLUMN_NAMES.split())
VISIBLE_UNIT_COLUMN_COUNT = _UNIT_COLUMN_NAMES.split().index("gold")
"""Under fog, only this many leading columns of an enemy unit are observable."""

# `food` is the food supply, and `eaten` is the food that units consume.
_PLAYER_COLUMN_NAMES = (
    "gold lumber stone food eaten selected defeated "
    "gathered_gold gathered_lumber gathered_stone damage_done damage_taken units_created"
)
PLAYER_ROW_DTYPE = np.dtype([(name, np.int32) for name in _PLAYER_COLUMN_NAMES.split()])
PLAYER_COLUMN_COUNT = len(_PLAYER_COLUMN_NAMES.split())

ORDER_COLUMN_COUNT = 4
CLASSIC_CHANNEL_COUNT = 10


def view_as_records(
    table: NDArray[np.int32], row_dtype: np.dtype[np.void]
) -> np.recarray[Any, Any]:
    """View `table` [..., columns] as records [...] of `row_dtype`, with columns as attributes."""
    return np.ascontiguousarray(table).view(row_dtype)[..., 0].view(np.recarray)


class Status(IntEnum):
    """Indices into the `status` array of the `units` observation."""

    SEAT = 0
    TICK = 1
    UNIT_COUNT = 2
    NEXT_ID = 3


class Plane(IntEnum):
    """Channel indices into the `planes` array of the `planes` observation."""

    BLOCKED = 0  # Wall or water.
    LUMBER = 1
    GOLD = 2
    STONE = 3
    DESERT = 4
    LAVA = 5
    MY_PEASANT = 6
    MY_FOOTMAN = 7
    MY_ARCHER = 8
    MY_TOWN_HALL = 9
    MY_BARRACKS = 10
    MY_FARM = 11
    THEIR_PEASANT = 12
    THEIR_FOOTMAN = 13
    THEIR_ARCHER = 14
    THEIR_TOWN_HALL = 15
    THEIR_BARRACKS = 16
    THEIR_FARM = 17
    HEALTH = 18
    BUSY = 19  # The unit is not idle.
    SELECTED = 20
    HEADING = 21  # The selected unit's next tile.


class Scalar(IntEnum):
    """Indices into the `scalars` array of the `planes` observation."""

    TIME = 0
    GOLD = 1
    LUMBER = 2
    STONE = 3
    FOOD = 4
    EATEN = 5  # Food consumed.
    MY_PEASANTS = 6
    MY_FOOTMEN = 7
    MY_ARCHERS = 8
    MY_TOWN_HALLS = 9
    MY_BARRACKS = 10
    MY_FARMS = 11
    THEIR_PEASANTS = 12
    THEIR_FOOTMEN = 13
    THEIR_ARCHERS = 14
    THEIR_TOWN_HALLS = 15
    THEIR_BARRACKS = 16
    THEIR_FARMS = 17
    SELECTED_PEASANT = 18
    SELECTED_FOOTMAN = 19
    SELECTED_ARCHER = 20
    SELECTED_TOWN_HALL = 21
    SELECTED_BARRACKS = 22
    SELECTED_FARM = 23
    SELECTED_IDLE = 24
    SELECTED_WALKING = 25
    SELECTED_FIGHTING = 26
    SELECTED_HARVESTING = 27
    SELECTED_HEALTH = 28
    SELECTED_LOAD = 29  # Cargo carried.


FULL_SCALE = 255  # True, or 100%, in a uint8 feature. Larger values are clipped to it.
RESOURCE_DIVISOR = 25  # The `scalars` array divides resource amounts by this.
UNIT_COUNT_SCALE = 16  # The `scalars` array multiplies unit counts and food by this.


class Macro(IntEnum):
    """Action indices of the `macro` action set. `docs/full-game.md` describes their effects."""

    # Train a unit or construct a building.
    PEASANT = 0
    FOOTMAN = 1
    ARCHER = 2
    TOWN_HALL = 3
    BARRACKS = 4
    FARM = 5
    # Send peasants to harvest.
    GOLD = 6
    LUMBER = 7
    STONE = 8
    # Select a stance: a behavior that the army keeps until the stance changes.
    ATTACK = 9
    RAID = 10  # Attack, preferring peasants as targets.
    DEFEND = 11
    RETREAT = 12
    ARM_PEASANTS = 13  # Make the peasants follow the stance.
    SCOUT = 14
    CANCEL = 15  # Cancel the pending building, or else the stance.
    NO_ACTION = 16


KIND_ORDER = np.array([Kind[macro.name] for macro in list(Macro)[: Macro.GOLD]])
"""The order of the kinds in the `planes` and `overview` observations, and in `Macro`."""
KIND_INDEX = np.zeros(max(Kind) + 1, np.int64)
"""By `Kind`: its index in `KIND_ORDER`."""
KIND_INDEX[KIND_ORDER] = range(len(KIND_ORDER))


class Side(IntEnum):
    """Features that the `overview` observation has for both the seat and its enemies.

    A feature's index is `Overview.MINE` or `Overview.THEIRS` plus its value here.
    """

    PEASANTS = 0
    FOOTMEN = 1
    ARCHERS = 2
    TOWN_HALLS = 3
    BARRACKS = 4
    FARMS = 5
    # Units in production.
    COMING_PEASANTS = 6
    COMING_FOOTMEN = 7
    COMING_ARCHERS = 8
    COMING_TOWN_HALLS = 9
    COMING_BARRACKS = 10
    COMING_FARMS = 11
    IDLE_TRAINERS = 12  # Idle town halls and barracks.
    PEASANTS_OFF_WORK = 13  # Peasants that are not harvesting.
    # Units at the other side's base.
    INTRUDING_PEASANTS = 14
    INTRUDING_SOLDIERS = 15
    # Distances from the centroid of the side's fighting units to the seat's and the enemy's base.
    FROM_MY_HOME = 16
    FROM_THEIR_HOME = 17
    ARMY_HEALTH = 18
    FRONT_HEALTH = 19  # Total health of the fighting units where the sides are closest.
    BUILDING_DAMAGE = 20


class Overview(IntEnum):
    """Indices into the `overview` observation. `MINE` and `THEIRS` are offsets for `Side`."""

    TIME = 0
    GOLD = 1
    LUMBER = 2
    SPARE_FOOD = 3  # Food supply minus food consumed.
    ON_GOLD = 4  # Peasants that harvest gold.
    ON_OTHER = 5  # Peasants that harvest lumber or stone.
    ENEMIES = 6  # Undefeated enemy players.
    HOMES_APART = 7  # Distance from the seat's base to the nearest enemy spawn point.
    GAP = 8  # Minimum distance from the seat's fighting units to a mobile enemy.
    # The current stance, one-hot encoded.
    ATTACKING = 9
    RAIDING = 10
    DEFENDING = 11
    RETREATING = 12
    ARMED = 13  # Peasants follow the stance.
    # A peasant is walking to the site of this building.
    SITING_TOWN_HALL = 14
    SITING_BARRACKS = 15
    SITING_FARM = 16
    MINE = 17
    THEIRS = MINE + len(Side)


_SIDE_SCALES = [8] * 3 + [32] * 3 + [32] * 7 + [8] * 5 + [1 / 4] * 2 + [1 / 8]
OVERVIEW_SCALES = np.array(
    [1, 1 / 10, 1 / 10, 16, 8, 8, 32, 8, 8] + [FULL_SCALE] * 8 + 2 * _SIDE_SCALES
)
"""Each `overview` feature is multiplied by its scale, rounded up, and clipped to `FULL_SCALE`."""


class Symmetry(IntEnum):
    """Bit flags that encode a symmetry of the map. The flips are applied before the transpose."""

    FLIP_X = 1
    FLIP_Y = 2
    TRANSPOSE = 4


class Outcome(IntEnum):
    """The result of a game for one seat. OUT_OF_TIME is scored as a draw, and is a truncation."""

    PLAYING = 0
    WON = 1
    LOST = 2
    DRAWN = 3
    OUT_OF_TIME = 4

    @property
    def terminal(self) -> bool:
        """Whether the episode terminated, as opposed to being truncated or still running."""
        return self not in (Outcome.PLAYING, Outcome.OUT_OF_TIME)


class Event(IntEnum):
    """The terms of a reward, measured over one step. The comments give their values at tick t."""

    WIN = 0  # 1
    WIN_SPEED = 1  # 1 / t
    LOSS = 2  # 1
    LOSS_TIME = 3  # t
    HIT_SPEED = 4  # 1 / t, if the seat dealt damage
    DAMAGE_DONE = 5  # health points
    DAMAGE_TAKEN = 6  # health points
    GOLD = 7  # 1, if the amount gathered increased
    LUMBER = 8
    STONE = 9
    PEASANT = 10  # 1, if the unit count increased
    FOOTMAN = 11
    ARCHER = 12
    TOWN_HALL = 13
    BARRACKS = 14
    FARM = 15
    NO_MOVER_SELECTED = 16  # 1, if nothing or a building is selected
    TIME = 17  # t
    STEP = 18  # 1

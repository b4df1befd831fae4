"""Scheduling that skips the ticks in which a unit would only increment a timer.

`schedule_unit` sets a waiting unit's timer to its final value at once, and the tick loop ignores
the unit until its `due_tick`. Code that needs the timer's true value before that tick subtracts
the result of `get_skipped_ticks`.
"""

from rts_arena.game.engine.geometry import is_adjacent
from rts_arena.game.engine.state import INFINITY, GameState, Unit, get_tile
from rts_arena.game.jit import jit_inline
from rts_arena.game.rules import (
    COMBAT_TICKS,
    HARVEST_TICKS,
    HARVEST_WAIT_TICKS,
    MOVE_DELAY_TICKS,
    NONE,
    STATS,
    Activity,
    HarvestPhase,
    Terrain,
)


@jit_inline
def get_build_ticks(game: GameState, kind: int) -> int:
    return 0 if game.instant_building else int(STATS[kind].build_ticks)


@jit_inline
def is_on_lava(game: GameState, unit: Unit) -> bool:
    return bool(unit.x != NONE and get_tile(game, unit.x, unit.y).terrain == Terrain.LAVA)


@jit_inline
def _count_wait_ticks(game: GameState, unit: Unit) -> int:
    """Return how many of the next updates of `unit` would only increment a timer."""
    wait_ticks = 0
    if unit.activity == Activity.WALKING:
        if unit.path_length > 0:
            wait_ticks = MOVE_DELAY_TICKS[get_tile(game, unit.x, unit.y).terrain] - unit.walk_timer
    elif unit.activity == Activity.COMBAT:
        wait_ticks = COMBAT_TICKS - 1 - unit.combat_timer
    elif unit.activity == Activity.HARVESTING:
        is_gathering = unit.phase == HarvestPhase.GATHER
        if is_gathering and is_adjacent(unit.x, unit.y, unit.harvest_x, unit.harvest_y):
            wait_ticks = HARVEST_TICKS - unit.harvest_timer
        elif unit.phase == HarvestPhase.WAIT:
            wait_ticks = HARVEST_WAIT_TICKS - unit.harvest_timer
    elif unit.activity == Activity.SPAWNING:
        wait_ticks = get_build_ticks(game, unit.kind) - unit.build_timer
    elif unit.activity == Activity.BUILDING:
        wait_ticks = get_build_ticks(game, unit.making) - 1 - unit.build_timer
    return max(wait_ticks, 0)


@jit_inline
def add_to_timer(unit: Unit, tick_count: int) -> None:
    """Add `tick_count`, which may be negative, to the timer of the unit's current activity."""
    if unit.activity == Activity.WALKING:
        unit.walk_timer += tick_count
    elif unit.activity == Activity.COMBAT:
        unit.combat_timer += tick_count
    elif unit.activity == Activity.HARVESTING:
        unit.harvest_timer += tick_count
    elif unit.activity != Activity.IDLE:
        unit.build_timer += tick_count


@jit_inline
def schedule_unit(game: GameState, unit: Unit) -> None:
    """Set the `due_tick` of `unit`. Call this after each update of the unit and each order."""
    if is_on_lava(game, unit):
        unit.due_tick = game.tick + 1
    elif unit.activity == Activity.IDLE:
        unit.due_tick = INFINITY
    else:
        wait_ticks = _count_wait_ticks(game, unit)
        add_to_timer(unit, wait_ticks)
        unit.due_tick = game.tick + 1 + wait_ticks
    game.next_due_tick = min(game.next_due_tick, unit.due_tick)


@jit_inline
def get_skipped_ticks(game: GameState, unit: Unit) -> int:
    """Return how far the timer of `unit` is ahead of `game.tick`. Valid only between ticks."""
    return int(max(unit.due_tick - 1 - game.tick, 0))


@jit_inline
def wake_unit(game: GameState, unit: Unit) -> None:
    """During a tick, make `unit` due in this tick, or in the next if its slot has been passed."""
    unit.due_tick = game.next_due_tick = game.tick

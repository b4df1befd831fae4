"""The tick loop."""

from rts_arena.game.engine.activities import (
    apply_damage,
    step_building,
    step_combat,
    step_spawning,
    step_walking,
)
from rts_arena.game.engine.harvest import step_harvesting
from rts_arena.game.engine.state import INFINITY, GameState, get_unit
from rts_arena.game.engine.timers import is_on_lava, schedule_unit
from rts_arena.game.engine.unit_lifecycle import compact_unit_slots, remove_unit
from rts_arena.game.jit import jit_inline
from rts_arena.game.rules import Activity


@jit_inline
def is_running(game: GameState) -> bool:
    return bool(not game.over and game.tick < game.tick_limit)


@jit_inline
def advance_ticks(game: GameState, tick_count: int) -> None:
    """Run `tick_count` ticks, or until the game ends. Ticks in which no unit is due are skipped."""
    end_tick = min(game.tick + tick_count, game.tick_limit)
    while not game.over and game.tick < end_tick:
        if game.next_due_tick > end_tick:
            game.tick = end_tick
        else:
            game.tick = max(game.next_due_tick, game.tick + 1)
            _run_tick(game)


@jit_inline
def _run_tick(game: GameState) -> None:
    """Update each unit that is due, in slot order."""
    game.next_due_tick = min_due_tick = INFINITY
    any_removed = False
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.due_tick > game.tick:
            min_due_tick = min(min_due_tick, unit.due_tick)
            continue
        if unit.activity == Activity.WALKING:
            step_walking(game, unit, slot)
        elif unit.activity == Activity.HARVESTING:
            step_harvesting(game, unit)
        elif unit.activity == Activity.COMBAT:
            step_combat(game, unit, slot)
        elif unit.activity == Activity.SPAWNING:
            step_spawning(game, unit, slot)
        elif unit.activity == Activity.BUILDING:
            step_building(game, unit, slot)
        elif unit.activity == Activity.DEAD:
            remove_unit(game, slot)
            any_removed = True
        if is_on_lava(game, unit):
            apply_damage(game, unit, game.lava_damage)
        schedule_unit(game, unit)
    game.next_due_tick = min(game.next_due_tick, min_due_tick)
    if any_removed:
        compact_unit_slots(game)

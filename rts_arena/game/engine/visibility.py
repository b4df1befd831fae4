"""Sight ranges under fog of war."""

from rts_arena.game.engine.geometry import compute_distance, get_center
from rts_arena.game.engine.state import GameState, Unit, get_unit
from rts_arena.game.jit import jit_function, jit_inline
from rts_arena.game.rules import NONE, STATS


@jit_inline
def get_sight_circle(unit: Unit) -> tuple[int, int, int]:
    """Return the center x, center y and radius of the area that `unit` sees."""
    x, y = get_center(unit)
    return x, y, STATS[unit.kind].sight + STATS[unit.kind].size // 2


@jit_inline
def is_hidden(game: GameState, seat: int, target: Unit) -> bool:
    """Return whether fog hides every tile of `target`, which is on the map, from `seat`."""
    return bool(game.fog and not _is_in_sight(game, seat, target))


@jit_function
def _is_in_sight(game: GameState, seat: int, target: Unit) -> bool:
    max_offset = STATS[target.kind].size - 1
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        if unit.owner == seat and unit.x != NONE:
            x, y, radius = get_sight_circle(unit)
            nearest_x = min(max(x, target.x), target.x + max_offset)
            nearest_y = min(max(y, target.y), target.y + max_offset)
            if compute_distance(x, y, nearest_x, nearest_y) <= radius:
                return True
    return False

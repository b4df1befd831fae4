"""Unit creation, placement and removal, conversion between ids and slots, and player defeat.

A kind's `feeds` adds to its owner's food supply, `food`, and its `eats` adds to the owner's food
consumption, `eaten`.
"""

import numpy as np

from rts_arena.game.engine.geometry import set_footprint_occupant
from rts_arena.game.engine.rng import mix_uint64
from rts_arena.game.engine.state import (
    UNIT_BYTES,
    GameState,
    Player,
    Unit,
    clear_bytes,
    copy_bytes,
    get_player,
    get_unit,
)
from rts_arena.game.jit import jit_function, jit_inline
from rts_arena.game.rules import COMBAT_TICKS, MAX_PLAYERS, NONE, STATS, Activity, Kind
from rts_arena.game.seeds import GOLDEN_GAMMA


@jit_inline
def create_unit(game: GameState, seat: int, kind: int) -> int:
    """Append a unit that is spawning and off the map, and return its slot."""
    slot = int(game.unit_count)
    if slot >= game.slot_count:
        raise MemoryError("unit_count has reached slot_count; the caller must reserve slots first")
    unit_id = _generate_random_id(game, seat) if game.fog else game.next_id
    game.unit_count += 1
    unit = get_unit(game, slot)
    clear_bytes(unit, UNIT_BYTES)
    unit.id, unit.owner, unit.kind = unit_id, seat, kind
    unit.x = unit.y = unit.target = NONE
    unit.health = STATS[kind].health
    unit.activity = Activity.SPAWNING
    unit.errand = Activity.IDLE  # The activity that follows a walk.
    unit.combat_timer = COMBAT_TICKS
    game.next_id += 1
    player = get_player(game, seat)
    player.unit_counts[kind] += 1
    player.food += STATS[kind].feeds
    player.eaten += STATS[kind].eats
    return slot


@jit_function
def _generate_random_id(game: GameState, seat: int) -> int:
    """Return an unused 30-bit id. Sequential ids would leak the enemies' production under fog."""
    counter = np.uint64(get_player(game, seat).units_created * MAX_PLAYERS + seat)
    bits = mix_uint64(game.order_seed + counter)
    while find_unit_slot(game, int(np.int64(bits >> np.uint64(34)))) != NONE:
        bits = mix_uint64(bits + GOLDEN_GAMMA)
    return int(np.int64(bits >> np.uint64(34)))


@jit_inline
def enter_map(game: GameState, slot: int, x: int, y: int) -> None:
    """Place the unit in `slot` with its top-left tile at (x, y)."""
    unit = get_unit(game, slot)
    unit.x, unit.y = x, y
    set_footprint_occupant(game, unit, slot)


@jit_inline
def leave_map(game: GameState, slot: int) -> None:
    """Free the tiles and the food that the unit in `slot` uses, and deselect it."""
    unit = get_unit(game, slot)
    set_footprint_occupant(game, unit, NONE)
    unit.x = unit.y = NONE
    player = get_player(game, unit.owner)
    player.eaten -= STATS[unit.kind].eats
    if player.selected == slot:
        player.selected = NONE


@jit_function
def remove_unit(game: GameState, slot: int) -> None:
    """Remove a dead unit and check for defeat. `compact_unit_slots` frees `slot` after the tick."""
    leave_map(game, slot)
    unit = get_unit(game, slot)
    unit.activity = Activity.REMOVED
    player = get_player(game, unit.owner)
    player.unit_counts[unit.kind] -= 1
    player.food -= STATS[unit.kind].feeds
    if not player.defeated and not _can_continue_playing(player):
        defeat_player(game, player, game.tick)


@jit_inline
def _can_continue_playing(player: Player) -> bool:
    """Return whether `player` has a mobile unit, or a building and the gold to train a unit."""
    counts = player.unit_counts
    return bool(
        counts[Kind.PEASANT.value] + counts[Kind.FOOTMAN.value] + counts[Kind.ARCHER.value] > 0
        or (counts[Kind.TOWN_HALL.value] > 0 and player.gold >= STATS[Kind.PEASANT.value].gold)
        or (counts[Kind.BARRACKS.value] > 0 and player.gold >= STATS[Kind.FOOTMAN.value].gold)
    )


@jit_inline
def count_undefeated_players(game: GameState) -> int:
    count = 0
    for seat in range(game.player_count):
        count += not get_player(game, seat).defeated
    return count


@jit_inline
def defeat_player(game: GameState, player: Player, defeat_tick: int) -> None:
    player.defeated, player.defeat_tick = True, defeat_tick
    game.over = count_undefeated_players(game) <= 1


@jit_inline
def find_unit_slot(game: GameState, unit_id: int) -> int:
    """Return the slot of `unit_id`, or NONE. Ids are sorted, except under fog."""
    if unit_id == NONE:
        return NONE
    if game.fog:
        slot = game.unit_count - 1
        while slot >= 0 and get_unit(game, slot).id != unit_id:
            slot -= 1
        return int(slot)
    low, high = 0, game.unit_count + 0
    while low < high:
        middle = (low + high) >> 1
        if get_unit(game, middle).id < unit_id:
            low = middle + 1
        else:
            high = middle
    return low if low < game.unit_count and get_unit(game, low).id == unit_id else NONE


@jit_inline
def get_unit_id(game: GameState, slot: int) -> int:
    return NONE if slot == NONE else int(get_unit(game, slot).id)


@jit_function
def compact_unit_slots(game: GameState) -> None:
    """Free the slots of removed units, preserving the order of the remaining units."""
    for slot in range(game.unit_count - 1, -1, -1):
        if get_unit(game, slot).activity == Activity.REMOVED:
            _free_slot(game, slot)


@jit_inline
def _remap_slot(slot: int, freed_slot: int) -> int:
    return NONE if slot == freed_slot else slot - (slot > freed_slot)


@jit_inline
def _free_slot(game: GameState, freed_slot: int) -> None:
    """Shift the units after `freed_slot` down by one, and update all references to their slots."""
    for slot in range(freed_slot, game.unit_count - 1):
        unit: Unit = get_unit(game, slot + 1)
        copy_bytes(unit, get_unit(game, slot), UNIT_BYTES + unit.path_length)
        if unit.x != NONE:
            set_footprint_occupant(game, unit, slot)
    game.unit_count -= 1
    for slot in range(game.unit_count):
        unit = get_unit(game, slot)
        unit.target = _remap_slot(unit.target, freed_slot)
    for seat in range(game.player_count):
        player = get_player(game, seat)
        player.selected = _remap_slot(player.selected, freed_slot)

"""A bot for RTS Arena. It trains footmen and attacks the enemy unit with the least health.

Ideas to try: harvest gold with the peasant, build a second farm, or attack in a group.
"""

from collections.abc import Iterator

from rts_arena.agents import Bot, View
from rts_arena.game import Activity, Kind, Order


class MyBot(Bot):
    """Each game gets a new instance, so attributes of `self` hold per-game state."""

    def act(self, view: View) -> Iterator[Order]:
        """Yield this step's orders. An order that cannot be executed is ignored."""
        for unit in view.mine:
            if unit.activity != Activity.IDLE:
                continue  # A new order would restart the unit's current activity.
            if unit.kind == Kind.BARRACKS:
                yield Order.build(unit.id, Kind.FOOTMAN)
            elif unit.kind == Kind.PEASANT and Kind.BARRACKS not in view.mine.kind:
                yield Order.build(unit.id, Kind.BARRACKS)
            elif unit.kind == Kind.PEASANT and Kind.FARM not in view.mine.kind:
                yield Order.build(unit.id, Kind.FARM)  # A farm supplies food for four units.
            elif unit.kind == Kind.FOOTMAN and len(view.theirs):
                weakest_enemy = view.theirs[view.theirs.health.argmin()]
                yield Order.attack(unit.id, weakest_enemy.id)

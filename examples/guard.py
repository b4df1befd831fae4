"""A stateful bot: it keeps its footmen at home until it has three, and then attacks.

rts match examples/guard.py ddqn --gif guard.gif
"""

from collections.abc import Iterator

import numpy as np

from rts_arena.agents import Bot, View
from rts_arena.game import STATS, Activity, Kind, Order

MIN_ARMY_SIZE = 3
DEFENSE_RADIUS_TILES = 3
BUILDING_PENALTY_TILES = 100


class Guard(Bot):
    def __init__(self) -> None:
        self.is_attacking = False

    def act(self, view: View) -> Iterator[Order]:
        self.is_attacking |= (view.mine.kind == Kind.FOOTMAN).sum() >= MIN_ARMY_SIZE
        for unit in view.mine[view.mine.activity == Activity.IDLE]:
            missing_buildings = [
                kind for kind in (Kind.BARRACKS, Kind.FARM) if kind not in view.mine.kind
            ]
            if unit.kind == Kind.BARRACKS:
                yield Order.build(unit.id, Kind.FOOTMAN)
            elif unit.kind == Kind.PEASANT and missing_buildings:
                yield Order.build(unit.id, missing_buildings[0])
            elif unit.kind == Kind.FOOTMAN and len(view.theirs):
                enemies = view.theirs
                distances = np.maximum(abs(enemies.x - unit.x), abs(enemies.y - unit.y))
                # Prefer mobile units, because buildings deal no damage.
                is_building = ~STATS[enemies.kind]["moves"]
                target_index = (distances + BUILDING_PENALTY_TILES * is_building).argmin()
                if self.is_attacking or distances[target_index] <= DEFENSE_RADIUS_TILES:
                    yield Order.attack(unit.id, enemies[target_index].id)

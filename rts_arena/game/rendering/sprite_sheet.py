"""The sprite sheet for the browser client.

Row 0 has the variants of each terrain, followed by the hit effect. Below it, each seat has
`_ROWS_PER_SEAT` rows with its units.
"""

import functools
import io

from PIL import Image

from rts_arena.game.rendering.terrain_sprites import VARIANT_COUNT, render_terrain_sprite
from rts_arena.game.rendering.unit_sprites import SEAT_COLORS, render_hit_sprite, render_unit_sprite
from rts_arena.game.rules import STATS, Kind, Terrain

TILE_PX = 80

_ROWS_PER_SEAT = int(STATS["size"].max())
_COLUMN_BY_KIND = {kind: int(STATS["size"][:kind].sum()) for kind in Kind}


def get_sheet_layout() -> dict[str, object]:
    """Return the column of each sprite, in tiles, as the JSON that the browser client reads."""
    return {
        "tilePx": TILE_PX,
        "variantCount": VARIANT_COUNT,
        "terrain": {int(terrain): index * VARIANT_COUNT for index, terrain in enumerate(Terrain)},
        "hitEffectColumn": len(Terrain) * VARIANT_COUNT,
        "units": {int(kind): column for kind, column in _COLUMN_BY_KIND.items()},
        "rowsPerSeat": _ROWS_PER_SEAT,
    }


@functools.cache
def render_sheet_png() -> bytes:
    first_row = [
        render_terrain_sprite(terrain, variant, TILE_PX)
        for terrain in Terrain
        for variant in range(VARIANT_COUNT)
    ]
    first_row.append(render_hit_sprite(TILE_PX))
    row_count = 1 + _ROWS_PER_SEAT * len(SEAT_COLORS)
    sheet = Image.new("RGBA", (len(first_row) * TILE_PX, row_count * TILE_PX))
    for column, sprite in enumerate(first_row):
        sheet.paste(sprite, (column * TILE_PX, 0))
    for seat in range(len(SEAT_COLORS)):
        for kind, column in _COLUMN_BY_KIND.items():
            position = column * TILE_PX, (1 + seat * _ROWS_PER_SEAT) * TILE_PX
            sheet.paste(render_unit_sprite(kind, seat, TILE_PX), position)
    buffer = io.BytesIO()
    sheet.save(buffer, "png", compress_level=3)
    return buffer.getvalue()

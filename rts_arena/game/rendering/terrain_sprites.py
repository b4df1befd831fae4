"""Terrain sprites. Each terrain has `VARIANT_COUNT` variants, drawn with different seeds."""

import functools
import random
from collections.abc import Callable

from PIL import Image

from rts_arena.game.rendering.canvas import Canvas
from rts_arena.game.rules import Terrain

VARIANT_COUNT = 4

_GRASS_COLORS = "#8dbb61", "#89b75e"


def get_tile_variant(x: int, y: int) -> int:
    """Return the variant for tile (x, y). Its parity forms a checkerboard, which shows the grid."""
    return (x + y) % 2 + 2 * ((x * x + 3 * y + x * y // 2) % 3 == 0)


def _draw_grass(canvas: Canvas, rng: random.Random) -> None:
    for _ in range(2):
        x, y = rng.uniform(15, 85), rng.uniform(20, 85)
        canvas.draw_line(
            "#79a751", x - 5, y - 6, x - 2, y, x, y - 8, x + 2, y, x + 5, y - 6, width=2
        )


def _draw_wall(canvas: Canvas, rng: random.Random) -> None:
    for row in range(4):
        for left in range(-25 * (row % 2), 100, 50):
            brick_color = rng.choice(["#8f8c99", "#85828f", "#9996a3"])
            canvas.draw_rectangle(
                brick_color, left + 2, 25 * row + 2, left + 48, 25 * row + 23, outline=False
            )


def _draw_desert(canvas: Canvas, rng: random.Random) -> None:
    for y in (25, 55, 82):
        x = rng.uniform(8, 55)
        canvas.draw_line("#d3b573", x, y, x + 12, y - 5, x + 24, y - 3, x + 34, y + 1)


def _draw_water(canvas: Canvas, rng: random.Random) -> None:
    for y in (28, 72):
        x = rng.uniform(8, 52)
        canvas.draw_line("#9fd0ee", x, y, x + 9, y + 5, x + 18, y, x + 27, y + 5, x + 36, y)


def _draw_lava(canvas: Canvas, rng: random.Random) -> None:
    for y in (12, 42, 70):
        x = rng.uniform(5, 55)
        canvas.draw_ellipse("#f0812a", x, y, x + 38, y + 20, outline=False)
        canvas.draw_ellipse("#ffd257", x + 11, y + 6, x + 26, y + 13, outline=False)


def _draw_lumber(canvas: Canvas, rng: random.Random) -> None:
    x, leaf_color = rng.uniform(46, 54), rng.choice(["#2f7a4b", "#357f45", "#2a704c"])
    canvas.draw_ellipse("#6c9a4b", x - 34, 78, x + 34, 98, outline=False)
    canvas.draw_rectangle("#7a5235", x - 8, 70, x + 8, 93)
    for top, half_width, bottom in ((38, 40, 78), (20, 32, 57), (4, 23, 37)):
        canvas.draw_polygon(leaf_color, x, top, x + half_width, bottom, x - half_width, bottom)
        highlight = x - 1, top + 5, x - 4, bottom - 3, x - half_width + 7, bottom - 3
        canvas.draw_polygon("#4c9c5c", *highlight, outline=False)


def _draw_boulders(canvas: Canvas, rng: random.Random, dark_color: str, light_color: str) -> None:
    peak_x = rng.uniform(38, 52)
    canvas.draw_ellipse("#6c9a4b", 4, 70, 96, 97, outline=False)
    canvas.draw_polygon(dark_color, 10, 80, 16, 42, peak_x, 14, 70, 24, 84, 58, 78, 82, 42, 88)
    canvas.draw_polygon(light_color, 20, 44, peak_x + 1, 19, 66, 27, 48, 50, outline=False)
    canvas.draw_polygon(light_color, 58, 90, 60, 70, 78, 60, 93, 72, 90, 90)


def _draw_gold(canvas: Canvas, rng: random.Random) -> None:
    _draw_boulders(canvas, rng, "#8a6f52", "#aa8d69")
    for left, top in ((20, 56), (46, 30), (44, 62), (68, 66)):
        x, y = left + rng.uniform(-2, 2), top + rng.uniform(-3, 3)
        canvas.draw_polygon(
            "#ffd23e", x, y + 8, x + 7, y - 1, x + 17, y + 3, x + 17, y + 13, x + 6, y + 17
        )
        canvas.draw_line("#fff3b0", x + 5, y + 8, x + 9, y + 3)


def _draw_stone(canvas: Canvas, rng: random.Random) -> None:
    _draw_boulders(canvas, rng, "#8e96a3", "#bcc3cd")


# By `Terrain`: the background color, or None for grass, and the function that draws the details.
_TERRAIN_STYLES: dict[int, tuple[str | None, Callable[[Canvas, random.Random], None]]] = {
    Terrain.GRASS: (None, _draw_grass),
    Terrain.WALL: ("#55525f", _draw_wall),
    Terrain.DESERT: ("#e6cd90", _draw_desert),
    Terrain.WATER: ("#4f9bd1", _draw_water),
    Terrain.LUMBER: (None, _draw_lumber),
    Terrain.GOLD: (None, _draw_gold),
    Terrain.STONE: (None, _draw_stone),
    Terrain.LAVA: ("#b8391f", _draw_lava),
}


@functools.lru_cache(maxsize=256)
def render_terrain_sprite(terrain: int, variant: int, tile_px: int) -> Image.Image:
    background, draw_details = _TERRAIN_STYLES[terrain]
    canvas = Canvas(tile_px, background=background or _GRASS_COLORS[variant % 2])
    draw_details(canvas, random.Random(variant))
    return canvas.to_image()

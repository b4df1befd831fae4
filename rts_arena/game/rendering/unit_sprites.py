"""Unit sprites, in each seat's color. Mobile units are drawn facing right."""

import functools
import itertools

from PIL import Image

from rts_arena.game.rendering.canvas import OUTLINE_COLOR, Canvas
from rts_arena.game.rules import STATS, Kind

SEAT_COLORS = (
    "#0072b2",
    "#d55e00",
    "#f0e442",
    "#cc79a7",
    "#56b4e9",
    "#009e73",
    "#e69f00",
    "#45414d",
)
"""The Okabe-Ito palette, which is safe for color-blind viewers."""

# Material colors.
_SKIN, _WOOD, _STEEL, _STRAW = "#f3c79b", "#8a5a35", "#d5dbe3", "#ecc95c"
_BRICK, _MORTAR, _PLASTER, _DIRT = "#b9b5bd", "#99949f", "#f1e4c8", "#b79e72"

_BATTLEMENT_OUTLINE = (
    *((0, 0), (19, 0), (19, 14), (30, 14), (30, 0), (50, 0)),
    *((50, 14), (61, 14), (61, 0), (80, 0), (80, 38), (0, 38)),
)


def _draw_body(canvas: Canvas, seat_color: str) -> None:
    canvas.draw_shadow(20, 82, 80, 98)
    canvas.draw_rectangle("#5b4030", 35, 76, 49, 93, radius=4)
    canvas.draw_rectangle("#5b4030", 51, 76, 65, 93, radius=4)
    canvas.draw_rectangle(seat_color, 28, 46, 72, 83, radius=13)
    canvas.draw_line("#5b4030", 31, 71, 69, 71, width=4)
    canvas.draw_ellipse(_SKIN, 32, 19, 68, 54)
    for x in (48, 58):
        canvas.draw_ellipse(OUTLINE_COLOR, x, 37, x + 4, 43, outline=False)


def _draw_peasant(canvas: Canvas, seat_color: str) -> None:
    _draw_body(canvas, seat_color)
    canvas.draw_ellipse(_STRAW, 22, 22, 78, 36)
    canvas.draw_half_ellipse(_STRAW, 35, 9, 65, 47)
    canvas.draw_line(_WOOD, 72, 80, 83, 36, width=4, outline=True)
    canvas.draw_polygon(_STEEL, 68, 36, 84, 29, 98, 44, 83, 38)
    canvas.draw_ellipse(_SKIN, 68, 58, 82, 72)


def _draw_footman(canvas: Canvas, seat_color: str) -> None:
    _draw_body(canvas, seat_color)
    canvas.draw_ellipse(seat_color, 36, 3, 58, 20)
    canvas.draw_half_ellipse(_STEEL, 29, 13, 71, 59)
    canvas.draw_rectangle(_STEEL, 29, 33, 42, 52, radius=4)
    canvas.draw_polygon(_STEEL, 76, 60, 76, 20, 81, 10, 86, 20, 86, 60)
    canvas.draw_rectangle(_STRAW, 69, 57, 93, 66)
    canvas.draw_ellipse(_SKIN, 74, 63, 88, 77)
    canvas.draw_polygon(seat_color, 10, 50, 44, 50, 44, 73, 27, 89, 10, 73)
    canvas.draw_line("white", 27, 54, 27, 82, width=4)
    canvas.draw_line("white", 14, 65, 40, 65, width=4)


def _draw_archer(canvas: Canvas, seat_color: str) -> None:
    _draw_body(canvas, seat_color)
    canvas.draw_polygon(seat_color, 28, 46, 27, 25, 20, 8, 52, 13, 70, 31, 44, 31, 40, 50)
    canvas.draw_line("white", 74, 24, 74, 88, width=2)
    canvas.draw_line(_WOOD, 73, 22, 84, 36, 89, 56, 84, 76, 73, 90, width=4, outline=True)
    canvas.draw_line(_STEEL, 54, 58, 92, 58, width=2, outline=True)
    canvas.draw_polygon(_STEEL, 90, 53, 98, 58, 90, 63)


def _draw_farm(canvas: Canvas, seat_color: str) -> None:
    canvas.draw_rectangle("#8f6a40", 4, 52, 96, 96, radius=8)
    for x in range(14, 92, 12):
        canvas.draw_line(_STRAW, x, 90, x + 2, 74, width=6)
    canvas.draw_rectangle(_PLASTER, 20, 34, 80, 72)
    canvas.draw_polygon(seat_color, 11, 42, 27, 10, 73, 10, 89, 42)
    canvas.draw_rectangle(_WOOD, 41, 50, 59, 72)


def _draw_brick_wall(canvas: Canvas, left: int, top: int, right: int, bottom: int) -> None:
    canvas.draw_rectangle(_BRICK, left, top, right, bottom)
    for row, y in enumerate(range(top + 18, bottom - 6, 20)):
        for x in range(left + 8 + 14 * (row % 2), right - 22, 30):
            canvas.draw_line(_MORTAR, x, y, x + 16, y, width=4)


def _draw_gate(canvas: Canvas, top: int) -> None:
    canvas.draw_half_ellipse(_WOOD, 122, top, 178, top + 56)
    canvas.draw_rectangle(_WOOD, 122, top + 26, 178, 272)
    canvas.draw_rectangle(_WOOD, 125, top + 22, 175, top + 34, outline=False)
    canvas.draw_line(OUTLINE_COLOR, 150, top + 2, 150, 270)


def _draw_flag(canvas: Canvas, seat_color: str, x: int, top: int) -> None:
    canvas.draw_line(OUTLINE_COLOR, x, top, x, top + 46, width=4)
    canvas.draw_polygon(seat_color, x, top, x + 38, top + 11, x, top + 23)


def _draw_town_hall(canvas: Canvas, seat_color: str) -> None:
    canvas.draw_rectangle(_DIRT, 8, 60, 292, 294, radius=30, outline=False)
    canvas.draw_rectangle(_PLASTER, 32, 160, 268, 272)
    for x in (70, 230):
        canvas.draw_line(_WOOD, x - 34, 270, x - 34, 164, x, 215, x + 34, 164, x + 34, 270, width=6)
        canvas.draw_rectangle("#ffe28a", x - 13, 226, x + 13, 254)
    canvas.draw_polygon(seat_color, 16, 172, 52, 92, 248, 92, 284, 172)
    for y, inset in ((119, 46), (146, 34)):
        canvas.draw_line(OUTLINE_COLOR, inset, y, 300 - inset, y, width=1.5)
    _draw_flag(canvas, seat_color, 150, 5)
    _draw_brick_wall(canvas, 108, 96, 192, 272)
    canvas.draw_polygon(seat_color, 96, 104, 150, 36, 204, 104)
    canvas.draw_ellipse("white", 131, 122, 169, 160)
    canvas.draw_line(OUTLINE_COLOR, 150, 129, 150, 142, 160, 147)
    _draw_gate(canvas, 200)


def _draw_barracks(canvas: Canvas, seat_color: str) -> None:
    canvas.draw_rectangle(_DIRT, 8, 60, 292, 294, radius=30, outline=False)
    canvas.draw_polygon(seat_color, 66, 140, 100, 72, 200, 72, 234, 140)
    _draw_brick_wall(canvas, 70, 136, 230, 272)
    for left in (20, 210):
        _draw_flag(canvas, seat_color, left + 35, 26)
        _draw_brick_wall(canvas, left, 96, left + 70, 278)
        vertices = [(left - 5 + x, 70 + y) for x, y in _BATTLEMENT_OUTLINE]
        canvas.draw_polygon(_BRICK, *itertools.chain(*vertices))
        banner = left + 17, 132, left + 53, 132, left + 53, 200, left + 35, 186, left + 17, 200
        canvas.draw_polygon(seat_color, *banner)
    canvas.draw_line(_STEEL, 126, 146, 174, 192, width=6, outline=True)
    canvas.draw_line(_STEEL, 174, 146, 126, 192, width=6, outline=True)
    _draw_gate(canvas, 204)


_DRAW_FUNCTIONS = {
    Kind.PEASANT: _draw_peasant,
    Kind.TOWN_HALL: _draw_town_hall,
    Kind.BARRACKS: _draw_barracks,
    Kind.FOOTMAN: _draw_footman,
    Kind.FARM: _draw_farm,
    Kind.ARCHER: _draw_archer,
}


@functools.lru_cache(maxsize=256)
def render_unit_sprite(kind: int, seat: int, tile_px: int, faces_left: bool = False) -> Image.Image:
    canvas = Canvas(tile_px, int(STATS[kind]["size"]))
    _DRAW_FUNCTIONS[Kind(kind)](canvas, SEAT_COLORS[seat])
    sprite = canvas.to_image()
    return sprite.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if faces_left else sprite


@functools.lru_cache(maxsize=8)
def render_hit_sprite(tile_px: int) -> Image.Image:
    """Return the effect that is drawn over a unit that has just taken damage."""
    canvas = Canvas(tile_px)
    points = 50, 22, 56, 42, 76, 34, 63, 52, 78, 66, 57, 63, 50, 82, 43, 63, 23, 68, 37, 52, 26, 34
    canvas.draw_polygon("#fff1a6", *points, 44, 42)
    return canvas.to_image()

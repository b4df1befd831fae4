"""Resolution-independent drawing of outlined shapes, antialiased by supersampling."""

from PIL import Image, ImageDraw

type Color = str | tuple[int, ...]

OUTLINE_COLOR = "#2b2230"
_OUTLINE_WIDTH = 3.0
_SUPERSAMPLING_FACTOR = 4


class Canvas:
    """A square sprite of `size_tiles` tiles, at `tile_px` pixels per tile.

    Coordinates are in hundredths of a tile, and y increases downward. `bounds` is left, top, right,
    bottom, and `points` is x0, y0, x1, y1 and so on.
    """

    def __init__(self, tile_px: int, size_tiles: int = 1, background: Color = (0, 0, 0, 0)) -> None:
        self._size_px, self._scale = tile_px * size_tiles, tile_px * _SUPERSAMPLING_FACTOR / 100
        self._image = Image.new("RGBA", (self._size_px * _SUPERSAMPLING_FACTOR,) * 2, background)
        self._draw = ImageDraw.Draw(self._image)

    def _to_pixels(self, coordinates: tuple[float, ...]) -> list[float]:
        return [coordinate * self._scale for coordinate in coordinates]

    def _get_style(self, color: Color, outline: bool) -> tuple[Color, Color | None, int]:
        """Return Pillow's `fill`, `outline` and `width` arguments."""
        return (
            color,
            OUTLINE_COLOR if outline else None,
            max(round(_OUTLINE_WIDTH * self._scale), 1),
        )

    def draw_rectangle(
        self, color: Color, *bounds: float, radius: float = 2, outline: bool = True
    ) -> None:
        style = self._get_style(color, outline)
        self._draw.rounded_rectangle(self._to_pixels(bounds), radius * self._scale, *style)

    def draw_ellipse(self, color: Color, *bounds: float, outline: bool = True) -> None:
        self._draw.ellipse(self._to_pixels(bounds), *self._get_style(color, outline))

    def draw_half_ellipse(self, color: Color, *bounds: float) -> None:
        """Draw the top half of the ellipse in `bounds`."""
        self._draw.chord(self._to_pixels(bounds), 180, 360, *self._get_style(color, outline=True))

    def draw_polygon(self, color: Color, *points: float, outline: bool = True) -> None:
        self._draw.polygon(self._to_pixels(points), color)
        if outline:
            self.draw_line(OUTLINE_COLOR, *points, *points[:4], width=_OUTLINE_WIDTH)

    def draw_line(
        self, color: Color, *points: float, width: float = 3, outline: bool = False
    ) -> None:
        if outline:
            self.draw_line(OUTLINE_COLOR, *points, width=width + 1.5 * _OUTLINE_WIDTH)
        self._draw.line(self._to_pixels(points), color, max(round(width * self._scale), 1), "curve")

    def draw_shadow(self, *bounds: float) -> None:
        """Draw a translucent ellipse. Call this first: it replaces pixels instead of blending."""
        self.draw_ellipse((20, 30, 20, 70), *bounds, outline=False)

    def to_image(self) -> Image.Image:
        return self._image.resize((self._size_px,) * 2, Image.Resampling.BOX)

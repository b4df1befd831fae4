"""Rendering of one game's `units` observation as an image."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from rts_arena.common.errors import UserError
from rts_arena.game.interface import Observation
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, UNIT_ROW_DTYPE, view_as_records
from rts_arena.game.rendering.canvas import OUTLINE_COLOR
from rts_arena.game.rendering.terrain_sprites import get_tile_variant, render_terrain_sprite
from rts_arena.game.rendering.unit_sprites import render_hit_sprite, render_unit_sprite
from rts_arena.game.rules import NONE, STATS, Activity

MIN_TILE_PX = 4
MAX_TILE_PX = 128
_DEFAULT_TILE_PX = 48
_MAX_DEFAULT_IMAGE_PX = 768

type UnitFields = dict[str, int]


def render(observation: Observation, tile_px: int | None = None) -> NDArray[np.uint8]:
    """Return an RGB image [height * tile_px, width * tile_px, 3] of one game.

    Args:
        observation: The game's `units` observation, without a batch axis.
        tile_px: Pixels per tile, from 4 to 128. The default is 48, or less if the image would
            exceed 768 pixels.
    """
    if "units" not in observation or np.ndim(observation["terrain"]) != 2:
        shapes = {name: np.shape(array) for name, array in observation.items()}
        raise UserError(f"render requires the `units` observation of one game, got {shapes}")
    if tile_px is not None and not MIN_TILE_PX <= tile_px <= MAX_TILE_PX:
        message = f"tile_px must be from {MIN_TILE_PX} to {MAX_TILE_PX}, got {tile_px}"
        raise UserError(message, value=tile_px)
    return np.array(draw_frame(observation, tile_px or get_default_tile_px(observation)))


def get_default_tile_px(observation: Observation) -> int:
    return int(min(_DEFAULT_TILE_PX, _MAX_DEFAULT_IMAGE_PX // max(observation["terrain"].shape)))


def draw_frame(
    observation: Observation,
    tile_px: int,
    previous: Observation | None = None,
    progress: float = 1.0,
) -> Image.Image:
    """Draw `observation`, with unit positions interpolated from `previous` by `progress` (0-1)."""
    terrain = np.asarray(observation["terrain"], np.uint8)
    map_width = terrain.shape[1]
    image = _render_terrain(terrain.tobytes(), map_width, tile_px).copy()
    draw = ImageDraw.Draw(image)
    units = _get_units_on_map(observation)
    previous_units = _get_units_on_map(previous or observation)
    selected_ids = view_as_records(observation["players"], PLAYER_ROW_DTYPE).selected.tolist()
    overlays = []
    for unit_id, unit in sorted(units.items(), key=lambda item: item[1]["y"]):
        previous_unit, stats = previous_units.get(unit_id, unit), STATS[unit["kind"]]
        x, y = (
            round((previous_unit[axis] + (unit[axis] - previous_unit[axis]) * progress) * tile_px)
            for axis in "xy"
        )
        size_px = int(stats["size"]) * tile_px
        if unit_id in selected_ids:
            bounds = x + 1, y + 1, x + size_px - 2, y + size_px - 2
            draw.rounded_rectangle(bounds, tile_px // 5, outline="white", width=-(-tile_px // 30))
        faces_left = bool(stats["moves"]) and _get_facing_x(unit, units, map_width) < unit["x"]
        sprite = mask = render_unit_sprite(unit["kind"], unit["owner"], tile_px, faces_left)
        if unit["activity"] == Activity.SPAWNING:  # A building under construction is translucent.
            mask = sprite.getchannel("A").point(lambda alpha: alpha // 2)
        image.paste(sprite, (x, y), mask)
        was_hit = unit["health"] < previous_unit["health"]
        overlays.append((x, y, size_px, unit["health"] / stats["health"], was_hit))
    for x, y, size_px, health_fraction, was_hit in overlays:
        if was_hit and progress < 1:
            hit_sprite, inset = render_hit_sprite(tile_px), (size_px - tile_px) // 2
            image.paste(hit_sprite, (x + inset, y + inset), hit_sprite)
        if health_fraction < 1:
            bar_width, bar_height = size_px * 3 // 4, max(tile_px // 9, 2)
            _draw_health_bar(draw, x + size_px // 8, y, bar_width, bar_height, health_fraction)
    return image


def _get_units_on_map(observation: Observation) -> dict[int, UnitFields]:
    """Return the fields of each unit that is on the map, by id."""
    column_names = UNIT_ROW_DTYPE.names or ()
    units = (dict(zip(column_names, row, strict=True)) for row in observation["units"].tolist())
    return {unit["id"]: unit for unit in units if unit["x"] != NONE}


def _get_facing_x(unit: UnitFields, units: dict[int, UnitFields], map_width: int) -> int:
    """Return the x of the goal, resource or target of `unit`, or else of the map's center."""
    if unit["activity"] == Activity.WALKING:
        return unit["goal_x"]
    if unit["activity"] == Activity.HARVESTING:
        return unit["harvest_x"]
    if unit["activity"] == Activity.COMBAT and unit["target"] in units:
        return units[unit["target"]]["x"]
    return map_width // 2


def _draw_health_bar(
    draw: ImageDraw.ImageDraw, x: int, y: int, width: int, height: int, fraction: float
) -> None:
    draw.rectangle((x, y, x + width, y + height), OUTLINE_COLOR)
    if fraction > 0:
        color = "#7ee06a" if fraction > 1 / 2 else "#ffd23e" if fraction > 1 / 4 else "#f2543d"
        draw.rectangle((x + 1, y + 1, x + 1 + (width - 2) * fraction, y + height - 1), color)


@functools.lru_cache(maxsize=4)
def _render_terrain(terrain_bytes: bytes, map_width: int, tile_px: int) -> Image.Image:
    """Render `terrain_bytes`, a row-major grid of `Terrain`. Do not modify the cached result."""
    image = Image.new("RGB", (map_width * tile_px, len(terrain_bytes) // map_width * tile_px))
    for index, terrain in enumerate(terrain_bytes):
        y, x = divmod(index, map_width)
        sprite = render_terrain_sprite(terrain, get_tile_variant(x, y), tile_px)
        image.paste(sprite, (x * tile_px, y * tile_px))
    return image

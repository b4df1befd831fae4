import io

import numpy as np
import pytest
from PIL import Image

from rts_arena.game import Game, Kind, Order, Terrain, UserError, render
from rts_arena.game.rendering.gif import MAX_FRAMES, save_gif
from rts_arena.game.rendering.sprite_sheet import TILE_PX, get_sheet_layout, render_sheet_png
from rts_arena.game.rendering.terrain_sprites import render_terrain_sprite
from rts_arena.game.rendering.unit_sprites import render_unit_sprite
from rts_arena.game.rules import MAX_PLAYERS


def test_sprites_are_distinct():
    sprites = [render_terrain_sprite(terrain, variant=0, tile_px=16) for terrain in Terrain]
    sprites += [
        render_unit_sprite(kind, seat, tile_px=16) for kind in Kind for seat in range(MAX_PLAYERS)
    ]
    assert len({sprite.tobytes() for sprite in sprites}) == len(sprites)


def test_get_sheet_layout_locates_unit_sprite():
    layout, seat = get_sheet_layout(), 3
    left = layout["units"][Kind.ARCHER] * TILE_PX
    top = (1 + seat * layout["rowsPerSeat"]) * TILE_PX
    with Image.open(io.BytesIO(render_sheet_png())) as sheet:
        sprite = sheet.crop((left, top, left + TILE_PX, top + TILE_PX))
    assert sprite.tobytes() == render_unit_sprite(Kind.ARCHER, seat, TILE_PX).tobytes()


def test_render_returns_rgb_array():
    image = render(Game().observe(), tile_px=20)
    assert image.shape == (200, 200, 3)
    assert image.dtype == np.uint8


def test_render_after_move_changes_only_two_tiles():
    game = Game()
    image_before = render(game.observe(), tile_px=20)
    game.order(seat=0, orders=[Order.command(unit=0, x=3, y=2)])
    game.advance(12)
    changed_pixels = np.argwhere((render(game.observe(), tile_px=20) != image_before).any(axis=2))
    assert np.unique(changed_pixels // 20, axis=0).tolist() == [[2, 2], [2, 3]]


def test_render_rejects_planes_observation():
    with pytest.raises(UserError, match="planes"):
        render({"planes": np.zeros((22, 10, 10))})


@pytest.mark.parametrize("tile_px", [3, 129])
def test_render_rejects_tile_px_out_of_range(tile_px):
    with pytest.raises(UserError) as error_info:
        render(Game().observe(), tile_px=tile_px)
    assert error_info.value.value == tile_px


@pytest.mark.parametrize("step_count", [1, 5, pytest.param(1000, marks=pytest.mark.slow)])
def test_save_gif_bounds_frame_count(tmp_path, step_count):
    game, observations = Game(), []
    for step_index in range(step_count):
        observations.append(game.observe())
        game.order(seat=0, orders=[Order.command(unit=0, x=1 + 4 * (step_index // 4 % 2), y=4)])
        game.advance(11)
    save_gif(tmp_path / "game.gif", observations, ["a very long name indeed, with ünïcode", "b"])
    with Image.open(tmp_path / "game.gif") as gif:
        assert min(step_count, 100) < gif.n_frames <= MAX_FRAMES + 2

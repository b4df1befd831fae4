import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.common.errors import UnknownNameError
from rts_arena.game import Map, Options, Terrain, UserError, load_map
from rts_arena.game.maps import MAX_FILE_BYTES, TERRAIN_BY_SYMBOL, list_built_in_maps

# Tile ids of the Tiled map editor, one for each terrain. The last id has a flip flag.
TILED_IDS = [17, 18, 89, 103, 143, 181, 239, 301, 373, 357 | 0x80000000]
TILED_ROWS = "S#GTo", ":.~L."


def write_tiled_map(directory, global_ids, first_global_ids=(1,)):
    path = directory / "map.json"
    tilesets = [{"firstgid": global_id} for global_id in first_global_ids]
    document = {"width": 5, "height": 2, "layers": [{"data": global_ids}], "tilesets": tilesets}
    path.write_text(json.dumps(document))
    return path


def test_load_map_reads_built_in_map_in_any_case():
    game_map = load_map("Thesis")
    assert game_map.width == 10
    assert game_map.height == 10
    assert game_map.spawns == [(2, 2), (7, 7)]
    assert (game_map.terrain == Terrain.GOLD).sum() == 18


def test_load_map_suggests_closest_name():
    with pytest.raises(UnknownNameError, match="'thesis'") as error_info:
        load_map("tesis")
    assert error_info.value.value == "tesis"


@pytest.mark.parametrize("name", list_built_in_maps())
def test_get_seat_symmetry_finds_symmetry_on_built_in_maps(name):
    game_map = load_map(name)
    for seat in range(1, len(game_map.spawns)):
        assert game_map.get_seat_symmetry(seat) != 0


def test_get_seat_symmetry_is_identity_on_asymmetric_map():
    assert Map(("SG.S",)).get_seat_symmetry(1) == 0


@pytest.mark.parametrize("player_count", [0, 3, 9])
def test_check_spawn_points_rejects_unsupported_player_count(player_count):
    with pytest.raises(UserError) as error_info:
        load_map("thesis").check_spawn_points(player_count, Options())
    assert error_info.value.value == player_count


def test_check_spawn_points_rejects_town_hall_on_spawn():
    with pytest.raises(UserError, match="x=1, y=0"):
        Map((".SS.",)).check_spawn_points(2, Options(start_town_hall=True))


@given(st.integers(1, 64), st.data())
def test_to_text_round_trips(width, data):
    row_strategy = st.text(list(TERRAIN_BY_SYMBOL), min_size=width, max_size=width)
    game_map = Map(("S" * width, *data.draw(st.lists(row_strategy, max_size=5))))
    assert Map.from_text(game_map.to_text()) == game_map


def test_load_map_ignores_byte_order_mark_case_whitespace_and_comments(tmp_path):
    path = tmp_path / "my máp.TXT"
    path.write_bytes(b"\xef\xbb\xbfRTS-MAP 1\r\n\r\n; mine\r\n  s.g \t\r\n  Ot# ; row\r\n\r\n")
    assert load_map(str(path)).rows == ("S.G", "oT#")


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        pytest.param("S..\n\n..", "line 3.* 2 .* 3", id="ragged_row"),
        pytest.param("S.x", "line 1.*'x'", id="unknown_symbol"),
        pytest.param("...", "spawn point", id="no_spawn_point"),
        pytest.param("", "no tiles", id="empty"),
        pytest.param("S" * 65, "64x64.*65x1", id="too_wide"),
        pytest.param("rts-map 2\nS", "'rts-map 2'.*upgrade", id="newer_format"),
        pytest.param("S\n" * 600_000, f"{MAX_FILE_BYTES:,}", id="file_too_large"),
    ],
)
def test_load_map_rejects_invalid_text(tmp_path, text, expected_pattern):
    path = tmp_path / "bad.txt"
    path.write_text(text)
    with pytest.raises(UserError, match=f"bad.txt.*{expected_pattern}"):
        load_map(path)


def test_load_map_converts_tiled_ids(tmp_path):
    assert load_map(write_tiled_map(tmp_path, TILED_IDS)).rows == TILED_ROWS


def test_load_map_subtracts_tileset_offset(tmp_path):
    global_ids = [tile_id + 40 for tile_id in TILED_IDS]
    path = write_tiled_map(tmp_path, global_ids, first_global_ids=(1, 41, 500))
    assert load_map(path).rows == TILED_ROWS


@pytest.mark.parametrize(
    ("global_ids", "expected_pattern"),
    [
        pytest.param([17] * 9, "5x2.* 9", id="wrong_length"),
        pytest.param([17] * 9 + [0], "tile 0 at x=4, y=1", id="unknown_tile"),
        pytest.param([18] * 10, "tile 16", id="no_spawn_point"),
        pytest.param("eJxjYGBg", "CSV", id="compressed"),
    ],
)
def test_load_map_rejects_invalid_tiled_layer(tmp_path, global_ids, expected_pattern):
    with pytest.raises(UserError, match=expected_pattern):
        load_map(write_tiled_map(tmp_path, global_ids))

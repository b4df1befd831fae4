"""The `Map` class, and readers for text maps, DeepRTS's Tiled JSON maps and the built-in maps."""

import functools
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from rts_arena.common.errors import (
    UserError,
    convert_validation_errors,
    make_unknown_name_error,
    prefix_error,
)
from rts_arena.common.files import read_text_file
from rts_arena.game.layouts import Symmetry
from rts_arena.game.rules import MAX_MAP_SIZE, MAX_PLAYERS, Options, Terrain

MAP_FORMAT_VERSION = 1
MAX_FILE_BYTES = 1_000_000

SPAWN_SYMBOL = "S"
TERRAIN_BY_SYMBOL = {
    ".": Terrain.GRASS,
    SPAWN_SYMBOL: Terrain.GRASS,
    "#": Terrain.WALL,
    ":": Terrain.DESERT,
    "~": Terrain.WATER,
    "T": Terrain.LUMBER,
    "G": Terrain.GOLD,
    "o": Terrain.STONE,
    "L": Terrain.LAVA,
}
_CASE_NORMALIZATION = str.maketrans({symbol.swapcase(): symbol for symbol in TERRAIN_BY_SYMBOL})
_HEADER_LINE = f"rts-map {MAP_FORMAT_VERSION}"
_BUILT_IN_MAP_DIRECTORY = Path(__file__).parent / "map_data"

# Inclusive ranges of tile ids in DeepRTS's tileset.
_TILED_ID_RANGES = [
    (16, 16, SPAWN_SYMBOL),
    (17, 87, "#"),
    (88, 101, "G"),
    (102, 141, "T"),
    (142, 179, "o"),
    (180, 205, ":"),
    (238, 269, "."),
    (300, 333, "~"),
    (334, 355, ":"),
    (356, 371, "."),
    (372, 372, "L"),
]
_SYMBOL_BY_TILED_ID = {
    tile_id: symbol
    for first_id, last_id, symbol in _TILED_ID_RANGES
    for tile_id in range(first_id, last_id + 1)
}
_TILED_ID_MASK = 0x0FFFFFFF  # The top four bits are flags that flip and rotate the tile's image.

# The eight combinations of `Symmetry` bits. Rotations precede reflections, so that a seat's view is
# mirrored only if no rotation matches.
_SYMMETRY_SEARCH_ORDER = (0, 3, 5, 6, 1, 2, 4, 7)


@dataclass(frozen=True)
class Map:
    """A map as `rows` of terrain symbols, from top to bottom. See `TERRAIN_BY_SYMBOL`."""

    rows: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.rows or not self.rows[0]:
            raise UserError("the map has no tiles")
        if max(self.width, self.height) > MAX_MAP_SIZE:
            raise UserError(
                f"map size must be at most {MAX_MAP_SIZE}x{MAX_MAP_SIZE}, "
                f"got {self.width}x{self.height}"
            )
        for row_number, row in enumerate(self.rows, start=1):
            _check_row(row, self.width, f"row {row_number}")
        if not self.spawns:
            raise UserError(
                f"the map has no spawn point; mark one for each player with {SPAWN_SYMBOL}"
            )

    @classmethod
    def from_text(cls, text: str) -> Map:
        """Parse the text format, ignoring case, blank lines, indentation and `;` comments."""
        rows: list[str] = []
        for line_number, line in enumerate(text.splitlines(), start=1):
            row = line.partition(";")[0].strip()
            if not rows and re.match(r"rts[-_ ]?map", row.lower()):
                if row.lower().partition("map")[2].strip() != str(MAP_FORMAT_VERSION):
                    raise UserError(
                        f"line {line_number}: expected the header {_HEADER_LINE!r}, "
                        f"got {row[:20]!r}; upgrade rts-arena"
                    )
            elif row:
                rows.append(row.translate(_CASE_NORMALIZATION))
                _check_row(rows[-1], len(rows[0]), f"line {line_number}")
        return cls(tuple(rows))

    def to_text(self) -> str:
        return "\n".join([_HEADER_LINE, *self.rows, ""])

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def height(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def terrain(self) -> NDArray[np.uint8]:
        """A read-only array [height, width] of `Terrain`."""
        terrain = np.array(
            [[TERRAIN_BY_SYMBOL[symbol] for symbol in row] for row in self.rows], np.uint8
        )
        terrain.flags.writeable = False
        return terrain

    @functools.cached_property
    def spawns(self) -> list[tuple[int, int]]:
        """(x, y) of each seat's spawn point, in row-major order."""
        return [
            (x, y)
            for y, row in enumerate(self.rows)
            for x, symbol in enumerate(row)
            if symbol == SPAWN_SYMBOL
        ]

    def check_spawn_points(self, player_count: int, options: Options) -> None:
        """Raise `UserError` if `player_count` players cannot start on this map with `options`."""
        if not 1 <= player_count <= MAX_PLAYERS:
            message = f"players must be from 1 to {MAX_PLAYERS}, got {player_count}"
            raise UserError(message, value=player_count)
        if player_count > len(self.spawns):
            raise UserError(
                f"players must be at most {len(self.spawns)}, the number of spawn points on the "
                f"map, got {player_count}",
                value=player_count,
            )
        for (x, y), (other_x, other_y) in itertools.combinations(self.spawns[:player_count], 2):
            if options.start_town_hall and max(abs(x - other_x), abs(y - other_y)) == 1:
                raise UserError(
                    f"with start_town_hall, the town hall at x={x}, y={y} would cover an adjacent "
                    "spawn point; move the spawn points apart"
                )

    def get_seat_symmetry(self, seat: int) -> int:
        """Return `Symmetry` bits that preserve the terrain and map the spawn of `seat` to seat 0's.

        Returns 0, the identity, if the map has no such symmetry.
        """
        spawn_mask = np.zeros_like(self.terrain)
        spawn_mask[self.spawns[seat][::-1]] = 1
        for symmetry in _SYMMETRY_SEARCH_ORDER:
            is_invariant = np.array_equal(_apply_symmetry(self.terrain, symmetry), self.terrain)
            if is_invariant and _apply_symmetry(spawn_mask, symmetry)[self.spawns[0][::-1]]:
                return symmetry
        return 0


def _apply_symmetry(grid: NDArray[np.uint8], symmetry: int) -> NDArray[np.uint8]:
    y_step = -1 if symmetry & Symmetry.FLIP_Y else 1
    x_step = -1 if symmetry & Symmetry.FLIP_X else 1
    grid = grid[::y_step, ::x_step]
    return grid.T if symmetry & Symmetry.TRANSPOSE else grid


def _check_row(row: str, expected_width: int, location: str) -> None:
    for symbol in row:
        if symbol not in TERRAIN_BY_SYMBOL:
            raise UserError(
                f"{location}: unknown terrain symbol {symbol!r}; "
                f"expected one of {' '.join(TERRAIN_BY_SYMBOL)}"
            )
    if len(row) != expected_width:
        raise UserError(f"{location} has {len(row)} tiles, but the first row has {expected_width}")


class _TiledLayer(BaseModel):
    data: list[int] | str | None = None


class _Tileset(BaseModel):
    firstgid: int = 1


class _TiledMap(BaseModel):
    width: int = Field(ge=1, le=MAX_MAP_SIZE)
    height: int = Field(ge=1, le=MAX_MAP_SIZE)
    layers: list[_TiledLayer] = Field(min_length=1)
    tilesets: list[_Tileset] = []


def _parse_tiled_map(text: str) -> Map:
    """Convert the first layer of a Tiled JSON map that uses DeepRTS's tileset."""
    with convert_validation_errors("invalid Tiled map: "):
        tiled_map = _TiledMap.model_validate_json(text)
    global_ids, width, height = tiled_map.layers[0].data, tiled_map.width, tiled_map.height
    if not isinstance(global_ids, list):
        raise UserError("the first layer must be a finite tile layer, with the layer format CSV")
    if len(global_ids) != width * height:
        raise UserError(f"the first layer must have {width}x{height} tiles, got {len(global_ids)}")
    # A global id is the id within the tileset plus that tileset's `firstgid`.
    min_global_id = min(global_id & _TILED_ID_MASK for global_id in global_ids)
    id_offsets = (tileset.firstgid for tileset in tiled_map.tilesets)
    id_offset = max((offset for offset in id_offsets if offset <= min_global_id), default=1)
    symbols = []
    for index, global_id in enumerate(global_ids):
        if (tile_id := (global_id & _TILED_ID_MASK) - id_offset) not in _SYMBOL_BY_TILED_ID:
            y, x = divmod(index, width)
            raise UserError(f"tile {global_id} at x={x}, y={y} is not a DeepRTS terrain")
        symbols.append(_SYMBOL_BY_TILED_ID[tile_id])
    if SPAWN_SYMBOL not in symbols:
        raise UserError("the map has no spawn point; mark one for each player with tile 16")
    return Map(tuple("".join(row) for row in itertools.batched(symbols, width, strict=True)))


def list_built_in_maps() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN_MAP_DIRECTORY.glob("*.txt"))


def load_map(name: str | Path) -> Map:
    """Load `name`: a built-in map, or the path of a Tiled map (`.json`, `.tmj`) or a text map."""
    path = Path(name).expanduser()
    if isinstance(name, str) and name.lower() in list_built_in_maps():
        path = _BUILT_IN_MAP_DIRECTORY / f"{name.lower()}.txt"
    elif not path.suffix and not path.exists():
        raise make_unknown_name_error("map", str(name), list_built_in_maps())
    suffix = path.suffix.lower()
    if suffix == ".tmx":
        raise UserError(f"{path}: Tiled's XML format is not supported; export the map as JSON")
    text = read_text_file(path, MAX_FILE_BYTES)
    try:
        return _parse_tiled_map(text) if suffix in (".json", ".tmj") else Map.from_text(text)
    except UserError as error:
        raise prefix_error(str(path), error) from error

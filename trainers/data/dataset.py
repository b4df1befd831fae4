"""The dataset file: a compressed `.npz` of episodes, in blocks that are read one at a time.

    header           `DatasetHeader` as JSON bytes
    games            one `GAME_DTYPE` row per episode
    0/rewards, ...   each array of block 0, with its episodes concatenated

Observations and masks have one more row per episode than actions and rewards: the final state.
"""

import io
import itertools
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from rts_arena.common.closeable import Closeable
from rts_arena.common.errors import UserError, format_validation_error
from rts_arena.common.files import check_writable, open_atomically
from rts_arena.game.interface import ACTION_SET_VERSIONS, OBSERVATION_VERSIONS
from rts_arena.game.layouts import Outcome
from rts_arena.game.scenarios import build_scenario
from rts_arena.game.versions import VersionHeader
from rts_arena.trainers.data.episodes import (
    FORMAT_VERSION,
    PER_STEP_ARRAYS,
    DatasetHeader,
    Episode,
    concatenate_episode_arrays,
    validate_arrays,
)

SUFFIX = ".npz"
BLOCK_BYTES = 4_000_000
"""A block is written once its uncompressed size exceeds this."""
MAX_ARRAY_BYTES = 2**30
MAX_EPISODE_ARRAY_BYTES = MAX_ARRAY_BYTES // 2
MAX_HEADER_BYTES = 2**20

GAME_DTYPE = np.dtype(
    [
        ("block", "<i4"),
        ("steps", "<i4"),
        ("return", "<f8"),
        ("outcome", "i1"),
        ("seat", "i1"),
        ("agent", "<i2"),
    ]
)

# What zipfile and NumPy raise for a corrupt or truncated archive.
_CORRUPT_FILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    ValueError,
    EOFError,
    tokenize.TokenError,
    OSError,
    RuntimeError,
    MemoryError,
)


class DatasetWriter:
    """Appends episodes to `archive`. `write_dataset` creates the writer and the archive."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._game_rows: list[tuple[Any, ...]] = []
        self._buffered_episodes: list[dict[str, NDArray[Any]]] = []
        self._buffered_bytes = 0
        self._block_index = 0

    def add_episode(self, episode: Episode) -> None:
        arrays, rewards = episode.to_arrays(), episode.rewards
        if (size := max(array.nbytes for array in arrays.values())) > MAX_EPISODE_ARRAY_BYTES:
            raise UserError(
                f"an episode's observations take {size / 2**20:,.0f} MiB, over the limit of "
                f"{MAX_EPISODE_ARRAY_BYTES // 2**20} MiB; record shorter games"
            )
        self._game_rows.append(
            (
                self._block_index,
                len(rewards),
                rewards.sum(),
                episode.outcome,
                episode.seat,
                episode.agent,
            )
        )
        self._buffered_episodes.append(arrays)
        self._buffered_bytes += sum(array.nbytes for array in arrays.values())
        if self._buffered_bytes > BLOCK_BYTES:
            self._write_block()

    def finish_file(self, header: DatasetHeader) -> None:
        """Write the last block, the table of games and `header`."""
        if self._buffered_episodes:
            self._write_block()
        self._write_array("games", np.array(self._game_rows, GAME_DTYPE))
        self._write_array("header", np.frombuffer(header.model_dump_json().encode(), np.uint8))

    def _write_block(self) -> None:
        for name in self._buffered_episodes[0]:
            array = concatenate_episode_arrays(
                name, [arrays[name] for arrays in self._buffered_episodes]
            )
            self._write_array(f"{self._block_index}/{name}", array)
        self._block_index += 1
        self._buffered_episodes, self._buffered_bytes = [], 0

    def _write_array(self, name: str, array: NDArray[Any]) -> None:
        with self._archive.open(f"{name}.npy", "w") as member:
            np.save(member, array, allow_pickle=False)


@contextmanager
def write_dataset(path: Path, header: DatasetHeader) -> Iterator[DatasetWriter]:
    """Write a dataset atomically. An existing file at `path` is renamed to a backup."""
    if path.suffix.lower() != SUFFIX:
        raise UserError(f"a dataset's file name must end in {SUFFIX}, got {path}")
    check_writable(path)
    with (
        open_atomically(path, backup=True) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        writer = DatasetWriter(archive)
        yield writer
        writer.finish_file(header)


class Dataset(Closeable):
    """An iterable of `Episode`, with one block in memory at a time.

    Attributes:
        header: The `DatasetHeader`.
        scenario: The scenario that was recorded.
        games: A structured array with one `GAME_DTYPE` row per episode.
        block_count: The number of blocks.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._convert_read_errors():
            self._archive = zipfile.ZipFile(path)
        try:
            with self._convert_read_errors():
                self.header = self._read_header()
                self.scenario = build_scenario(self.header.scenario)
                self._layout = self.header.get_layout()
                self.scenario.resolve_interface(self.header.interface)
                self.games = self._read_game_table()
        except UserError:
            self.close()
            raise
        self.block_count = int(self.games["block"][-1]) + 1

    def __len__(self) -> int:
        return len(self.games)

    def __iter__(self) -> Iterator[Episode]:
        return itertools.chain.from_iterable(map(self.read_block, range(self.block_count)))

    @property
    def returns(self) -> NDArray[np.float64]:
        """The undiscounted return of each episode."""
        returns: NDArray[np.float64] = self.games["return"]
        return returns

    @property
    def checksum(self) -> int:
        """A CRC-32 of the contents, computed without decompressing them."""
        member_checksums = [member.CRC for member in self._archive.infolist()]
        return zlib.crc32(np.array(member_checksums, "<u4").tobytes())

    def read_block(self, block_index: int) -> list[Episode]:
        start, stop = self.games["block"].searchsorted([block_index, block_index + 1])
        games = self.games[start:stop]
        with self._convert_read_errors():
            arrays = {name: self._read_array(f"{block_index}/{name}") for name in self._layout}
            validate_arrays(arrays, self._layout, int(games["steps"].sum()), len(games))
        episode_arrays = {
            name: np.split(array, np.cumsum(games["steps"] + (name not in PER_STEP_ARRAYS))[:-1])
            for name, array in arrays.items()
        }
        return [
            Episode.from_arrays(
                {name: parts[index] for name, parts in episode_arrays.items()}, *metadata
            )
            for index, metadata in enumerate(games[["outcome", "seat", "agent"]].tolist())
        ]

    def close(self) -> None:
        self._archive.close()

    def _read_header(self) -> DatasetHeader:
        header_json = self._read_array("header", MAX_HEADER_BYTES).tobytes()
        VersionHeader.check_supported(header_json, FORMAT_VERSION, "the dataset")
        header = DatasetHeader.model_validate_json(header_json)
        if (
            header.observation_version != OBSERVATION_VERSIONS[header.observation]
            or header.action_set_version != ACTION_SET_VERSIONS[header.actions]
        ):
            raise UserError("its observation or action set is a newer version; upgrade rts-arena")
        return header

    def _read_game_table(self) -> NDArray[Any]:
        games = self._read_array("games")
        is_valid = (
            games.dtype == GAME_DTYPE
            and games.ndim == 1
            and len(games) > 0
            and games["block"][0] == 0
            and np.isin(np.diff(games["block"]), (0, 1)).all()
            and ((games["steps"] >= 1) & (games["steps"] <= self.scenario.max_steps)).all()
            and np.isin(games["agent"], range(len(self.header.agents))).all()
            and np.isin(games["outcome"], list(Outcome)).all()
            and np.isfinite(games["return"]).all()
        )
        if not is_valid:
            raise ValueError("invalid table of games")
        return games

    def _read_array(self, name: str, max_bytes: int = MAX_ARRAY_BYTES) -> NDArray[Any]:
        if (size := self._archive.getinfo(f"{name}.npy").file_size) > max_bytes:
            raise UserError(f"{name} takes {size:,} bytes, over the limit of {max_bytes:,}")
        with self._archive.open(f"{name}.npy") as member:
            data = io.BytesIO(member.read())  # Reading to the end verifies the CRC before parsing.
        return np.lib.format.read_array(data, allow_pickle=False)

    @contextmanager
    def _convert_read_errors(self) -> Iterator[None]:
        """Convert each error of reading the file to a `UserError` that names the file."""
        path = str(self.path)
        try:
            yield
        except UserError as error:
            raise UserError(f"{path}: {error}", source_name=path) from error
        except ValidationError as error:
            message = f"{path} has an invalid header: {format_validation_error(error)}"
            raise UserError(message, source_name=path) from error
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise UserError(f"cannot read {path}: {error.strerror}", source_name=path) from error
        except _CORRUPT_FILE_ERRORS as error:
            message = f"{path} is corrupt, or is not a dataset from `rts record`"
            raise UserError(message, source_name=path) from error

"""Atomic writes, size-limited reads, file hashes and the data directory.

An operating system error is raised as a `UserError` whose `source_name` is the path.
"""

import hashlib
import itertools
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from rts_arena.common.errors import UserError

_logger = logging.getLogger(__name__)


def get_data_directory() -> Path:
    """Return `$RTS_HOME` if it is set, or else the platform's user data directory."""
    return Path(os.environ.get("RTS_HOME") or platformdirs.user_data_dir("rts-arena")).expanduser()


def create_private_directory(path: Path) -> Path:
    """Create the directory `path` with mode 0o700 unless it exists, and return `path`."""
    with _convert_os_errors("create the directory", path):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def read_text_file(path: Path, limit_bytes: int) -> str:
    """Return the text of a UTF-8 file of at most `limit_bytes`, without its byte order mark."""
    with _convert_os_errors("read", path), path.open("rb") as file:
        data = file.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        raise UserError(
            f"{path} is larger than the limit of {limit_bytes:,} bytes", source_name=str(path)
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: invalid UTF-8; save the file as UTF-8", source_name=str(path)
        ) from error


def compute_file_hash(path: Path) -> str:
    """Return the SHA-256 hash of the file's content, in hexadecimal."""
    with _convert_os_errors("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, data: bytes, backup: bool = False) -> None:
    """Write `data` to `path` through `open_atomically`."""
    with open_atomically(path, backup) as file:
        file.write(data)


@contextmanager
def open_atomically(path: Path, backup: bool = False) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` only if the block succeeds.

    Args:
        path: The destination. Missing parent directories are created.
        backup: Whether to rename an existing file with `backup_file` instead of overwriting it.
    """
    temporary_path = _make_temporary_path(path)
    with _convert_os_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if backup:
                backup_file(path)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise `UserError` if `path` cannot be written, so that a long job fails before it starts."""
    if path.is_dir():
        raise UserError(
            f"cannot write {path}: it is a directory; give a file name", source_name=str(path)
        )
    with _convert_os_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = _make_temporary_path(path)
        temporary_path.touch(exist_ok=False)
        temporary_path.unlink()


def backup_file(path: Path) -> None:
    """If `path` exists, rename it to the first unused name such as `x.old1.csv`, and log that."""
    if not path.exists():
        return
    candidates = (path.with_suffix(f".old{index}{path.suffix}") for index in itertools.count(1))
    with _convert_os_errors("back up", path):
        backup_path = path.rename(next(name for name in candidates if not name.exists()))
    _logger.info("Renamed the existing %s to %s", path, backup_path.name)


@contextmanager
def _convert_os_errors(operation: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot {operation} {path}: {error.strerror}"
        raise UserError(message, source_name=str(path)) from error


def _make_temporary_path(path: Path) -> Path:
    """Return a random path in the directory of `path`, where a rename is atomic."""
    return path.parent / f".rts-{secrets.token_hex(8)}.partial"

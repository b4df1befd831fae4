"""Content-addressed checkpoint files: each is named by its SHA-256 and is never modified."""

import hashlib
import io
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rts_arena.agents import checkpoint
from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import AgentIdentity, get_checkpoint_path
from rts_arena.league.store.database import Store

MAX_CHECKPOINT_BYTES = 256 * 10**6
MAX_BYTES_PER_GAME = 4 * 10**6
"""The limit on the memory that a checkpoint's agent needs for each running game."""
CHUNK_BYTES = 2**20

_UPLOAD_DIRECTORY_PREFIX = ".incoming-"
_STALE_UPLOAD_AGE_S = 86_400


def read_chunks(source: Path | bytes) -> Iterator[bytes]:
    """Yield a file's contents, or the given bytes, in chunks of at most `CHUNK_BYTES`."""
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")
    except OSError as error:
        raise UserError(f"cannot read {source!s}: {error.strerror}") from error


def store_checkpoint(
    store: Store,
    chunks: Iterable[bytes],
    validate_header: Callable[[checkpoint.Header], object] = lambda header: None,
    check_capacity: Callable[[int], object] = lambda size_bytes: None,
    max_bytes: int = MAX_CHECKPOINT_BYTES,
) -> AgentIdentity:
    """Store the checkpoint that `chunks` contain. If any check fails, nothing is stored.

    Args:
        validate_header: Called with the checkpoint's header. It raises to reject the checkpoint.
        check_capacity: Called with the size in bytes, unless the file is already stored. It
            raises to reject the checkpoint.
        max_bytes: The maximum file size.
    """
    try:
        with tempfile.TemporaryDirectory(
            prefix=_UPLOAD_DIRECTORY_PREFIX, dir=store.directory
        ) as upload_directory:
            upload_path = Path(upload_directory, "upload")
            fingerprint = _write_chunks(upload_path, chunks, max_bytes)
            size_bytes, header = upload_path.stat().st_size, _read_validated_header(upload_path)
            validate_header(header)
            stored_path = get_checkpoint_path(store, fingerprint)
            if not stored_path.exists():
                check_capacity(size_bytes)
                upload_path.replace(stored_path)
                stored_path.chmod(0o444)
    except OSError as error:
        raise UserError(f"cannot store the checkpoint: {error.strerror}") from error
    return AgentIdentity(
        "checkpoint",
        fingerprint,
        source="",
        interface=header.io_spec.interface,
        size_bytes=size_bytes,
    )


def remove_stale_uploads(store: Store) -> None:
    """Remove the partial uploads that killed processes left behind more than a day ago."""
    for upload_directory in store.directory.glob(f"{_UPLOAD_DIRECTORY_PREFIX}*"):
        with suppress(OSError):
            if time.time() - upload_directory.stat().st_mtime > _STALE_UPLOAD_AGE_S:
                shutil.rmtree(upload_directory)


def _write_chunks(path: Path, chunks: Iterable[bytes], max_bytes: int) -> str:
    """Write `chunks` to `path`, flush them to disk, and return their SHA-256 in hexadecimal."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            if file.tell() + len(chunk) > max_bytes:
                raise UserError(f"the checkpoint exceeds the size limit of {max_bytes / 1e6:g} MB")
            file.write(chunk)
            digest.update(chunk)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()


def _read_validated_header(path: Path) -> checkpoint.Header:
    # The weights are read and discarded, so that a corrupt tensor is detected here.
    header, _ = checkpoint.read_checkpoint(path, name="the checkpoint")
    if header.memory_bytes_per_game > MAX_BYTES_PER_GAME:
        raise UserError(
            f"the checkpoint needs {header.memory_bytes_per_game / 1e6:.0f} MB of memory per game, "
            f"but the limit is {MAX_BYTES_PER_GAME / 1e6:g} MB; use a shorter context or a smaller "
            "network",
            value=header.memory_bytes_per_game,
        )
    return header

"""An `AgentProvider` that loads checkpoints on demand and evicts the least recently used."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rts_arena.agents import checkpoint
from rts_arena.agents.remote.batching import RequestBatcher
from rts_arena.common.errors import UserError

DEFAULT_CACHE_MEGABYTES = 1000


class CacheFullError(UserError):
    """The checkpoints that are in use leave no capacity for another checkpoint."""


@dataclass
class _CacheEntry:
    batcher: RequestBatcher
    size_bytes: int
    stream_count: int = 0
    """An entry that any stream uses is never evicted."""


class CheckpointCache:
    """Provides each checkpoint under the stem of its file name.

    Args:
        sources: Checkpoint files, and directories whose checkpoints may change while serving.
        megabytes: The limit on the total file size of the loaded checkpoints.
        device: The torch device.
    """

    def __init__(
        self,
        sources: Sequence[Path],
        megabytes: float = DEFAULT_CACHE_MEGABYTES,
        device: str = "cpu",
    ) -> None:
        # The arena's process imports this module, and must not import torch.
        from rts_arena.agents.neural.loading import load_checkpoint, resolve_device

        resolve_device(device)  # Reject an invalid device before serving.
        self._load_checkpoint = partial(load_checkpoint, device=device)
        self._sources = sources
        self._capacity_bytes = megabytes * 1e6
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[Path, int], _CacheEntry] = OrderedDict()
        self._paths = self.list_checkpoints()

    @property
    def loaded_bytes(self) -> int:
        return sum(entry.size_bytes for entry in self._entries.values())

    def list_checkpoints(self) -> dict[str, Path]:
        """Scan the sources, and return the checkpoint paths by name."""
        paths: dict[str, Path] = {}
        for source in self._sources:
            for path in source.glob(f"*{checkpoint.SUFFIX}") if source.is_dir() else [source]:
                if paths.setdefault(path.stem, path) != path:
                    raise UserError(
                        f"two checkpoints are named {path.stem}; rename one", value=path.stem
                    )
        return paths

    @contextmanager
    def acquire_agent(self, name: str) -> Iterator[RequestBatcher]:
        with self._lock:
            path, file_status = self._get_checkpoint_file(name)
            key = path, file_status.st_mtime_ns  # A trainer may overwrite the file.
            if key not in self._entries:
                self._evict_entries(file_status.st_size)
                batcher = RequestBatcher(self._load_checkpoint(path))
                self._entries[key] = _CacheEntry(batcher, file_status.st_size)
            self._entries.move_to_end(key)
            entry = self._entries[key]
            entry.stream_count += 1
        try:
            yield entry.batcher
        finally:
            with self._lock:
                entry.stream_count -= 1

    def _get_checkpoint_file(self, name: str) -> tuple[Path, os.stat_result]:
        """Look up `name`, which is untrusted input and so must never be joined to a path."""
        if name not in self._paths:
            self._paths = self.list_checkpoints()
        try:
            return self._paths[name], self._paths[name].stat()
        except (KeyError, OSError) as error:
            raise UserError(
                f"this service has no checkpoint named {name[:100]!r}; "
                "select one as grpc://host:port/NAME",
                value=name,
            ) from error

    def _evict_entries(self, required_bytes: int) -> None:
        """Evict unused entries until `required_bytes` fit. An empty cache accepts any size."""
        for key in [key for key, entry in self._entries.items() if not entry.stream_count]:
            if self.loaded_bytes + required_bytes > self._capacity_bytes:
                del self._entries[key]
        if self._entries and self.loaded_bytes + required_bytes > self._capacity_bytes:
            raise CacheFullError(
                f"the checkpoints in use fill this service's {self._capacity_bytes / 1e6:g} MB "
                "cache; increase --megabytes"
            )

"""Objects that a worker reuses across tasks."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple, cast

from rts_arena.common.closeable import Closeable


class _CacheEntry(NamedTuple):
    version: int
    value: Closeable


class WorkerCache(Closeable):
    """One worker's cache. It is lost if the worker dies, so no task may depend on a cache hit."""

    def __init__(self) -> None:
        self._entries: dict[str, _CacheEntry] = {}

    def get_or_create[T: Closeable](self, key: str, version: int, factory: Callable[[], T]) -> T:
        """Return the value for `key`, calling `factory` if it is missing or `version` differs."""
        entry = self._entries.get(key)
        if entry is None or entry.version != version:
            self.evict_entry(key)
            entry = self._entries[key] = _CacheEntry(version, factory())
        return cast(T, entry.value)

    def evict_entry(self, key: str) -> None:
        """Remove and close the value for `key`, if it exists."""
        if entry := self._entries.pop(key, None):
            entry.value.close()

    def run_task[R](self, task: Callable[[], R]) -> R:
        """Call `task`, during which `get_worker_cache` returns this cache."""
        with _current_cache.set(self):
            return task()

    def close(self) -> None:
        for key in list(self._entries):
            self.evict_entry(key)


_current_cache: ContextVar[WorkerCache] = ContextVar("worker_cache")


def get_worker_cache() -> WorkerCache:
    """Return the cache of the worker that is running the calling task."""
    return _current_cache.get()

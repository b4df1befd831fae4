import pytest

from rts_arena.common.closeable import Closeable
from rts_arena.workers.cache import WorkerCache, get_worker_cache


class Resource(Closeable):
    is_closed = False

    def close(self):
        self.is_closed = True


@pytest.fixture
def cache():
    return WorkerCache()


def test_get_or_create_reuses_value_of_same_version(cache):
    resource = cache.get_or_create("key", 1, Resource)
    assert cache.get_or_create("key", 1, Resource) is resource


def test_get_or_create_replaces_value_of_other_version(cache):
    old_resource = cache.get_or_create("key", 1, Resource)
    assert cache.get_or_create("key", 2, Resource) is not old_resource
    assert old_resource.is_closed


def test_evict_entry_closes_only_that_value(cache):
    evicted, retained = (cache.get_or_create(key, 1, Resource) for key in ("evicted", "retained"))
    cache.evict_entry("evicted")
    assert evicted.is_closed
    assert not retained.is_closed


def test_close_closes_all_values(cache):
    resources = [cache.get_or_create(key, 1, Resource) for key in ("first", "second")]
    cache.close()
    assert all(resource.is_closed for resource in resources)


def test_get_worker_cache_returns_cache_of_innermost_task(cache):
    inner_cache = WorkerCache()
    caches = cache.run_task(lambda: [inner_cache.run_task(get_worker_cache), get_worker_cache()])
    assert caches == [inner_cache, cache]


def test_get_worker_cache_raises_outside_task():
    with pytest.raises(LookupError):
        get_worker_cache()

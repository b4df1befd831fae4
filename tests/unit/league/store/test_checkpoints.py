import hashlib
import itertools
import os

import pytest

from rts_arena.agents import checkpoint
from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import get_checkpoint_path
from rts_arena.league.store.checkpoints import (
    MAX_BYTES_PER_GAME,
    remove_stale_uploads,
    store_checkpoint,
)

CHECKPOINT_BYTES = (BUNDLED_DIRECTORY / "ddqn-duel.safetensors").read_bytes()


def assert_nothing_stored(store):
    assert list(store.checkpoint_directory.iterdir()) == []
    assert list(store.directory.glob(".incoming*")) == []


def reject_checkpoint(value):
    raise UserError("rejected", value=value)


def test_store_checkpoint_names_file_by_hash(store):
    identity = store_checkpoint(store, [CHECKPOINT_BYTES[:100], CHECKPOINT_BYTES[100:]])
    assert identity.fingerprint == hashlib.sha256(CHECKPOINT_BYTES).hexdigest()
    assert identity.size_bytes == len(CHECKPOINT_BYTES)
    assert get_checkpoint_path(store, identity.fingerprint).read_bytes() == CHECKPOINT_BYTES


def test_store_checkpoint_rejects_excessive_memory_per_game(store):
    header, weights = checkpoint.read_checkpoint(BUNDLED_DIRECTORY / "gadt-duel.safetensors")
    large_network = header.network.model_copy(update={"context": 4096, "layers": 32})
    large_header = header.model_copy(update={"network": large_network})
    with pytest.raises(UserError) as error_info:
        store_checkpoint(store, [checkpoint.encode_checkpoint(large_header, weights)])
    assert error_info.value.value > MAX_BYTES_PER_GAME
    assert_nothing_stored(store)


def test_store_checkpoint_rejects_pickle_without_revealing_path(store):
    with pytest.raises(UserError, match="pickle") as error_info:
        store_checkpoint(store, [b"\x80\x04junk"])
    assert str(store.directory) not in str(error_info.value)
    assert_nothing_stored(store)


def test_store_checkpoint_stops_reading_at_size_limit(store):
    with pytest.raises(UserError, match=r"0\.001 MB"):
        store_checkpoint(store, itertools.repeat(b"x" * 100), max_bytes=1000)
    assert_nothing_stored(store)


@pytest.mark.parametrize("callback", ["validate_header", "check_capacity"])
def test_store_checkpoint_stores_nothing_if_callback_raises(store, callback):
    with pytest.raises(UserError, match="rejected"):
        store_checkpoint(store, [CHECKPOINT_BYTES], **{callback: reject_checkpoint})
    assert_nothing_stored(store)


def test_store_checkpoint_skips_capacity_check_if_file_is_already_stored(store):
    identity = store_checkpoint(store, [CHECKPOINT_BYTES])
    assert store_checkpoint(store, [CHECKPOINT_BYTES], check_capacity=reject_checkpoint) == identity


def test_remove_stale_uploads_keeps_recent_upload(store):
    stale, recent = store.directory / ".incoming-stale", store.directory / ".incoming-recent"
    stale.mkdir()
    recent.mkdir()
    os.utime(stale, (0, 0))
    remove_stale_uploads(store)
    assert list(store.directory.glob(".incoming*")) == [recent]

import pytest

from rts_arena.agents.remote.checkpoint_cache import CacheFullError, CheckpointCache
from rts_arena.arena import play_match
from rts_arena.common.errors import UserError
from tests.support.files import save_noisy_checkpoint

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    """Six checkpoints of equal size, named net0 to net5."""
    directory = tmp_path_factory.mktemp("checkpoints")
    for seed in range(6):
        save_noisy_checkpoint(directory / f"net{seed}.safetensors", seed)
    return directory


def test_cache_serves_more_checkpoints_than_its_capacity(checkpoint_directory, start_service):
    paths = sorted(checkpoint_directory.iterdir())
    size_bytes = paths[0].stat().st_size
    cache = CheckpointCache([checkpoint_directory], megabytes=2.5 * size_bytes / 1e6)
    address = start_service(cache)
    for path in paths:
        remote_result = play_match([f"grpc://{address}/{path.stem}", "random"], games=4)
        local_result = play_match([path, "random"], games=4, in_process=True)
        assert remote_result.steps.tolist() == local_result.steps.tolist()
        assert size_bytes <= cache.loaded_bytes <= 2 * size_bytes


@pytest.mark.parametrize("name", ["", "missing", "..", "net0.safetensors"])
def test_service_rejects_unknown_checkpoint_name(checkpoint_directory, start_service, name):
    address = start_service(CheckpointCache([checkpoint_directory]))
    with pytest.raises(UserError) as error_info:
        play_match([f"grpc://{address}/{name}".removesuffix("/"), "random"])
    assert repr(name) in str(error_info.value)


def test_acquire_agent_never_evicts_checkpoint_in_use(checkpoint_directory):
    cache = CheckpointCache([checkpoint_directory], megabytes=0.001)
    with cache.acquire_agent("net0"), pytest.raises(CacheFullError), cache.acquire_agent("net1"):
        pass


def test_acquire_agent_evicts_released_checkpoint(checkpoint_directory):
    cache = CheckpointCache([checkpoint_directory], megabytes=0.001)
    with cache.acquire_agent("net0") as first_batcher:
        size_bytes = cache.loaded_bytes
    with cache.acquire_agent("net1") as second_batcher:
        assert second_batcher.agent.version != first_batcher.agent.version
        assert cache.loaded_bytes == size_bytes

from contextlib import closing

import pytest

from rts_arena.arena import ArenaClient
from rts_arena.arena.server import ArenaServer
from rts_arena.trainers.core.uploader import CheckpointUploader
from rts_arena.trainers.learners import train


@pytest.mark.slow
def test_uploader_registers_intermediate_checkpoints_as_lineage(tmp_path):
    checkpoint_path = tmp_path / "a.safetensors"
    with (
        ArenaServer() as server,
        ArenaClient(server.address) as client,
        closing(CheckpointUploader("mine", server.address, interval_minutes=1e-9)) as uploader,
    ):

        def attach_uploader(run):
            run.checkpointer.interval_s = 0
            run.on_saved = uploader.upload_if_due

        train(
            "ppo",
            checkpoint_path,
            on_start=attach_uploader,
            scenario="harvest",
            steps=6000,
            games=16,
        )
        final_version = uploader.upload_final(checkpoint_path).version
        parents = [agent.parent for agent in client.agents()]
    assert final_version > 1
    assert parents == ["", *(f"mine@{version}" for version in range(1, final_version))]

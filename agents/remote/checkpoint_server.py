"""One subprocess that serves many checkpoints, so that torch is loaded only once."""

from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from rts_arena.agents.remote.checkpoint_cache import DEFAULT_CACHE_MEGABYTES
from rts_arena.agents.remote.process import CheckpointCacheSpec, ProcessSupervisor
from rts_arena.agents.remote.stream import AgentRejectedError
from rts_arena.rpc.address import Address
from rts_arena.rpc.channel import open_channel

_HEALTH_CHECK_TIMEOUT_S = 3
_MAX_START_ATTEMPTS = 4


class CheckpointServer(ProcessSupervisor):
    """Serves `source`, a checkpoint or a directory of checkpoints. It starts on first use."""

    def __init__(self, source: Path, megabytes: float = DEFAULT_CACHE_MEGABYTES) -> None:
        super().__init__(CheckpointCacheSpec(source, megabytes))
        self.source = source

    def get_address(self, timeout_s: float) -> Address:
        """Return the address of a process that has just passed a health check.

        A process that fails the check, or does not start within `timeout_s`, is replaced.

        Raises:
            AgentRejectedError: After `_MAX_START_ATTEMPTS` failures.
        """
        reason = "the checkpoint server does not respond"
        for _ in range(_MAX_START_ATTEMPTS):
            process = self.ensure_started()
            try:
                if _is_healthy(address := process.wait_for_address(timeout_s)):
                    return address
            except AgentRejectedError as fault:
                reason = fault.detail
            self.kill_process(process)
        raise AgentRejectedError(reason)


def _is_healthy(address: Address) -> bool:
    channel, _ = open_channel(address)
    with channel:
        try:
            request = health_pb2.HealthCheckRequest()
            health_pb2_grpc.HealthStub(channel).Check(request, _HEALTH_CHECK_TIMEOUT_S)
        except grpc.RpcError:
            return False
    return True

"""Workers as actors on a Ray cluster, which must already be running."""

import logging
import os
import socket
from types import ModuleType
from typing import Any

from rts_arena.common.closeable import Closeable
from rts_arena.common.dependencies import import_optional_module
from rts_arena.common.errors import UserError
from rts_arena.rpc.address import Address, is_loopback
from rts_arena.workers.executors import WorkerExecutor, WorkerLostError
from rts_arena.workers.worker import Worker

CONNECT_TIMEOUT_S = 5


class RayCluster(Closeable):
    """A connection to a running Ray cluster whose head node is at `address` (HOST:PORT)."""

    def __init__(self, address: str) -> None:
        head = Address.parse(address, "HOST:PORT of the Ray head node")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if is_loopback(head.host):
            # Otherwise Ray replaces loopback with the address of this machine's route to 8.8.8.8.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        ray = self._ray = import_optional_module("ray", "--ray", "ray")
        try:  # `ray.init` would retry an unreachable address for many minutes.
            socket.create_connection((head.host, head.port), CONNECT_TIMEOUT_S).close()
        except OSError as error:
            raise UserError(
                f"no Ray cluster is listening at {head.target}; start one with `ray start --head`"
            ) from error
        self._owns_connection = not ray.is_initialized()
        try:
            if self._owns_connection:
                ray.init(head.target, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            raise UserError(f"cannot join the Ray cluster at {head.target}: {error}") from error
        self.cpu_count = int(ray.cluster_resources().get("CPU", 0))
        self._actor_class = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Worker)

    def create_executor(self) -> RayExecutor:
        return RayExecutor(self._ray, self._actor_class.remote())

    def close(self) -> None:
        if self._owns_connection:
            self._ray.shutdown()


class RayExecutor(WorkerExecutor):
    """A worker in a Ray actor. Its first task blocks until a node has a free CPU."""

    def __init__(self, ray: ModuleType, actor: Any) -> None:
        super().__init__()
        self._ray, self._actor = ray, actor

    def _call_worker(self, serialized_task: bytes) -> bytes:
        try:
            response: bytes = self._ray.get(self._actor.run_task.remote(serialized_task))
        except self._ray.exceptions.RayError as error:
            raise WorkerLostError(str(error).strip().splitlines()[-1]) from error
        return response

    def _kill_worker(self) -> None:
        self._ray.kill(self._actor)

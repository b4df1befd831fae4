"""A real Ray cluster on loopback, with two nodes of one CPU each."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from unittest import mock


def _run_cluster():
    """Print the address. Then read the commands `kill` and `start` for the second node on stdin."""
    from ray.cluster_utils import Cluster

    # The API server queries DNS and cloud metadata servers even if the dashboard and the usage
    # statistics are disabled, and the tests do not need it.
    mock.patch("ray._private.services.start_api_server", return_value=("", None)).start()
    node_options = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "object_store_memory": 10**8}
    cluster = Cluster()
    cluster.add_node(**node_options, include_dashboard=False)
    second_node = cluster.add_node(**node_options)
    print(cluster.address, flush=True)
    for line in sys.stdin:
        if line.strip() == "kill":
            cluster.remove_node(second_node, allow_graceful=False)
        else:
            second_node = cluster.add_node(**node_options)
        print("done", flush=True)


class RayTestCluster:
    """Controls the `process` that runs `_run_cluster`."""

    def __init__(self, process):
        self._process, self.address = process, process.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")

    @contextlib.contextmanager
    def kill_second_node(self):
        """Kill the second node, and start a new one when the context exits."""
        self._send_command("kill")
        try:
            yield
        finally:
            self._send_command("start")

    def _send_command(self, command):
        print(command, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "done\n"


@contextlib.contextmanager
def start_ray_cluster():
    with (
        mock.patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex()),
        # The path of pytest's temporary directory is too long for Ray's Unix sockets.
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True, dir="/tmp") as directory,
    ):
        environment = os.environ | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "HOME": directory,
            "RAY_TMPDIR": directory,
        }
        with subprocess.Popen(
            [sys.executable, "-P", __file__],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield RayTestCluster(process)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


if __name__ == "__main__":
    _run_cluster()

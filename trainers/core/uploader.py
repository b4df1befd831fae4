"""Registers a run's checkpoints with an arena, without blocking training or making it fail.

An arena is the local or remote service that stores agents and rates them.
"""

import logging
import threading
import time
from pathlib import Path

from rts_arena.arena import open_arena
from rts_arena.arena.grpc.client import ArenaUnavailableError
from rts_arena.common.errors import UserError
from rts_arena.league.leaderboard import Rating
from rts_arena.league.store.agents import AgentVersion, validate_agent_name

DEFAULT_FIRST_INTERVAL_S = 60.0

_logger = logging.getLogger(__name__)


class CheckpointUploader:
    """Registers checkpoints as successive versions of one agent."""

    def __init__(
        self,
        name: str,
        address: str | None = None,
        token: str | None = None,
        interval_minutes: float | None = None,
    ) -> None:
        """
        Args:
            name: The agent's name in the arena.
            address: The arena's address; by default the local arena.
            token: The token for `address`.
            interval_minutes: The time between uploads. By default it starts at one minute, and
                doubles after each upload.
        """
        validate_agent_name(name)
        if interval_minutes is not None and not interval_minutes > 0:
            raise UserError(
                f"--register-every must be above 0 minutes, got {interval_minutes}",
                value=interval_minutes,
            )
        self._name = name
        self._arena = open_arena(address, token)
        try:
            self._arena.check_name(name)
        except ArenaUnavailableError as error:
            _logger.warning("Training continues, although %s", error)
        self._interval_s = 60 * interval_minutes if interval_minutes else DEFAULT_FIRST_INTERVAL_S
        self._interval_growth = 1 if interval_minutes else 2
        self._next_upload_at = time.monotonic() + self._interval_s
        self._upload_thread: threading.Thread | None = None
        self._versions: list[AgentVersion] = []

    def upload_if_due(self, checkpoint_path: Path) -> None:
        """Register the checkpoint in the background, if an upload is due and none is running."""
        is_uploading = self._upload_thread is not None and self._upload_thread.is_alive()
        if time.monotonic() >= self._next_upload_at and not is_uploading:
            self._interval_s *= self._interval_growth
            self._next_upload_at = time.monotonic() + self._interval_s
            self._upload_thread = threading.Thread(
                target=self._register_checkpoint, args=(checkpoint_path,), daemon=True
            )
            self._upload_thread.start()

    def upload_final(self, checkpoint_path: Path) -> AgentVersion | None:
        """Wait for any running upload, then register the checkpoint. Return None if that fails."""
        if self._upload_thread:
            self._upload_thread.join()
        return self._register_checkpoint(checkpoint_path)

    def _register_checkpoint(self, checkpoint_path: Path) -> AgentVersion | None:
        try:
            version = self._arena.register(self._name, str(checkpoint_path))
        except UserError as error:
            _logger.warning("%s is saved, but is not registered: %s", checkpoint_path, error)
            return None
        self._versions.append(version)
        _logger.info("Registered %s.", version.label)
        return version

    def get_register_command(self, checkpoint_path: Path) -> list[str]:
        """Return the arguments of the command that registers the checkpoint manually."""
        address = self._arena.server_address
        arena_flag = ["--arena", address] if address else []
        return ["rts", "agent", "add", self._name, str(checkpoint_path), *arena_flag]

    def rate_versions(self) -> Rating | None:
        """Play rating games for each uploaded version, and return the last version's rating.

        Returns None if nothing was uploaded, or if a server rates them in the background.
        """
        ratings = [self._arena.run_placement(version) for version in self._versions]
        return ratings[-1] if ratings else None

    def close(self) -> None:
        self._arena.close()

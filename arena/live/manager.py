"""The registry of an arena's live sessions, with their limits and their access rules."""

import secrets
import threading
import time
from functools import partial
from typing import NamedTuple

from rts_arena.arena.agent_manager import AgentManager
from rts_arena.arena.authorization import (
    AuthenticationError,
    Principal,
    QuotaExceededError,
    Quotas,
    is_principal_revoked,
    require_spectator_access,
)
from rts_arena.arena.live.config import LiveGameConfig
from rts_arena.arena.live.session import LiveSession
from rts_arena.common.errors import PermissionDeniedError, UserError
from rts_arena.game.scenarios import Scenario
from rts_arena.league.store.agents import AgentVersion

_SHUTDOWN_TIMEOUT_S = 3


class SessionAccess(NamedTuple):
    """The permissions of one client in one live session."""

    session: LiveSession
    seat: int | None
    """The client's seat, or None for a spectator."""
    can_control: bool
    """Whether the client may send commands."""

    @property
    def visible_seat_keys(self) -> dict[int, str]:
        """The seat keys to send to this client. Only the host, who invites the others, gets any."""
        is_host = self.seat is not None and self.seat == self.session.host_seat
        return self.session.seat_keys if is_host else {}


class LiveSessionManager:
    """Starts, finds and evicts live sessions, and authorizes the clients that join them."""

    def __init__(self, agent_manager: AgentManager, quotas: Quotas) -> None:
        self._agent_manager = agent_manager
        self._quotas = quotas
        self._lock = threading.RLock()
        self._sessions: dict[str, LiveSession] = {}

    def start_session(
        self,
        owner: Principal,
        config: LiveGameConfig,
        scenario: Scenario,
        agents: list[AgentVersion],
    ) -> LiveSession:
        """Start a paused session. `agents` are the players, by seat."""
        is_owner_revoked = partial(is_principal_revoked, self._agent_manager.store, owner)
        if is_owner_revoked():
            raise AuthenticationError(f"the token of {owner.name} has been revoked")
        session = LiveSession(
            self._agent_manager, config, scenario, agents, owner.to_owner(), is_owner_revoked
        )
        with self._lock:
            self._ensure_capacity(owner)
            self._sessions[session.id] = session
        session.start()
        return session

    def start_rematch(self, session: LiveSession) -> None:
        """Start a rematch with rotated seats, if `session` is over and has no rematch yet."""
        with self._lock:
            if session.is_over and not session.rematch:
                seats, agents, host_seat = session.config.seats, session.agents, session.host_seat
                config = session.config.model_copy(
                    update={
                        "seats": seats[-1:] + seats[:-1],
                        "speed": session.timer.speed,
                        "host_seat": None if host_seat is None else (host_seat + 1) % len(seats),
                    }
                )
                owner = Principal.from_owner(session.owner)
                session.rematch = self.start_session(
                    owner, config, session.scenario, agents[-1:] + agents[:-1]
                )
        session.broadcaster.notify_subscribers()

    def _ensure_capacity(self, owner: Principal) -> None:
        """If a session limit is reached, evict the longest-idle session of `owner`.

        Raises:
            QuotaExceededError: If a limit is reached and `owner` has no idle session.
        """
        active_sessions = [
            session
            for session in self.list_sessions()
            if not session.is_over and not session.timer.fast_forward
        ]
        owned_sessions = [session for session in active_sessions if owner.is_owner(session.owner)]
        if len(active_sessions) < self._quotas.max_live_sessions and (
            owner.is_admin or len(owned_sessions) < self._quotas.max_live_sessions_per_entrant
        ):
            return
        idle_times = {
            session: idle_since
            for session in owned_sessions
            if (idle_since := session.broadcaster.idle_since) is not None
        }
        if not idle_times:
            raise QuotaExceededError("too many live games are open; finish one first")
        min(idle_times, key=idle_times.__getitem__).abandon()

    def list_sessions(self) -> list[LiveSession]:
        """Remove the sessions whose idle timeout has expired; return the rest, newest first."""
        with self._lock:
            expiry_threshold = time.monotonic() - self._quotas.session_idle_timeout_s
            for session in list(self._sessions.values()):
                idle_since = session.broadcaster.idle_since
                if idle_since is not None and idle_since < expiry_threshold:
                    self._sessions.pop(session.id).abandon()
            return list(reversed(self._sessions.values()))

    def get_session(self, session_id: str) -> LiveSession:
        if not (session := self._sessions.get(session_id)):
            raise UserError(
                "this game no longer exists: it was idle for an hour, or the arena was restarted",
                value=session_id,
            )
        return session

    def authorize_client(
        self, principal: Principal, session_id: str, seat_key: str
    ) -> SessionAccess:
        """Return the permissions of the player with `seat_key`. An empty key means a spectator."""
        session = self.get_session(session_id)
        if seat_key:
            seat = _authorize_seat(principal, session, seat_key)
            access = SessionAccess(session, seat, can_control=True)
            connection_limit = self._quotas.max_connections_per_seat
        else:
            require_spectator_access(
                principal, has_fog=session.scenario.options.fog and not session.is_over
            )
            # A game between bots has no human player, so its owner may pause and resume it.
            can_control = not session.humans and principal.can_manage(session.owner)
            access = SessionAccess(session, None, can_control)
            connection_limit = self._quotas.max_spectators_per_session
        if session.broadcaster.subscriber_counts[access.seat] >= connection_limit:
            raise QuotaExceededError(f"this view is already open in {connection_limit} tabs")
        return access

    def cancel_sessions(self, reason: str) -> None:
        """Cancel all running sessions without storing them, and wait for their threads."""
        sessions = self.list_sessions()
        for session in sessions:
            session.cancel(reason)
        for session in sessions:
            session.join(_SHUTDOWN_TIMEOUT_S / len(sessions))


def _authorize_seat(principal: Principal, session: LiveSession, seat_key: str) -> int:
    """Return the seat of `seat_key`.

    An entrant is a user with a token. If the seat belongs to an entrant who did not create the
    game, `principal` must be that entrant: the key alone is not enough.
    """
    for seat, expected_key in session.seat_keys.items():
        if secrets.compare_digest(expected_key.encode(), seat_key.encode()):
            entrant = session.agents[seat].owner
            if entrant != session.owner and not principal.is_owner(entrant):
                raise PermissionDeniedError(
                    f"this seat belongs to {entrant}; sign in as {entrant} and open the link again",
                    value=entrant,
                )
            return seat
    raise PermissionDeniedError("this link is not for a seat in this game")

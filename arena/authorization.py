"""Principals, authentication, permission checks and quotas.

A principal is the identity of a client. It is the administrator (the "owner" in user messages), an
entrant (a competitor who has been issued a token), or anonymous.

`ArenaService` applies these rules. The transports only obtain a `Principal` and pass it on.
"""

import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from rts_arena.common.errors import PermissionDeniedError, UserError
from rts_arena.league.store.agents import ADMIN_OWNER, get_storage_usage
from rts_arena.league.store.database import Store
from rts_arena.league.store.tokens import find_entrant_by_token, is_token_revoked
from rts_arena.league.store.tournaments import list_queued_tournaments


class AuthenticationError(PermissionDeniedError):
    """The client has no valid token."""


class QuotaExceededError(UserError):
    """The request would exceed one of the `Quotas`."""


class Role(Enum):
    """The kind of a principal, which determines its permissions."""

    ADMIN = auto()
    """The arena's owner, who has every permission and no per-entrant quota."""
    ENTRANT = auto()
    """A competitor who holds a token from `rts token issue`."""
    ANONYMOUS = auto()
    """An unauthenticated client. It can only join a live game, with the key in a player's link."""


@dataclass(frozen=True)
class Principal:
    """The identity on whose behalf an operation runs. Only an entrant has a `name`."""

    role: Role
    name: str = ""

    def __post_init__(self) -> None:
        if bool(self.name) != (self.role is Role.ENTRANT):
            raise ValueError(f"only an entrant has a name, got {self.role} and {self.name!r}")

    @classmethod
    def from_owner(cls, owner: str) -> Self:
        """Return the principal that a stored `owner` value identifies."""
        return cls(Role.ADMIN) if owner == ADMIN_OWNER else cls(Role.ENTRANT, owner)

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def is_authenticated(self) -> bool:
        return self.role is not Role.ANONYMOUS

    def to_owner(self) -> str:
        """Return the `owner` value to store for the objects that this principal creates."""
        require_authentication(self)
        return ADMIN_OWNER if self.is_admin else self.name

    def is_owner(self, owner: str) -> bool:
        """Return whether the stored `owner` value identifies this principal."""
        return self == Principal.from_owner(owner)

    def can_manage(self, owner: str) -> bool:
        """Return whether this principal may modify an object that belongs to `owner`."""
        return self.is_admin or self.is_owner(owner)


ADMIN = Principal(Role.ADMIN)
ANONYMOUS = Principal(Role.ANONYMOUS)


class Authenticator:
    """Maps tokens to principals.

    Args:
        admin_token: The administrator's token, if the server has one.
        require_token: If False, a client that sends no token is the administrator.
    """

    def __init__(self, store: Store, admin_token: str | None, require_token: bool) -> None:
        self._store = store
        self._admin_token = admin_token
        self.require_token = require_token

    def authenticate_token(self, token: str) -> Principal:
        """Return the principal of `token`, or `ANONYMOUS` if the token is invalid."""
        if not token:
            return ANONYMOUS if self.require_token else ADMIN
        if not token.isascii():
            return ANONYMOUS
        if self._admin_token and secrets.compare_digest(token, self._admin_token):
            return ADMIN
        entrant = find_entrant_by_token(self._store, token)
        return Principal(Role.ENTRANT, entrant) if entrant else ANONYMOUS


def is_principal_revoked(store: Store, principal: Principal) -> bool:
    """Return whether `principal` is an entrant whose token has since been revoked."""
    return principal.role is Role.ENTRANT and is_token_revoked(store, principal.name)


def require_authentication(principal: Principal) -> None:
    if not principal.is_authenticated:
        raise AuthenticationError(
            "the token is missing, wrong or revoked; sign in with a valid one"
        )


def require_admin(principal: Principal, action: str, hint: str = "") -> None:
    """Raise `PermissionDeniedError`, which names `action`, unless `principal` is the admin."""
    if not principal.is_admin:
        message = f"only the arena's owner can {action}"
        raise PermissionDeniedError(f"{message}; {hint}" if hint else message)


def require_ownership(principal: Principal, owner: str, action: str, name: str) -> None:
    """Raise `PermissionDeniedError` unless `principal` may apply `action` to the object `name`."""
    if not principal.can_manage(owner):
        raise PermissionDeniedError(f"cannot {action} {name}: it has another owner", value=name)


def require_spectator_access(principal: Principal, has_fog: bool) -> None:
    """Raise `PermissionDeniedError` unless `principal` may see the whole map of a running game."""
    require_authentication(principal)
    if has_fog:
        require_admin(principal, "watch a running game with fog", "watch its replay")


@dataclass(frozen=True)
class Quotas:
    """The resource limits of an arena. The per-entrant limits do not apply to the admin."""

    max_versions_per_entrant: int = 1000
    max_bytes_per_entrant: int = 5 * 10**9
    max_requests_per_entrant: int = 64
    """Concurrent gRPC calls, HTTP requests and watched tournaments."""
    max_uploads_per_entrant: int = 2
    max_queued_tournaments_per_entrant: int = 10
    max_queued_games_per_entrant: int = 100_000
    max_running_tournaments_per_entrant: int = 2
    max_live_sessions_per_entrant: int = 4

    max_queued_games: int = 20_000_000
    max_running_jobs: int = 16
    """Tournaments and placements that the scheduler runs at once."""
    max_running_placements_per_owner: int = 1
    max_live_sessions: int = 32
    max_spectators_per_session: int = 200
    max_connections_per_seat: int = 4
    session_idle_timeout_s: float = 3600


DEFAULT_QUOTAS = Quotas()


class QuotaEnforcer:
    """Checks the storage, queue and concurrency quotas. Each check raises `QuotaExceededError`."""

    def __init__(self, store: Store, quotas: Quotas) -> None:
        self._store = store
        self._quotas = quotas
        self._lock = threading.Lock()
        self._active_counts = Counter[tuple[Principal, str]]()

    def check_storage(self, principal: Principal, size_bytes: int) -> None:
        """Check that `principal` can add one agent version of `size_bytes`."""
        if principal.is_admin:
            return
        usage, quotas = get_storage_usage(self._store, principal.to_owner()), self._quotas
        if (
            usage.version_count >= quotas.max_versions_per_entrant
            or usage.size_bytes + size_bytes > quotas.max_bytes_per_entrant
        ):
            raise QuotaExceededError(
                f"an entrant can register at most {quotas.max_versions_per_entrant:,} versions and "
                f"{quotas.max_bytes_per_entrant / 1e9:g} GB; ask the arena's owner"
            )

    def check_queue(self, principal: Principal, game_count: int, resumed_id: int | None) -> None:
        """Check that `principal` can queue a tournament of `game_count` games.

        Args:
            resumed_id: The id of the tournament being resumed, if any, so that it counts only once.
        """
        quotas = self._quotas
        total_games, entrant_games, entrant_tournaments = game_count, game_count, 1
        for tournament in list_queued_tournaments(self._store):
            if tournament.id != resumed_id:
                remaining_games = tournament.planned_game_count - tournament.game_count
                total_games += remaining_games
                if principal.is_owner(tournament.owner):
                    entrant_games += remaining_games
                    entrant_tournaments += 1
        if total_games > quotas.max_queued_games:
            raise QuotaExceededError(
                f"the arena queues at most {quotas.max_queued_games:,} games; try again later",
                value=game_count,
            )
        if not principal.is_admin and (
            entrant_tournaments > quotas.max_queued_tournaments_per_entrant
            or entrant_games > quotas.max_queued_games_per_entrant
        ):
            raise QuotaExceededError(
                f"an entrant can queue at most {quotas.max_queued_tournaments_per_entrant} "
                f"tournaments and {quotas.max_queued_games_per_entrant:,} games; wait, cancel a "
                "tournament, or request fewer games",
                value=game_count,
            )

    def track_request(self, principal: Principal) -> AbstractContextManager[None]:
        return self._limit_concurrency(principal, "requests", self._quotas.max_requests_per_entrant)

    def track_upload(self, principal: Principal) -> AbstractContextManager[None]:
        return self._limit_concurrency(principal, "uploads", self._quotas.max_uploads_per_entrant)

    @contextmanager
    def _limit_concurrency(self, principal: Principal, resource: str, limit: int) -> Iterator[None]:
        key = principal, resource
        with self._lock:
            if not principal.is_admin and self._active_counts[key] >= limit:
                raise QuotaExceededError(
                    f"an entrant can have at most {limit} concurrent {resource}"
                )
            self._active_counts[key] += 1
        try:
            yield
        finally:
            with self._lock:
                self._active_counts[key] -= 1

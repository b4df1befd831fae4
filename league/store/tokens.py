"""Access tokens. The store contains only their SHA-256 hashes.

An entrant is a user of a shared server, who authenticates with a token and owns agents.
"""

import hashlib
import time
from typing import NamedTuple

from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import validate_name
from rts_arena.league.store.database import Store
from rts_arena.rpc.tls import TlsCredentials


class TokenRecord(NamedTuple):
    entrant: str
    issued_at: float
    revoked: bool


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def issue_token(store: Store, entrant: str) -> str:
    """Return a new token for `entrant`. It replaces any previous token."""
    token = TlsCredentials(store.home).generate_token()
    with store.begin_write() as connection:
        connection.execute(
            "INSERT INTO tokens (entrant, hash, issued_at) VALUES (?, ?, ?) ON CONFLICT (entrant)"
            " DO UPDATE SET hash = excluded.hash, issued_at = excluded.issued_at",
            [validate_name(entrant, "an entrant"), _hash_token(token), time.time()],
        )
    return token


def revoke_token(store: Store, entrant: str) -> None:
    with store.begin_write() as connection:
        cursor = connection.execute("UPDATE tokens SET hash = NULL WHERE entrant = ?", [entrant])
        if not cursor.rowcount:
            raise UserError(
                f"no token was issued to {entrant}; see `rts token list`", value=entrant
            )


def list_tokens(store: Store) -> list[TokenRecord]:
    rows = store.fetch_rows("SELECT entrant, issued_at, hash FROM tokens ORDER BY entrant")
    return [TokenRecord(row["entrant"], row["issued_at"], row["hash"] is None) for row in rows]


def is_token_revoked(store: Store, entrant: str) -> bool:
    return bool(store.fetch_value("SELECT hash IS NULL FROM tokens WHERE entrant = ?", [entrant]))


def find_entrant_by_name(store: Store, name: str) -> str | None:
    """Return the stored spelling of the case-insensitive entrant `name`, or None."""
    entrant: str | None = store.fetch_value("SELECT entrant FROM tokens WHERE entrant = ?", [name])
    return entrant


def find_entrant_by_token(store: Store, token: str) -> str | None:
    entrant: str | None = store.fetch_value(
        "SELECT entrant FROM tokens WHERE hash = ?", [_hash_token(token)]
    )
    return entrant

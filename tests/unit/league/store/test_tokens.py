import pytest

from rts_arena.common.errors import UserError
from rts_arena.league.store import tokens


def test_issue_token_replaces_previous_token(store):
    old_token = tokens.issue_token(store, "entrant")
    new_token = tokens.issue_token(store, "ENTRANT")
    assert tokens.find_entrant_by_token(store, old_token) is None
    assert tokens.find_entrant_by_token(store, new_token) == "entrant"


def test_issue_token_stores_no_plaintext(store):
    token = tokens.issue_token(store, "entrant-name")
    contents = b"".join(path.read_bytes() for path in store.directory.glob("arena.sqlite*"))
    assert b"entrant-name" in contents
    assert token.encode() not in contents


def test_revoke_token_invalidates_token(store):
    token = tokens.issue_token(store, "entrant")
    tokens.revoke_token(store, "Entrant")
    assert tokens.find_entrant_by_token(store, token) is None
    assert tokens.is_token_revoked(store, "entrant")


def test_revoke_token_rejects_unknown_entrant(store):
    with pytest.raises(UserError) as error_info:
        tokens.revoke_token(store, "nobody")
    assert error_info.value.value == "nobody"

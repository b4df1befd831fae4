from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena.authorization import (
    ADMIN,
    ANONYMOUS,
    AuthenticationError,
    Authenticator,
    Principal,
    QuotaEnforcer,
    QuotaExceededError,
    Quotas,
    Role,
    require_spectator_access,
)
from rts_arena.common.errors import PermissionDeniedError
from rts_arena.league.store.agents import ADMIN_OWNER
from rts_arena.league.store.database import Store
from rts_arena.league.store.tokens import issue_token
from rts_arena.league.store.tournaments import open_tournament
from tests.support.stores import SyntheticMatch, register_fake_agent

ENTRANT = Principal(Role.ENTRANT, "entrant")
OTHER_ENTRANT = Principal(Role.ENTRANT, "other-entrant")


@pytest.fixture
def store():
    with Store() as store:
        yield store


def queue_match(store, owner, game_count):
    tournament = SyntheticMatch(store, owner=owner).tournament
    open_tournament(store, tournament.id, "{}", game_count, served=True)
    return tournament


@given(st.text())
def test_principal_round_trips_through_owner(owner):
    principal = Principal.from_owner(owner)
    assert principal.to_owner() == owner
    assert principal.is_admin == (owner == ADMIN_OWNER)


@given(st.text())
def test_anonymous_principal_manages_nothing(owner):
    assert not ANONYMOUS.can_manage(owner)


def test_anonymous_principal_has_no_owner_value():
    with pytest.raises(AuthenticationError):
        ANONYMOUS.to_owner()


def test_principal_rejects_entrant_without_name():
    with pytest.raises(ValueError, match="ENTRANT"):
        Principal(Role.ENTRANT, "")


@pytest.mark.parametrize(
    ("principal", "owner", "expected"),
    [
        (ADMIN, ENTRANT.name, True),
        (ENTRANT, ENTRANT.name, True),
        (OTHER_ENTRANT, ENTRANT.name, False),
        (OTHER_ENTRANT, ADMIN_OWNER, False),
    ],
)
def test_can_manage_requires_owner_or_admin(principal, owner, expected):
    assert principal.can_manage(owner) == expected


@pytest.mark.parametrize(
    ("token", "require_token", "expected"),
    [
        ("", False, ADMIN),
        ("", True, ANONYMOUS),
        ("secret", True, ADMIN),
        ("wrong", False, ANONYMOUS),
        ("wrong", True, ANONYMOUS),
        ("\udc80é", True, ANONYMOUS),
    ],
)
def test_authenticate_token_returns_principal(store, token, require_token, expected):
    assert Authenticator(store, "secret", require_token).authenticate_token(token) == expected


def test_authenticate_token_identifies_entrant(store):
    authenticator = Authenticator(store, None, require_token=False)
    assert authenticator.authenticate_token(issue_token(store, ENTRANT.name)) == ENTRANT


@pytest.mark.parametrize(
    ("principal", "has_fog", "error_type"),
    [(ANONYMOUS, False, AuthenticationError), (ENTRANT, True, PermissionDeniedError)],
)
def test_require_spectator_access_rejects_unauthorized_principal(principal, has_fog, error_type):
    with pytest.raises(error_type):
        require_spectator_access(principal, has_fog)


@pytest.mark.parametrize(
    ("quotas", "size_bytes"),
    [(Quotas(max_versions_per_entrant=1), 0), (Quotas(max_bytes_per_entrant=15), 6)],
)
def test_check_storage_limits_each_entrant_separately(store, quotas, size_bytes):
    enforcer = QuotaEnforcer(store, quotas)
    register_fake_agent(store, "entrant-agent", owner=ENTRANT.name, size_bytes=10)
    register_fake_agent(store, "admin-agent", size_bytes=10)
    enforcer.check_storage(OTHER_ENTRANT, size_bytes)
    enforcer.check_storage(ADMIN, size_bytes)
    with pytest.raises(QuotaExceededError):
        enforcer.check_storage(ENTRANT, size_bytes)


@pytest.mark.parametrize(
    "quotas",
    [Quotas(max_queued_tournaments_per_entrant=1), Quotas(max_queued_games_per_entrant=15)],
)
def test_check_queue_limits_each_entrant_separately(store, quotas):
    enforcer, tournament = (
        QuotaEnforcer(store, quotas),
        queue_match(store, ENTRANT.name, game_count=10),
    )
    enforcer.check_queue(OTHER_ENTRANT, game_count=6, resumed_id=None)
    enforcer.check_queue(ADMIN, game_count=600, resumed_id=None)
    enforcer.check_queue(ENTRANT, game_count=15, resumed_id=tournament.id)
    with pytest.raises(QuotaExceededError):
        enforcer.check_queue(ENTRANT, game_count=6, resumed_id=None)


def test_check_queue_applies_total_limit_to_admin(store):
    enforcer = QuotaEnforcer(store, Quotas(max_queued_games=15))
    queue_match(store, ENTRANT.name, game_count=10)
    enforcer.check_queue(ADMIN, game_count=5, resumed_id=None)
    with pytest.raises(QuotaExceededError):
        enforcer.check_queue(ADMIN, game_count=6, resumed_id=None)


def test_track_request_limits_concurrency_until_exit(store):
    enforcer = QuotaEnforcer(store, Quotas(max_requests_per_entrant=1))
    for _ in range(2):
        with ExitStack() as stack:
            for principal in (ENTRANT, OTHER_ENTRANT, ADMIN, ADMIN):
                stack.enter_context(enforcer.track_request(principal))
            stack.enter_context(enforcer.track_upload(ENTRANT))  # Uploads have a separate limit.
            with pytest.raises(QuotaExceededError):
                stack.enter_context(enforcer.track_request(ENTRANT))

"""The authorization and quotas of `ArenaService`. Its scheduler is not started."""

import inspect

import pytest

from rts_arena.agents import checkpoint
from rts_arena.agents.spec import BUNDLED_DIRECTORY, CheckpointSpec
from rts_arena.arena import Clock, Plan
from rts_arena.arena.authorization import (
    ADMIN,
    ANONYMOUS,
    AuthenticationError,
    Principal,
    QuotaExceededError,
    Quotas,
    Role,
)
from rts_arena.arena.live.config import LiveGameConfig
from rts_arena.arena.service import ArenaService
from rts_arena.common.errors import NameTakenError, PermissionDeniedError, UserError
from rts_arena.game import Interface, load_scenario
from rts_arena.league.store.placement_queue import list_queued_placements
from rts_arena.league.store.scenarios import get_or_create_scenario
from rts_arena.league.store.tournaments import get_tournament

ENTRANT = Principal(Role.ENTRANT, "entrant")
OTHER_ENTRANT = Principal(Role.ENTRANT, "other-entrant")
CHECKPOINT_BYTES = (BUNDLED_DIRECTORY / "ddqn-duel.safetensors").read_bytes()
BOT_VERSION = "1"
PLAN_FIELDS = {"name": "cup", "agents": ["random", "idle"], "games": 2}
# A seat key authorizes the two live operations instead of a token.
UNAUTHENTICATED_METHODS = {"close", "join_live_session", "handle_live_command"}
OPERATIONS = [
    name
    for name, _ in inspect.getmembers(ArenaService, inspect.isfunction)
    if not name.startswith("_") and name not in UNAUTHENTICATED_METHODS
]


@pytest.fixture
def service():
    quotas = Quotas(max_versions_per_entrant=1, max_queued_tournaments_per_entrant=1)
    with ArenaService(clock=Clock(deadline_ms=123), quotas=quotas, is_primary=True) as service:
        yield service


def get_stored_plan(service):
    return Plan.from_tournament(get_tournament(service.store, "cup"))


def test_every_operation_rejects_anonymous_principal(service):
    assert "list_agents" in OPERATIONS
    for operation in OPERATIONS:
        with pytest.raises(AuthenticationError):
            getattr(service, operation)(ANONYMOUS)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("register_local_agent", ("local", "hunter")),
        ("run_placement", (None,)),
        ("play_tournament", (Plan(**PLAN_FIELDS), load_scenario("duel"), None, print)),
        (
            "create_live_session",
            (LiveGameConfig(seats=[{"agent": "idle"}] * 2), load_scenario("duel")),
        ),
    ],
)
def test_local_operation_rejects_entrant(service, operation, arguments):
    with pytest.raises(PermissionDeniedError):
        getattr(service, operation)(ENTRANT, *arguments)


def test_register_local_agent_accepts_checkpoint_bytes(service):
    spec = CheckpointSpec(CHECKPOINT_BYTES, name="snapshot")
    assert service.register_local_agent(ADMIN, "local", spec).kind == "checkpoint"


def test_upload_checkpoint_records_owner_and_queues_placement(service):
    agent = service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES])
    assert agent.owner == ENTRANT.name
    assert [queued.agent_id for queued in list_queued_placements(service.store)] == [agent.id]


def test_upload_checkpoint_does_not_let_entrant_add_scenario_through_header(service):
    header, weights = checkpoint.read_checkpoint(CHECKPOINT_BYTES)
    new_scenario = header.scenario.model_copy(update={"max_steps": 77})
    data = checkpoint.encode_checkpoint(
        header.model_copy(update={"scenario": new_scenario}), weights
    )
    assert service.upload_checkpoint(ENTRANT, "uploaded", [data]).version == 1
    assert list_queued_placements(service.store) == []


def test_upload_checkpoint_checks_name_before_reading(service):
    service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES])
    chunks = iter([CHECKPOINT_BYTES])
    with pytest.raises(NameTakenError):
        service.upload_checkpoint(OTHER_ENTRANT, "UPLOADED", chunks)
    assert list(chunks) == [CHECKPOINT_BYTES]


def test_upload_checkpoint_counts_only_new_versions_against_quota(service):
    agent = service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES])
    assert service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES]).id == agent.id
    with pytest.raises(QuotaExceededError):
        service.upload_checkpoint(ENTRANT, "second", [CHECKPOINT_BYTES])


def test_upload_checkpoint_over_storage_quota_stores_no_file():
    with ArenaService(quotas=Quotas(max_bytes_per_entrant=len(CHECKPOINT_BYTES) - 1)) as service:
        with pytest.raises(QuotaExceededError):
            service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES])
        assert list(service.store.checkpoint_directory.iterdir()) == []


def test_upload_checkpoint_limits_concurrent_uploads():
    with ArenaService(quotas=Quotas(max_uploads_per_entrant=1)) as service:

        def generate_chunks():
            with pytest.raises(QuotaExceededError, match="concurrent uploads"):
                service.upload_checkpoint(ENTRANT, "second", [CHECKPOINT_BYTES])
            yield CHECKPOINT_BYTES

        assert service.upload_checkpoint(ENTRANT, "first", generate_chunks()).version == 1


def test_connect_inbound_agent_counts_against_version_quota(service):
    service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES])
    with (
        pytest.raises(QuotaExceededError),
        service.connect_inbound_agent(ENTRANT, "bot", BOT_VERSION, Interface()),
    ):
        pass


def test_connect_inbound_agent_is_online_until_exit(service):
    with service.connect_inbound_agent(ENTRANT, "bot", BOT_VERSION, Interface()):
        assert service.list_agents(OTHER_ENTRANT)[0].online
    assert not service.list_agents(OTHER_ENTRANT)[0].online


def test_poll_inbound_ticket_rejects_replaced_connection(service):
    with (
        service.connect_inbound_agent(ENTRANT, "bot", BOT_VERSION, Interface()) as old_connection,
        service.connect_inbound_agent(ENTRANT, "bot", BOT_VERSION, Interface()) as new_connection,
    ):
        assert service.poll_inbound_ticket(ENTRANT, *new_connection, timeout_s=0) is None
        with pytest.raises(UserError) as error_info:
            service.poll_inbound_ticket(ENTRANT, *old_connection, timeout_s=0)
    assert error_info.value.value == "bot@1"


@pytest.mark.parametrize("principal", [ENTRANT, ADMIN])
def test_retire_agent_requires_owner_or_admin(service, principal):
    service.upload_checkpoint(ENTRANT, "uploaded", [CHECKPOINT_BYTES])
    with pytest.raises(PermissionDeniedError):
        service.retire_agent(OTHER_ENTRANT, "uploaded")
    assert service.retire_agent(principal, "uploaded")[0].retired


@pytest.mark.parametrize("principal", [ENTRANT, ADMIN])
def test_cancel_tournament_requires_owner_or_admin(service, principal):
    service.queue_tournament(ENTRANT, PLAN_FIELDS)
    with pytest.raises(PermissionDeniedError):
        service.cancel_tournament(OTHER_ENTRANT, "cup")
    assert service.cancel_tournament(principal, "cup").state == "cancelled"


@pytest.mark.parametrize("field", ["seed", "concurrent", "deadline_ms", "bank_ms", "start_up_ms"])
def test_queue_tournament_reserves_field_for_admin(service, field):
    with pytest.raises(PermissionDeniedError, match=field):
        service.queue_tournament(ENTRANT, PLAN_FIELDS | {field: 7})
    service.queue_tournament(ADMIN, PLAN_FIELDS | {field: 7})
    assert getattr(get_stored_plan(service), field) == 7


def test_queue_tournament_gives_entrant_secret_seed_and_arena_clock(service):
    assert service.queue_tournament(ENTRANT, PLAN_FIELDS).state == "waiting"
    assert get_stored_plan(service).seed != Plan().seed
    assert get_stored_plan(service).deadline_ms == 123


def test_queue_tournament_resumes_with_original_seed(service):
    service.queue_tournament(ENTRANT, PLAN_FIELDS)
    seed = get_stored_plan(service).seed
    assert service.queue_tournament(ENTRANT, PLAN_FIELDS | {"games": 4}).planned == 4
    assert get_stored_plan(service).seed == seed


@pytest.mark.parametrize(("principal", "allow_resume"), [(OTHER_ENTRANT, True), (ENTRANT, False)])
def test_queue_tournament_rejects_existing_name(service, principal, allow_resume):
    service.queue_tournament(ENTRANT, PLAN_FIELDS)
    with pytest.raises(NameTakenError):
        service.queue_tournament(principal, PLAN_FIELDS, allow_resume=allow_resume)


def test_queue_tournament_enforces_queue_quota(service):
    service.queue_tournament(ENTRANT, PLAN_FIELDS)
    with pytest.raises(QuotaExceededError):
        service.queue_tournament(ENTRANT, PLAN_FIELDS | {"name": "second"})


def test_queue_tournament_limits_entrant_to_known_scenarios(service):
    scenario = load_scenario("duel", "oasis")
    with pytest.raises(PermissionDeniedError):
        service.queue_tournament(ENTRANT, PLAN_FIELDS, scenario)
    get_or_create_scenario(service.store, scenario)
    assert service.queue_tournament(ENTRANT, PLAN_FIELDS, scenario).scenario == "duel-oasis"


def test_watch_tournament_with_fog_requires_admin(service):
    service.queue_tournament(ADMIN, PLAN_FIELDS, load_scenario("skirmish").with_fog(True))
    with pytest.raises(PermissionDeniedError), service.watch_tournament(ENTRANT, "cup"):
        pass
    with service.watch_tournament(ADMIN, "cup") as feed:
        assert feed.read_frames(timeout_s=0) == []


def test_watch_tournament_raises_once_tournament_has_ended(service):
    service.queue_tournament(ADMIN, PLAN_FIELDS)
    with service.watch_tournament(ENTRANT, "cup") as feed:
        service.cancel_tournament(ADMIN, "cup")
        with pytest.raises(UserError, match="cancelled"):
            feed.read_frames(timeout_s=0)


@pytest.mark.parametrize("operation", ["list_games", "list_tournaments"])
@pytest.mark.parametrize("limit", [0, 1001])
def test_listing_rejects_invalid_limit(service, operation, limit):
    with pytest.raises(UserError) as error_info:
        getattr(service, operation)(ENTRANT, limit)
    assert error_info.value.value == limit


def test_list_opponents_groups_agents_that_can_play(service):
    service.upload_checkpoint(ENTRANT, "small", [CHECKPOINT_BYTES])

    def get_groups(scenario_name):
        opponents = service.list_opponents(OTHER_ENTRANT, load_scenario(scenario_name))
        return {opponent.name: opponent.group for opponent in opponents}

    with service.connect_inbound_agent(OTHER_ENTRANT, "bot", BOT_VERSION, Interface()):
        groups = get_groups("duel")
    assert groups["hunter"] == "Scripts"
    assert groups["ddqn"] == "Trained"
    assert groups["small"] == "Registered"
    assert groups["bot"] == "Remote"
    assert not {"small", "bot"} & get_groups("skirmish").keys()

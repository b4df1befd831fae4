from rts_arena.league.store import tournaments
from tests.support.stores import SyntheticMatch


def open_match(match, served):
    tournaments.open_tournament(
        match.store, match.tournament.id, plan_json="{}", planned_game_count=2, served=served
    )


def list_names(store, *, limit=10, include_internal=True):
    return [stored.name for stored in tournaments.list_tournaments(store, limit, include_internal)]


def test_list_tournaments_orders_open_then_closed_then_internal(store):
    open_match(SyntheticMatch(store, "placement.open"), served=False)
    for name in ("old", "new", "play.closed"):
        SyntheticMatch(store, name)
    assert list_names(store) == ["placement.open", "new", "old", "play.closed"]
    assert list_names(store, include_internal=False) == ["placement.open", "new", "old"]
    assert list_names(store, limit=2) == ["placement.open", "new"]


def test_list_queued_tournaments_omits_tournament_that_is_not_served(store):
    open_match(SyntheticMatch(store, "local"), served=False)
    open_match(SyntheticMatch(store, "queued"), served=True)
    assert [stored.name for stored in tournaments.list_queued_tournaments(store)] == ["queued"]


def test_close_tournament_keeps_first_final_state(store, match):
    open_match(match, served=True)
    tournaments.close_tournament(store, match.tournament.id, "cancelled")
    tournaments.close_tournament(store, match.tournament.id, "finished")
    assert tournaments.get_tournament(store, "match").state == "cancelled"


def test_add_tournament_progress_accumulates(store, match):
    tournaments.add_tournament_progress(
        store, match.tournament.id, decision_count=10, duration_s=0.5
    )
    tournaments.add_tournament_progress(
        store, match.tournament.id, decision_count=20, duration_s=0.25
    )
    tournament = tournaments.get_tournament(store, "match")
    assert tournament.decision_count == 30
    assert tournament.duration_s == 0.75


def test_record_fault_keeps_first_description(store, match):
    position = 1  # The index of `match.agent` in the tournament.
    tournaments.record_fault(store, match.tournament.id, position, "first", withdrawn=False)
    tournaments.record_fault(store, match.tournament.id, position, "second", withdrawn=True)
    (fault,) = tournaments.list_agent_faults(store, match.agent.id, limit=5)
    assert fault.fault == "first"
    assert fault.withdrawn


def test_is_tournament_running_only_while_lock_is_held(store, match):
    with tournaments.acquire_tournament_lock(store, match.tournament.id):
        assert tournaments.is_tournament_running(store, match.tournament.id)
    assert not tournaments.is_tournament_running(store, match.tournament.id)

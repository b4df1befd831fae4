from rts_arena.game import load_scenario
from rts_arena.league.store import scenarios


def test_get_or_create_scenario_reuses_equal_scenario(store):
    first_id = scenarios.get_or_create_scenario(store, load_scenario("duel"))
    assert scenarios.get_or_create_scenario(store, load_scenario("duel")) == first_id
    assert scenarios.get_scenario_label(store, first_id) == "duel"


def test_get_or_create_scenario_labels_variant_by_map(store):
    variant = load_scenario("duel", "oasis")
    scenario_id = scenarios.get_or_create_scenario(store, variant)
    assert scenarios.get_scenario_label(store, scenario_id) == "duel-oasis"
    assert scenarios.get_scenario_by_label(store, "duel-oasis") == variant


def test_is_known_scenario_accepts_variant_once_stored(store):
    variant = load_scenario("duel", "oasis")
    assert not scenarios.is_known_scenario(store, variant)
    scenarios.get_or_create_scenario(store, variant)
    assert scenarios.is_known_scenario(store, variant)

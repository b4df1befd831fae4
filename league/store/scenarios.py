"""Stored scenarios. Scenarios that differ in any setting but their name are rated separately.

A label is a stored scenario's unique display name.
"""

import hashlib
import itertools
import json
from contextlib import suppress

from rts_arena.common.errors import UserError, make_unknown_name_error
from rts_arena.game.maps import list_built_in_maps
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import (
    Scenario,
    build_scenario,
    get_built_in_scenarios,
    load_scenario,
)
from rts_arena.league.store.database import Store
from rts_arena.league.store.leaderboards import create_board


def _compute_scenario_hash(scenario: Scenario) -> str:
    # Default values are omitted, so that adding an option does not change existing hashes.
    fields = scenario.to_config().model_dump(exclude={"name", "version"}, exclude_defaults=True)
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def find_scenario_id(store: Store, scenario: Scenario) -> int | None:
    scenario_id: int | None = store.fetch_value(
        "SELECT id FROM scenarios WHERE hash = ?", [_compute_scenario_hash(scenario)]
    )
    return scenario_id


def is_known_scenario(store: Store, scenario: Scenario) -> bool:
    """Return whether `scenario` is built in or stored."""
    built_in_hashes = map(_compute_scenario_hash, get_built_in_scenarios().values())
    return (
        _compute_scenario_hash(scenario) in built_in_hashes
        or find_scenario_id(store, scenario) is not None
    )


def _find_variant_label(scenario: Scenario) -> str | None:
    """Return a label such as `duel-oasis-3p` if `scenario` is a variant of a built-in scenario.

    A variant differs only in its fog setting, its seat count or its choice of built-in map.
    """
    fog, scenario_hash = scenario.options.fog, _compute_scenario_hash(scenario)
    map_names = None, *list_built_in_maps()
    for base, map_name in itertools.product(get_built_in_scenarios().values(), map_names):
        with suppress(UserError):
            variant = load_scenario(base, map_name).for_agent_count(scenario.seats).with_fog(fog)
            if _compute_scenario_hash(variant) == scenario_hash:
                seat_suffix = f"{scenario.seats}p" if scenario.seats != base.seats else None
                suffixes = list(filter(None, [map_name, seat_suffix, "fog" if fog else None]))
                if base.name == scenario.name or not suffixes:
                    return "-".join([base.name, *suffixes])
    return None


def _choose_label(store: Store, scenario: Scenario, scenario_hash: str) -> str:
    """Return the first unused label of: the variant label, the name, and NAME-HASH."""
    variant_label = _find_variant_label(scenario)
    if variant_label and not find_scenario_id_by_label(store, variant_label):
        return variant_label
    name = scenario.name
    if name.lower() in get_built_in_scenarios() or find_scenario_id_by_label(store, name):
        return f"{name}-{scenario_hash[:8]}"
    return name


def get_or_create_scenario(store: Store, scenario: Scenario) -> int:
    """Return the id of `scenario`, storing it first if necessary."""
    with store.begin_write() as connection:
        if scenario_id := find_scenario_id(store, scenario):
            return scenario_id
        scenario_id, scenario_hash = create_board(store), _compute_scenario_hash(scenario)
        label = _choose_label(store, scenario, scenario_hash)
        connection.execute(
            "INSERT INTO scenarios (id, label, hash, description) VALUES (?, ?, ?, ?)",
            [scenario_id, label, scenario_hash, scenario.to_config().model_dump_json()],
        )
        return scenario_id


def find_scenario_id_by_label(store: Store, label: str) -> int | None:
    scenario_id: int | None = store.fetch_value("SELECT id FROM scenarios WHERE label = ?", [label])
    return scenario_id


def get_scenario_label(store: Store, scenario_id: int) -> str:
    return str(store.fetch_value("SELECT label FROM scenarios WHERE id = ?", [scenario_id]))


def get_scenario(store: Store, scenario_id: int) -> Scenario:
    config_json = store.fetch_value("SELECT description FROM scenarios WHERE id = ?", [scenario_id])
    return build_scenario(ScenarioConfig.model_validate_json(config_json))


def get_scenario_by_label(store: Store, label: str) -> Scenario:
    """Return a built-in or stored scenario. `label` is never used as a path."""
    built_in_scenarios = get_built_in_scenarios()
    if label.lower() in built_in_scenarios:
        return built_in_scenarios[label.lower()]
    if scenario_id := find_scenario_id_by_label(store, label):
        return get_scenario(store, scenario_id)
    known_labels = dict.fromkeys([*built_in_scenarios, *list_played_scenarios(store)])
    raise make_unknown_name_error("scenario", label[:100], known_labels)


def list_played_scenarios(store: Store) -> list[str]:
    """Return the labels of the scenarios that have rated games, by descending game count."""
    rows = store.fetch_rows(
        "SELECT label FROM scenarios JOIN boards USING (id) WHERE games ORDER BY games DESC"
    )
    return [row["label"] for row in rows]

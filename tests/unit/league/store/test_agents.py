import pytest

from rts_arena.common.errors import NameTakenError, UnknownNameError, UserError
from rts_arena.league.store import agents
from tests.support.stores import register_fake_agent


def test_register_agent_adds_a_version_per_fingerprint(store):
    labels = [register_fake_agent(store, "Bot", fingerprint).label for fingerprint in "abb"]
    assert labels == ["Bot@1", "Bot@2", "Bot@2"]


def test_register_agent_keeps_letter_case_of_first_version(store):
    register_fake_agent(store, "Bot", fingerprint="a")
    assert register_fake_agent(store, "BOT", fingerprint="b").label == "Bot@2"


def test_register_agent_defaults_parent_to_latest_version(store):
    assert register_fake_agent(store, "bot", fingerprint="a").parent == ""
    assert register_fake_agent(store, "bot", fingerprint="b").parent == "bot@1"


def test_register_agent_links_explicit_parent(store):
    parent = register_fake_agent(store, "Bot")
    fork = register_fake_agent(store, "fork", parent="bot@1")
    assert fork.parent == "Bot@1"
    assert agents.list_child_versions(store, parent.id) == [fork]


def test_register_agent_makes_an_old_version_latest_again(store):
    for fingerprint in "aba":
        register_fake_agent(store, "bot", fingerprint)
    assert agents.get_agent(store, "BOT").version == 1


def test_register_agent_restores_retired_version(store):
    original = register_fake_agent(store, "bot")
    agents.retire_agent(store, "bot")
    assert register_fake_agent(store, "bot") == original


def test_register_agent_rejects_name_of_human_player(store):
    agents.register_agent(store, "human", agents.HUMAN_IDENTITY, agents.ADMIN_OWNER)
    with pytest.raises(UserError, match="human player"):
        register_fake_agent(store, "human")


@pytest.mark.parametrize("other_owner", ["other-entrant", agents.ADMIN_OWNER])
def test_register_agent_rejects_name_of_another_owner(store, other_owner):
    register_fake_agent(store, "bot", owner="entrant")
    with pytest.raises(NameTakenError) as error_info:
        register_fake_agent(store, "BOT", owner=other_owner)
    assert error_info.value.value == "BOT"


@pytest.mark.parametrize("name", ["", "../up", "a b", "a@1", "-a", "x" * 65, "Random", "a.py"])
def test_check_name_available_rejects_invalid_or_reserved_name(store, name):
    with pytest.raises(UserError) as error_info:
        agents.check_name_available(store, name, agents.ADMIN_OWNER)
    assert error_info.value.value == name


def test_get_agent_suggests_similar_name(store):
    register_fake_agent(store, "chaser")
    with pytest.raises(UnknownNameError, match="chaser"):
        agents.get_agent(store, "chasr")


def test_get_agent_rejects_missing_version(store):
    register_fake_agent(store, "bot")
    with pytest.raises(UserError) as error_info:
        agents.get_agent(store, "bot@2")
    assert error_info.value.value == "bot@2"


@pytest.mark.parametrize(("reference", "expected_labels"), [("bot", []), ("bot@2", ["bot@1"])])
def test_retire_agent_selects_versions_by_reference(store, reference, expected_labels):
    for fingerprint in "ab":
        register_fake_agent(store, "bot", fingerprint)
    agents.retire_agent(store, reference)
    assert [agent.label for agent in agents.list_agents(store)] == expected_labels


def test_get_storage_usage_counts_retired_versions_of_one_owner(store):
    register_fake_agent(store, "bot", fingerprint="a", owner="entrant", size_bytes=10)
    register_fake_agent(store, "bot", fingerprint="b", owner="entrant", size_bytes=20)
    register_fake_agent(store, "other-bot", owner="other-entrant", size_bytes=400)
    agents.retire_agent(store, "bot@1")
    usage = agents.get_storage_usage(store, "entrant")
    assert usage.version_count == 2
    assert usage.size_bytes == 30

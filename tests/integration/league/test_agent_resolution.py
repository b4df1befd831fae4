from pathlib import Path

import pytest

from rts_arena.agents.factory import VersionMismatchError
from rts_arena.agents.spec import BUNDLED_DIRECTORY, AgentSourceError
from rts_arena.arena import Plan
from rts_arena.game import load_scenario
from rts_arena.league.agent_resolution import (
    find_registered_spec,
    get_agent_spec,
    resolve_agent_spec,
    resolve_default_scenario,
    resolve_human_scenario,
)
from tests.support.files import write_bot_file

DUEL = load_scenario("duel")


@pytest.fixture
def arena(arena):
    """An arena in which `net` is a registered checkpoint, trained on `harvest`."""
    arena.register("net", str(BUNDLED_DIRECTORY / "ddqn-harvest.safetensors"))
    return arena


@pytest.fixture
def bot_path(arena, tmp_path):
    """The file of the registered agent `bot`."""
    path = write_bot_file(tmp_path / "bot.py")
    arena.register("bot", path)
    return Path(path)


def test_get_agent_spec_sets_label_and_expected_version(arena):
    (agent,) = arena.agents()
    spec = get_agent_spec(arena.store, agent, DUEL)
    assert spec.name == "net@1"
    assert spec.version == agent.fingerprint


def test_resolve_agent_spec_keeps_letter_case_of_given_name(arena):
    spec = resolve_agent_spec("NET", DUEL)
    assert spec.name == "NET"
    assert spec.version is None
    assert spec.read_header().learner == "ddqn"


def test_find_registered_spec_prefers_existing_file(arena, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net").touch()
    assert find_registered_spec("net", DUEL) is None


def test_resolve_default_scenario_reads_registered_checkpoint(arena):
    assert resolve_default_scenario("hunter", "net").name == "harvest"


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["novice"], "skirmish"), (["rusher", "idle"], "ffa"), (["net"], "harvest")],
)
def test_resolve_human_scenario_prefers_full_game(arena, names, expected):
    assert resolve_human_scenario(*names).name == expected


@pytest.mark.slow
def test_resolve_agent_spec_verifies_only_pinned_version(bot_path):
    write_bot_file(bot_path, "return []")
    assert resolve_agent_spec("bot", DUEL).path == bot_path
    with pytest.raises(VersionMismatchError) as error_info:
        resolve_agent_spec("bot@1", DUEL)
    assert error_info.value.source_name == "bot@1"


@pytest.mark.slow
def test_resolve_agent_spec_rejects_deleted_bot_file(bot_path):
    bot_path.unlink()
    with pytest.raises(AgentSourceError) as error_info:
        resolve_agent_spec("bot", DUEL)
    assert error_info.value.source_name == str(bot_path)


@pytest.mark.slow
def test_tournament_withdraws_bot_whose_file_is_deleted(arena, bot_path):
    plan = Plan(agents=["bot", "idle"], games=4)
    report = arena.play(plan, lambda _: bot_path.unlink(missing_ok=True))
    standing = next(standing for standing in report.agents if standing.name == "bot")
    assert standing.withdrawn
    assert standing.forfeits == 4

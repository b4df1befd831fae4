import pickle
from dataclasses import FrozenInstanceError

import pytest

from rts_arena.agents.spec import (
    BUILT_IN_NAMES,
    BUNDLED_DIRECTORY,
    AddressSpec,
    BotFileSpec,
    CheckpointSpec,
    CombinedSpec,
    ScriptedSpec,
    get_default_scenario,
    parse_agent_spec,
)
from rts_arena.common.errors import ConfigFileError, UnknownNameError, UserError
from rts_arena.game import load_scenario

DUEL = load_scenario("duel")
ADDRESS_WITH_TOKEN = "grpc://rts-ab-cd@127.0.0.1:1/net"
AGENT_NAMES = [
    "Hunter",
    "ddqn",
    "champion",
    "bot.py",
    "bot.py:A",
    "combined.yaml",
    ADDRESS_WITH_TOKEN,
]


@pytest.fixture(autouse=True)
def agent_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bot.py").write_text("raise AssertionError('parsing must not run this file')")
    (tmp_path / "combined.yaml").write_text("opening: bot.py:A\nthen: ddqn\nat_step: 5")


@pytest.mark.parametrize(
    ("name", "expected_type", "is_portable"),
    [
        ("Hunter", ScriptedSpec, True),
        ("ddqn", CheckpointSpec, True),
        (str(BUNDLED_DIRECTORY / "novice.safetensors"), CheckpointSpec, True),
        ("bot.py:A", BotFileSpec, False),
        ("combined.yaml", CombinedSpec, False),
        (ADDRESS_WITH_TOKEN, AddressSpec, False),
    ],
)
def test_parse_agent_spec_returns_matching_spec_type(name, expected_type, is_portable):
    spec = parse_agent_spec(name, DUEL)
    assert type(spec) is expected_type
    assert spec.is_portable == is_portable


@pytest.mark.parametrize("name", AGENT_NAMES)
def test_spec_round_trips_through_pickle(name):
    spec = parse_agent_spec(name, DUEL).embed_checkpoint()
    assert {pickle.loads(pickle.dumps(spec))} == {spec}


def test_spec_is_frozen():
    with pytest.raises(FrozenInstanceError):
        parse_agent_spec("idle", DUEL).name = "other"


@pytest.mark.parametrize(
    "name", ["Hunter", "bot.py", "bot.py:A", "combined.yaml", ADDRESS_WITH_TOKEN]
)
def test_source_is_valid_in_another_directory(name, tmp_path, monkeypatch):
    source = parse_agent_spec(name, DUEL).source
    monkeypatch.chdir(tmp_path.parent)
    assert parse_agent_spec(source, DUEL).source == source


def test_address_spec_keeps_token_only_in_source():
    spec = parse_agent_spec(ADDRESS_WITH_TOKEN, DUEL)
    assert spec.source == ADDRESS_WITH_TOKEN
    assert spec.name == "grpc://127.0.0.1:1/net"
    assert "rts-ab-cd" not in repr(spec)


def test_embed_checkpoint_removes_dependency_on_file(tmp_path):
    path = (BUNDLED_DIRECTORY / "ddqn-duel.safetensors").copy(tmp_path / "net.safetensors")
    spec = parse_agent_spec(str(path), DUEL).embed_checkpoint()
    path.unlink()
    assert spec.read_header().learner == "ddqn"


@pytest.mark.parametrize(("scenario", "stem"), [("harvest", "harvest"), ("ffa", "skirmish")])
def test_parse_agent_spec_selects_bundled_checkpoint(scenario, stem):
    assert parse_agent_spec("ddqn", load_scenario(scenario)).content.stem == f"ddqn-{stem}"


def test_parse_agent_spec_rejects_scenario_without_bundled_checkpoint():
    with pytest.raises(UserError) as error_info:
        parse_agent_spec("dqn", DUEL)
    assert error_info.value.value == "duel"


def test_parse_agent_spec_suggests_similar_name():
    with pytest.raises(UnknownNameError, match="'hunter'") as error_info:
        parse_agent_spec("huntr", DUEL)
    assert error_info.value.value == "huntr"


@pytest.mark.parametrize("name", ["localhost:50051", "grpc://localhost"])
def test_malformed_address_error_shows_expected_format(name):
    with pytest.raises(UserError, match="grpc://host:port") as error_info:
        parse_agent_spec(name, DUEL)
    assert error_info.value.value == name


@pytest.mark.parametrize("name", ["missing.safetensors", "missing.py:Bot"])
def test_parse_agent_spec_rejects_missing_file(name):
    with pytest.raises(UserError) as error_info:
        parse_agent_spec(name, DUEL)
    assert error_info.value.source_name == name.partition(":")[0]


@pytest.mark.parametrize(
    ("text", "offending_value", "line"),
    [
        ("opening: a.yaml\nthen: idle\nat_step: 5", "a.yaml", 1),
        ("opening: idle\nthen: missing.safetensors\nat_step: 5", "missing.safetensors", 2),
        ("opening: idle\nthen: idle", "at_step", None),
    ],
)
def test_parse_agent_spec_rejects_invalid_combined_agent(tmp_path, text, offending_value, line):
    (tmp_path / "invalid.yaml").write_text(text)
    with pytest.raises(ConfigFileError, match=offending_value) as error_info:
        parse_agent_spec("invalid.yaml", DUEL)
    assert error_info.value.line == line


def test_check_compatibility_rejects_map_larger_than_checkpoint():
    with pytest.raises(UserError, match="10x10"):
        parse_agent_spec("ddqn", DUEL).check_compatibility(load_scenario("duel", "oasis"))


@pytest.mark.parametrize("name", BUILT_IN_NAMES)
def test_built_in_agent_is_compatible_with_default_scenario(name):
    scenario = get_default_scenario(name)
    spec = parse_agent_spec(name, scenario)
    spec.check_compatibility(scenario)
    assert spec.is_portable


@pytest.mark.parametrize(
    ("names", "expected"),
    [([], "duel"), (["hunter", "bot.py"], "duel"), (["idle", "dqn"], "cartpole")],
)
def test_get_default_scenario_uses_first_checkpoint(names, expected):
    assert get_default_scenario(*names).name == expected

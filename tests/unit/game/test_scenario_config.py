import gymnasium
import pytest

from rts_arena.common.errors import ConfigFileError
from rts_arena.game import Options, Reward, load_scenario
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import build_scenario, get_built_in_scenarios
from tests.support.files import write_file

NO_ACTION_INDEX = 15  # In the `full` action set.


def test_load_scenario_accepts_loose_formatting(tmp_path):
    (tmp_path / "Raid.YML").write_bytes(
        b"\xef\xbb\xbfMap: |\r\n  S.s\r\n  .G.\r\n  ..S\r\n\r\nOptions:\r\n  Start-Gold: 2e3\r\n"
        b"  archer: Yes\r\nopponents: [Random, idle]\r\nmax steps: 30\r\nactions: Basic\r\n"
        b"reward:\r\n  Town Hall: 1e-1\r\n  step: -.5 # time penalty\r\n"
    )
    scenario = load_scenario(tmp_path / "Raid.YML")
    assert scenario.name == "Raid"
    assert scenario.map.rows == ("S.S", ".G.", "..S")
    assert scenario.options == Options(start_gold=2000, archer=True)
    assert scenario.seats == 1
    assert scenario.opponents == ("random", "idle")
    assert scenario.max_steps == 30
    assert scenario.actions == "basic"
    assert scenario.reward == Reward(weights={"town_hall": 0.1, "step": -0.5})


def test_load_scenario_inherits_from_base(tmp_path):
    scenario = load_scenario(write_file(tmp_path / "a.yaml", "base: Full1v1\noptions: {farm: off}"))
    base = load_scenario("full1v1")
    assert scenario.options == base.options.model_copy(update={"farm": False})
    assert scenario.reward == base.reward
    assert scenario.opponents == ("random",)


def test_load_scenario_resolves_map_relative_to_file(tmp_path):
    write_file(tmp_path / "line.txt", "S..S")
    scenario = load_scenario(write_file(tmp_path / "a.yaml", "base: full1v1\nmap: line.txt"))
    assert scenario.map.rows == ("S..S",)


@pytest.mark.parametrize("name", get_built_in_scenarios())
def test_to_config_round_trips_through_json(name):
    scenario = load_scenario(name)
    config = ScenarioConfig.model_validate_json(scenario.to_config().model_dump_json())
    assert build_scenario(config) == scenario


def test_make_vec_uses_scenario_file(tmp_path):
    text = "map: oasis\nopponents: [random, idle]\nreward: {step: 2}\nmax_steps: 9"
    path = write_file(tmp_path / "a.yaml", text)
    envs = gymnasium.make_vec("RTSArena/Full1v1-v0", num_envs=4, scenario=path, observation="units")
    first_observation, _ = envs.reset(seed=0)
    for _ in range(9):
        observation, rewards, _, truncated, _ = envs.step([NO_ACTION_INDEX] * 4)
    player_changed = (observation["players"] != first_observation["players"]).any(axis=(0, 2))
    assert player_changed.tolist() == [False, True, False]
    assert rewards.tolist() == [2] * 4
    assert truncated.all()


@pytest.mark.parametrize(
    ("text", "expected_line", "expected_text"),
    [
        ("options:\n  barraks: true", 2, "'barracks'"),
        ("\nreward: {footmen: 1}", 2, "'footman'"),
        ("reward:\n  win: lots", 2, "reward.win"),
        ("reward: {step: 1e39}", 1, "reward.step"),
        ("opponents: [hunter]", 1, "rts train --opponents"),
        ("opponents: [idle, idle]", None, " 3"),
        ("\n\nmap: [S.S, .x.]", 3, "line 2: unknown terrain symbol 'x'"),
        ("map: nowhere.txt", 1, "nowhere.txt"),
        ("map:\n  S..\n  ..S", 1, "`map: |`"),
        ("max_steps: 0", 1, "max_steps"),
        ("\nbase: dule", 2, "'duel'"),
        ("version: 2", 1, "upgrade"),
        ("base: cartpole\nmap: thesis", None, "no map"),
        ("", None, "setting: value"),
    ],
)
def test_load_scenario_locates_error_in_file(tmp_path, text, expected_line, expected_text):
    path = write_file(tmp_path / "a.yaml", text)
    with pytest.raises(ConfigFileError) as error_info:
        load_scenario(path)
    message = str(error_info.value)
    assert message.startswith(f"{path}, line {expected_line}:" if expected_line else f"{path}:")
    assert expected_text in message.removeprefix(str(path))

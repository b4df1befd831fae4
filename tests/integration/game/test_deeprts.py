"""Tests of the original DeepRTS backend. Most are skipped unless that package is installed."""

import importlib.util
import sys
from dataclasses import replace

import numpy as np
import pytest

from rts_arena.arena import play_match
from rts_arena.game import Action, Interface, UserError, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from tests.support.arrays import assert_arrays_equal
from tests.support.files import write_file
from tests.support.processes import read_json_in_process, run_rts_in_process

requires_deeprts = pytest.mark.skipif(
    not importlib.util.find_spec("DeepRTS"), reason="the original DeepRTS is not installed"
)

# From Eike and Alves, "Mastering DeepRTS with Transformers" (2023).
THESIS_BEST_FULL1V1_RETURN = 123.3
CRASHING_BOT_SOURCE = """
from rts_arena.agents import Bot

class CrashingBot(Bot):
    observation, actions = "planes", "full"

    def act(self, view):
        raise RuntimeError
"""


def test_missing_package_error_names_repository_url(monkeypatch):
    monkeypatch.setitem(sys.modules, "DeepRTS", None)
    with pytest.raises(UserError, match=r"github\.com/cair/deep-rts"):
        play_match(["idle", "idle"], engine="deeprts")


def test_match_command_rejects_store_flag_with_deeprts_engine():
    process = run_rts_in_process("match", "idle", "idle", "--engine", "deeprts", "--store")
    assert process.returncode == 2
    assert "store" in process.stderr


def record_harvest_game(engine, actions):
    """Return the arrays of each step of a `harvest` game that harvests and creates two units."""
    scenario = replace(load_scenario("harvest"), engine=engine)
    env = MultiAgentVectorEnv(scenario, num_envs=1, interface=Interface())
    timesteps = [env.reset(seed=0), *(env.step([[action - 1]]) for action in actions)]
    assert env.backend.get_gathered_resources(env.game_indices, np.zeros(1, np.int64))[0] > 0
    assert env.game_batch.records["game"]["unit_count"][0] == 3
    return [
        timestep.observation | {"masks": timestep.action_masks, "rewards": timestep.rewards}
        for timestep in timesteps
    ]


@requires_deeprts
def test_engines_agree_on_moving_harvesting_and_building():
    moves = [Action(move) for move in (4, 6, 3, 5, 10, 7, 9, 8, 7)]  # Includes all diagonals.
    waits = [Action.NO_ACTION] * 3
    actions = [action for move in moves for action in (move, Action.NO_ACTION)]
    actions += [Action.HARVEST, *waits, Action.MOVE_DOWN_RIGHT, *waits, Action.BUILD_0, *waits]
    actions += [Action.NEXT_UNIT, Action.BUILD_0, *waits]
    steps, expected_steps = (record_harvest_game(name, actions) for name in ("deeprts", "arena"))
    for arrays, expected in zip(steps, expected_steps, strict=True):
        assert_arrays_equal(arrays, expected)


@requires_deeprts
@pytest.mark.slow
def test_bundled_ppo_exceeds_thesis_return():
    evaluation = read_json_in_process(
        "eval", "ppo", "--scenario", "full1v1", "--engine", "deeprts", "--episodes", 20
    )
    assert evaluation["mean_return"] > 4 * THESIS_BEST_FULL1V1_RETURN


@requires_deeprts
@pytest.mark.slow
def test_bundled_ddqn_beats_random():
    ddqn, random = play_match(["ddqn", "random"], games=20, engine="deeprts").standings
    assert ddqn.wins >= 14
    assert random.losses == ddqn.wins


@requires_deeprts
@pytest.mark.slow
def test_crashing_bot_forfeits(tmp_path):
    bot_path = write_file(tmp_path / "bot.py", CRASHING_BOT_SOURCE)
    bot, opponent = play_match([bot_path, "idle"], games=2, engine="deeprts").standings
    assert bot.forfeits == 2
    assert opponent.wins == 2


@requires_deeprts
@pytest.mark.parametrize(
    ("agent", "scenario_text", "expected_message"),
    [
        ("rusher", "base: duel", "rusher: .* macro"),
        ("idle", "base: duel\nmap: fords", "thesis map"),
        ("idle", "base: duel\noptions: {fog: true}", "option fog"),
    ],
)
def test_play_match_rejects_unsupported_feature(tmp_path, agent, scenario_text, expected_message):
    scenario_path = write_file(tmp_path / "a.yaml", scenario_text)
    with pytest.raises(UserError, match=expected_message):
        play_match([agent, "idle"], scenario_path, engine="deeprts")

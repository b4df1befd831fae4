"""The actions that each built-in agent takes on fixed seeds.

Games with networks are short, so that no action depends on floating-point rounding.
"""

import hashlib
from collections import defaultdict

import numpy as np
import pytest

from rts_arena.agents import Agent, load_agent
from rts_arena.arena import play_match
from rts_arena.game import load_scenario

NETWORK_STEP_COUNT = 24
SINGLE_SEAT_SCENARIOS = ["simple1v1", "random1v1", "full1v1", "harvest"]
BUNDLED_NETWORKS = {
    "ddqn": [*SINGLE_SEAT_SCENARIOS, "duel", "skirmish"],
    "gadt": [*SINGLE_SEAT_SCENARIOS, "duel", "skirmish"],
    "dt": SINGLE_SEAT_SCENARIOS,
    "ppo": SINGLE_SEAT_SCENARIOS,
    "dqn": ["cartpole"],
    "drqn": ["cartpole"],
    "dtqn": ["cartpole"],
    "novice": ["skirmish"],
    "veteran": ["skirmish"],
    "champion": ["skirmish"],
}
SCRIPTS = {
    "random": ["simple1v1", "duel", "skirmish", "cartpole"],
    "idle": ["duel", "skirmish"],
    "hunter": ["simple1v1", "duel", "skirmish"],
    "rusher": ["skirmish"],
    "pusher": ["skirmish"],
    "archer": ["skirmish"],
    "greedy": ["skirmish"],
    "turtle": ["skirmish"],
    "tactician": ["skirmish"],
}


class ActionRecorder(Agent):
    """Delegates to `agent`, and records its actions by the seed of the seat."""

    def __init__(self, agent):
        self.wrapped_agent = agent
        self.actions_by_seed = defaultdict(list)

    def interface(self, scenario):
        return self.wrapped_agent.interface(scenario)

    def start(self, starts):
        self.wrapped_agent.start(starts)

    def act(self, step):
        actions = self.wrapped_agent.act(step)
        for seed, action in zip(step.seeds.tolist(), np.asarray(actions), strict=True):
            # Orders have shape [order_count, 4], with zero padding that depends on the batch.
            unpadded_action = action[action[:, 0] != 0] if action.ndim else action
            self.actions_by_seed[seed].append(unpadded_action.tolist())
        return actions

    def finish(self, results):
        self.wrapped_agent.finish(results)


def record_actions(agent, scenario_path, opponents):
    """Play two games, and return `{seat seed: space-separated actions}`."""
    recorder = ActionRecorder(agent)
    play_match([recorder, *opponents], scenario_path, games=2, seed=7, in_process=True)
    return {
        str(seed): " ".join(map(str, actions)) for seed, actions in recorder.actions_by_seed.items()
    }


def get_opponents(scenario_name):
    return ["random"] if scenario_name in ("duel", "skirmish") else []


def list_cases(scenarios_by_agent):
    return [(agent, name) for agent, names in scenarios_by_agent.items() for name in names]


@pytest.mark.parametrize(("agent_name", "scenario_name"), list_cases(SCRIPTS))
def test_script_actions(agent_name, scenario_name, write_scenario, get_expected):
    agent = load_agent(agent_name, load_scenario(scenario_name))
    scenario_path = write_scenario(base=scenario_name, max_steps=400)
    actions = record_actions(agent, scenario_path, get_opponents(scenario_name))
    hashes = {seed: hashlib.sha256(text.encode()).hexdigest() for seed, text in actions.items()}
    assert hashes == get_expected(f"{agent_name} in {scenario_name}", hashes)


@pytest.mark.slow
@pytest.mark.parametrize(("agent_name", "scenario_name"), list_cases(BUNDLED_NETWORKS))
def test_bundled_network_actions(agent_name, scenario_name, write_scenario, get_expected):
    agent = load_agent(agent_name, load_scenario(scenario_name))
    scenario_path = write_scenario(base=scenario_name, max_steps=NETWORK_STEP_COUNT)
    actions = record_actions(agent, scenario_path, get_opponents(scenario_name))
    assert actions == get_expected(f"{agent_name} in {scenario_name}", actions)


@pytest.mark.slow
@pytest.mark.parametrize(
    "file_name",
    [
        "ddqn.safetensors",
        "dt.safetensors",
        "combined.yaml",
        "classic.safetensors",
        "conv.safetensors",
    ],
)
def test_stored_agent_actions(file_name, stored_directory, get_expected):
    scenario_path = str(stored_directory / "scenario.yaml")
    agent = load_agent(str(stored_directory / file_name), load_scenario(scenario_path))
    actions = record_actions(agent, scenario_path, ["random"])
    assert actions == get_expected(file_name, actions)


@pytest.mark.slow
def test_combined_agent_actions(tmp_path, write_scenario, get_expected):
    agent_path = tmp_path / "combined.yaml"
    agent_path.write_text("{opening: ppo, then: gadt, at_step: 8}")
    agent = load_agent(str(agent_path), load_scenario("full1v1"))
    scenario_path = write_scenario(base="full1v1", max_steps=NETWORK_STEP_COUNT)
    actions = record_actions(agent, scenario_path, [])
    assert actions == get_expected("ppo then gadt in full1v1", actions)

import pytest

from rts_arena.agents import Bot, BotAgent
from rts_arena.agents.combined_agent import CombinedAgent
from rts_arena.agents.scripted import SCRIPTED_AGENTS
from rts_arena.arena import play_match
from rts_arena.game import Reward, UserError, load_scenario


def create_recording_agent(step_reward, logs):
    """Return an agent that appends a list of (step index, reward) to `logs` for each game."""

    class RecordingBot(Bot):
        observation, actions, reward = None, "basic", Reward(weights={"step": step_reward})

        def __init__(self):
            self.log = []
            logs.append(self.log)

        def act(self, view):
            self.log.append((view.step, view.reward))

    return BotAgent(RecordingBot)


def test_each_agent_receives_its_own_steps_and_reward():
    first_logs, second_logs = [], []
    agent = CombinedAgent(
        create_recording_agent(1, first_logs), create_recording_agent(7, second_logs), switch_step=3
    )
    play_match([agent], "simple1v1", games=3, concurrent=2)
    assert first_logs == [[(0, 0), (1, 1), (2, 1)]] * 3
    assert second_logs == [[(0, 0)] + [(step_index, 7) for step_index in range(1, 47)]] * 3


def test_interface_rejects_different_action_sets():
    agent = CombinedAgent(SCRIPTED_AGENTS["hunter"](), SCRIPTED_AGENTS["rusher"](), switch_step=5)
    with pytest.raises(UserError, match=r"units/orders.*overview/macro"):
        agent.interface(load_scenario("duel"))

import queue
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rts_arena.agents import Step
from rts_arena.agents.base import AgentFault, Ending
from rts_arena.agents.scripted.baselines import IdleAgent
from rts_arena.arena.live.deadline_agent import DeadlineAgent

NOOP_ACTION = 3
STEP = Step(
    ids=np.zeros(1, np.int64),
    seeds=np.zeros(1, np.uint64),
    numbers=np.zeros(1, np.int32),
    rewards=np.zeros(1, np.float32),
    masks=np.ones((1, NOOP_ACTION + 1), np.bool_),
    observation={},
)


class QueuedAgent(IdleAgent):
    """Blocks in `act` until `replies` holds an action or a fault."""

    def __init__(self):
        super().__init__()
        self.replies, self.rewards = queue.SimpleQueue(), []

    def act(self, step):
        self.rewards.append(step.rewards.item())
        reply = self.replies.get(timeout=30)
        if isinstance(reply, AgentFault):
            raise reply
        return np.array([reply])


@pytest.fixture
def bot():
    return QueuedAgent()


@pytest.fixture
def timer():
    """A fake timer whose deadline has always passed. `fast_forward` makes `act` await the bot."""
    return SimpleNamespace(fast_forward=False, wait_for_deadline=lambda: None)


@pytest.fixture
def agent(bot, timer):
    with closing(DeadlineAgent(bot, timer)) as deadline_agent:
        yield deadline_agent
        bot.replies.put(NOOP_ACTION)


def test_act_returns_timely_action(agent, bot, timer):
    timer.fast_forward = True
    bot.replies.put(1)
    assert agent.act(STEP).tolist() == [1]
    assert agent.missed_step_count == 0


def test_act_returns_noop_when_bot_is_late(agent):
    assert agent.act(STEP).tolist() == [NOOP_ACTION]
    assert agent.missed_step_count == 1


def finish_late_request(agent, bot, timer, reply, reward=0):
    """Let the bot send `reply` one step late, and return the actions of that later step."""
    agent.act(STEP)
    wait_for_actions = agent.request_actions(replace(STEP, rewards=np.float32([reward])))
    timer.fast_forward = True
    bot.replies.put(reply)
    return wait_for_actions()


def test_act_discards_action_for_earlier_step(agent, bot, timer):
    assert finish_late_request(agent, bot, timer, reply=1).tolist() == [NOOP_ACTION]


def test_act_raises_fault_of_earlier_step(agent, bot, timer):
    with pytest.raises(AgentFault):
        finish_late_request(agent, bot, timer, AgentFault(Ending.DISCONNECT, "exited"))


def test_act_adds_rewards_of_missed_steps(agent, bot, timer):
    finish_late_request(agent, bot, timer, reply=1, reward=2)
    bot.replies.put(1)
    agent.act(replace(STEP, rewards=np.float32([3])))
    assert bot.rewards == [0, 5]

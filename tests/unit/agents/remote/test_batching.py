import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rts_arena.agents.base import Agent, SequentialAgent
from rts_arena.agents.remote.batching import RequestBatcher
from rts_arena.game import Interface, load_scenario
from tests.support.builders import build_step
from tests.support.processes import wait_until

DUEL = load_scenario("duel")


class BlockingEchoAgent(Agent):
    """Returns each game's seed as its action, after `release_event` is set."""

    def __init__(self):
        self.batch_sizes = []
        self.release_event = threading.Event()

    def interface(self, scenario):
        return Interface(observation=None)

    def act(self, step):
        self.batch_sizes.append(len(step))
        self.release_event.wait(30)
        return step.seeds.astype(np.int64)


class TwoGamesPerCallAgent(SequentialAgent):
    def interface(self, scenario):
        return Interface(observation=None)

    def act_within(self, step, time_limit_s):
        return step.seeds[:2]


def test_compute_actions_merges_pending_requests():
    agent, sizes = BlockingEchoAgent(), (1, 2, 3, 4)
    batcher = RequestBatcher(agent)
    steps = [build_step(np.ones((size, 16)), seeds=[size] * size) for size in sizes]
    with ThreadPoolExecutor(4) as executor:
        futures = [executor.submit(batcher.compute_actions, steps[0], DUEL)]
        wait_until(lambda: agent.batch_sizes)
        futures += [executor.submit(batcher.compute_actions, step, DUEL) for step in steps[1:]]
        wait_until(lambda: batcher.pending_count == 3)
        agent.release_event.set()
    assert [future.result().tolist() for future in futures] == [[size] * size for size in sizes]
    assert agent.batch_sizes == [1, 9]


def test_iterate_actions_splits_step_for_sequential_agent():
    parts = RequestBatcher(TwoGamesPerCallAgent()).iterate_actions(
        build_step(np.ones((5, 16))), DUEL
    )
    assert [actions.tolist() for actions in parts] == [[0, 1], [2, 3], [4]]

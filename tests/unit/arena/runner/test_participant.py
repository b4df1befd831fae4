import numpy as np
import pytest

from rts_arena.agents.base import AgentFault, Ending
from rts_arena.agents.factory import IN_PROCESS
from rts_arena.agents.scripted.baselines import IdleAgent
from rts_arena.agents.spec import AgentSourceError, ScriptedSpec
from rts_arena.arena.runner.completion_queue import CompletionQueue
from rts_arena.arena.runner.participant import NO_FAULT, Participant
from rts_arena.game import load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv

GAME_INDICES = np.arange(3)
ILLEGAL_ACTION = 99


class StubAgent(IdleAgent):
    """Returns `compute_actions(step)`, and records its calls."""

    def __init__(self, compute_actions=None):
        self._compute_actions = compute_actions or super().act
        self.batch_sizes = []
        self.is_closed = False

    def act(self, step):
        self.batch_sizes.append(len(step))
        return self._compute_actions(step)

    def close(self):
        self.is_closed = True


class ParticipantDriver:
    """Opens `participant` in seat 0 of three games, with a synchronous completion queue."""

    def __init__(self, participant):
        self.participant = participant
        self._env = MultiAgentVectorEnv(load_scenario("duel"), len(GAME_INDICES))
        self._queue = CompletionQueue(thread_count=0)
        seeds = GAME_INDICES.astype(np.uint64)
        self._env.reset_games(GAME_INDICES, seeds)
        participant.open(self._env, self._queue)
        self._queue.process_completed(wait=False)
        participant.assign_seats(GAME_INDICES, np.zeros_like(GAME_INDICES), seeds)

    def run_requests(self, *requests):
        """Enqueue one request for each array of game indices, and return the response."""
        for game_indices in requests or [GAME_INDICES]:
            group = self.participant.binding.get_seat_group(game_indices)
            self.participant.enqueue_request(group, *self._env.begin_step(game_indices, [group]))
        self.participant.send_requests(self._queue)
        self._queue.process_completed(wait=False)
        return self.participant.pop_response()

    def fail_and_recover(self):
        assert self.run_requests().connection_failed
        self.participant.recover(self._queue)
        self._queue.process_completed(wait=False)


def raise_disconnect(step):
    raise AgentFault(Ending.DISCONNECT, "test fault")


def test_send_requests_merges_queued_requests():
    agent = StubAgent()
    response = ParticipantDriver(Participant("a", agent)).run_requests(np.array([2]), np.arange(2))
    assert agent.batch_sizes == [3]
    assert response.game_indices.tolist() == [2, 0, 1]


def test_pop_response_returns_response_once():
    driver = ParticipantDriver(Participant("a", StubAgent()))
    assert driver.run_requests().faults.tolist() == [NO_FAULT] * 3
    assert driver.participant.pop_response() is None


def test_illegal_action_forfeits_only_its_game():
    participant = Participant("a", StubAgent(lambda step: np.array([0, ILLEGAL_ACTION, 0])))
    response = ParticipantDriver(participant).run_requests()
    assert response.faults.tolist() == [NO_FAULT, Ending.ILLEGAL_REPLY, NO_FAULT]
    assert participant.is_ready
    assert str(ILLEGAL_ACTION) in participant.first_fault


def test_wrong_shape_forfeits_all_games():
    participant = Participant("a", StubAgent(lambda step: np.array([0])))
    response = ParticipantDriver(participant).run_requests()
    assert response.faults.tolist() == [Ending.ILLEGAL_REPLY] * 3
    assert not participant.is_ready


@pytest.mark.parametrize("finishes_game", [False, True])
def test_recover_withdraws_only_after_consecutive_failures(finishes_game):
    driver = ParticipantDriver(Participant("a", StubAgent(raise_disconnect)))
    driver.fail_and_recover()
    assert not driver.participant.is_withdrawn
    if finishes_game:
        driver.participant.record_finished_game()
    driver.fail_and_recover()
    assert driver.participant.is_withdrawn != finishes_game


@pytest.mark.parametrize(("version", "expected_fault"), [("1", NO_FAULT), ("2", Ending.DISCONNECT)])
def test_open_checks_spec_version(version, expected_fault):
    spec = ScriptedSpec("idle", name="idle@1", version=version)
    response = ParticipantDriver(Participant.from_spec(spec, IN_PROCESS)).run_requests()
    assert response.faults.tolist() == [expected_fault] * 3


def test_open_withdraws_registered_agent_whose_file_is_missing():
    def create_agent():
        raise AgentSourceError("cannot read bot.py")

    participant = Participant("a", create_agent, version="1")
    response = ParticipantDriver(participant).run_requests()
    assert response.faults.tolist() == [Ending.DISCONNECT] * 3
    assert participant.is_withdrawn
    assert "bot.py" in participant.first_fault


@pytest.mark.parametrize("uses_factory", [False, True])
def test_release_closes_only_agent_from_factory(uses_factory):
    agent = StubAgent()
    driver = ParticipantDriver(Participant("a", (lambda: agent) if uses_factory else agent))
    close_agent = driver.participant.release()
    close_agent()
    assert agent.is_closed == uses_factory

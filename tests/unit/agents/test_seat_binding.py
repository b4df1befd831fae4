import numpy as np
import pytest

from rts_arena.agents.base import Agent, Ending
from rts_arena.agents.seat_binding import AgentBinding, derive_seat_seeds
from rts_arena.game import Interface, Outcome, Reward, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv

GAME_INDICES = np.array([0, 2])
SEATS = np.array([1, 0])
SEEDS = np.array([7, 8], np.uint64)


class RecordingAgent(Agent):
    def interface(self, scenario):
        return Interface(observation="units", reward=Reward(weights={"step": 2}))

    def start(self, starts):
        self.starts = starts

    def act(self, step):
        raise NotImplementedError

    def finish(self, results):
        self.results = results


@pytest.fixture
def env():
    return MultiAgentVectorEnv(load_scenario("duel"), num_envs=3)


@pytest.fixture
def binding(env):
    binding = AgentBinding(RecordingAgent(), env)
    binding.assign_seats(GAME_INDICES, SEATS, SEEDS)
    return binding


def run_step(env, binding):
    group = binding.get_seat_group()
    (decision,) = env.begin_step(group.game_indices, [group])
    step = binding.build_step(group, decision)
    binding.record_result(group, *env.finish_step(group.game_indices, [group]))
    return step


def test_assign_seats_passes_seats_and_seeds_to_agent(binding):
    first, second = binding.agent.starts
    assert [first.seat, second.seat] == [1, 0]
    assert [first.seed, second.seed] == [7, 8]
    assert first.id != second.id


def test_get_seat_group_defaults_to_assigned_seats(binding):
    group = binding.get_seat_group()
    assert group.game_indices.tolist() == [0, 2]
    assert group.seats.tolist() == [1, 0]


def test_build_step_includes_previous_result(env, binding):
    run_step(env, binding)
    step = run_step(env, binding)
    assert step.ids.tolist() == [start.id for start in binding.agent.starts]
    assert step.numbers.tolist() == [1, 1]
    assert step.rewards.tolist() == [2, 2]


def test_assign_seats_clears_previous_result(env, binding):
    run_step(env, binding)
    binding.assign_seats(GAME_INDICES[:1], SEATS[:1], SEEDS[:1])
    step = run_step(env, binding)
    assert step.numbers.tolist() == [0, 1]
    assert step.rewards.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("outcome", "expected_ending"),
    [
        (Outcome.WON, Ending.DEFEAT),
        (Outcome.OUT_OF_TIME, Ending.TIME_LIMIT),
        (Outcome.PLAYING, Ending.ABANDONED),
    ],
)
def test_release_seats_sends_result(env, binding, outcome, expected_ending):
    run_step(env, binding)
    binding.release_seats(np.array([2]), np.array([outcome], np.int8))
    (result,) = binding.agent.results
    assert result.id == binding.agent.starts[1].id
    assert result.ending == expected_ending
    assert result.reward == 2
    assert binding.get_seat_group().game_indices.tolist() == [0]


def test_derive_seat_seeds_differs_by_game_and_seat():
    seeds = derive_seat_seeds(np.array([1, 1, 2], np.uint64), np.array([0, 1, 0]))
    assert len(set(seeds.tolist())) == 3

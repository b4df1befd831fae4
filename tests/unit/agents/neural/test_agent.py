import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.agents import Ending, Result, Start
from rts_arena.agents.checkpoint import FrameStackSpec
from rts_arena.agents.neural.agent import PolicyAgent
from rts_arena.agents.neural.frame_stack import FrameStackNetwork
from rts_arena.game import Outcome, load_scenario
from tests.support.networks import (
    CARTPOLE_IO_SPEC,
    DEVICES,
    RecurrentPolicy,
    RecurrentSpec,
    build_step,
)

CARTPOLE = load_scenario("cartpole")
ARCHITECTURES = {
    "frame stack": (
        FrameStackSpec(body="mlp", window=3, width=8, layers=1, head="policy"),
        FrameStackNetwork,
    ),
    "recurrent": (RecurrentSpec(), RecurrentPolicy),
}


def create_agent(architecture):
    spec, policy_type = ARCHITECTURES[architecture]
    return PolicyAgent(spec, policy_type(CARTPOLE_IO_SPEC, spec))


def build_cartpole_step(rng, game_ids, step_indices):
    observation = {"pole": rng.uniform(-0.1, 0.1, (len(game_ids), 2)).astype(np.float32)}
    return build_step(observation, np.ones((len(game_ids), 2)), step_indices, game_ids)


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@given(seed=st.integers(0, 2**32))
def test_select_actions_keeps_separate_state_per_game(architecture, device, seed):
    """Games start, skip calls and finish at random; the logits must match unbatched runs."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    agent = create_agent(architecture)
    policy = agent.network.to(device).requires_grad_(False)
    states, step_indices = {}, {}
    for new_id in range(8):
        agent.start([Start(new_id, seat=0, seed=0, scenario=CARTPOLE)])
        states[new_id], step_indices[new_id] = policy.get_initial_state(1), 0
        game_ids = rng.permutation(list(states))[: rng.integers(1, 4)].tolist()
        step = build_cartpole_step(rng, game_ids, [step_indices[game_id] for game_id in game_ids])
        selection = agent.select_actions(step)
        observation, action_mask = policy.create_inputs(step, selection.observation)
        for index, game_id in enumerate(game_ids):
            expected, _, states[game_id] = policy(
                observation[index, None], action_mask[index, None], states[game_id]
            )
            step_indices[game_id] += 1
            torch.testing.assert_close(selection.distribution.logits[index], expected.logits[0])
        if rng.random() < 0.4:
            agent.finish([Result(game_ids[0], Outcome.LOST, Ending.DEFEAT, reward=0)])
            del states[game_ids[0]]


def test_select_actions_accepts_read_only_masks():
    agent = create_agent("recurrent")
    agent.start([Start(id=0, seat=0, seed=0, scenario=CARTPOLE)])
    step = build_cartpole_step(np.random.default_rng(0), game_ids=[0], step_indices=0)
    step.masks[0, 0] = False
    step.masks.flags.writeable = False
    assert agent.act(step).tolist() == [1]


def test_clone_shares_network():
    agent = create_agent("recurrent")
    assert agent.clone().network is agent.network

import pytest

from rts_arena.agents.spec import parse_agent_spec
from rts_arena.arena import LocalArena, Plan
from rts_arena.arena.policy_analysis import analyze_policies, compute_policy_outputs
from rts_arena.game import load_scenario

pytestmark = pytest.mark.slow

DUEL = load_scenario("duel")
NO_ACTION_INDEX = 15


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """A game of `duel` between the bundled ddqn and gadt."""
    with LocalArena(tmp_path_factory.mktemp("arena")) as arena:
        arena.play(Plan(agents=["ddqn", "gadt"], games=2))
        return arena.replay(1)


@pytest.fixture(scope="module")
def specs(replay):
    return {seat: parse_agent_spec(name, DUEL) for seat, name in enumerate(replay.players)}


@pytest.fixture(scope="module")
def outputs_by_name(replay, specs):
    outputs = compute_policy_outputs(replay, specs, stride=1)
    return {replay.players[seat]: seat_outputs for seat, seat_outputs in outputs.items()}


@pytest.mark.parametrize(("name", "kind"), [("ddqn", "Q-values"), ("gadt", "probabilities")])
def test_outputs_describe_every_step(replay, outputs_by_name, name, kind):
    outputs = outputs_by_name[name]
    assert outputs["kind"] == kind
    assert outputs["labels"][NO_ACTION_INDEX] == "no action"
    assert len(outputs["steps"]) == replay.steps


def test_probabilities_sum_to_one_over_allowed_actions(outputs_by_name):
    for step in outputs_by_name["gadt"]["steps"]:
        assert step.scores[step.action] is not None
        assert sum(filter(None, step.scores)) == pytest.approx(1, abs=0.01)


def test_checkpoint_that_did_not_play_seat_is_omitted(replay, specs):
    assert compute_policy_outputs(replay, {0: specs[1], 1: specs[0]}, stride=1) == {}


def test_analyze_policies_applies_stride_in_subprocess(replay, specs, outputs_by_name):
    outputs = analyze_policies(replay, {0: specs[0], 1: parse_agent_spec("idle", DUEL)}, stride=3)
    assert outputs.keys() == {0}
    assert outputs[0]["steps"] == outputs_by_name[replay.players[0]]["steps"][::3]

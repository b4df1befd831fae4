"""Each learner improves on a small task, and its presets train."""

import pytest

from rts_arena.agents.checkpoint import read_checkpoint
from rts_arena.agents.neural.loading import load_checkpoint
from rts_arena.arena import play_match
from rts_arena.game import UserError
from rts_arena.trainers.core.environment import OpponentWrapper
from rts_arena.trainers.core.optimization import export_weights
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.learners import train
from tests.support.arrays import assert_arrays_equal
from tests.support.files import write_file

pytestmark = pytest.mark.slow

Q_LEARNING_SETTINGS = {
    "games": 32,
    "update_period": 32,
    "batch_size": 64,
    "target_period": 640,
    "steps": 12_000,
}
MINING_SETTINGS = {
    **dict.fromkeys(["ddqn", "dqn", "drqn", "dtqn"], Q_LEARNING_SETTINGS),
    "gadt": {"groups": 32, "steps": 80_000},
    "ppo": {"games": 64, "steps": 60_000},
}
DISTILLATION_SETTINGS = {
    "scenario": "skirmish",
    "start": "novice",
    "width": 192,
    "games": 64,
    "steps": 30_000,
    "anchor": 0.02,
    "learning_rate": 1e-4,
}


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "agent.safetensors"


@pytest.fixture(scope="module")
def mining_scenario(tmp_path_factory):
    """Walk to the gold and mine it, in 12 steps. The optimal return is 9."""
    text = """
    map: [S.., ..., ..G]
    opponents: []
    max_steps: 12
    reward: {gold: 1}
    options: {start_gold: 0, harvest_forever: no}
    """
    return write_file(tmp_path_factory.mktemp("scenario") / "mining.yaml", text)


def evaluate_mean_return(agent, scenario):
    return play_match([agent], scenario, games=100, in_process=True).compute_mean_return()[0]


def test_random_agent_fails_mining_and_cartpole(mining_scenario):
    assert evaluate_mean_return("random", mining_scenario) < 2
    assert evaluate_mean_return("random", "cartpole") < 30


@pytest.mark.parametrize("learner", MINING_SETTINGS)
def test_train_learns_mining(learner, mining_scenario, output_path):
    train(learner, output_path, scenario=mining_scenario, **MINING_SETTINGS[learner])
    assert evaluate_mean_return(output_path, mining_scenario) > 7


def test_train_dt_follows_target_return(mining_scenario, output_path, tmp_path):
    dataset = tmp_path / "random.npz"
    record_dataset(["random"], dataset, mining_scenario, game_count=3000)
    train("dt", output_path, dataset=dataset, steps=200_000, pool_megabytes=10, target_return=8)
    agent = load_checkpoint(output_path)
    assert evaluate_mean_return(agent, mining_scenario) > 3.5
    agent.spec = agent.spec.model_copy(update={"target_return": 0})
    assert evaluate_mean_return(agent, mining_scenario) < 1


def test_train_dqn_learns_cartpole_from_frame_stack(output_path):
    train("dqn", output_path, scenario="cartpole", steps=120_000)
    assert evaluate_mean_return(output_path, "cartpole") > 80


@pytest.mark.parametrize(
    ("learner", "settings", "expected_shapes"),
    [
        (
            "ddqn",
            {"burn_in": 20, "batch_size": 8, "steps": 50},
            {(32, 3, 4, 4), (128, 576), (6, 64)},
        ),
        ("gadt", {"groups": 3, "epochs": 1, "batch_size": 100, "steps": 1000}, {(128, 1024)}),
        ("dt", {"dataset": "classic.npz", "batch_size": 100, "steps": 100}, {(128, 1024)}),
    ],
    ids=["ddqn", "gadt", "dt"],
)
def test_train_thesis_preset_plays_over_grpc(
    learner, settings, expected_shapes, output_path, monkeypatch
):
    monkeypatch.chdir(output_path.parent)
    if dataset := settings.get("dataset"):
        record_dataset(["random"], dataset, "simple1v1", game_count=3, observation="classic")
    train(learner, output_path, scenario="simple1v1", preset="thesis", **settings)
    header, weights = read_checkpoint(output_path)
    assert header.io_spec.interface.observation == "classic"
    assert not header.io_spec.masked
    assert expected_shapes <= {array.shape for array in weights.values()}
    result = play_match([output_path, "random"], games=2)
    assert result.forfeited.sum() == 0
    assert result.steps.min() > 1


def test_train_with_checkpoint_selection_saves_best_candidate(output_path, monkeypatch):
    candidates = []

    def evaluate_policy_returns(env):
        candidates.append(export_weights(env.learner))
        return [9.0 if len(candidates) == 2 else 1.0]

    monkeypatch.setattr(OpponentWrapper, "evaluate_policy_returns", evaluate_policy_returns)
    train("dqn", output_path, scenario="cartpole", steps=8000, finalists=4)
    assert len(candidates) == 4
    assert candidates[1]["head.bias"].tolist() != candidates[3]["head.bias"].tolist()
    assert_arrays_equal(read_checkpoint(output_path)[1], candidates[1])


def test_train_with_distillation_keeps_teacher_skill(output_path):
    train("ddqn", output_path, **DISTILLATION_SETTINGS)
    result = play_match([output_path, "random"], "skirmish", games=20, in_process=True)
    assert result.standings[0].score >= 0.85


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"start": None}, "--anchor needs --start"),
        ({"start": "ddqn"}, "PPO.*ddqn"),
        ({"start": "gadt"}, "gadt.*kind"),
        ({"start": "hunter"}, "checkpoint.*hunter"),
        ({"width": 128}, "--width 192"),
        ({"scenario": "duel"}, "overview and macro.*planes and full"),
    ],
)
def test_train_rejects_incompatible_start(changes, expected_text, output_path):
    with pytest.raises(UserError, match=expected_text):
        train("ddqn", output_path, **DISTILLATION_SETTINGS | changes)

"""Training, resuming and serving on CUDA. Each test also runs on the CPU, where CI can check it."""

import math

import pytest

from rts_arena.agents.checkpoint import read_header
from rts_arena.agents.neural.loading import load_checkpoint
from rts_arena.agents.remote.service import serve_agent
from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.arena import play_match
from rts_arena.trainers.data.record import record_dataset
from rts_arena.trainers.league.train import train_league
from rts_arena.trainers.learners import train
from tests.support.files import SMALL_LEAGUE_SETTINGS
from tests.support.networks import DEVICES
from tests.support.training import stop_at_step

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("device", DEVICES)]

BEST_PUBLISHED_FULL1V1_RETURN = 123.3  # Eike and Alves (2023)
Q_LEARNING = {"games": 16, "width": 8, "burn_in": 0, "update_period": 64, "target_period": 128}
TRAINING_CASES = {
    "ppo": ("ppo", {"games": 8}),
    "ppo frame stack": ("ppo", {"games": 8, "window": 3, "scenario": "skirmish", "lead": 1}),
    "ddqn": ("ddqn", Q_LEARNING),
    "ddqn thesis": (
        "ddqn",
        Q_LEARNING | {"preset": "thesis", "scenario": "simple1v1", "batch_size": 8},
    ),
    "ddqn distillation": (
        "ddqn",
        Q_LEARNING | {"scenario": "skirmish", "start": "novice", "width": 192, "anchor": 0.02},
    ),
    "dqn": ("dqn", Q_LEARNING | {"scenario": "cartpole", "finalists": 2}),
    "drqn": ("drqn", Q_LEARNING),
    "dtqn": ("dtqn", Q_LEARNING),
    "gadt": ("gadt", {"scenario": "cartpole", "groups": 2, "group_size": 4, "dropout": 0.1}),
    "gadt self-play": ("gadt", {"groups": 1, "group_size": 2, "selection": "overall"}),
    "dt": ("dt", {"dataset": "random.npz", "batch_size": 300, "width": 8}),
}


@pytest.mark.parametrize("case", TRAINING_CASES)
def test_train_resumes_on_device_and_plays_on_cpu(device, case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learner, settings = TRAINING_CASES[case]
    if dataset := settings.get("dataset"):
        record_dataset(["random"], dataset, "cartpole", game_count=20)
    settings = settings | {"out": "agent.safetensors", "steps": 1500, "device": device}
    stopped_run = train(learner, on_start=stop_at_step(700), **settings)
    initial_step_counts = []
    run = train(learner, on_start=lambda run: initial_step_counts.append(run.steps), **settings)
    assert run.device.type == device
    assert initial_step_counts == [stopped_run.steps]
    assert math.isfinite(run.metrics.rows[-1].loss)
    assert read_header(run.out).steps >= 1500

    agents = [run.out, "idle"][: run.scenario.seats]
    result = play_match(agents, run.scenario, games=2, in_process=True)
    assert result.forfeited.sum() == 0
    assert result.steps.min() > 1


def test_train_league_on_device_registers_champion(device):
    state = train_league(**SMALL_LEAGUE_SETTINGS, steps=6000, workers=1, device=device)
    assert state.learners[0].steps > 0
    result = play_match([state.champion, "idle"], games=2, in_process=True)
    assert result.forfeited.sum() == 0
    assert result.steps.min() > 1


@pytest.mark.parametrize(
    ("name", "scenario", "min_return"),
    [
        ("ppo", "full1v1", BEST_PUBLISHED_FULL1V1_RETURN),
        ("ddqn", "full1v1", BEST_PUBLISHED_FULL1V1_RETURN),
        ("gadt", "full1v1", BEST_PUBLISHED_FULL1V1_RETURN),
        ("dt", "full1v1", BEST_PUBLISHED_FULL1V1_RETURN),
        ("dqn", "cartpole", 400),
        ("drqn", "cartpole", 400),
        ("dtqn", "cartpole", 400),
    ],
)
def test_serve_agent_plays_bundled_checkpoint(device, name, scenario, min_return):
    agent = load_checkpoint(BUNDLED_DIRECTORY / f"{name}-{scenario}.safetensors", device)
    assert agent.network.device.type == device
    # Warm up the agent, so that its first call over gRPC does not exceed the time limit.
    play_match([agent], scenario, games=1, in_process=True)
    server = serve_agent(agent)
    try:
        result = play_match([f"grpc://{server.address}"], scenario, games=8)
    finally:
        server.stop()
    assert result.forfeited.sum() == 0
    assert result.compute_mean_return()[0] > min_return

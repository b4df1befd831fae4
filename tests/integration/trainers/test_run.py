"""What every training run does: output files, reproducibility, resuming and divergence."""

import logging
import subprocess
import sys

import pytest
import safetensors.numpy
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rts_arena.agents.checkpoint import read_checkpoint, read_header
from rts_arena.game import UserError
from rts_arena.trainers.core.metrics import read_metrics_csv
from rts_arena.trainers.core.run import TrainingDivergedError
from rts_arena.trainers.learners import train
from tests.support.arrays import assert_arrays_equal
from tests.support.processes import run_rts_forked, wait_until
from tests.support.training import save_at_every_update, stop_at_step

pytestmark = pytest.mark.slow

SMALL_SETTINGS = {"ddqn": {}, "gadt": {"groups": 4}, "ppo": {"games": 16}, "drqn": {"width": 8}}
CURVE_COLOR = (31, 119, 180)


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "agent.safetensors"


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    output_path = tmp_path_factory.mktemp("finished") / "agent.safetensors"
    return train("ddqn", output_path, scenario="simple1v1", steps=20_000, tensorboard=True)


def list_suffixes(directory):
    return sorted(path.suffix for path in directory.iterdir())


def read_training_state(output_path):
    """Return the weights and the optimizer state in the resume file."""
    tensors = safetensors.numpy.load_file(output_path.with_suffix(".resume"))
    del tensors["curve/points"]
    return tensors


@pytest.mark.parametrize("learner", SMALL_SETTINGS)
def test_seed_determines_weights(learner, output_path):
    def train_weights(seed):
        train(learner, output_path, steps=4000, seed=seed, device="cpu", **SMALL_SETTINGS[learner])
        return read_checkpoint(output_path)[1]

    weights = train_weights(seed=1)
    assert_arrays_equal(train_weights(seed=1), weights)
    assert any((array != weights[key]).any() for key, array in train_weights(seed=2).items())


def test_finished_run_leaves_checkpoint_metrics_plot_and_events(finished_run):
    expected_suffixes = [".csv", ".png", ".safetensors", ".tensorboard"]
    assert list_suffixes(finished_run.out.parent) == expected_suffixes


def test_finished_run_has_metrics_row_for_final_step(finished_run):
    last_row = read_metrics_csv(finished_run.metrics_file)[-1]
    assert last_row.steps == finished_run.steps
    assert -50 <= last_row.mean_return < 200
    assert last_row.loss > 0


def test_finished_run_tensorboard_matches_csv(finished_run):
    events = EventAccumulator(str(finished_run.out.with_suffix(".tensorboard"))).Reload()
    last_row = read_metrics_csv(finished_run.metrics_file)[-1]
    assert events.Scalars("mean_return")[-1].value == pytest.approx(last_row.mean_return)


def test_finished_run_plot_has_curve(finished_run):
    with Image.open(finished_run.plot_file) as plot:
        assert CURVE_COLOR in {color[:3] for _, color in plot.getcolors(10**6)}


def test_new_run_backs_up_existing_files(output_path, tmp_path):
    (tmp_path / "agent.csv").write_text("user data")
    for seed in (1, 2, 3):
        train("ddqn", output_path, steps=1, seed=seed)
    assert (tmp_path / "agent.old1.csv").read_text() == "user data"
    for stem, seed in (("agent.old1", 1), ("agent.old2", 2), ("agent", 3)):
        assert f"--seed {seed} " in read_header(tmp_path / f"{stem}.safetensors").command


@pytest.mark.parametrize("learner", SMALL_SETTINGS)
def test_stopped_run_resumes(learner, output_path):
    settings = SMALL_SETTINGS[learner] | {"steps": 20_000}
    stopped_run = train(learner, output_path, on_start=stop_at_step(8000), **settings)
    assert stopped_run.steps < 20_000
    saved_state = read_training_state(output_path)
    assert "0/exp_avg" in saved_state
    saved_steps = [row.steps for row in read_metrics_csv(stopped_run.metrics_file)]

    zero_step_run = train(learner, output_path, on_start=stop_at_step(0), **settings)
    assert_arrays_equal(read_training_state(output_path), saved_state)
    assert zero_step_run.algorithm_state == stopped_run.algorithm_state

    finished_run = train(learner, output_path, **settings)
    assert finished_run.steps >= 20_000
    steps = [row.steps for row in read_metrics_csv(finished_run.metrics_file)]
    assert steps[: len(saved_steps)] == saved_steps
    assert steps == sorted(steps)
    assert list_suffixes(output_path.parent) == [".csv", ".png", ".safetensors"]


@pytest.mark.parametrize("changes", [{"width": 16}, {"resume": False}])
def test_changed_settings_start_new_run(output_path, changes):
    train("ddqn", output_path, on_start=stop_at_step(2000), steps=5000)
    assert train("ddqn", output_path, on_start=stop_at_step(0), steps=300, **changes).steps == 0
    assert output_path.with_suffix(".old1.resume").exists()


def test_resuming_past_budget_fails_and_keeps_resume_file(output_path):
    stopped_run = train("ddqn", output_path, on_start=stop_at_step(2000), steps=5000)
    with pytest.raises(UserError, match=f"step {stopped_run.steps:,}"):
        train("ddqn", output_path, steps=300)
    assert output_path.with_suffix(".resume").exists()


def test_killed_run_resumes(output_path, caplog):
    script = (
        "import sys; from rts_arena.trainers.learners import train; "
        "train('ppo', sys.argv[1], minutes=60, "
        "on_start=lambda run: setattr(run.checkpointer, 'interval_s', 1))"
    )
    with subprocess.Popen([sys.executable, "-c", script, output_path]) as process:
        try:
            wait_until(output_path.exists, timeout_s=120)
        finally:
            process.kill()
    saved_steps = read_header(output_path).steps
    with caplog.at_level(logging.INFO, "rts_arena"):
        train("ppo", output_path, steps=saved_steps + 1)
    assert f"Resuming at step {saved_steps:,}" in caplog.text
    assert read_header(output_path).steps > saved_steps


def test_gadt_abandons_generation_at_time_limit(output_path):
    num_envs = 512  # The default number of games per generation.
    assert train("gadt", output_path, minutes=1e-9).steps <= 2 * num_envs


def test_on_saved_follows_each_periodic_save(output_path):
    saved_steps = []

    def configure_run(run):
        save_at_every_update(run)
        run.on_saved = lambda path: saved_steps.append(read_header(path).steps)

    settings = {"scenario": "harvest", "games": 4, "rollout": 2, "steps": 24}
    train("ppo", output_path, on_start=configure_run, **settings)
    assert saved_steps == [8, 16, 24]


def test_diverged_run_keeps_last_good_checkpoint(output_path):
    with pytest.raises(TrainingDivergedError) as error_info:
        train("ddqn", output_path, on_start=save_at_every_update, steps=10**6, learning_rate=1e30)
    assert 2000 <= error_info.value.value < 3000
    assert str(output_path) in str(error_info.value)
    assert max(abs(array).max() for array in read_checkpoint(output_path)[1].values()) < 1


@pytest.mark.parametrize("learner", SMALL_SETTINGS)
def test_divergence_before_first_save_keeps_existing_file(learner, output_path):
    output_path.write_bytes(b"existing")
    with pytest.raises(TrainingDivergedError) as error_info:
        train(learner, output_path, steps=10**6, learning_rate=1e30, **SMALL_SETTINGS[learner])
    assert str(output_path) not in str(error_info.value)
    assert output_path.read_bytes() == b"existing"
    assert list(output_path.parent.iterdir()) == [output_path]


def test_second_run_cannot_use_same_output_path(output_path):
    results = []

    def start_second_run(run):
        results.append(run_rts_forked("train", "ppo", "--out", output_path))

    train("ddqn", output_path, on_start=start_second_run, steps=1)
    assert results[0].returncode == 2
    assert f"another run is writing {output_path}" in results[0].stderr
    assert read_header(output_path).learner == "ddqn"


def test_output_path_must_have_checkpoint_suffix(tmp_path):
    with pytest.raises(UserError) as error_info:
        train("ppo", tmp_path / "agent.pt")
    assert error_info.value.value == tmp_path / "agent.pt"

import shlex

import pytest

from rts_arena.common.errors import ConfigFileError, UnknownSettingError, UserError
from rts_arena.trainers import ddqn, dqn, gadt, ppo
from rts_arena.trainers.learner_registry import LEARNERS
from rts_arena.trainers.learners import get_learner


@pytest.fixture
def read_config(tmp_path):
    def read(data, **flags):
        (tmp_path / "run.yaml").write_bytes(data)
        return gadt.Settings.from_config(tmp_path / "run.yaml", flags)

    return read


def test_from_config_accepts_lenient_yaml(read_config):
    data = (
        b"\xef\xbb\xbf# comment\r\nLearning-Rate: 1e-4\r\n\r\nsteps:\t2e6 \t\r\n\t\r\nseed: 010\r\n"
        b"opponents: [random, self]\r\nshaping:\xc2\xa0No\r\nmap:\r\n"
    )
    assert read_config(data) == gadt.Settings(
        learning_rate=1e-4, steps=2_000_000, seed=10, opponents="random,self", shaping=False
    )


def test_from_config_prefers_flags_to_file(read_config):
    assert read_config(b"width: 8", width="32").width == 32


@pytest.mark.parametrize(
    ("data", "expected_line", "expected_text"),
    [
        pytest.param(b"seed: 1\nlearnig_rate: 1", 2, "'learning_rate'", id="misspelled key"),
        pytest.param(b"\nwidth: wide", 2, "width: .*integer", id="wrong type"),
        pytest.param(b"minutes: .inf", 1, "minutes", id="infinite value"),
        pytest.param(b"seed: 1\nSEED: 2", 2, "seed .*line 1", id="duplicate key"),
        pytest.param(b"seed: [1\n", 2, "run.yaml", id="unclosed list"),
        pytest.param(b"seed: 1\nwidth:8\nsteps: 1\n", 2, "colon", id="no space after colon"),
        pytest.param(b"opponents:\n\t- idle", 2, "tabs", id="tab indentation"),
        pytest.param(b"seed: 1\n---\n", 2, "---", id="second document"),
        pytest.param(b"out: a.safetensors", 1, "--out", id="command-line-only key"),
        pytest.param(b"a: &a [x, x]\nb: &b [*a, *a]", 1, "alias", id="alias"),
    ],
)
def test_from_config_error_has_line_number(read_config, data, expected_line, expected_text):
    with pytest.raises(ConfigFileError, match=expected_text) as error_info:
        read_config(data)
    assert error_info.value.line == expected_line


@pytest.mark.parametrize(
    ("data", "expected_text"),
    [
        pytest.param(b"- seed", "setting: value", id="not a mapping"),
        pytest.param(b"heads: 7", "heads 7", id="heads do not divide width"),
        pytest.param(b"seed: " + b"[" * 5000, "YAML", id="deep nesting", marks=pytest.mark.slow),
        pytest.param("seed: 1\n".encode("utf-16"), "UTF-8", id="wrong encoding"),
        pytest.param(b"max_steps: 5", "--scenario", id="scenario file"),
    ],
)
def test_from_config_rejects_invalid_file(read_config, data, expected_text):
    with pytest.raises(UserError, match=expected_text):
        read_config(data)


def test_from_config_reports_unknown_key(read_config):
    with pytest.raises(UnknownSettingError) as error_info:
        read_config(b"learnig_rate: 1")
    assert error_info.value.key == "learnig_rate"


def test_preset_depends_on_scenario():
    settings = ddqn.Settings(preset="Thesis", scenario="Harvest")
    assert settings.epsilon_decay == 0.9999991
    assert settings.n_steps == 1


def test_explicit_setting_overrides_preset():
    assert ddqn.Settings(preset="thesis", discount=0.5).discount == 0.5


def test_unknown_preset_lists_known_presets():
    with pytest.raises(UserError, match=r"'thesis'.*tuned, paper"):
        dqn.Settings.from_config(None, {"preset": "thesis"})


def test_get_learning_rate_decays_linearly():
    settings = ppo.Settings(learning_rate=1, final_rate=0.2)
    rates = [settings.get_learning_rate(progress) for progress in (0, 0.5, 1)]
    assert rates == pytest.approx([1, 0.6, 0.2])


def test_find_changed_settings_treats_missing_key_as_default():
    settings = ppo.Settings(seed=1, width=64)
    saved_identity = {"seed": 1, "layers": 5}
    changes = settings.find_changed_settings(saved_identity, settings.get_resume_identity())
    assert changes == {"width": 128, "layers": 5}


@pytest.mark.parametrize("learner", LEARNERS)
def test_format_command_reproduces_settings(learner):
    settings_type = get_learner(learner).Settings
    settings = settings_type(seed=5, scenario="my scenario.yaml")
    arguments = shlex.split(settings.format_command(learner))
    assert arguments[:3] == ["rts", "train", learner]
    names = [flag.removeprefix("--").replace("-", "_") for flag in arguments[3::2]]
    flags = dict(zip(names, arguments[4::2], strict=True))
    assert settings_type.from_config(None, flags) == settings


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_setting_has_help(learner):
    fields = get_learner(learner).Settings.model_fields
    assert [name for name, field in fields.items() if not field.description] == []

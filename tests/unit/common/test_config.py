import pytest

from rts_arena.common.config import ConfigModel, add_line_numbers, read_settings
from rts_arena.common.errors import ConfigFileError, UnknownSettingError, UserError


class OptimizerSettings(ConfigModel):
    momentum: float = 0.9


class Settings(ConfigModel):
    steps: int = 1
    agents: tuple[str, ...] = ()
    optimizer: OptimizerSettings | None = None


@pytest.fixture
def config_path(tmp_path):
    config_path = tmp_path / "a.yaml"
    config_path.write_text("steps: 2e3\nagents:\n  - idle\n  - hunter\n")
    return config_path


def test_read_settings_reads_integer_in_scientific_notation(config_path):
    assert read_settings(Settings, config_path).steps == 2000


def test_read_settings_prefers_flags(config_path):
    assert read_settings(Settings, config_path, {"steps": 5}).steps == 5


def test_read_settings_reports_unknown_key(config_path):
    config_path.write_text("\nstep: 3")
    with pytest.raises(UnknownSettingError, match="'steps'") as error_info:
        read_settings(Settings, config_path)
    assert error_info.value.key == "step"
    assert error_info.value.line == 2


def test_read_settings_reports_unknown_key_in_optional_nested_model(config_path):
    config_path.write_text("optimizer:\n  momentun: 0.5")
    with pytest.raises(UnknownSettingError, match="'momentum'") as error_info:
        read_settings(Settings, config_path)
    assert error_info.value.line == 2


def test_read_settings_omits_file_for_invalid_flag(config_path):
    with pytest.raises(ConfigFileError, match=r"^steps: ") as error_info:
        read_settings(Settings, config_path, {"steps": "many"})
    assert error_info.value.line is None


@pytest.mark.parametrize(
    "text",
    ["steps: 1\nSteps: 2", "steps: 1\nagents\nx: 2", "steps: 1\n---\nsteps: 2", "\na: &x [*x]"],
    ids=["duplicate key", "missing colon", "second document", "alias"],
)
def test_read_settings_reports_line_of_malformed_yaml(config_path, text):
    config_path.write_text(text)
    with pytest.raises(ConfigFileError) as error_info:
        read_settings(Settings, config_path)
    assert error_info.value.line == 2


@pytest.mark.parametrize(("value", "expected_line"), [("hunter", 4), ("other", 2), (None, 2)])
def test_add_line_numbers_selects_list_item_by_value(config_path, value, expected_line):
    with pytest.raises(ConfigFileError) as error_info, add_line_numbers(config_path):
        raise UserError("incompatible with 'idle'", "agents", value=value)
    assert error_info.value.line == expected_line
    assert str(error_info.value) == f"{config_path}, line {expected_line}: incompatible with 'idle'"


def test_add_line_numbers_ignores_setting_from_flag(config_path):
    error = UserError("text", "steps")
    with pytest.raises(UserError) as error_info, add_line_numbers(config_path, flags={"steps"}):
        raise error
    assert error_info.value is error

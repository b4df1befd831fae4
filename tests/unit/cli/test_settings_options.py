from typing import Annotated, Literal

import click
import pytest
from pydantic import BaseModel, Field

from rts_arena.cli.settings_options import add_settings_options

type Device = Annotated[Literal["cpu", "cuda"], "metadata"]


class ExampleSettings(BaseModel):
    step_count: int | None = Field(default=None, description="Steps.")
    learning_rate: float = Field(default=0.5, description="Rate.")
    resume: bool = Field(default=True, description="Resume.")
    device: Device | None = Field(default="cpu", description="Device.")
    name: str = Field(default="", description="Name.")


def create_command(field_names=None):
    @click.command()
    @add_settings_options(ExampleSettings, "raw_settings", field_names)
    def return_settings(raw_settings):
        return raw_settings

    return return_settings


def parse_flags(flags, field_names=None):
    return create_command(field_names).main(flags.split(), standalone_mode=False)


def test_add_settings_options_omits_absent_flags():
    assert parse_flags("") == {}


def test_add_settings_options_keeps_values_as_text():
    assert parse_flags("--step-count 2e3 --resume false") == {
        "step_count": "2e3",
        "resume": "false",
    }


def test_add_settings_options_rejects_non_numeric_value():
    with pytest.raises(click.BadParameter, match="'many'") as error_info:
        parse_flags("--step-count many")
    assert error_info.value.param.opts == ["--step-count"]


def test_add_settings_options_exposes_only_selected_fields():
    with pytest.raises(click.NoSuchOption, match="--resume"):
        parse_flags("--resume false", field_names=["name"])


def test_add_settings_options_generates_help_in_field_order():
    command = create_command()
    records = [option.get_help_record(click.Context(command)) for option in command.params]
    assert records == [
        ("--step-count N", "Steps."),
        ("--learning-rate FLOAT", "Rate.  [default: 0.5]"),
        ("--resume [true|false]", "Resume.  [default: true]"),
        ("--device [cpu|cuda]", "Device.  [default: cpu]"),
        ("--name TEXT", "Name."),
    ]

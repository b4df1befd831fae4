"""Generates command-line options from the fields of a pydantic settings model."""

from collections.abc import Callable, Iterable
from functools import partial
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

type RawSettings = dict[str, str]
"""Unparsed flag values by field name. Flags that were not passed are absent."""


def add_settings_options[F: Callable[..., Any]](
    model: type[BaseModel], parameter_name: str, field_names: Iterable[str] | None = None
) -> Callable[[F], F]:
    """Return a decorator that adds one option per field, with the field's description and default.

    The values stay strings, so that the model parses a flag and a YAML value by the same rules.

    Args:
        model: The settings model. Its field `learning_rate` becomes `--learning-rate`.
        parameter_name: The command function's parameter that receives the `RawSettings`.
        field_names: The fields to expose, in help order. By default, all of them.
    """

    def add_options(function: F) -> F:
        for name in reversed(list(field_names or model.model_fields)):
            field = model.model_fields[name]
            value_types = _get_value_types(field.annotation)
            function = click.option(
                f"--{name.replace('_', '-')}",
                type=_check_number if {*value_types} <= {int, float} else str,
                metavar=_format_metavar(value_types),
                help=_format_help(field),
                expose_value=False,
                callback=partial(_collect_value, parameter_name, name),
            )(function)
        return function

    return add_options


def _collect_value(
    parameter_name: str,
    field_name: str,
    context: click.Context,
    option: click.Parameter,
    value: str | None,
) -> None:
    raw_settings: RawSettings = context.params.setdefault(parameter_name, {})
    if value is not None:
        raw_settings[field_name] = value


def _check_number(value: str) -> str:
    try:
        float(value)
    except ValueError as error:
        raise click.BadParameter(f"expected a number, got {value!r}.") from error
    return value


def _get_value_types(annotation: Any) -> list[Any]:
    """Flatten `annotation` into its types and literal values, without `None`."""
    if isinstance(annotation, TypeAliasType):
        return _get_value_types(annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return list(arguments)
    if origin is Annotated:
        return _get_value_types(arguments[0])
    if arguments:
        return [value_type for member in arguments for value_type in _get_value_types(member)]
    return [] if annotation is NoneType else [annotation]


def _format_metavar(value_types: list[Any]) -> str:
    if all(isinstance(value, str) for value in value_types):
        return f"[{'|'.join(value_types)}]"
    return {bool: "[true|false]", int: "N", float: "FLOAT"}.get(value_types[0], "TEXT")


def _format_help(field: FieldInfo) -> str | None:
    if not field.description or field.default in (None, ""):
        return field.description
    default = str(field.default).lower() if isinstance(field.default, bool) else field.default
    return f"{field.description}  [default: {default}]"

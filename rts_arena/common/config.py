"""Configuration models, read from YAML files and flags, with line numbers in their errors."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from rts_arena.common.errors import (
    ConfigFileError,
    UnknownSettingError,
    UserError,
    format_validation_error,
    make_unknown_name_error,
)
from rts_arena.common.files import read_text_file

MAX_FILE_BYTES = 100_000
MAX_DEPTH = 8
YAML_SUFFIXES = (".yaml", ".yml")

_COMMAND_LINE_ONLY_KEYS = ("out", "workers", "ray", "register", "arena", "token", "json")
_SCIENTIFIC_NOTATION = re.compile(r"\d+(\.\d+)?[eE]\+?\d+")
# PyYAML has no error codes. A message that is missing from this table is shown unchanged.
_HINTS_BY_YAML_PROBLEM = {
    "could not find expected ':'": "write `setting: value`, with a space after the colon",
    "but found another document": "`---` starts a second document; remove it",
    r"found character '\t' that cannot start any token": "indent with spaces, not tabs",
    "expected <block end>, but found '<block mapping start>'": "indent sibling keys equally",
}

type KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a value in a YAML document."""


class ConfigModel(BaseModel):
    """A frozen model that accepts `2e6` for an integer field and a `Path` for a string field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _coerce_values(cls, raw_settings: Any) -> Any:
        if not isinstance(raw_settings, dict):
            return raw_settings
        return {name: cls._coerce_value(name, value) for name, value in raw_settings.items()}

    @classmethod
    def _coerce_value(cls, name: str, value: Any) -> Any:
        if isinstance(value, Path):
            return str(value)
        if isinstance(value, str) and _SCIENTIFIC_NOTATION.fullmatch(value):
            field = cls.model_fields.get(name)
            if field and field.annotation in (int, int | None):
                return float(value)  # Pydantic converts it if it has no fractional part.
        return value


def normalize_keyword(value: Any) -> Any:
    """Strip and lowercase a string. This is a pydantic `BeforeValidator` for keyword fields."""
    return value.strip().lower() if isinstance(value, str) else value


def read_settings[Model: BaseModel](
    model: type[Model], path: Path | None, flags: dict[str, Any] | None = None
) -> Model:
    """Validate the YAML file at `path`, if any, as a `model`. Values in `flags` override it.

    Raises:
        UnknownSettingError: If `model` does not define one of the keys.
        ConfigFileError: If the file is malformed or a value is invalid. The message has the path
            and the line, unless the value came from `flags`.
    """
    flags = flags or {}
    file_settings, line_numbers = _read_yaml(path) if path else ({}, {})
    try:
        return model.model_validate(file_settings | flags)
    except ValidationError as error:
        # A misspelled key is reported as unknown and as missing. The unknown-key error has a hint.
        details = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        key_path = details["loc"]
        line = _find_line(line_numbers, key_path) if key_path and key_path[0] not in flags else None
        source_name = str(path) if path and (line or not flags) else ""
        location = _format_location(source_name, line)
        if details["type"] == "extra_forbidden":
            message = location + _describe_unknown_key(model, key_path)
            key = str(key_path[-1])
            raise UnknownSettingError(
                message, key=key, source_name=source_name, line=line
            ) from error
        message = location + format_validation_error(error)
        raise ConfigFileError(message, source_name=source_name, line=line) from error


@contextmanager
def add_line_numbers(path: str | Path | None, flags: Container[str] = ()) -> Iterator[None]:
    """Add the path and line to a `UserError` whose `setting` came from the YAML file at `path`.

    This is for errors that are detected after validation, when a setting is used. If the setting
    is a list that contains the error's `value`, the line is that item's. Settings that are named
    in `flags` came from the command line, so their errors are not changed.
    """
    try:
        yield
    except UserError as error:
        if not path or not error.setting or error.setting in flags:
            raise
        file_settings, line_numbers = _read_yaml(Path(path).expanduser())
        key_path: KeyPath = (error.setting,)
        items = file_settings.get(error.setting)
        if isinstance(items, list) and error.value in items:
            key_path += (items.index(error.value),)
        if key_path not in line_numbers:
            raise
        raise make_config_file_error(path, error, line_numbers[key_path]) from error


def make_config_file_error(
    path: str | Path, reason: object, line: int | None = None
) -> ConfigFileError:
    """Return an error with the message `path, line N: reason`."""
    message = f"{_format_location(str(path), line)}{reason}"
    return ConfigFileError(message, source_name=str(path), line=line)


def _format_location(path: str, line: int | None) -> str:
    if not path:
        return ""
    return f"{path}, line {line}: " if line else f"{path}: "


def _find_line(line_numbers: dict[KeyPath, int], key_path: KeyPath) -> int | None:
    """Return the line of the longest prefix of `key_path` that is in the file."""
    while key_path and key_path not in line_numbers:
        key_path = key_path[:-1]
    return line_numbers.get(key_path)


def _describe_unknown_key(model: Any, key_path: KeyPath) -> str:
    *parent_keys, key = key_path
    if key in _COMMAND_LINE_ONLY_KEYS:
        return f"{key} cannot be set in a file; give --{key} on the command line"
    for parent_key in parent_keys:
        annotation = model.model_fields[parent_key].annotation
        # An optional nested model is annotated `Model | None`.
        model = next(iter(get_args(annotation)), annotation)
    return str(make_unknown_name_error("setting", str(key), model.model_fields))


def _read_yaml(path: Path) -> tuple[dict[str, Any], dict[KeyPath, int]]:
    """Return the settings in a YAML file, and the line of each key and list item.

    Scalars remain strings, which pydantic converts by field type. YAML 1.1's own conversion would
    read `1e-4` as a string, `010` as 8 and the map row `..` as a number.
    """
    line_numbers: dict[KeyPath, int] = {}
    visited_node_ids: set[int] = set()

    def convert_node(node: yaml.Node, key_path: KeyPath) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value
        # Nested aliases would expand exponentially.
        if id(node) in visited_node_ids or len(key_path) > MAX_DEPTH:
            reason = f"aliases and nesting deeper than {MAX_DEPTH} levels are not supported"
            raise make_config_file_error(path, reason, _get_line(node))
        visited_node_ids.add(id(node))
        if isinstance(node, yaml.MappingNode):
            return convert_mapping(node, key_path)
        for index, item in enumerate(node.value):
            line_numbers[*key_path, index] = _get_line(item)
        return [convert_node(item, (*key_path, index)) for index, item in enumerate(node.value)]

    def convert_mapping(node: yaml.MappingNode, key_path: KeyPath) -> dict[str, Any]:
        mapping = {}
        for key_node, value_node in node.value:
            line = _get_line(key_node)
            if not isinstance(key_node, yaml.ScalarNode):
                raise make_config_file_error(path, "a setting's name must be a string", line)
            key = re.sub(r"[- ]", "_", key_node.value.lower())
            if first_line := line_numbers.get((*key_path, key)):
                reason = f"{key} is already set on line {first_line}"
                raise make_config_file_error(path, reason, line)
            line_numbers[*key_path, key] = line
            if not value_node.tag.endswith(":null"):  # An empty value selects the default.
                mapping[key] = convert_node(value_node, (*key_path, key))
        return mapping

    return convert_node(_parse_yaml(path), ()), line_numbers


def _parse_yaml(path: Path) -> yaml.MappingNode:
    # Text that is pasted from a web page can contain no-break spaces.
    text = read_text_file(path, MAX_FILE_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    # PyYAML rejects every tab, but YAML forbids only tabs that indent.
    text = re.sub(r"(?m)\S.*|^[ \t]+\r?$", lambda match: match[0].replace("\t", " "), text)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # A missing colon is detected on the next line. `context_mark` is on the line of the key.
        mark = error.context_mark if "simple key" in str(error.context) else error.problem_mark
        reason = _HINTS_BY_YAML_PROBLEM.get(str(error.problem), error.problem)
        raise make_config_file_error(path, reason, mark.line + 1 if mark else 1) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise make_config_file_error(path, "not a valid YAML file") from error
    if not isinstance(root, yaml.MappingNode):
        raise make_config_file_error(
            path, "expected a YAML mapping, with lines of `setting: value`"
        )
    return root


def _get_line(node: yaml.Node) -> int:
    return node.start_mark.line + 1

"""`UserError`, its subclasses, and the conversion of library errors to them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

_MAX_LISTED_NAMES = 40
_MAX_VALUE_LENGTH = 30
# The message of a `value_error` already has the value. For the other types, it is irrelevant.
_ERROR_TYPES_WITHOUT_VALUE = ("value_error", "extra_forbidden", "json_invalid")


class UserError(ValueError):
    """Invalid user input. The message is one line: the cause, then how to fix it.

    Callers branch on the subclass and the attributes, never on the message.

    Attributes:
        setting: Name of the setting that has the invalid value, or "" if it is unknown.
        value: The invalid value, or None if it is unknown.
        source_name: The file, address or agent that the message already names, or "".
    """

    def __init__(
        self,
        message: object = "",
        setting: str = "",
        *,
        value: object = None,
        source_name: str = "",
    ) -> None:
        super().__init__(message)
        self.setting = setting
        self.value = value
        self.source_name = source_name

    def __reduce__(self) -> tuple[Any, ...]:
        # The default passes `args` to `__init__`, which fails for a subclass with other parameters.
        return type(self).__new__, (type(self), *self.args), vars(self)


class UnknownNameError(UserError):
    """`value` is not the name of a known scenario, agent, map or other named object."""


class ConfigFileError(UserError):
    """An error in the configuration file `source_name`, at `line` (from 1) if that is known."""

    def __init__(
        self, message: object = "", *, source_name: str = "", line: int | None = None
    ) -> None:
        super().__init__(message, source_name=source_name)
        self.line = line


class UnknownSettingError(ConfigFileError):
    """A configuration has a `key` that its model does not define."""

    def __init__(
        self, message: object = "", *, key: str = "", source_name: str = "", line: int | None = None
    ) -> None:
        super().__init__(message, source_name=source_name, line=line)
        self.key = key


class PermissionDeniedError(UserError):
    """The caller is not authorized to perform the operation."""


class NameTakenError(PermissionDeniedError):
    """The name `value` is registered to another user."""


@contextmanager
def attribute_errors_to(setting: str, value: object = None) -> Iterator[None]:
    """Set `setting`, and `value` unless it is None, on any `UserError` raised in the block.

    `add_line_numbers` uses both attributes to find the line in the configuration file.
    """
    try:
        yield
    except UserError as error:
        error.setting = setting
        if value is not None:
            error.value = value
        raise


def make_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> UnknownNameError:
    """Return an error for `name` that suggests the closest of `known_names`, or lists them."""
    names = list(known_names)
    if close_matches := difflib.get_close_matches(name.lower(), names, n=1):
        hint = f"did you mean {close_matches[0]!r}?"
    else:
        hint = f"choose from {', '.join(names[:_MAX_LISTED_NAMES])}"
        if len(names) > _MAX_LISTED_NAMES:
            hint += " and more"
    return UnknownNameError(f"unknown {kind} {name!r}; {hint}", value=name)


def prefix_error(name: str, error: UserError) -> UserError:
    """Return an error with the message `name: error`, unless `name` is its `source_name`."""
    message = str(error) if error.source_name == name else f"{name}: {error}"
    return UserError(message, value=error.value, source_name=name)


def format_validation_error(error: ValidationError) -> str:
    """Return the first of pydantic's errors on one line, as `field.path: message, got value`."""
    details = error.errors()[0]
    field_path = ".".join(str(part) for part in details["loc"])
    message = details["msg"].removeprefix("Value error, ")
    if details["type"] not in _ERROR_TYPES_WITHOUT_VALUE and _is_short_scalar(details["input"]):
        message += f", got {details['input']!r}"
    return f"{field_path}: {message}" if field_path else message


def _is_short_scalar(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _MAX_VALUE_LENGTH
    return isinstance(value, float) or (
        isinstance(value, int) and abs(value) < 10**_MAX_VALUE_LENGTH
    )


@contextmanager
def convert_validation_errors(prefix: str = "") -> Iterator[None]:
    """Raise a pydantic `ValidationError` as a `UserError` whose message starts with `prefix`."""
    try:
        yield
    except ValidationError as error:
        raise UserError(prefix + format_validation_error(error)) from error

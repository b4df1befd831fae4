import pickle

import pytest
from pydantic import BaseModel, PositiveInt

from rts_arena.common.errors import (
    UnknownSettingError,
    UserError,
    attribute_errors_to,
    convert_validation_errors,
    make_unknown_name_error,
    prefix_error,
)


class CountError(UserError):
    def __init__(self, name, count):
        super().__init__(f"{name} has {count} items", "items")
        self.count = count


def test_user_error_pickles_with_attributes():
    error = pickle.loads(pickle.dumps(UnknownSettingError("text", key="typo", line=3)))
    assert type(error) is UnknownSettingError
    assert str(error) == "text"
    assert error.key == "typo"
    assert error.line == 3


def test_user_error_pickles_subclass_with_own_parameters():
    error = pickle.loads(pickle.dumps(CountError("queue", 4)))
    assert str(error) == "queue has 4 items"
    assert error.setting == "items"
    assert error.count == 4


def test_attribute_errors_to_sets_setting_and_value():
    with pytest.raises(UserError) as error_info, attribute_errors_to("agents", "hunter"):
        raise UserError("text")
    assert error_info.value.setting == "agents"
    assert error_info.value.value == "hunter"


def test_attribute_errors_to_keeps_existing_value():
    with pytest.raises(UserError) as error_info, attribute_errors_to("agents"):
        raise UserError("text", value="hunter")
    assert error_info.value.value == "hunter"


def test_make_unknown_name_error_suggests_closest_name():
    error = make_unknown_name_error("agent", "Huntr", ["idle", "hunter"])
    assert error.value == "Huntr"
    assert "'hunter'" in str(error)
    assert "idle" not in str(error)


def test_make_unknown_name_error_truncates_list_of_names():
    message = str(make_unknown_name_error("agent", "?", [f"agent{index}" for index in range(99)]))
    assert "agent39" in message
    assert "agent40" not in message


def test_prefix_error_adds_name_even_if_message_contains_it():
    assert str(prefix_error("a", UserError("bad value"))) == "a: bad value"


def test_prefix_error_does_not_repeat_source_name():
    assert str(prefix_error("a", prefix_error("a", UserError("text")))) == "a: text"


def test_convert_validation_errors_names_field():
    class Model(BaseModel):
        size: int

    with (
        pytest.raises(UserError, match=r"^options: size: "),
        convert_validation_errors("options: "),
    ):
        Model(size="large")


@pytest.mark.parametrize(
    ("value", "is_shown"),
    [(-7, True), ("large", True), ("x" * 31, False), (-(10**5000), False), ([1], False)],
    ids=["integer", "string", "long string", "long integer", "list"],
)
def test_convert_validation_errors_shows_only_short_value(value, is_shown):
    class Model(BaseModel):
        size: PositiveInt

    with pytest.raises(UserError) as error_info, convert_validation_errors():
        Model(size=value)
    _, separator, shown_value = str(error_info.value).partition(", got ")
    assert bool(separator) == is_shown
    assert shown_value == (repr(value) if is_shown else "")

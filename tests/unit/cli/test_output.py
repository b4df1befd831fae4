import csv
import io
import logging
from contextlib import redirect_stdout

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.cli.output import (
    escape_control_characters,
    format_count,
    format_table,
    forward_log_to_stderr,
    print_csv,
    print_json,
)


def write_and_read_csv(rows):
    with redirect_stdout(io.StringIO()) as stdout:
        print_csv(rows)
    return list(csv.reader(stdout.getvalue().splitlines()))


def test_escape_control_characters_keeps_printable_unicode():
    assert escape_control_characters("é\x1b[2J\n") == "é\\x1b[2J\\n"


@given(st.text())
def test_escape_control_characters_returns_printable_text(text):
    assert escape_control_characters(text).isprintable()


@pytest.mark.parametrize(
    ("count", "expected"), [(0, "0 games"), (1, "1 game"), (1200, "1,200 games")]
)
def test_format_count_pluralizes_noun(count, expected):
    assert format_count(count, "game") == expected


def test_format_table_aligns_text_left_and_numbers_right():
    assert format_table([["agent", "wins"], ["a", "7"]]) == ["agent  wins", "a         7"]


def test_format_table_measures_escaped_width():
    assert format_table([["\n", "1"], ["a", "2"]]) == ["\\n  1", "a   2"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@a", " =1"])
def test_print_csv_escapes_formula(name):
    assert write_and_read_csv([{"name": name}]) == [["name"], [f"'{name}"]]


def test_print_csv_keeps_negative_number():
    assert write_and_read_csv([{"elo": -1.5}]) == [["elo"], ["-1.5"]]


def test_print_csv_prints_nothing_for_no_rows():
    assert write_and_read_csv([]) == []


def test_print_json_rejects_nan():
    with pytest.raises(ValueError, match="nan"):
        print_json({"elo": float("nan")})


def test_forward_log_to_stderr_stops_when_context_exits(capsys):
    logger = logging.getLogger("rts_arena.example")
    with forward_log_to_stderr():
        logger.info("inside")
    logger.info("outside")
    assert capsys.readouterr().err == "inside\n"

"""Text, JSON and CSV output. Results go to stdout; notices and progress go to stderr."""

import atexit
import csv
import io
import json
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO, override

import click

import rts_arena

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_control_characters(text: str) -> str:
    """Escape unprintable characters, so that an untrusted name cannot control the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_count(count: int, noun: str) -> str:
    """Return, for example, `1 game` or `1,000 games`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_timestamp(unix_time_s: float) -> str:
    """Return the local date and time, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix_time_s))


def format_table(rows: Sequence[Sequence[str]], text_column_count: int = 1) -> list[str]:
    """Return one line per row, with the first `text_column_count` columns aligned left.

    The other columns are numeric, and are aligned right.
    """
    escaped_rows = [[escape_control_characters(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*escaped_rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < text_column_count else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in escaped_rows
    ]


def print_result(line: str = "") -> None:
    """Print one line to stdout."""
    _write_stdout(escape_control_characters(line) + "\n")


def print_notice(line: str) -> None:
    """Print one line to stderr."""
    print(escape_control_characters(line), file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]], text_column_count: int = 1) -> None:
    """Print the lines of `format_table` to stdout."""
    _write_stdout("".join(f"{line}\n" for line in format_table(rows, text_column_count)))


def print_json(result: dict[str, Any]) -> None:
    """Print `result` to stdout as strict JSON, which has no NaN or infinity."""
    _write_stdout(json.dumps(result, indent=2, allow_nan=False) + "\n")


def print_csv(rows: Sequence[dict[str, Any]]) -> None:
    """Print `rows` to stdout, under a header with the keys of the first row."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    if rows:
        writer.writerow(map(_escape_csv_cell, rows[0]))
    writer.writerows(map(_escape_csv_cell, row.values()) for row in rows)
    _write_stdout(buffer.getvalue())


def _escape_csv_cell(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if not isinstance(cell, str):
        return cell
    prefix = "'" if cell.lstrip().startswith(_FORMULA_PREFIXES) else ""
    return prefix + escape_control_characters(cell)


def _write_stdout(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise  # The reader has exited, as `head` does. Click exits without a message.
    except OSError as error:
        raise click.ClickException(f"cannot write the result: {error.strerror}") from error


def reserve_stdout() -> None:
    """Redirect file descriptor 1 to stderr, so that only `sys.stdout` writes to the real stdout.

    This keeps the output of C libraries and subprocesses out of the result.
    """
    # backslashreplace: a name may have characters that the terminal's encoding lacks.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    atexit.register(_close_stream, sys.stdout)


def _close_stream(stream: TextIO) -> None:
    """Drop the buffer of a failed write, which Python would report again at shutdown."""
    with suppress(OSError):
        stream.close()


class _NoticeHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because a progress bar replaces that stream."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        print_notice(record.getMessage())


@contextmanager
def forward_log_to_stderr() -> Iterator[None]:
    """Print the package's log records of level INFO and above as notices."""
    logger, handler = logging.getLogger(rts_arena.__name__), _NoticeHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)

"""Progress displays on stderr.

While one is open, `sys.stdout` is redirected to stderr, so that whatever a bot or Ray prints stays
out of the result. Rich is imported only on a terminal, to shorten start-up in scripts.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout

from rts_arena.cli.output import escape_control_characters, print_notice

LOG_INTERVAL_S = 10

type ProgressCallback = Callable[[float, str], None]
"""Takes the completed fraction, from 0 to 1, and a short text with details."""


def open_progress_bar(title: str) -> AbstractContextManager[ProgressCallback]:
    """Return a context manager that draws a progress bar on a terminal, and otherwise logs."""
    return _open_terminal_bar(title) if sys.stderr.isatty() else open_progress_log(title)


@contextmanager
def open_game_progress_bar(title: str, game_count: int) -> Iterator[Callable[[int], None]]:
    """Like `open_progress_bar`, but the callback takes the number of finished games."""
    with open_progress_bar(title) as update_progress:
        yield lambda finished_count: update_progress(
            finished_count / game_count, f"{finished_count:,} of {game_count:,} games"
        )


@contextmanager
def open_progress_log(
    title: str, clock: Callable[[], float] = time.monotonic
) -> Iterator[ProgressCallback]:
    """Yield a callback that prints at most one line per `LOG_INTERVAL_S` seconds of `clock`."""
    last_log_time_s = clock()

    def log_progress(fraction: float, details: str) -> None:
        nonlocal last_log_time_s
        if clock() - last_log_time_s > LOG_INTERVAL_S:
            last_log_time_s = clock()
            print_notice(f"{title}: {fraction:.0%}, {details}")

    with redirect_stdout(sys.stderr):
        yield log_progress


@contextmanager
def open_live_text() -> Iterator[Callable[[str], None]]:
    """Yield a callback that replaces a block of text on the terminal. It is erased at the end."""
    from rich import console, live, text

    view = live.Live(console=console.Console(stderr=True), transient=True, redirect_stdout=False)
    with redirect_stdout(sys.stderr), ExitStack() as stack:

        def update_text(content: str) -> None:
            if not view.is_started:
                stack.enter_context(view)
            view.update(text.Text(content, no_wrap=True))

        yield update_text


@contextmanager
def _open_terminal_bar(title: str) -> Iterator[ProgressCallback]:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[details]}", markup=False),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with bar, redirect_stdout(sys.stderr):
        task = bar.add_task(escape_control_characters(title), total=None, details="starting")
        yield lambda fraction, details: bar.update(
            task, total=1, completed=fraction, details=details
        )

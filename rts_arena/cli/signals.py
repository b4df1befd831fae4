"""Graceful shutdown on SIGINT (Ctrl-C) and SIGTERM."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, Protocol

EXIT_INTERRUPTED = 130

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_INTERVAL_S = 0.2


def create_stop_event() -> threading.Event:
    """Install handlers for SIGINT and SIGTERM, and return the event that they set."""
    stop_event = threading.Event()
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: stop_event.set())
    return stop_event


def exit_on_event(
    stop_event: threading.Event, close: Callable[[], object], timeout_s: float
) -> NoReturn:
    """Wait for `stop_event`, give `close` up to `timeout_s` seconds, and exit with status 0."""
    # On Windows, a signal cannot interrupt a wait that has no timeout.
    while not stop_event.wait(_POLL_INTERVAL_S):
        pass
    close_thread = threading.Thread(target=close, daemon=True)
    close_thread.start()
    close_thread.join(timeout_s)
    sys.stdout.flush()
    os._exit(0)  # `sys.exit` would join the thread of a bot that never returns.


class Stoppable(Protocol):
    """A training run, which saves its state and returns soon after `stopping` is set."""

    stopping: bool


@contextmanager
def handle_stop_signals() -> Iterator[Callable[[Stoppable], None]]:
    """Yield a function that makes SIGINT and SIGTERM stop a run. Restores the handlers on exit.

    Before that function is called, Ctrl-C raises `KeyboardInterrupt`. So does a second Ctrl-C.
    """

    def stop_on_signal(run: Stoppable) -> None:
        def request_stop(*_: object) -> None:
            run.stopping = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, request_stop)

    previous_handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    try:
        yield stop_on_signal
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def format_resume_notice(progress: float) -> str:
    """Return the notice for a training run that stopped at `progress` (0 to 1) of its budget."""
    return f"Stopped at {progress:.0%} of the budget. To resume, run the same command."

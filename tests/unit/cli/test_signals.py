import signal
from types import SimpleNamespace

import pytest

from rts_arena.cli.signals import handle_stop_signals


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_handle_stop_signals_stops_run(signal_number):
    run = SimpleNamespace(stopping=False)
    with handle_stop_signals() as stop_on_signal:
        stop_on_signal(run)
        signal.raise_signal(signal_number)
    assert run.stopping


def test_handle_stop_signals_interrupts_on_second_sigint():
    with handle_stop_signals() as stop_on_signal:
        stop_on_signal(SimpleNamespace(stopping=False))
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_handle_stop_signals_restores_handlers():
    previous_handler = signal.getsignal(signal.SIGTERM)
    with handle_stop_signals() as stop_on_signal:
        stop_on_signal(SimpleNamespace(stopping=False))
    assert signal.getsignal(signal.SIGTERM) is previous_handler

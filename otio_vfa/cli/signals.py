"""Ending the command promptly on SIGINT and SIGTERM."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from otio_vfa.cli.exit_status import ExitStatus

CLEANUP_TIMEOUT_SECONDS = 5.0


@contextmanager
def handle_stop_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on either signal, and exit within `CLEANUP_TIMEOUT_SECONDS`."""
    signal_numbers = [signal.SIGTERM]
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # background jobs ignore it
        signal_numbers.append(signal.SIGINT)
    original_handlers = {
        number: signal.signal(number, _raise_interrupt) for number in signal_numbers
    }
    try:
        yield
    finally:
        for number, handler in original_handlers.items():
            signal.signal(number, handler)


def _raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
    # Python joins pool threads before it exits, and cannot interrupt one that is computing.
    timer = threading.Timer(CLEANUP_TIMEOUT_SECONDS, os._exit, [ExitStatus.INTERRUPTED])
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt

"""The command's log on standard error, and `--verbose`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from otio_vfa.cli.terminal import sanitize_text

# A file that many clips share would repeat its warning for each clip.
MIN_WARNING_INTERVAL_SECONDS = 60

_VERBOSE_FORMATTER = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")

_package_log = logging.getLogger("otio_vfa")


class _StderrHandler(logging.Handler):
    """Writes each record as one line to the current `sys.stderr`, which progress bars replace."""

    def __init__(self) -> None:
        super().__init__()
        self._warning_times: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING and self._is_repeated(record):
            return
        is_verbose = _package_log.isEnabledFor(logging.DEBUG)
        try:
            line = _VERBOSE_FORMATTER.format(record) if is_verbose else record.getMessage()
            sys.stderr.write(f"{sanitize_text(line)}\n")
        except OSError:  # a closed pipe must not stop the analysis
            self.handleError(record)

    def _is_repeated(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.created - self._warning_times.get(message, 0) < MIN_WARNING_INTERVAL_SECONDS:
            return True
        self._warning_times[message] = record.created
        return False


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the package's records from the level INFO, which `verbose_option` lowers."""
    handler, original_level = _StderrHandler(), _package_log.level
    _package_log.setLevel(logging.INFO)
    _package_log.addHandler(handler)
    try:
        yield
    finally:
        _package_log.removeHandler(handler)
        _package_log.setLevel(original_level)


def _enable_debug_log(context: click.Context, option: click.Parameter, is_verbose: bool) -> None:
    if is_verbose:
        _package_log.setLevel(logging.DEBUG)


verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_enable_debug_log,
    help="Log each stage's duration, with times and levels, on standard error.",
)

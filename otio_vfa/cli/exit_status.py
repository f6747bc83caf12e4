"""The exit statuses that the subcommands share. click uses 2 for usage errors."""

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otio_vfa.formats.output_files import OutputFile


class ExitStatus(IntEnum):
    OK = 0
    ERROR = 1  # the tool could not run, or a clip failed
    NOT_PASSED = 3
    INCOMPLETE = 4  # the tool ran, but could not check an input or has no result for it
    INTERRUPTED = 130


def exit_if_incomplete(files: "Iterable[OutputFile]") -> None:
    """Exit with `INCOMPLETE` if one of `files` is empty, or was made from stale results."""
    if any(file.is_empty or file.is_stale for file in files):
        raise SystemExit(ExitStatus.INCOMPLETE)

"""The result type of the transcript readers, and their shared input checks."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from otio_vfa.core.errors import InputError
from otio_vfa.language.segmentation import Cue

MAX_UNCOMPRESSED_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Transcript:
    """The cues of one transcript file, in order."""

    cues: list[Cue]
    has_timecodes: bool = False  # times are from timecode, in which an NTSC hour is 3603.6 s


@contextmanager
def wrap_parser_errors(format_description: str) -> Iterator[None]:
    """Convert any exception in the block to an `InputError` that names `format_description`.

    Document parsing libraries raise many exception types for a damaged file.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The file cannot be read as {format_description}, so it may be damaged or "
            f"password-protected ({str(error) or type(error).__name__}). Save it again "
            "without a password."
        ) from error


def check_uncompressed_size(path: Path) -> None:
    """Raise `InputError` if `path` is a ZIP archive that exceeds `MAX_UNCOMPRESSED_BYTES`.

    Office files are ZIP archives, whose uncompressed size can far exceed the file size.
    """
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                raise InputError(
                    f"The uncompressed size exceeds {MAX_UNCOMPRESSED_BYTES >> 20} MB. Split the file."
                )

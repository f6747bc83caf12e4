"""Checksums of the paperwork that was written, so that a later run replaces no edited file."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import OutputError


def replace_unedited_files(content_by_path: Mapping[Path, bytes], record_path: Path) -> None:
    """Write the files of `content_by_path`, and their checksums by name to `record_path`.

    Raises `OutputError`, and writes nothing, if an existing file differs from its checksum.
    """
    checksums = _read_checksums(record_path)
    for path in (path for path in content_by_path if path.name in checksums and path.is_file()):
        if _compute_checksum(path.read_bytes()) != checksums[path.name]:
            raise OutputError(
                f"{path} has been edited since it was written, and the edits would be lost. "
                "Rename or delete it, or choose another directory with -o."
            )
    try:
        for path, content in content_by_path.items():
            _write_file(content, path)
            checksums[path.name] = _compute_checksum(content)
    finally:  # a file that is open in a spreadsheet must not make the others seem edited
        _write_file(json.dumps(checksums, indent=1).encode(), record_path)


def _read_checksums(record_path: Path) -> dict[str, str]:
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads(record_path.read_bytes()))
    return {}


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write_file(content: bytes, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)

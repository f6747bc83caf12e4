"""The state of a watch directory: which timelines are completely copied and still need processing.

It is polled, since a network share sends no events, and only the local clock is used.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.schema import WatchKey
from otio_vfa.core.serialization import deserialize, serialize
from otio_vfa.formats.timeline_files import TIMELINE_SUFFIXES
from otio_vfa.timeline.linker import MEDIA_SUFFIXES
from otio_vfa.transcripts.readers import find_sidecar_transcript
from otio_vfa.workflows.watch_requests import get_request_path

_OUTPUT_INFIX = ".annotated."
_STATE_FILE_NAME = ".otio-vfa-watch.json"
# Editors also export the unsupported formats, and need a note that says why those fail.
_SUFFIXES = (*TIMELINE_SUFFIXES, ".drp", ".kdenlive", ".prproj")


@dataclass(frozen=True)
class JobRecord:
    """The state of one timeline's job. It is stored in the directory, so it survives a restart."""

    output_name: Annotated[str, WatchKey.OUTPUT]  # of the annotated copy
    fingerprint: Annotated[str, WatchKey.FINGERPRINT]  # of the timeline and its transcript
    media_fingerprint: Annotated[str, WatchKey.MEDIA_FINGERPRINT]  # of all media in the directory
    attempt_count: Annotated[int, WatchKey.START_COUNT] = 0  # runs that did not finish
    has_error: Annotated[bool, WatchKey.HAS_ERROR] = False
    # Of the files that the timeline refers to.
    linked_fingerprint: Annotated[str | None, WatchKey.LINKED_MEDIA_FINGERPRINT] = None


class WatchDirectory:
    def __init__(
        self,
        directory: Path,
        settle_seconds: float,
        find_media: Callable[[Path], Iterable[Path]] = lambda source: (),
    ) -> None:
        """A copy is complete once its files have been unchanged for `settle_seconds`.

        `find_media` returns the files that a timeline refers to, in any directory.
        """
        self._find_media = find_media
        self._media_paths: dict[Path, list[Path]] = {}
        self.path, self._settle_seconds = directory, settle_seconds
        # By path: the last fingerprint, and the monotonic time at which it was first observed.
        self._last_changes: dict[Path, tuple[str, float]] = {}

    def poll(self) -> tuple[Path, JobRecord] | None:
        """Scan the directory, and return the next timeline to process with its record, if any.

        Raises `OSError` while the directory is inaccessible.
        """
        sources = sorted(path for path in self.path.iterdir() if _is_timeline(path))
        records = self._load_records()
        if records.keys() - (names := {source.name for source in sources}):
            self._save_records(
                records := {name: record for name, record in records.items() if name in names}
            )
        media_fingerprint = _compute_fingerprint(
            (path for path in _iter_files(self.path) if path.suffix.lower() in MEDIA_SUFFIXES),
            self.path,
        )
        fingerprints = {self.path: media_fingerprint} | {
            source: _compute_fingerprint(_list_timeline_files(source)) for source in sources
        }
        linked_fingerprints = {
            source: self.compute_linked_fingerprint(source)
            for source in sources
            if (record := records.get(source.name))
            and record.linked_fingerprint
            and not record.attempt_count
            if record.fingerprint == fingerprints[source]
        }
        stable_paths = self._find_stable_paths(
            {
                path: fingerprint + linked_fingerprints.get(path, "")
                for path, fingerprint in fingerprints.items()
            }
        )
        for source in sources if self.path in stable_paths else ():
            if source not in stable_paths:
                continue
            record = records.get(source.name)
            output_name = record.output_name if record else self._choose_output_name(source)
            if (
                not record
                or record.fingerprint != fingerprints[source]
                or self._should_retry(record, media_fingerprint)
            ):
                return source, JobRecord(output_name, fingerprints[source], media_fingerprint)
            if record.attempt_count:
                return source, record
            # Without a fingerprint of its linked media, any media in the directory may be the timeline's.
            if linked_fingerprints.get(source, media_fingerprint) != (
                record.linked_fingerprint or record.media_fingerprint
            ):
                return source, JobRecord(output_name, fingerprints[source], media_fingerprint)
        return None

    def compute_linked_fingerprint(self, source: Path, *, relink: bool = False) -> str:
        """Return the fingerprint of the files that `source` refers to. `relink` rereads `source`."""
        if relink or source not in self._media_paths:
            self._media_paths[source] = list(self._find_media(source))
        return _compute_fingerprint(self._media_paths[source])

    def save_record(self, source: Path, record: JobRecord) -> None:
        self._save_records(self._load_records() | {source.name: record})

    def get_result_path(self, record: JobRecord, suffix: str) -> Path:
        """Return the path of the timeline's result with `suffix`, such as `.html`."""
        return (self.path / record.output_name).with_suffix(suffix)

    def get_error_path(self, record: JobRecord) -> Path:
        return self.get_result_path(record, ".problem.txt")

    def _should_retry(self, record: JobRecord, media_fingerprint: str) -> bool:
        """A failed job is retried if the media changed, or a user deleted its error note."""
        return record.has_error and (
            record.media_fingerprint != media_fingerprint
            or not self.get_error_path(record).exists()
        )

    def _find_stable_paths(self, fingerprints: dict[Path, str]) -> set[Path]:
        """Record `fingerprints`, and return the paths unchanged for `settle_seconds`."""
        now = time.monotonic()
        unchanged = {
            path: entry
            for path, entry in self._last_changes.items()
            if entry[0] == fingerprints.get(path)
        }
        self._last_changes = {
            path: (fingerprint, now) for path, fingerprint in fingerprints.items()
        } | unchanged
        return {
            path
            for path, (_, change_time) in unchanged.items()
            if now - change_time >= self._settle_seconds
        }

    def _choose_output_name(self, source: Path) -> str:
        """`cut.otio` and `cut.xml` must not overwrite each other's results."""
        used_names = {record.output_name.casefold() for record in self._load_records().values()}
        default_name = f"{source.stem}{_OUTPUT_INFIX}otio"
        return (
            f"{source.name}{_OUTPUT_INFIX}otio"
            if default_name.casefold() in used_names
            else default_name
        )

    def _load_records(self) -> dict[str, JobRecord]:
        """Return no records if the file is missing or corrupt, so that the jobs run again."""
        try:
            text = (self.path / _STATE_FILE_NAME).read_bytes()
            records = deserialize(msgspec.json.decode(text), dict[str, JobRecord])
        except (FileNotFoundError, ValueError, msgspec.DecodeError):
            return {}
        # Anyone may write to the directory, and must not be able to direct a result elsewhere.
        return {
            name: record for name, record in records.items() if _is_output_name(record.output_name)
        }

    def _save_records(self, records: dict[str, JobRecord]) -> None:
        with write_atomically(self.path / _STATE_FILE_NAME) as temporary_path:
            temporary_path.write_bytes(msgspec.json.encode(serialize(records)))


def _is_output_name(name: str) -> bool:
    return Path(name).name == name and name.endswith(f"{_OUTPUT_INFIX}otio")


def _is_ignored(name: str) -> bool:
    """Return whether `name` is one of our results, or a temporary file of another program."""
    return _OUTPUT_INFIX in name or name.startswith((".", "~"))


def _is_timeline(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not _is_ignored(path.name)


def _iter_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not _is_ignored(name)]
        yield from (Path(parent, name) for name in names if not _is_ignored(name))


def _list_timeline_files(source: Path) -> list[Path]:
    """Return `source`, its transcript, its request, and its files if it is a bundle directory."""
    return [
        source,
        get_request_path(source),
        *_iter_files(source),
        *filter(None, [find_sidecar_transcript(source)]),
    ]


def _compute_fingerprint(files: Iterable[Path], base_directory: Path | None = None) -> str:
    """With `base_directory`, a move between its subdirectories changes the fingerprint too."""
    digest = hashlib.sha256()
    for path in sorted(files):
        with suppress(OSError):  # it is absent, has just been renamed, or is a broken link
            status = path.stat()
            name = path.relative_to(base_directory).as_posix() if base_directory else path.name
            digest.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()

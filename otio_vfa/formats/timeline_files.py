"""Reading and writing timeline files. OTIO's hooks and default linker are not run."""

import errno
import json
import os
import shutil
import zipfile
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import ArgumentError, InputError, OtioVfaError, OutputError
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.text_files import read_text
from otio_vfa.formats.aaf import read_aaf
from otio_vfa.formats.cmx3600 import read_edl
from otio_vfa.formats.fcp7.reader import read_xml
from otio_vfa.formats.fcpxml.document import resolve_bundle_urls
from otio_vfa.formats.fcpxml.reader import read_fcpxml
from otio_vfa.formats.xml_limits import MAX_TIMELINE_BYTES
from otio_vfa.timeline.flatten import MAX_NESTING_DEPTH
from otio_vfa.timeline.linker import MEDIA_SUFFIXES, Linker
from otio_vfa.timeline.single_file import build_media_timeline

type TimelineRoot = otio.core.SerializableObject

TIMELINE_SUFFIXES = (".otio", ".otioz", ".otiod", ".xml", ".fcpxml", ".fcpxmld", ".edl", ".aaf")
_MAX_BUNDLE_EXPANSION_RATIO = 50
_XML_HEADER_LENGTH = 2000  # the root element starts within this many characters
_BUNDLE_CONTENT_NAME = "content.otio"
# The timeline file in each kind of bundle that is a directory.
_CONTENT_NAME_BY_SUFFIX = {".otiod": _BUNDLE_CONTENT_NAME, ".fcpxmld": "Info.fcpxml"}
_UNSUPPORTED_FORMATS = {
    ".kdenlive": "a Kdenlive project. Export it as OpenTimelineIO from Kdenlive 25.04 or later",
    ".prproj": "a Premiere project. Export the sequence as OpenTimelineIO or Final Cut Pro XML",
    ".drp": "a Resolve project. Export the timeline as OpenTimelineIO",
    ".txt": "text, not a timeline. To use it as a script, give it with --transcript",
    ".srt": "subtitles, not a timeline. Give it with --transcript",
}


def read_timeline(path: Path, linker: Linker, rate: float | None = None) -> TimelineRoot:
    """Return the content of the timeline file or bundle `path`, or a timeline of a media file.

    `linker` finds an EDL's media to infer its frame rate, unless `rate` gives it. Raises
    `ArgumentError` if `path` does not exist, and `InputError` if it cannot be read.
    """
    suffix = path.suffix.lower()
    if not path.exists():
        raise ArgumentError(f"{path} does not exist.")
    protect_inputs([path, _get_content_path(path)])
    if suffix in _UNSUPPORTED_FORMATS:
        raise InputError(f"{path} is {_UNSUPPORTED_FORMATS[suffix]}.")
    if suffix not in TIMELINE_SUFFIXES:
        return build_media_timeline(path, rate)
    try:
        root = _read_by_suffix(path, suffix, linker, rate)
    except OtioVfaError:
        raise
    except otio.exceptions.UnsupportedSchemaError as error:
        raise InputError(
            f"{path} was written by an OpenTimelineIO newer than editors read ({error}). Convert it "
            "there with: otiotool -i FILE --downgrade OTIO_CORE:0.18.1 -o OLDER.otio"
        ) from error
    except Exception as error:  # the adapters propagate arbitrary parser exceptions
        raise InputError(f"{path} cannot be read as {suffix}: {error}. Export it again.") from error
    if not isinstance(
        root, otio.schema.Timeline | otio.schema.SerializableCollection | otio.core.Item
    ):
        raise InputError(f"{path} holds no timeline, track or clip.")
    return root


def write_timeline(root: TimelineRoot, path: Path) -> None:
    """Write `root` to `path` as OTIO JSON, atomically. Raises `OutputError` on failure."""
    with write_atomically(path) as temporary_path:
        # Serializing to a string would need three times a feature film's file size in memory.
        otio.core.serialize_json_to_file(root, os.fsencode(temporary_path))
        with temporary_path.open("rb") as content:  # OTIO does not detect a failed write
            content.seek(max(temporary_path.stat().st_size - 4, 0))
            if not content.read().rstrip().endswith(b"\n}"):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def find_input_files(path: Path) -> list[Path]:
    """Return `path` if it is a file; else the timelines under it, or its media if there are none.

    Hidden files and earlier outputs are skipped. Raises `InputError` if nothing remains.
    """
    if not path.is_dir() or path.suffix.lower() in _CONTENT_NAME_BY_SUFFIX:
        return [path]
    candidates = [
        file
        for file in sorted(path.rglob("*"))
        if ".annotated." not in file.name
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not any(
            parent.suffix.lower() in (*_CONTENT_NAME_BY_SUFFIX, ".media")
            for parent in file.relative_to(path).parents
        )
    ]
    timelines = [
        file
        for file in candidates
        if file.suffix.lower() in TIMELINE_SUFFIXES and not _is_non_timeline_xml(file)
    ]
    if not (
        inputs := timelines
        or [file for file in candidates if file.suffix.lower() in MEDIA_SUFFIXES]
    ):
        raise InputError(f"{path} holds no timeline and no media.")
    return inputs


def _is_non_timeline_xml(path: Path) -> bool:
    """Detect sidecar XML, which cameras write beside each take."""
    if path.suffix.lower() != ".xml" or not path.is_file():
        return False
    with path.open("rb") as content:
        header = content.read(_XML_HEADER_LENGTH).replace(b"\0", b"")
    return b"xmeml" not in header and b"<fcpxml" not in header


def get_base_directory(path: Path) -> Path:
    """Return the base directory of the relative URLs in the timeline file `path`."""
    return path if path.suffix.lower() == ".otiod" else path.parent


def unpack_media(bundle: Path, output_directory: Path) -> None:
    """Extract the media of the .otioz `bundle` into `output_directory`/media.

    Only base names are used, which prevents path traversal. Raises `InputError` if the bundle
    expands too much, and `OutputError` if extraction fails.
    """
    try:
        with zipfile.ZipFile(bundle) as archive:
            members = [
                member
                for member in archive.infolist()
                if member.filename.startswith("media/") and not member.is_dir()
            ]
            max_bytes = _MAX_BUNDLE_EXPANSION_RATIO * bundle.stat().st_size + 2**26
            if sum(member.file_size for member in members) > max_bytes:
                raise InputError(
                    f"{bundle} would unpack to over {_MAX_BUNDLE_EXPANSION_RATIO} times its size, "
                    "which no media does. Export it again."
                )
            for member in members:
                name = member.filename.replace("\\", "/").rsplit("/", 1)[1].replace(":", "_")
                if not name.strip(". "):
                    continue
                with (
                    write_atomically(output_directory / "media" / name) as temporary_path,
                    archive.open(member) as packed,
                    temporary_path.open("wb") as unpacked,
                ):
                    shutil.copyfileobj(packed, unpacked)
    except (OSError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise OutputError(f"Cannot unpack {bundle}: {error}.") from error


def _get_content_path(path: Path) -> Path:
    return path / _CONTENT_NAME_BY_SUFFIX.get(path.suffix.lower(), "")


def _read_by_suffix(path: Path, suffix: str, linker: Linker, rate: float | None) -> TimelineRoot:
    if suffix == ".aaf":
        return read_aaf(path)
    if suffix == ".otioz":
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(_BUNDLE_CONTENT_NAME).file_size > MAX_TIMELINE_BYTES:
                raise ValueError(f"its timeline is larger than {MAX_TIMELINE_BYTES >> 20} MB")
            return _parse_otio_json(archive.read(_BUNDLE_CONTENT_NAME).decode())
    text = read_text(_get_content_path(path), MAX_TIMELINE_BYTES)
    if suffix == ".edl":
        return read_edl(text, rate, linker)
    if suffix == ".fcpxmld":
        return read_fcpxml(resolve_bundle_urls(text, path.name))
    if suffix == ".fcpxml" or (suffix == ".xml" and "<fcpxml" in text[:_XML_HEADER_LENGTH]):
        return read_fcpxml(text)
    if suffix == ".xml":
        return read_xml(text)
    return _parse_otio_json(text)


def _parse_otio_json(text: str) -> TimelineRoot:
    try:
        json.loads(text)  # OTIO's own parser overflows the stack where this one raises
    except RecursionError as error:
        raise ValueError(f"it nests more than {MAX_NESTING_DEPTH} deep") from error
    except ValueError:
        pass  # OTIO also accepts Inf, and has clearer error messages
    return otio.core.deserialize_json_from_string(text)

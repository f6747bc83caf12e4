"""Resolving a clip's media reference to a file, for `annotate` and OTIO's media linker."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import opentimelineio as otio

from otio_vfa.core.errors import ArgumentError, NoEvidenceError, OfflineError, OtioVfaError
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.core.timecode import SECONDS_PER_DAY, Timebase
from otio_vfa.media.container import MediaInfo, probe_media
from otio_vfa.timeline.flatten import MAX_FRAME_RATE_FPS
from otio_vfa.timeline.options import MEDIA_OPTIONS
from otio_vfa.timeline.urls import is_absolute, is_remote, parse_media_url
from otio_vfa.timeline.values import get_available_range, get_metadata_value, to_exact_seconds

MEDIA_SUFFIXES = (
    *(".mov", ".mp4", ".m4v", ".mxf", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts"),
    *(".ts", ".wmv", ".dv", ".wav", ".bwf", ".aif", ".aiff", ".flac", ".mp3", ".m4a", ".aac"),
    *(".ogg", ".opus", ".mka", ".caf", ".ac3"),
)
UNKNOWN_BASE_DIRECTORY = Path(
    os.devnull
)  # for a timeline whose directory is unknown: it contains no files
_PLACEHOLDER_REELS = ("", "ax", "bl", "aux")
_MAX_REEL_NAME_LENGTH = 8  # an EDL truncates longer names


class Linker:
    """Finds media files, and caches their probe results and directory listings."""

    def __init__(
        self, base: Path, search: Sequence[Path] = (), path_map: Sequence[str] = ()
    ) -> None:
        """Resolve relative paths against `base`, and look for moved files under `search`.

        `path_map` has entries of the form FROM=TO. Raises `ArgumentError` if a `search` directory
        does not exist.
        """
        self._create_caches()
        self._base_directory = base.absolute()
        self._search_directories = [Path(directory).absolute() for directory in search]
        if missing := [
            directory for directory in self._search_directories if not directory.is_dir()
        ]:
            raise ArgumentError(f"The search directory {missing[0]} does not exist.")
        pairs = (entry.split("=", 1) for entry in path_map)
        self._path_mappings = [
            (parse_media_url(prefix).rstrip("/") + "/", Path(replacement))
            for prefix, replacement in pairs
        ]

    def __getstate__(self) -> tuple[object, ...]:
        """A pickled linker has no caches, since its files may change before it is used."""
        return self._base_directory, self._search_directories, self._path_mappings

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._base_directory, self._search_directories, self._path_mappings = state
        self._create_caches()

    def _create_caches(self) -> None:
        self.probe, self._index_media_by_stem = cache(probe_media), cache(_index_media_by_stem)
        self._list_images = cache(_list_images)

    def __call__(self, clip: otio.schema.Clip) -> Path:
        """Return the media file of `clip`, or the first file of its image sequence.

        Raises `OfflineError` if no file matches, and `NoEvidenceError` if several do or the clip
        has no local media.
        """
        if isinstance(clip.media_reference, otio.schema.GeneratorReference):
            raise NoEvidenceError(
                "The clip is a title or other generator, with no media to analyse."
            )
        if clip.media_reference is None:
            raise NoEvidenceError("The clip has no media reference. Relink it.")
        url = get_media_url(clip.media_reference)
        stated_path = parse_media_url(url)
        if existing_path := self.find_referenced_file(clip.media_reference):
            return existing_path
        for candidates, needs_timecode in self._iter_candidates(
            clip, PurePosixPath(stated_path).name
        ):
            if compatible_paths := [
                path for path in candidates if self._is_compatible(clip, path, needs_timecode)
            ]:
                return _select_candidate(compatible_paths, stated_path, clip.name)
        if is_remote(url):
            raise NoEvidenceError(
                f"The media is on the network ({url}). Download it and use --search."
            )
        if (
            self._base_directory == UNKNOWN_BASE_DIRECTORY.absolute()
            and stated_path
            and not is_absolute(stated_path)
        ):
            raise OfflineError(
                f"The path {stated_path} is relative, and the timeline's folder is unknown. "
                "Give it as otio_vfa_base to a hook, or as base to the linker."
            )
        raise OfflineError(
            f"The media is offline: {stated_path or 'the clip names no file'}. "
            "Say where it is with --search FOLDER or --path-map FROM=TO."
        )

    def find_file(self, clip: otio.schema.Clip) -> Path | None:
        """Return the clip's file, or None if there is not exactly one."""
        try:
            return self(clip)
        except OtioVfaError:
            return None

    def find_info(self, clip: otio.schema.Clip) -> MediaInfo | None:
        """Return the properties of the clip's file, or None if it is offline or unreadable."""
        try:
            return self.probe(self(clip))
        except OtioVfaError:
            return None

    def find_referenced_file(self, reference: otio.core.MediaReference) -> Path | None:
        """Return the existing file at the URL of `reference`, after path mapping, or None."""
        return self.find_stated_path(get_media_url(reference))

    def find_stated_path(self, url: object) -> Path | None:
        """Return the existing file at `url`, which may be any value from a timeline's metadata."""
        if not isinstance(url, str):
            return None
        return next(
            filter(os.path.isfile, self._iter_stated_paths(url, parse_media_url(url))), None
        )

    def list_images(self, clip: otio.schema.Clip, first_image: Path) -> list[Path]:
        """Return the files of the clip's image sequence, or none if its media is one file."""
        reference = clip.media_reference
        if not isinstance(reference, otio.schema.ImageSequenceReference):
            return []
        return self._list_images(first_image.parent, reference.name_prefix, reference.name_suffix)

    def find_media_by_stem(self, stem: str, directory: Path) -> list[Path]:
        """Return the media files in `directory` whose stem is `stem`, ignoring case."""
        return self._index_media_by_stem(directory).get(_normalize_name(stem), [])

    def _iter_stated_paths(self, url: str, stated_path: str) -> Iterator[Path]:
        for prefix, replacement in self._path_mappings:
            if stated_path.casefold().startswith(prefix.casefold()):
                yield replacement.absolute() / stated_path[len(prefix) :]
        # On Windows, even a stat of a network share connects to it, so shares need a path map.
        if (
            stated_path
            and not is_remote(url)
            and not (os.name == "nt" and stated_path.startswith("//"))
        ):
            yield self._base_directory / stated_path

    def _iter_candidates(
        self, clip: otio.schema.Clip, name: str
    ) -> Iterator[tuple[list[Path], bool]]:
        """Yield candidate files and whether their timecode must match, most reliable rule first."""
        comments = get_metadata_value(clip.metadata, "cmx_3600", "comments") or ()
        sources = [re.sub(r"^SOURCE FILE:\s*", "", str(comment)) for comment in comments]
        names = [name] if name else [clip.name, *sources]
        for key in [*names, *(PurePosixPath(file_name).stem for file_name in names)]:
            yield self._file_index.get(_normalize_name(key), []), False
        if (
            reel := _normalize_name(
                str(get_metadata_value(clip.metadata, "cmx_3600", "reel") or "")
            )
        ) not in _PLACEHOLDER_REELS:
            yield self._file_index.get(reel, []), False
            if len(reel) >= _MAX_REEL_NAME_LENGTH or reel not in self._file_index:
                files = {
                    path
                    for key, paths in self._file_index.items()
                    if key.startswith(reel)
                    for path in paths
                }
                yield sorted(files), True

    @cached_property
    def _file_index(self) -> dict[str, list[Path]]:
        """Files in the base directory and under the search directories, by name and media stem."""
        sibling_paths = [
            self._base_directory / name
            for _, _, names in [next(os.walk(self._base_directory), ("", [], []))]
            for name in names
        ]
        search_paths = (
            Path(directory, file_name)
            for root in self._search_directories
            for directory, _, names in os.walk(root)
            for file_name in names
        )
        index = defaultdict(list)
        for path in sorted({*sibling_paths, *search_paths}):
            index[_normalize_name(path.name)].append(path)
            if path.suffix.lower() in MEDIA_SUFFIXES:
                index[_normalize_name(path.stem)].append(path)
        return dict(index)

    def _is_compatible(self, clip: otio.schema.Clip, path: Path, needs_timecode: bool) -> bool:
        """Cameras reuse file names, so reject a file whose timecode range excludes the clip's."""
        if isinstance(clip.media_reference, otio.schema.ImageSequenceReference):
            return True
        try:
            info = self.probe(path)
        except OtioVfaError:
            return False
        kind = getattr(clip.parent(), "kind", None)
        if (kind == "Video" and not info.frame_rate) or (
            kind == "Audio" and not any(info.channel_counts)
        ):
            return False
        available = get_available_range(clip)
        source_range = clip.source_range or available
        media_start = get_timecode_start(info, get_timecode_rate(clip))
        if (
            source_range is None
            or not media_start
            or (available is not None and not available.start_time.value)
        ):
            return not needs_timecode
        clip_start = to_exact_seconds(source_range.start_time)
        tolerance = (
            MEDIA_OPTIONS.timecode_tolerance_seconds
            + max(media_start, clip_start) * MEDIA_OPTIONS.timecode_rate_tolerance
        )
        # The remainder allows for a file that records through midnight.
        offset = clip_start - media_start
        return (offset + tolerance) % SECONDS_PER_DAY <= (info.duration or 0) + 2 * tolerance


def get_timecode_start(info: MediaInfo, rate: Fraction | None = None) -> Fraction:
    """Return the seconds from 00:00:00:00 to the start of a file, or 0 if it has no timecode.

    A file with no video states no frame rate, so its timecode is read at `rate`, or else ignored.
    """
    rate = info.frame_rate or (None if info.time_reference else rate)
    if info.timecode and rate:
        return (Timebase(rate).parse_timecode(info.timecode) or 0) / rate
    return info.time_reference


def get_timecode_rate(clip: otio.schema.Clip) -> Fraction | None:
    """Return the frame rate in which `clip` counts its media, or None if it counts samples."""
    time_range = get_available_range(clip) or clip.source_range
    rate = time_range.start_time.rate if time_range else 0
    return snap_frame_rate(rate) if 1 < rate <= MAX_FRAME_RATE_FPS else None


def relink_reference(reference: otio.core.MediaReference, path: Path) -> otio.core.MediaReference:
    """Return a copy of `reference` that targets `path`, not a URL, as Resolve and Kdenlive need."""
    if isinstance(reference, otio.schema.ImageSequenceReference):
        copy = reference.clone()
        copy.target_url_base = f"{path.parent}{os.sep}"
        return copy
    copy = otio.schema.ExternalReference(str(path), reference.available_range, reference.metadata)
    copy.name, copy.available_image_bounds = reference.name, reference.available_image_bounds
    return copy


def get_media_url(reference: otio.core.MediaReference) -> str:
    """Return the URL of the file or first image of `reference`, or "" if it has none."""
    if isinstance(reference, otio.schema.ImageSequenceReference):
        directory = reference.target_url_base.rstrip("/\\")
        frame_number = f"{reference.start_frame:0{reference.frame_zero_padding}}"
        name = f"{reference.name_prefix}{frame_number}{reference.name_suffix}"
        return f"{directory}/{name}" if directory else name
    offline_url = get_metadata_value(reference.metadata, "Resolve_OTIO", "Media Url") or ""
    return getattr(reference, "target_url", "") or str(offline_url)


def _index_media_by_stem(directory: Path) -> dict[str, list[Path]]:
    """The result is empty if `directory` cannot be listed."""
    paths_by_stem = defaultdict(list)
    for name in next(os.walk(directory), ("", [], []))[2]:
        if (path := directory / name).suffix.lower() in MEDIA_SUFFIXES:
            paths_by_stem[_normalize_name(path.stem)].append(path)
    return paths_by_stem


def _list_images(directory: Path, prefix: str, suffix: str) -> list[Path]:
    pattern = re.compile(rf"{re.escape(prefix)}-?\d+{re.escape(suffix)}")
    names = next(os.walk(directory), ("", [], []))[2]
    return [directory / name for name in sorted(names) if pattern.fullmatch(name)]


def _normalize_name(name: str) -> str:
    """macOS stores accents decomposed, and editors change letter case."""
    return unicodedata.normalize("NFC", name).casefold()


def _select_candidate(candidates: list[Path], stated_path: str, clip_name: str) -> Path:
    """Return the only candidate whose parent directory names best match those of `stated_path`."""
    if len(candidates) == 1:
        return candidates[0]
    directory_names = [
        _normalize_name(part) for part in PurePosixPath(stated_path).parent.parts[::-1]
    ]

    def count_matching_parents(path: Path) -> int:
        pairs = zip(directory_names, map(_normalize_name, path.parent.parts[::-1]), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    best_paths = [
        path
        for path in candidates
        if count_matching_parents(path) == max(map(count_matching_parents, candidates))
    ]
    if len({path.resolve() for path in best_paths}) > 1:
        raise NoEvidenceError(
            f"{len(best_paths)} files could be the media of '{clip_name}', "
            f"such as {best_paths[0]} and {best_paths[1]}. Narrow --search, or use --path-map."
        )
    return best_paths[0]

"""The files that a timeline refers to: media, proxies, transcripts and what it was made from."""

import os
from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence
from contextlib import suppress
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.schema import MetadataKey
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.proxies import find_proxy_candidates
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value
from otio_vfa.transcripts.readers import find_sidecar_transcript

_INPUTS = MetadataKey.INPUTS.value


def protect_references(flat_timelines: Iterable[FlatTimeline], linker: Linker) -> None:
    """Register every file that `flat_timelines` refer to as an input of the current operation."""
    for flat_timeline in flat_timelines:
        protect_inputs(find_media_files(flat_timeline, linker))
        protect_inputs(map(linker.find_stated_path, _get_recorded_paths(flat_timeline)))


def find_media_files(flat_timeline: FlatTimeline, linker: Linker) -> set[Path]:
    """Return the media of all clips, disabled ones included, with its proxies and transcripts."""
    media, related = set[Path](), set[Path]()
    for clip in list_all_clips(flat_timeline):
        analysed_path = linker.find_stated_path(
            get_metadata_value(clip.metadata, METADATA_KEY, "analysed", "path")
        )
        for path in filter(None, {linker.find_file(clip), analysed_path}):
            media.add(path)
            related.update(find_proxy_candidates(clip, path, linker))
            related.update(linker.list_images(clip, path))
        related.update(filter(None, map(linker.find_referenced_file, _list_references(clip))))
    for path in media:
        with suppress(OSError, OtioVfaError):  # a readable file's directory may not be listable
            related.update(filter(None, [find_sidecar_transcript(path)]))
    return media | related


def record_inputs(
    flat_timeline: FlatTimeline, paths: Iterable[Path], output_directory: Path
) -> None:
    """Store `paths` as the inputs of `flat_timeline`, so that later commands protect them.

    A path under `output_directory` is also stored relative to it, to survive a move of the project.
    """
    inputs = _get_list(flat_timeline.root_item.metadata, METADATA_KEY, _INPUTS)
    directory = output_directory.resolve()
    for path in map(Path.resolve, paths):
        inputs.append(str(path))
        if path.is_relative_to(directory):
            inputs.append(path.relative_to(directory).as_posix())
    if inputs and isinstance(
        fields := flat_timeline.root_item.metadata.setdefault(METADATA_KEY, {}), MutableMapping
    ):
        fields[_INPUTS] = sorted({format_path(path) for path in inputs if isinstance(path, str)})


def list_source_paths(flat_timeline: FlatTimeline, source: Path | None) -> tuple[Path, ...]:
    """Return `source`, which is the file of `flat_timeline`, and the inputs that it was made from."""
    inputs = _get_list(flat_timeline.root_item.metadata, METADATA_KEY, _INPUTS)
    paths = (Path(path) for path in inputs if isinstance(path, str))
    return (*filter(None, [source]), *filter(Path.is_absolute, paths))


def format_path(path: str | Path) -> str:
    """Return `path` as valid Unicode, which OTIO requires of metadata."""
    return os.fsencode(path).decode(errors="replace")


def _get_recorded_paths(flat_timeline: FlatTimeline) -> set[str]:
    paths = _get_list(flat_timeline.root_item.metadata, METADATA_KEY, _INPUTS)
    for timeline_clip in flat_timeline.clips:
        audio = _get_list(timeline_clip.clip.metadata, METADATA_KEY, "analysed", "audio")
        paths += [get_metadata_value(source, "path") for source in audio]
    return {path for path in paths if isinstance(path, str)}


def _get_list(metadata: object, *keys: str) -> list:
    value = get_metadata_value(metadata, *keys)
    return list(value) if isinstance(value, MutableSequence) else []


def list_all_clips(flat_timeline: FlatTimeline) -> list[otio.schema.Clip]:
    """Return `flat_timeline`'s clips, with the inactive angles and the unused tracks of its nests."""
    if isinstance(flat_timeline.root_item, otio.core.Composition):
        return list(flat_timeline.root_item.find_clips())
    return [timeline_clip.clip for timeline_clip in flat_timeline.clips]


def _list_references(clip: otio.schema.Clip) -> Iterator[otio.core.MediaReference]:
    return filter(None, clip.media_references().values())

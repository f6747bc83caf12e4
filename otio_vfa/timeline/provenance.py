"""Which media and range a clip's result was computed from, and how the timeline differs now."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import numpy as np
import opentimelineio as otio

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.fingerprint import compute_fingerprint, compute_sequence_fingerprint
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.schema import MetadataKey, ProvenanceKey
from otio_vfa.core.serialization import deserialize, serialize, to_json_value
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.references import format_path
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value

_TOLERANCE_SECONDS = 0.004  # under one frame at the highest supported rate
_MIN_CACHED_FILE_BYTES = 2**24


class Change(Enum):
    """How a clip differs from what was analysed. Each value is a message template."""

    MEDIA = "The media of '{}' has changed since it was analysed."
    AUDIO = "The audio under '{}' has been replaced, moved, added or removed since it was analysed."
    EXTENDED = "'{}' has been extended beyond the range that was analysed."
    ADDED = "'{}' was added after the timeline was analysed."


@dataclass(frozen=True)
class _AudioSource:
    """An audio clip under a video clip. `start` and `end` are in the video's source time."""

    start: Annotated[float, ProvenanceKey.START]
    end: Annotated[float, ProvenanceKey.END]
    source_start: Annotated[
        float, ProvenanceKey.SOURCE_START
    ]  # the audio clip's own source time at `start`
    source_end: Annotated[float, ProvenanceKey.SOURCE_END]
    path: Annotated[str | None, ProvenanceKey.PATH]
    fingerprint: Annotated[
        str | None, ProvenanceKey.FINGERPRINT
    ]  # None if the file could not be read

    def get_source_time(self, time: float) -> float:
        speed = (self.source_end - self.source_start) / (self.end - self.start)
        return self.source_start + speed * (time - self.start)


@dataclass(frozen=True)
class _Record:
    start: Annotated[float, ProvenanceKey.START]
    end: Annotated[float, ProvenanceKey.END]
    path: Annotated[str | None, ProvenanceKey.PATH]
    fingerprint: Annotated[str | None, ProvenanceKey.FINGERPRINT]
    audio: Annotated[list[_AudioSource], ProvenanceKey.AUDIO]


def has_provenance(clip: otio.schema.Clip) -> bool:
    return get_metadata_value(clip.metadata, METADATA_KEY, MetadataKey.PROVENANCE) is not None


class Provenance:
    """Describes the clips of one timeline, with the files that `linker` finds for them."""

    def __init__(self, flat: FlatTimeline, linker: Linker, uses_cache: bool = True) -> None:
        """Fingerprints are taken here, so construct this before the analysis reads the media."""
        self._linker, self._uses_cache = linker, uses_cache
        self._fingerprints: dict[Path, str | None] = {}
        self._files: dict[int, tuple[str | None, str | None]] = {}
        tracks = defaultdict(list)
        for timeline_clip in (
            timeline_clip for timeline_clip in flat.clips if not timeline_clip.skip_reason
        ):
            path = linker.find_file(timeline_clip.clip)
            fingerprint = self._get_fingerprint(path, timeline_clip.clip)
            self._files[id(timeline_clip.clip)] = (format_path(path) if path else None), fingerprint
            if not timeline_clip.is_video:
                tracks[timeline_clip.track_path].append(
                    (timeline_clip.time_map.span, timeline_clip)
                )
        self._audio_tracks = [IntervalIndex(entries) for entries in tracks.values()]

    def store(self, timeline_clip: TimelineClip, time_map: TimeMap) -> None:
        """Record what the result on `placed` was computed from. `time` maps onto its file."""
        record = serialize(self._describe(timeline_clip, time_map))
        timeline_clip.clip.metadata[METADATA_KEY][MetadataKey.PROVENANCE] = to_json_value(record)

    def find_change(self, timeline_clip: TimelineClip, time_map: TimeMap) -> Change | None:
        """Compare `placed` with its record. A file that cannot be found counts as unchanged."""
        if not (stored := _read_record(timeline_clip.clip)):
            return None
        current = self._describe(timeline_clip, time_map)
        if not self._is_same_file(stored, current, timeline_clip.clip):
            return Change.MEDIA
        start, end = max(stored.start, current.start), min(stored.end, current.end)
        if not self._is_same_audio(stored.audio, current.audio, start, end):
            return Change.AUDIO
        extension = max(stored.start - current.start, current.end - stored.end)
        return Change.EXTENDED if extension > _TOLERANCE_SECONDS else None

    def _describe(self, timeline_clip: TimelineClip, time_map: TimeMap) -> _Record:
        audio = [
            _AudioSource(
                *_map_span(span, time_map),
                *_map_span(span, clip.time_map),
                *self._files[id(clip.clip)],
            )
            for track in (self._audio_tracks if timeline_clip.is_video else ())
            for span, clip in track.clip_entries(time_map.span)
        ]
        return _Record(
            *_map_span(time_map.span, time_map), *self._files[id(timeline_clip.clip)], audio
        )

    def _is_same_audio(
        self, stored: list[_AudioSource], current: list[_AudioSource], start: float, end: float
    ) -> bool:
        """Coverage is compared, not clips, so a razor cut or a change of track is no change."""
        covered: dict[int, list[Interval[Fraction]]] = defaultdict(list)
        for old, new, overlap_start, overlap_end in _find_overlaps(stored, current):
            shifts = (
                old.get_source_time(boundary) - new.get_source_time(boundary)
                for boundary in (overlap_start, overlap_end)
            )
            if max(map(abs, shifts)) <= _TOLERANCE_SECONDS and self._is_same_file(old, new):
                covered[id(old)].append(Interval.from_seconds(overlap_start, overlap_end))
                covered[id(new)].append(Interval.from_seconds(overlap_start, overlap_end))
        compared = Interval.from_seconds(start, end)
        return not any(
            gap.duration > _TOLERANCE_SECONDS
            for source in (*stored, *current)
            for gap in (Interval.from_seconds(source.start, source.end) & compared).subtract(
                covered[id(source)]
            )
        )

    def _is_same_file(
        self,
        stored: _Record | _AudioSource,
        current: _Record | _AudioSource,
        clip: otio.schema.Clip | None = None,
    ) -> bool:
        # Media that only `--search` found is looked for at the path where it was analysed.
        fingerprint = current.fingerprint or self._get_fingerprint(
            self._linker.find_stated_path(stored.path), clip
        )
        return fingerprint in (None, stored.fingerprint)

    def _get_fingerprint(self, path: Path | None, clip: otio.schema.Clip | None) -> str | None:
        if path and path not in self._fingerprints:
            self._fingerprints[path] = None
            images = self._linker.list_images(clip, path) if clip else []
            with suppress(OSError):
                self._fingerprints[path] = (
                    compute_sequence_fingerprint(images) if images else self._hash_file(path)
                )
        return self._fingerprints[path] if path else None

    def _hash_file(self, path: Path) -> str:
        """A programme's WAV files take longer to hash than its timeline takes to export."""
        if not self._uses_cache or path.stat().st_size < _MIN_CACHED_FILE_BYTES:
            return compute_fingerprint(path)
        from otio_vfa.features import cache  # a tenth of the time of a small export

        entry = cache.get_or_compute(
            f"fingerprint {cache.compute_cache_fingerprint(path)}",
            lambda: {"fingerprint": np.array(compute_fingerprint(path))},
        )
        return str(entry["fingerprint"])


def _map_span(span: Interval[Fraction], time_map: TimeMap) -> tuple[float, float]:
    return float(time_map.to_source_time(span.start)), float(time_map.to_source_time(span.end))


def _find_overlaps(
    stored: Sequence[_AudioSource], current: Sequence[_AudioSource]
) -> Iterator[tuple[_AudioSource, _AudioSource, float, float]]:
    for old in stored:
        for new in (new for new in current if new.start < old.end and old.start < new.end):
            if (start := max(old.start, new.start)) < (end := min(old.end, new.end)):
                yield old, new, start, end


def _read_record(clip: otio.schema.Clip) -> _Record | None:
    """Return None for a result that has no record, or a damaged one."""
    with suppress(ValueError):
        text = otio.core.serialize_json_to_string(
            get_metadata_value(clip.metadata, METADATA_KEY, MetadataKey.PROVENANCE) or {}
        )
        return deserialize(json.loads(text), _Record)
    return None

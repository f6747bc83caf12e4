"""Multicam clips whose active angle is not recorded, so that sync cannot be judged on them.

Premiere exports a multicam clip exactly as it does a nest, so its content tells the two apart.
Where it does not, only the clips that would hide another track of the nest are withheld.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product

import opentimelineio as otio

from otio_vfa.core.edit_list import MAX_OVERRUN_SECONDS, MediaClip, TrackPath
from otio_vfa.core.errors import UnknownAngleError
from otio_vfa.core.interval import Interval, compute_extent, measure_set_overlap
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.timeline.flatten import TimelineClip, flatten_timeline
from otio_vfa.timeline.framing import find_covered_spans
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.multicam import is_multicam
from otio_vfa.timeline.options import MEDIA_OPTIONS
from otio_vfa.timeline.values import (
    get_available_range,
    get_metadata_value,
    iter_lineage,
    to_exact_seconds,
)

_VIDEO_MESSAGE = (
    "'{}' holds several camera angles, and the timeline does not record which one is shown, so "
    "sync is not judged there. Flatten the multicam clips in a copy of the sequence, and export it."
)
_AMBIGUOUS_MESSAGE = (
    "This clip is either a cutaway in the nest '{}' or an unused angle of a multicam clip, and the "
    "timeline does not record which, so sync is not judged there. In a copy of the sequence, "
    "flatten the multicam clip or replace the nest with its clips, and export it."
)
_AUDIO_MESSAGE = (
    "The timeline does not record which angle of '{}' is heard under this clip, so sync is not "
    "judged on it. Flatten the multicam clips in a copy of the sequence, and export it."
)


@dataclass(frozen=True)
class _Shot:
    """A clip that hides the lower tracks of a nest. Times are the nest's."""

    span: Interval[Fraction]
    uses_full_media: bool
    timecode_at_origin: Fraction | None  # the media's timecode at the nest's time 0, in seconds


def find_unknown_angles(
    clips: Sequence[TimelineClip], audio_clips: Sequence[MediaClip], linker: Linker
) -> dict[int, UnknownAngleError]:
    """Return an error, by index in `clips`, for each video clip whose sync would be a guess.

    Those are the angles of which only one is shown, and the video over `audio_clips` of which only
    one may be heard. The audio is not an error, because all angles record the same words.
    """
    video_indices = [
        index
        for index, clip in enumerate(clips)
        if clip.is_video and clip.is_enabled and clip.time_map.span.duration > 0
    ]
    results_by_content: dict[tuple, bool] = {}

    def has_angles(nest: otio.schema.Stack) -> bool:
        # Each cut of a multicam clip is exported with its own copy of all the angles.
        key = nest.name, *((clip.name, str(clip.source_range)) for clip in nest.find_clips())
        if key not in results_by_content:
            results_by_content[key] = is_multicam(nest) or _has_camera_tracks(nest, linker)
        return results_by_content[key]

    paths = {clip.index: clip.source.path for clip in audio_clips}
    entries_by_track = defaultdict(list)
    for index in video_indices:
        entries_by_track[clips[index].track_path].append((clips[index].time_map.span, index))
    video_tracks = list(map(IntervalIndex, entries_by_track.values()))
    errors: dict[int, UnknownAngleError] = {}
    for nest, indices in _find_layered_nests(clips, paths):
        # The channels of one file may be on several tracks.
        if len({paths[index] for index in indices}) > 1 and has_angles(nest):
            extent = compute_extent(clips[index].time_map.span.to_floats() for index in indices)
            covering = (
                index for track in video_tracks for _, index in track.find_overlapping(*extent)
            )
            errors |= dict.fromkeys(covering, UnknownAngleError(_AUDIO_MESSAGE.format(nest.name)))
    for nest, indices in _find_layered_nests(clips, video_indices):
        if has_angles(nest):
            errors |= dict.fromkeys(indices, UnknownAngleError(_VIDEO_MESSAGE.format(nest.name)))
        else:
            error = UnknownAngleError(_AMBIGUOUS_MESSAGE.format(nest.name))
            errors |= dict.fromkeys(_find_hiding_clips(clips, indices, linker), error)
    return errors


def _find_hiding_clips(
    clips: Sequence[TimelineClip], indices: list[int], linker: Linker
) -> Iterator[int]:
    """Yield those of `indices` whose footage hides the footage of another of them."""
    entries_by_track: dict[TrackPath, list[tuple[Interval[Fraction], int]]] = defaultdict(list)
    for index in indices:
        spans = find_covered_spans(clips[index], linker.find_info(clips[index].clip))
        entries_by_track[clips[index].track_path] += ((span, index) for span in spans)
    tracks = [IntervalIndex(entries) for _, entries in sorted(entries_by_track.items())]
    for lower, upper in combinations(tracks, 2):
        yield from (index for span, index in upper.entries if lower.clip_entries(span))


def _find_layered_nests(
    clips: Sequence[TimelineClip], indices: Iterable[int]
) -> Iterator[tuple[otio.schema.Stack, list[int]]]:
    """Yield each possible multicam clip in which several tracks play, with its clips' `indices`."""
    tracks_by_nest: dict[otio.schema.Stack, dict[otio.core.Item, list[int]]] = defaultdict(dict)
    for index in indices:
        for track in iter_lineage(clips[index].clip):
            nest = track.parent()
            if isinstance(nest, otio.schema.Stack) and _is_multicam_candidate(nest):
                tracks_by_nest[nest].setdefault(track, []).append(index)
    for nest, tracks in tracks_by_nest.items():
        if len(tracks) > 1:
            yield nest, [index for track_indices in tracks.values() for index in track_indices]


def _is_multicam_candidate(stack: otio.schema.Stack) -> bool:
    return stack.parent() is not None and (
        is_multicam(stack)
        or any(get_metadata_value(stack.metadata, key) for key in ("PremierePro_OTIO", "fcp_xml"))
    )


def _has_camera_tracks(nest: otio.schema.Stack, linker: Linker) -> bool:
    """Return whether one video track of `nest` hides another in a way that no edit would."""
    clips_by_track = [
        next(flatten_timeline(track)).clips
        for track in nest
        if getattr(track, "kind", None) == otio.schema.TrackKind.Video
    ]
    shots_by_track = [list(_iter_shots(clips, linker)) for clips in clips_by_track]
    return any(_is_angle_pair(*pair) for pair in combinations(filter(None, shots_by_track), 2))


def _iter_shots(clips: list[TimelineClip], linker: Linker) -> Iterator[_Shot]:
    for clip in clips:
        time_map, available = clip.time_map, get_available_range(clip.clip)
        media_start, media_duration = (
            (to_exact_seconds(available.start_time), to_exact_seconds(available.duration))
            if available
            else (Fraction(0), Fraction(0))
        )
        uses_full_media = abs(time_map.span.duration - media_duration) < MAX_OVERRUN_SECONDS
        timecode = time_map.to_source_time(0) if media_start else None
        for span in find_covered_spans(clip, linker.find_info(clip.clip)):
            yield _Shot(span, uses_full_media, timecode)


def _is_angle_pair(lower: list[_Shot], upper: list[_Shot]) -> bool:
    """A cutaway is trimmed, has another timecode, and leaves much of the lower track visible."""
    overlap = measure_set_overlap(
        (shot.span.to_floats() for shot in lower), (shot.span.to_floats() for shot in upper)
    )
    duration = max(sum(shot.span.duration for shot in shots) for shots in (lower, upper))
    return overlap >= MEDIA_OPTIONS.min_angle_overlap_fraction * duration or any(
        first.span.overlaps(second.span) and _is_synchronized_pair(first, second)
        for first, second in product(lower, upper)
    )


def _is_synchronized_pair(first: _Shot, second: _Shot) -> bool:
    if first.uses_full_media and second.uses_full_media:
        return True
    return (
        first.timecode_at_origin is not None
        and second.timecode_at_origin is not None
        and abs(first.timecode_at_origin - second.timecode_at_origin)
        < MEDIA_OPTIONS.timecode_tolerance_seconds
    )

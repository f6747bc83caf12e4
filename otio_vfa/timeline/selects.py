"""Assembly of hits into a timeline of selects, with every track that plays during each."""

import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import opentimelineio as otio

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.core.interval import Interval
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.schema import MetadataKey, ProvenanceKey, ResultKey
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.timeline.flatten import TimelineClip, to_rational_time
from otio_vfa.timeline.hits import Hit
from otio_vfa.timeline.linker import Linker, relink_reference
from otio_vfa.timeline.metadata import is_generated_marker, read_result, write_result
from otio_vfa.timeline.values import METADATA_KEY

# A select keeps the results this far beyond its ends, so that an editor can extend it. A copy of
# all the results of a long interview in each of its selects would take gigabytes.
RESULT_MARGIN_SECONDS = 10

log = logging.getLogger(__name__)


def add_handles(hit: Hit, handles: float) -> Interval[Fraction]:
    """Return the whole frames that cover `hit` and `handles` seconds on each side."""
    rate = hit.flat.timebase.rate
    start_frame = max(math.floor((hit.start - handles) * rate), 0)
    return Interval(start_frame / rate, math.ceil((hit.end + handles) * rate) / rate)


def cut_in_pauses(hit: Hit, handles: float) -> Interval[Fraction]:
    """Return the whole frames of `hit`, with up to `handles` seconds of the pause on each side.

    A handle stops at the middle of its pause, and at a shot change, which would leave a flash frame.
    """
    rate, (before, after) = hit.flat.timebase.rate, hit.pauses
    earlier_cuts = (cut for cut in hit.cuts if cut <= hit.start)
    later_cuts = (cut for cut in hit.cuts if cut >= hit.end)
    start = max(hit.start - handles, (before.start + before.end) / 2, 0, *earlier_cuts)
    end = min(hit.end + handles, (after.start + after.end) / 2, *later_cuts)
    start_frame, end_frame = (
        _round_into_pause(start, before, rate),
        _round_into_pause(end, after, rate),
    )
    return Interval(start_frame / rate, max(end_frame, start_frame + 1) / rate)


def _round_into_pause(time: float, pause: Interval[float], rate: Fraction) -> int:
    """Return the frame boundary next to `time` that is least outside `pause`, or else nearest."""

    def measure_errors(frame: int) -> tuple[float, float]:
        seconds = float(frame / rate)
        return round(max(pause.start - seconds, seconds - pause.end, 0), 6), abs(seconds - time)

    return min(math.floor(time * rate), math.ceil(time * rate), key=measure_errors)


def build_selects(
    name: str, selects: Sequence[tuple[Hit, Interval[Fraction]]]
) -> otio.schema.Timeline:
    """Return a timeline of `selects` end to end. Each is a hit and its span on its own timeline."""
    timebase = selects[0][0].flat.timebase
    rate = timebase.rate
    start_frame = timebase.parse_timecode("01:00:00:00") or 0
    timeline = otio.schema.Timeline(
        name, global_start_time=to_rational_time(start_frame / rate, rate)
    )
    tracks: dict[tuple[bool, TrackPath], tuple[otio.schema.Track, Fraction]] = {}
    templates: dict[int, _ClipTemplate] = {}
    position = Fraction(0)
    for hit, span in selects:
        next_position = position
        for timeline_clip in _list_played_clips(hit, span):
            # Rounding matters only where the hit's timeline has another frame rate than the first.
            visible_span = timeline_clip.time_map.span & span
            start, end = (
                position + (time - span.start)
                if hit.flat.timebase.rate == rate
                else position + timebase.round_to_frame(time - span.start) / rate
                for time in visible_span
            )
            key = not timeline_clip.is_video, timeline_clip.track_path
            kind = "Video" if timeline_clip.is_video else "Audio"
            track, track_end = tracks.get(key) or (
                otio.schema.Track(timeline_clip.track_name, kind=kind),
                Fraction(0),
            )
            if start > track_end:
                track.append(otio.schema.Gap(duration=to_rational_time(start - track_end, rate)))
            if id(timeline_clip) not in templates:
                templates[id(timeline_clip)] = _ClipTemplate(timeline_clip, hit.linker)
            if end > start:
                source_span = Interval(visible_span.start, visible_span.start + end - start)
                track.append(templates[id(timeline_clip)].build_clip(source_span, rate))
            tracks[key], next_position = (track, end), max(next_position, end)
        position = next_position
    timeline.tracks.extend(tracks[key][0] for key in sorted(tracks))
    return timeline


def _list_played_clips(hit: Hit, span: Interval[Fraction]) -> list[TimelineClip]:
    clips = []
    for timeline_clip in hit.flat.clips:
        time_span = timeline_clip.time_map.span
        if not (time_span.overlaps(span) and timeline_clip.is_enabled and time_span.duration):
            continue
        if timeline_clip.skip_reason and not _is_freeze_frame(timeline_clip.clip):
            log.warning(
                "'%s' is left out of the select from %s, because it cannot be trimmed. %s",
                timeline_clip.clip.name,
                hit.format_time(hit.start),
                timeline_clip.skip_reason,
            )
        else:
            clips.append(timeline_clip)
    return clips


def _is_freeze_frame(clip: otio.schema.Clip) -> bool:
    return any(getattr(effect, "time_scalar", 1) == 0 and effect.enabled for effect in clip.effects)


class _ClipTemplate:
    """A clip without its results and generated markers, which is cheap to copy."""

    def __init__(self, timeline_clip: TimelineClip, linker: Linker) -> None:
        self._timeline_clip, self._stored = timeline_clip, read_result(timeline_clip)
        self._clip = clip = timeline_clip.clip.clone()
        if self._stored:
            for key in (ResultKey.UNTIMED, ResultKey.UNSCRIPTED, ResultKey.FALLBACK_LINES):
                clip.metadata[METADATA_KEY].pop(key, None)
            write_result(replace(timeline_clip, clip=clip), ClipResult("ok"), None)
        markers = [marker for marker in clip.markers if not is_generated_marker(marker)]
        clip.markers.clear()
        clip.markers.extend(markers)
        if not _is_freeze_frame(clip):
            # The speed of any nest around the clip becomes the clip's own.
            speed = timeline_clip.time_map.speed
            effects = [
                effect for effect in clip.effects if not isinstance(effect, otio.schema.TimeEffect)
            ]
            clip.effects.clear()
            clip.effects.extend(effects)
            clip.effects.extend(
                [otio.schema.LinearTimeWarp(time_scalar=float(speed))] * (speed != 1)
            )
        with suppress(NoEvidenceError):  # a relative URL would not work from another directory
            clip.media_reference = relink_reference(
                clip.media_reference, linker(timeline_clip.clip)
            )

    def build_clip(self, span: Interval[Fraction], rate: Fraction) -> otio.schema.Clip:
        """Return a copy that plays the timeline interval `span`."""
        clip, time_map = self._clip.clone(), self._timeline_clip.time_map
        source_start = (
            time_map.source_start if _is_freeze_frame(clip) else time_map.to_source_time(span.start)
        )
        clip.source_range = otio.opentime.TimeRange(
            to_rational_time(source_start, rate), to_rational_time(span.duration, rate)
        )
        if self._stored:
            result, result_map = self._stored
            start = float(result_map.to_source_time(span.start)) - RESULT_MARGIN_SECONDS
            end = float(result_map.to_source_time(span.end)) + RESULT_MARGIN_SECONDS
            trimmed_result = _trim_result(result, Interval(start, end))
            write_result(replace(self._timeline_clip, clip=clip), trimmed_result, None)
            with suppress(KeyError, TypeError):  # a longer extension is then reported as stale
                record = clip.metadata[METADATA_KEY][MetadataKey.PROVENANCE]
                record[ProvenanceKey.START] = max(record[ProvenanceKey.START], start)
                record[ProvenanceKey.END] = min(record[ProvenanceKey.END], end)
        return clip


def _trim_result(result: ClipResult, interval: Interval[float]) -> ClipResult:
    def select_lines[Line: (TimedLine, SyncLine)](lines: Iterable[Line]) -> tuple[Line, ...]:
        return tuple(
            line for line in lines if line.start < interval.end and line.end > interval.start
        )

    return replace(
        result,
        lines=select_lines(result.lines),
        spare=select_lines(result.spare),
        untimed=(),
        unscripted=tuple(span for span in result.unscripted if interval.overlaps(Interval(*span))),
        sync=tuple(replace(track, lines=select_lines(track.lines)) for track in result.sync),
    )

"""Division of whole tracks among the video clips that store them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from otio_vfa.core.edit_list import MediaClip
from otio_vfa.core.interval import measure_overlap
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync
from otio_vfa.sync.offset_notes import add_offset_metrics

_NO_REFERENCE = Reason(
    ReasonCode.NO_PHOVIS_REFERENCE,
    "The original sound gives PhoVis no reference for these phones on this face.",
)
_NO_SPEECH = Reason(ReasonCode.NO_SPEECH, "No speech is heard here.")


def split_tracks_by_clip(
    tracks: Iterable[TrackSync], visible: IntervalIndex[MediaClip], rate: Fraction
) -> dict[MediaClip, list[TrackSync]]:
    """Return each `visible` clip's part of `tracks`, in source time. `rate` is the frame rate.

    A fault or note goes to the first clip that it overlaps. Lines keep their IDs.
    """
    entries = defaultdict(list)
    for track in tracks:
        lines: dict[MediaClip | None, list[SyncLine]] = defaultdict(list)
        for line in track.lines:
            lines[visible.get_item_at((line.start + line.end) / 2)].append(line)
        faults, notes = (
            _group_by_first_clip(findings, visible) for findings in (track.faults, track.notes)
        )
        for video_clip in filter(None, {**lines, **faults, **notes}):
            start, end = float(video_clip.span.start), float(video_clip.span.end)
            offsets = (
                offset.clip_to(start, end)
                for offset in track.offsets
                if measure_overlap((offset.start, offset.end), (start, end))
            )
            entry = TrackSync(
                track=track.track,
                track_id=track.track_id,
                language=track.language,
                is_original=track.is_original,
                verdict=track.verdict,
                lines=tuple(lines[video_clip]),
                faults=tuple(faults[video_clip]),
                notes=tuple(notes[video_clip]),
                offsets=tuple(offsets),
                why_unchecked=track.reason if track.verdict == "unchecked" else None,
            )
            entries[video_clip].append(_to_source_time(_add_metrics(entry, rate), video_clip))
    return entries


def _group_by_first_clip(
    findings: Sequence[Finding], visible: IntervalIndex[MediaClip]
) -> dict[MediaClip | None, list[Finding]]:
    findings_by_clip: dict[MediaClip | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        for span, video_clip in visible.find_overlapping(finding.start, finding.end)[:1]:
            findings_by_clip[video_clip].append(
                replace(finding, start=max(finding.start, float(span.start)))
            )
    return findings_by_clip


def _add_metrics(entry: TrackSync, rate: Fraction) -> TrackSync:
    if entry.score is None:
        longest_line = max(entry.lines, key=lambda line: line.duration, default=None)
        return replace(entry, reason=longest_line.reason if longest_line else _NO_SPEECH)
    entry = add_offset_metrics(entry, rate)
    if entry.phovis_distance is not None:
        return entry
    if code := entry.reason_code:
        return replace(entry, reason=Reason(code, f"{entry.reason} {_NO_REFERENCE}"))
    return replace(entry, reason=_NO_REFERENCE)


def _to_source_time(entry: TrackSync, video_clip: MediaClip) -> TrackSync:
    origin, speed = float(video_clip.time_map.to_source_time(0)), float(video_clip.time_map.speed)
    return entry.map_times(lambda time: origin + speed * time)

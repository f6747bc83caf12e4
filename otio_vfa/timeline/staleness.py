"""Withdrawing stored verdicts and scores that no longer describe a timeline."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.results import ClipResult
from otio_vfa.core.schema import ResultKey
from otio_vfa.core.sync_results import Finding, SyncLine, TrackSync
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip
from otio_vfa.timeline.hits import Hit
from otio_vfa.timeline.linker import Linker, get_media_url
from otio_vfa.timeline.metadata import read_result, read_time_map, write_result
from otio_vfa.timeline.provenance import Change, Provenance, has_provenance
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value

_STALE = "stale"  # the kind of the note on a stale clip's tracks
_REMEDY = "Annotate the timeline again."
_MAX_LOGGED_CLIPS = 10

log = logging.getLogger(__name__)


def invalidate_stale_results(flat: FlatTimeline, linker: Linker, should_log: bool = True) -> bool:
    """Mark the stale results of `flat` in place, log a warning for each, and return if there are any.

    A verdict covers a whole track, so one stale clip makes every track that passed `unchecked`.
    """
    if not (changes := _find_changes(flat, linker)):
        return False
    reasons = _build_reasons(flat, changes)
    if should_log:
        _log_reasons(list(reasons.values()))
    results: dict[int, ClipResult] = {}
    for index, timeline_clip in _list_unique_clips(flat).items():
        if stored := read_result(timeline_clip):
            result, time_map = stored
            if index in changes:
                result = _mark_stale(result, time_map, changes[index], reasons[index])
            results[index] = result
    tracks = (track for result in results.values() for track in result.sync)
    faulty_tracks = {(track.track, track.track_id) for track in tracks if track.faults}
    first_reason = next(iter(reasons.values()))
    for index, result in results.items():
        sync = tuple(
            replace(track, verdict="unchecked", why_unchecked=first_reason)
            if track.verdict and (track.track, track.track_id) not in faulty_tracks
            else track
            for track in result.sync
        )
        if index in changes or sync != result.sync:
            write_result(flat.clips[index], replace(result, sync=sync), None)
    return True


def mark_stale_hits(hits: Sequence[Hit]) -> list[Hit]:
    """Return `hits` with `is_stale` set, and log warnings. Only the media that they play is read."""
    stale_hits: set[int] = set()
    for flat_id, first_hit in {id(hit.flat): hit for hit in hits}.items():
        flat_hits = [hit for hit in hits if id(hit.flat) == flat_id]
        intervals = merge_intervals(((hit.start, hit.end) for hit in flat_hits), 0)
        played = IntervalIndex((Interval.from_seconds(*item), None) for item in intervals)
        flat = _select_clips(first_hit.flat, played)
        changes = _find_changes(flat, first_hit.linker)
        _log_reasons(list(_build_reasons(flat, changes).values()))
        spans = [flat.clips[index].time_map.span.to_floats() for index in changes]
        stale_hits.update(
            id(hit)
            for hit in flat_hits
            if any(span.overlaps(Interval(hit.start, hit.end)) for span in spans)
        )
    return [replace(hit, is_stale=True) if id(hit) in stale_hits else hit for hit in hits]


def _select_clips(flat: FlatTimeline, played: IntervalIndex[None]) -> FlatTimeline:
    """Keep the clips that overlap `played`, and all the audio under the video among them."""
    clips = [clip for clip in flat.clips if played.clip_entries(clip.time_map.span)]
    video_spans = merge_intervals(
        (clip.time_map.span.to_floats() for clip in clips if clip.is_video), 0
    )
    covered = IntervalIndex((Interval.from_seconds(*span), None) for span in video_spans)
    return replace(
        flat,
        clips=[
            clip
            for clip in flat.clips
            if played.clip_entries(clip.time_map.span)
            or (not clip.is_video and covered.clip_entries(clip.time_map.span))
        ],
    )


def _build_reasons(flat: FlatTimeline, changes: dict[int, Change]) -> dict[int, Reason]:
    return {
        index: Reason(
            ReasonCode.STALE, f"{change.value.format(flat.clips[index].clip.name)} {_REMEDY}"
        )
        for index, change in changes.items()
    }


def _log_reasons(reasons: list[Reason]) -> None:
    for reason in reasons[:_MAX_LOGGED_CLIPS]:
        log.warning("Stale results: %s", reason)
    if len(reasons) > _MAX_LOGGED_CLIPS:
        log.warning("Stale results: %d more clips have changed.", len(reasons) - _MAX_LOGGED_CLIPS)


def _find_changes(flat: FlatTimeline, linker: Linker) -> dict[int, Change]:
    clips = _list_unique_clips(flat)
    if not any(has_provenance(timeline_clip.clip) for timeline_clip in clips.values()):
        return {}
    provenance, changes = Provenance(flat, linker), {}
    for index, timeline_clip in clips.items():
        if (time_map := read_time_map(timeline_clip)) and (
            change := provenance.find_change(timeline_clip, time_map)
        ):
            changes[index] = change
        elif _is_new_video(timeline_clip):
            changes[index] = Change.ADDED
    return changes


def _list_unique_clips(flat: FlatTimeline) -> dict[int, TimelineClip]:
    """A clip that stands alone is listed as video and as audio, and only the first entry counts."""
    indices: dict[int, int] = {}
    for index, timeline_clip in enumerate(flat.clips):
        if not timeline_clip.skip_reason:
            indices.setdefault(id(timeline_clip.clip), index)
    return {index: flat.clips[index] for index in indices.values()}


def _is_new_video(timeline_clip: TimelineClip) -> bool:
    """Annotation gives every video clip a status."""
    reference = timeline_clip.clip.media_reference
    has_media = bool(reference and get_media_url(reference))
    return (
        timeline_clip.is_video
        and has_media
        and not get_metadata_value(timeline_clip.clip.metadata, METADATA_KEY, ResultKey.STATUS)
    )


def _mark_stale(result: ClipResult, time_map: TimeMap, change: Change, reason: str) -> ClipResult:
    note = Finding(
        _STALE,
        float(time_map.source_start),
        float(time_map.to_source_time(time_map.span.end)),
        reason,
    )
    # The lines of an extended clip were measured on media that it still plays.
    tracks = [
        track if change is Change.EXTENDED else _remove_scores(track, reason)
        for track in result.sync
    ]
    sync = (
        replace(
            track,
            notes=(*(track_note for track_note in track.notes if track_note.kind != _STALE), note),
        )
        for track in tracks
    )
    return replace(result, stale=reason, sync=tuple(sync))


def _remove_scores(track: TrackSync, reason: str) -> TrackSync:
    """The lines stay, since decisions and cue sheets refer to them."""
    lines = tuple(
        SyncLine(
            *(line.text, line.start, line.end, None, reason),
            speaker=line.speaker,
            words=line.words,
            decision=line.decision,
            line_id=line.line_id,
            cue_ids=line.cue_ids,
            cue_decisions=line.cue_decisions,
            round_statuses=line.round_statuses,
            cue_word_counts=line.cue_word_counts,
            cue_scripts=line.cue_scripts,
            signature=line.signature,
        )
        for line in track.lines
    )
    identity = track.is_original, track.track_id, track.verdict
    return TrackSync(track.track, track.language, lines, *identity, reason=reason)

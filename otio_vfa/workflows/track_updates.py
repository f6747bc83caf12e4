"""Changes to the tracks of a finished analysis, which the results of its clips must follow."""

from collections.abc import Sequence
from dataclasses import replace

from otio_vfa.core.edit_list import EditList, format_track_id
from otio_vfa.core.identity import assign_cue_ids
from otio_vfa.core.interval import compute_extent
from otio_vfa.core.interval_index import build_visible_video_index
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import Finding, TrackSync
from otio_vfa.sync.clip_tracks import split_tracks_by_clip
from otio_vfa.timeline.dub_placement import read_placement
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.workflows.analysis_results import Analysis


def merge_tracks(analysis: Analysis, edit_list: EditList, tracks: Sequence[TrackSync]) -> Analysis:
    """Return `analysis` with `tracks`, which are new or replace the tracks with the same IDs."""
    if not tracks:
        return analysis
    track_ids = {track.track_id for track in tracks}
    retained = [track for track in analysis.tracks if track.track_id not in track_ids]
    # The lines come from another pass, and must join the cues of this one.
    unidentified = [
        replace(track, lines=tuple(replace(line, cue_ids=(), line_id=None) for line in track.lines))
        for track in tracks
    ]
    identified = assign_cue_ids([*retained, *unidentified], (), ())[len(retained) :]
    visible = build_visible_video_index(edit_list)
    added = split_tracks_by_clip(identified, visible, edit_list.timebase.rate)
    clips = dict(analysis.clips)
    for clip in edit_list.video_clips:
        if (result := clips.get(clip.index)) and result.status != "failed":
            entries = [entry for entry in result.sync if entry.track_id not in track_ids]
            sync = sorted([*entries, *added.get(clip, ())], key=_get_track_order)
            clips[clip.index] = replace(result, sync=tuple(sync))
    return replace(
        analysis, clips=clips, tracks=sorted([*retained, *identified], key=_get_track_order)
    )


def _get_track_order(track: TrackSync) -> list[int]:
    return [int(number) for number in (track.track_id or "A0")[1:].split(".")]


def add_track_notes(analysis: Analysis, notes: Sequence[tuple[str, Finding]]) -> Analysis:
    """Add each (track ID, note) to the whole track only: it describes a file, so it needs no marker."""
    tracks = [
        replace(
            track,
            notes=(*track.notes, *(note for track_id, note in notes if track_id == track.track_id)),
        )
        for track in analysis.tracks
    ]
    return replace(analysis, tracks=tracks)


def add_placements(analysis: Analysis, flat: FlatTimeline, edit_list: EditList) -> Analysis:
    """Say how each dub file was placed. One that fails at a guessed position is unchecked."""
    notes, unchecked = [], []
    clips = {format_track_id(clip.track_path[:1]): clip for clip in edit_list.audio_clips}
    for track in analysis.tracks:
        clip = clips.get(str(track.track_id).partition(".")[0])
        if not clip or not (placement := read_placement(flat.clips[clip.index].clip)):
            continue
        span = compute_extent(
            other.span.to_floats()
            for other in edit_list.audio_clips
            if other.track_path == clip.track_path
        )
        notes.append((str(track.track_id), Finding("timecode", *span, placement.text)))
        if track.verdict == "fail" and not placement.is_certain:
            message = "It does not fit the picture, but its position is uncertain."
            reason = Reason(ReasonCode.POSITION_UNKNOWN, message)
            lines = tuple(
                replace(line, score=None, reason=reason, findings=()) for line in track.lines
            )
            unchecked.append(
                replace(track, verdict="unchecked", reason=reason, faults=(), lines=lines)
            )
    return add_track_notes(merge_tracks(analysis, edit_list, unchecked), notes)

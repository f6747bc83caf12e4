"""The last stage: words and scores become a result for each clip and a verdict for each track."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from otio_vfa.core.edit_list import EditList, MediaClip, format_track_id
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.identity import assign_cue_ids
from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.dialogue.map import DialogueMap
from otio_vfa.features.store import FeatureStore
from otio_vfa.networks.header import describe_lip_model
from otio_vfa.sync.clip_tracks import split_tracks_by_clip
from otio_vfa.sync.dub_cues import add_dub_text
from otio_vfa.sync.sample import VideoSample
from otio_vfa.sync.score import TrackScore
from otio_vfa.sync.tolerance import get_tolerance
from otio_vfa.sync.track_results import SyncCriteria, TrackResultBuilder
from otio_vfa.words.alignment import AlignedWords
from otio_vfa.words.assignment import WordAssigner


@dataclass(frozen=True)
class Analysis:
    clips: dict[int, ClipResult]  # by index; an audio clip whose words all went to video has none
    tracks: list[TrackSync]  # entire tracks, in timeline time
    sample: VideoSample | None = None


@time_stage("build_results")
def build_results(
    edit_list: EditList,
    dialogue: DialogueMap,
    features: FeatureStore,
    scores: Sequence[TrackScore],
    criteria: SyncCriteria,
    *,
    words: AlignedWords | None = None,
    text_errors: Mapping[int, OtioVfaError] | None = None,
    sample: VideoSample | None = None,
) -> Analysis:
    """Return the result of each clip and the verdict of each track.

    `text_errors` maps a clip's index to the error that made its transcript or transcription
    unusable.
    """
    builder = TrackResultBuilder(features, criteria, edit_list.timebase.rate, sample)
    if words:
        clips, lines = _assign_words(edit_list, features, words, dict(text_errors or {}))
        tracks = builder.build(scores, words.track_lines, words.missing_lines)
    else:
        clips, lines = _get_statuses(edit_list, features), []
        tracks = builder.build(scores, {}, {})
    visible_features = features.with_visible(dialogue.visible)
    cuts = {
        clip: _find_cuts(clip, visible_features)
        for clip in edit_list.video_clips
        if not features.get_error(clip)
    }
    shot_starts = [float(span.start) for span, _ in dialogue.visible.entries]
    shot_starts += [
        float(clip.time_map.to_timeline_time(cut)) for clip in cuts for cut in cuts[clip]
    ]
    tracks = assign_cue_ids(tracks, lines, sorted(shot_starts))
    if words:
        tracks = _add_dub_texts(tracks, words, lines, criteria.settings, edit_list.timebase.rate)
    sync_by_clip = split_tracks_by_clip(tracks, dialogue.visible, edit_list.timebase.rate)
    lip_model = describe_lip_model(criteria.settings.model)
    for clip in edit_list.video_clips:
        if clip.index in clips and not features.get_error(clip):
            clips[clip.index] = replace(
                clips[clip.index],
                sync=tuple(sync_by_clip.get(clip, ())),
                cuts=cuts[clip],
                lip_model=lip_model if features.has_features(clip) else None,
            )
    return Analysis(clips, tracks, sample)


def _assign_words(
    edit_list: EditList,
    features: FeatureStore,
    words: AlignedWords,
    errors: dict[int, OtioVfaError],
) -> tuple[dict[int, ClipResult], list[TimedLine]]:
    assignment = WordAssigner(edit_list, features, errors)
    lines = assignment.add_lines(words.lines)
    for track_path, track_lines in words.track_lines.items():
        assignment.add_track_lines(track_path, track_lines)
    for transcript, untimed_lines in words.untimed.items():
        assignment.add_untimed(transcript, untimed_lines)
    for track_path, start, end in words.unscripted:
        assignment.add_unscripted(track_path, start, end)
    return assignment.build_results(), lines


def _add_dub_texts(
    tracks: list[TrackSync],
    words: AlignedWords,
    original_lines: list[TimedLine],
    settings: Settings,
    frame_rate: Fraction,
) -> list[TrackSync]:
    texts = {format_track_id(track_path): text for track_path, text in words.dub_texts.items()}
    tolerance = get_tolerance(settings, is_original=False)
    return [
        add_dub_text(track, texts[track.track_id], original_lines, tolerance, frame_rate)
        if track.track_id in texts
        else track
        for track in tracks
    ]


def _get_statuses(edit_list: EditList, features: FeatureStore) -> dict[int, ClipResult]:
    """Return a result without words for each video clip, and for each clip that cannot be read."""
    results = {clip.index: ClipResult("ok") for clip in edit_list.video_clips}
    for clip in [*edit_list.audio_clips, *edit_list.video_clips]:
        if error := features.get_error(clip):
            results[clip.index] = ClipResult.from_error(error)
    return results


def _find_cuts(clip: MediaClip, features: FeatureStore) -> tuple[float, ...]:
    """Return the source times of the cuts inside `clip`."""
    shots = [span for span, shot_clip in features.get_shots(clip.span) if shot_clip is clip]
    cuts = (after.start for before, after in pairwise(shots) if before.end == after.start)
    return tuple(float(clip.time_map.to_source_time(time)) for time in cuts)

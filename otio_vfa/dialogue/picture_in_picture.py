"""Where several video clips share the frame, selecting for each phrase the one with its speaker."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

from otio_vfa.core.edit_list import MediaClip
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.dialogue.face_selection import score_face
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.store import FeatureStore


def iter_shared_frames(
    features: FeatureStore, tracks: Tracks
) -> Iterator[tuple[Interval[Fraction], list[MediaClip]]]:
    """Yield each speech turn that shows several clips, with the full-frame clip first.

    This reads no video features, so it also determines which video to extract.
    """
    clips = (clip for track in features.video_tracks.values() for _, clip in track.entries)
    overlay_clips = [clip for clip in clips if clip.is_picture_in_picture]
    for span, background in features.visible.entries if overlay_clips else ():
        upper_clips = [
            clip
            for clip in overlay_clips
            if clip.span.overlaps(span) and clip.track_path > background.track_path
        ]
        boundaries = {time for clip in upper_clips for time in (clip.span.start, clip.span.end)}
        for section in (Interval(*pair) & span for pair in pairwise(sorted(boundaries))):
            if section.duration and (
                active_clips := [clip for clip in upper_clips if clip.span.overlaps(section)]
            ):
                yield from (
                    (turn, [background, *active_clips]) for turn in _split_turns(section, tracks)
                )


def select_speaker_clips(features: FeatureStore, tracks: Tracks) -> IntervalIndex[MediaClip]:
    """Return `features.visible`, with each picture-in-picture in front while it shows the speaker."""
    speakers = IntervalIndex(
        (turn, max(clips, key=lambda clip: _score_clip(clip, turn, features, tracks)))
        for turn, clips in iter_shared_frames(features, tracks)
    )
    entries: list[tuple[Interval[Fraction], MediaClip]] = []
    for span, background in features.visible.entries:
        turns = speakers.clip_entries(span)
        remainder = [(section, background) for section in span.subtract(turn for turn, _ in turns)]
        for section, clip in IntervalIndex([*turns, *remainder]).entries:
            if entries and entries[-1][1] is clip and entries[-1][0].end == section.start:
                entries[-1] = Interval(entries[-1][0].start, section.end), clip
            elif section.duration:
                entries.append((section, clip))
    return IntervalIndex(entries)


def _split_turns(span: Interval[Fraction], tracks: Tracks) -> list[Interval[Fraction]]:
    """Split `span` in the pauses that all tracks share. Return nothing if it has no speech."""
    phrases = merge_intervals(
        (phrase for track in tracks.values() for phrase in track.get_phrases(span)), 0
    )
    pauses = [(before.end + after.start) / 2 for before, after in pairwise(phrases)]
    boundaries = [float(span.start) - 1, *pauses, float(span.end) + 1] if phrases else []
    return [Interval.from_seconds(start, end) & span for start, end in pairwise(boundaries)]


def _score_clip(
    clip: MediaClip, turn: Interval[Fraction], features: FeatureStore, tracks: Tracks
) -> float:
    scores = (
        score_face(features, face, track_path, phrase)
        for face in features.get_faces(turn, clip)
        for track_path, track in tracks.items()
        for phrase in track.get_phrases(turn)
    )
    return max(scores, default=-math.inf)

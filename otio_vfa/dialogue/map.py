"""The dialogue map: each track's role, its offsets, and the face that speaks each phrase."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial

from otio_vfa.core.edit_list import MediaClip, TrackPath
from otio_vfa.core.interval import Interval, measure_overlap, measure_set_overlap
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.dialogue.classification import assign_roles
from otio_vfa.dialogue.cutaways import is_cut_to_shot
from otio_vfa.dialogue.dubs import DubMap, map_dubs
from otio_vfa.dialogue.explanations import Cause, UnexplainedSpeech, explain_mouths
from otio_vfa.dialogue.face_selection import select_face
from otio_vfa.dialogue.picture_in_picture import select_speaker_clips
from otio_vfa.dialogue.segments import SpeakerSegment, TrackMap, clear_mismatch, map_track
from otio_vfa.dialogue.shots import Shot, build_shot_index, split_at_cuts
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack


@dataclass(frozen=True)
class DialogueMap:
    tracks: Tracks  # with their final roles
    originals: dict[TrackPath, TrackMap]  # of each track that has speech and is not a dub
    visible: IntervalIndex[MediaClip]  # where clips share the frame, the one that shows the speaker
    # Waits for all of the video. Deferred, so that lip reading without audio overlaps extraction.
    load_shots: Callable[[], IntervalIndex[Shot]]
    load_unexplained: Callable[[], list[UnexplainedSpeech]]
    load_dubs: Callable[[], dict[TrackPath, DubMap]]

    @property
    def shots(self) -> IntervalIndex[Shot]:
        return self.load_shots()

    def get_speaker_lips(
        self,
        features: FeatureStore,
        track_path: TrackPath,
        speech: Interval[float],
        span: Interval[Fraction],
    ) -> LipTrack:
        """Return the lips, throughout `span`, of the speaker on `track_path` during `speech`.

        In a shot where the map has no speaker, as under a cutaway or in heavy noise, the face is
        selected from all video tracks.
        """
        entries = []
        for interval, shot in split_at_cuts(self.shots, float(span.start), float(span.end)):
            shot_span = Interval.from_seconds(*interval)
            shot_speech = interval & Interval(*speech)
            shot_speech = shot_speech if shot_speech.duration > 0 else interval
            if not (face := self._get_mapped_face(track_path, shot, shot_speech)):
                faces = (
                    candidate
                    for video_track_path in features.video_tracks
                    for candidate in features.get_track_faces(video_track_path, shot_span)
                )
                face = select_face(features, faces, track_path, shot_speech)
            entries += face.clip_entries(shot_span) if face else []
        return LipTrack(entries)

    def _get_mapped_face(
        self, track_path: TrackPath, shot: Shot | None, speech: Interval[float]
    ) -> LipTrack | None:
        segments = self.originals[track_path].segments if track_path in self.originals else []
        start_index = bisect_right(segments, speech.start, key=lambda segment: segment.end)
        end_index = bisect_left(segments, speech.end, key=lambda segment: segment.start)
        matches = [
            segment
            for segment in segments[start_index:end_index]
            if segment.follows_lips and segment.shot is shot
        ]
        longest = max(
            matches,
            key=lambda segment: measure_overlap(segment.audio_interval, speech),
            default=None,
        )
        return longest.face if longest else None


def build_dialogue_map(
    features: FeatureStore,
    tracks: Tracks,
    progress: ProgressCallback,
    sampled_spans: Sequence[Interval[Fraction]] | None = None,
) -> DialogueMap:
    """Map the speech of `tracks` to the faces in `features`, or only to those in `sampled_spans`."""
    visible = select_speaker_clips(features, tracks)
    analysed = visible if sampled_spans is None else visible.select(sampled_spans)
    load_shots = cache(partial(build_shot_index, features.with_visible(analysed)))
    candidates = [
        track for track in tracks.values() if not track.is_declared_dub and track.get_phrases()
    ]
    maps = {}
    for track in candidates:
        maps[track.track_path] = map_track(features, track, load_shots())
        progress("Finding who speaks", len(maps), len(candidates))
    if any(track.is_dub for track in candidates):
        # Audio alone cannot determine which of two versions is the original, or that both are on screen.
        seconds = {
            track_path: _measure_on_screen_seconds(track_map)
            for track_path, track_map in maps.items()
        }
        tracks = assign_roles(features, tracks, seconds)
    originals = {
        track_path: track_map
        for track_path, track_map in maps.items()
        if not tracks[track_path].is_dub
    }
    expected = {path: TrackMap([], [], []) for path, track in tracks.items() if not track.is_dub}
    if not originals and any(track.get_phrases() for track in tracks.values()):
        expected = {}  # the others are the music and effects that go with a dub
    load_unexplained = cache(
        lambda: list(explain_mouths(features, load_shots(), expected | originals))
    )
    resolved = _resolve_mismatches(features, originals, load_unexplained()) if originals else {}
    load_dubs = cache(lambda: map_dubs(features, load_shots(), tracks, resolved))
    return DialogueMap(tracks, resolved, visible, load_shots, load_unexplained, load_dubs)


def _measure_on_screen_seconds(track_map: TrackMap) -> float:
    """Return the duration for which a track follows lips at a confident offset."""
    confident = [
        Interval(offset.start, offset.end) for offset in track_map.offsets if offset.is_confident
    ]
    on_screen = [segment.audio_interval for segment in track_map.segments if segment.follows_lips]
    return measure_set_overlap(on_screen, confident)


def _resolve_mismatches(
    features: FeatureStore,
    originals: dict[TrackPath, TrackMap],
    unexplained: Sequence[UnexplainedSpeech],
) -> dict[TrackPath, TrackMap]:
    """Excuse the mismatches that are not wrong audio: people talk in cutaways, and over each other.

    If no audio is in sync with any lips, a mismatch that has no explanation is kept, however short.
    So is one in a shot that no audio follows, if a separate recording is cut to that shot.
    """
    has_sync = any(
        offset.is_confident for track_map in originals.values() for offset in track_map.offsets
    )
    followed_shots = {
        segment.shot
        for track_map in originals.values()
        for segment in track_map.segments
        if segment.follows_lips
    }

    def resolve(segment: SpeakerSegment, track_path: TrackPath) -> SpeakerSegment:
        if not segment.is_mismatched:
            return segment
        verdicts = [
            (speech.cause, speech.track_path) == (Cause.OTHER_SPEECH, track_path)
            for speech in unexplained
            if speech.interval.overlaps(segment.audio_interval)
        ]
        is_kept = any(verdicts) if verdicts else not has_sync
        if segment.shot and segment.shot not in followed_shots:
            is_kept |= is_cut_to_shot(features, track_path, segment.shot)
        return segment if is_kept else clear_mismatch(segment)

    return {
        track_path: replace(
            track_map, segments=[resolve(segment, track_path) for segment in track_map.segments]
        )
        for track_path, track_map in originals.items()
    }

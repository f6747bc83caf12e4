"""The one classifier of audio tracks: original, another microphone, dub or music."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, measure_set_overlap, merge_intervals
from otio_vfa.dialogue.dub_timing import compute_dub_timing_log_odds
from otio_vfa.dialogue.roles import Roles
from otio_vfa.dialogue.same_speech import is_same_speech
from otio_vfa.dialogue.speech import detect_voice_activity
from otio_vfa.dialogue.spoken_language import count_phone_frames, detect_other_language
from otio_vfa.dialogue.tracks import TrackInfo, TrackRole, Tracks, is_same_language
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.pronunciation import get_base_language


@dataclass(frozen=True)
class ClassifierOptions:
    # The fraction of a track's speech that must overlap, or duplicate, the originals' speech.
    min_shared_fraction: float = 0.5
    # A track is an original if it follows lips for this fraction of the best track's duration.
    min_on_screen_fraction: float = 0.5
    # Timing alone marks a dub from these log odds. One coincident phrase in isolation gives fewer.
    min_timing_log_odds: float = 3.5
    # Phone frequencies identify a language only from this much speech.
    min_language_seconds: float = 15.0


_DEFAULT_OPTIONS = ClassifierOptions()


def classify_tracks(
    audio: FeatureStore,
    roles: Roles,
    transcript_languages: Mapping[TrackPath, str],
    options: ClassifierOptions = _DEFAULT_OPTIONS,
) -> Tracks:
    """Detect the speech of each track of `audio`, and assign its role from the audio alone.

    `roles` holds the declared roles. `transcript_languages` holds the language of each track
    that has a transcript of its own.
    """
    tracks = {}
    for track_path, clips in audio.audio_tracks.items():
        span = Interval(clips.entries[0][0].start, clips.entries[-1][0].end)
        tracks[track_path] = TrackInfo(
            track_path,
            TrackRole.DUB if track_path in roles.dubs else TrackRole.MUSIC,
            span,
            voice_activity=detect_voice_activity(audio, track_path, span),
            language=next(filter(None, (clip.language for _, clip in clips.entries)), None),
            transcript_language=transcript_languages.get(track_path),
            is_declared_dub=track_path in roles.dubs,
            is_selected=track_path in roles.dialogue,
        )
    return assign_roles(audio, tracks, on_screen_seconds={}, options=options)


def assign_roles(
    audio: FeatureStore,
    tracks: Tracks,
    on_screen_seconds: Mapping[TrackPath, float],
    options: ClassifierOptions = _DEFAULT_OPTIONS,
) -> Tracks:
    """Return `tracks` with a role for each undeclared track that has speech.

    `on_screen_seconds` is the duration for which each track follows lips, once the video is analysed.
    """
    min_seconds = options.min_on_screen_fraction * max(on_screen_seconds.values(), default=0)
    on_screen = {
        track_path for track_path, seconds in on_screen_seconds.items() if seconds > min_seconds
    }
    candidates = [
        track for track in tracks.values() if not track.is_declared_dub and track.get_phrases()
    ]
    classified = dict(tracks)
    originals: list[TrackInfo] = []
    for track in sorted(
        candidates, key=lambda track: (not track.is_selected, track.track_path not in on_screen)
    ):
        role = _RoleClassifier(audio, track, originals, options).classify(
            track.track_path in on_screen
        )
        classified[track.track_path] = replace(track, role=role)
        if role is not TrackRole.DUB:
            originals.append(track)
    return classified


@dataclass(frozen=True)
class _RoleClassifier:
    """Compares `track` with the preferred tracks that are not dubs."""

    audio: FeatureStore
    track: TrackInfo
    originals: Sequence[TrackInfo]
    options: ClassifierOptions

    def classify(self, follows_lips: bool) -> TrackRole:
        phrases = self.track.get_phrases()
        original_phrases = merge_intervals(
            (phrase for track in self.originals for phrase in track.get_phrases()), 0
        )
        min_seconds = self.options.min_shared_fraction * self.track.speech_seconds
        if measure_set_overlap(phrases, original_phrases) < min_seconds:
            return TrackRole.ORIGINAL
        same_language = {
            is_same_language(_get_known_language(self.track), _get_known_language(original))
            for original in self.originals
        }
        if same_language == {False}:
            return TrackRole.DUB
        if self._measure_duplicated_seconds(phrases) >= min_seconds:
            return TrackRole.MICROPHONE
        # A clip's `language` may be a default for the whole timeline, so only a transcript counts.
        if follows_lips or (self.track.transcript_language and True in same_language):
            return TrackRole.ORIGINAL
        timing_log_odds = compute_dub_timing_log_odds(phrases, original_phrases)
        is_dub = timing_log_odds >= self.options.min_timing_log_odds or self._is_other_language()
        return TrackRole.DUB if is_dub else TrackRole.ORIGINAL

    def _measure_duplicated_seconds(self, phrases: list[Interval[float]]) -> float:
        return sum(
            end - start
            for start, end in phrases
            if any(
                is_same_speech(
                    self.audio, self.track.track_path, original.track_path, Interval(start, end)
                )
                for original in self.originals
            )
        )

    def _is_other_language(self) -> bool:
        """Return whether the track's phone frequencies rule out the first original's language."""
        original, calibration = self.originals[0], self.audio.calibration.acoustic
        speech_seconds = min(self.track.speech_seconds, original.speech_seconds)
        if speech_seconds < self.options.min_language_seconds or not calibration.phone_frequencies:
            return False
        if not (language := _get_known_language(original)):
            counts, frequencies = self._count_phones(original), calibration.phone_frequencies
            language = max(frequencies, key=lambda tag: np.log(frequencies[tag]) @ counts)
        counts = self._count_phones(self.track)
        return detect_other_language(counts, get_base_language(language), calibration) is not None

    def _count_phones(self, track: TrackInfo) -> np.ndarray:
        audio, calibration = (
            self.audio.get_audio(track.track_path, track.span),
            self.audio.calibration.acoustic,
        )
        ratios = (
            audio.sample_log_likelihood_ratios(get_frame_times(*phrase))
            for phrase in track.get_phrases()
        )
        return np.sum([count_phone_frames(frames, calibration) for frames in ratios], axis=0)


def _get_known_language(track: TrackInfo) -> str | None:
    return track.language or track.transcript_language

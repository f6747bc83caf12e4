"""Whether the audio of a cue has changed since the previous round."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from otio_vfa.core.edit_list import TrackPath, format_track_id
from otio_vfa.core.interval import Interval
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.features.store import FeatureStore
from otio_vfa.language.normalization import normalize_word
from otio_vfa.review.rounds.cue_matching import CueMatch
from otio_vfa.sync.signatures import SIGNATURE_OPTIONS, correlate_line
from otio_vfa.timeline.cues import TrackEntry


@dataclass(frozen=True)
class ChangeOptions:
    """The limits of an unchanged line.

    Attributes:
        max_added_seconds: Of speech where the previous round had none.
        max_original_score_change: The original's cues move with its audio, so only its score shows
            that it was slipped against the picture.
        max_boundary_shift_seconds: For a line with no signature, as in earlier releases.
        max_word_shift_seconds: Of a word that has not moved.
        min_unmoved_word_fraction: Of the same take in another mix.
        min_word_count: Another take of fewer words could have the same times.
    """

    max_added_seconds: float = 0.5
    max_original_score_change: int = 25
    max_boundary_shift_seconds: float = 0.2
    max_word_shift_seconds: float = 0.045
    min_unmoved_word_fraction: float = 0.75
    min_word_count: int = 3


_OPTIONS = ChangeOptions()


class AudioComparer:
    """Compares the stored lines of `previous_tracks` with the `features` of `tracks`."""

    def __init__(
        self,
        previous_tracks: Mapping[str, TrackSync],
        tracks: Mapping[str, TrackSync],
        features: FeatureStore,
    ) -> None:
        self._tracks, self._features = tracks, features
        self._previous_speech = {
            name: [Interval(line.start, line.end) for line in track.lines if not line.is_missing]
            for name, track in previous_tracks.items()
        }
        self._signed_tracks = {
            name
            for name, track in previous_tracks.items()
            if any(line.signature for line in track.lines)
        }
        self._track_paths: dict[str | None, TrackPath] = {
            format_track_id(track_path): track_path for track_path in features.audio_tracks
        }

    def is_unchanged(self, match: CueMatch, previous_name: str, name: str) -> bool:
        """Return whether the track `name` has the audio of `previous_name` in the cue of `match`."""
        previous, entry = match.previous_entries[previous_name], match.cue.entries[name]
        if previous.is_missing or entry.is_missing:
            return previous.is_missing and entry.is_missing
        if self._tracks[name].is_original and _has_other_score(previous, entry):
            return False
        was_digital_silence = previous_name in self._signed_tracks and not previous.has_signature
        if was_digital_silence and entry.has_signature:
            return False
        if not (previous.has_signature and (track_path := self._find_readable_track(name, entry))):
            return any(_has_same_words_and_times(previous, entry, shift) for shift in match.shifts)
        return any(
            self._has_same_take(previous, entry, track_path, shift)
            and self._measure_added_speech(previous_name, entry, shift)
            <= _OPTIONS.max_added_seconds
            for shift in match.shifts
        )

    def _has_same_take(
        self, previous: TrackEntry, entry: TrackEntry, track_path: TrackPath, shift: float
    ) -> bool:
        lines = [line for line in previous.lines if line.signature]
        correlations = [
            correlate_line(self._features, track_path, line, previous.speech_interval, shift)
            for line in lines
        ]
        if min(item.lowest for item in correlations) >= SIGNATURE_OPTIONS.min_correlation:
            return True
        # A new mix lowers the correlation as a new take does, but moves no word.
        mean = fmean([item.mean for item in correlations], [line.duration for line in lines])
        is_related = mean >= SIGNATURE_OPTIONS.min_remix_correlation
        return is_related and _has_same_word_times(previous, entry, shift)

    def _find_readable_track(self, name: str, entry: TrackEntry) -> TrackPath | None:
        """Results are kept where the media is offline, and then there is no audio to compare."""
        if not (track_path := self._track_paths.get(self._tracks[name].track_id)):
            return None
        clips = self._features.audio_tracks[track_path].find_overlapping(*entry.interval)
        return track_path if any(not self._features.get_error(clip) for _, clip in clips) else None

    def _measure_added_speech(self, previous_name: str, entry: TrackEntry, shift: float) -> float:
        start, end = (time - shift for time in entry.speech_interval)
        previous_speech = [
            interval
            for interval in self._previous_speech[previous_name]
            if interval.start < end and start < interval.end
        ]
        speech = (
            Interval(line.start - shift, line.end - shift) & Interval(start, end)
            for line in entry.lines
            if not line.is_missing
        )
        return sum(
            part.duration for interval in speech for part in interval.subtract(previous_speech)
        )


def _has_other_score(previous: TrackEntry, entry: TrackEntry) -> bool:
    if previous.score is None or entry.score is None:
        return False
    return abs(previous.score - entry.score) > _OPTIONS.max_original_score_change


def _has_same_word_times(previous: TrackEntry, entry: TrackEntry, shift: float) -> bool:
    if len(old_words := previous.words or []) < _OPTIONS.min_word_count:
        return False
    is_unmoved = [
        any(
            abs(old.start + shift - new.start) <= _OPTIONS.max_word_shift_seconds
            for new in entry.words or ()
            if normalize_word(new.text) == normalize_word(old.text)
        )
        for old in old_words
    ]
    # Alignment may err on a single word. Two in succession are a replaced part of the line.
    has_moved_pair = (False, False) in pairwise(is_unmoved)
    return fmean(is_unmoved) >= _OPTIONS.min_unmoved_word_fraction and not has_moved_pair


def _has_same_words_and_times(previous: TrackEntry, entry: TrackEntry, shift: float) -> bool:
    texts = {normalize_word(previous.text), normalize_word(entry.text)} - {""}
    return len(texts) <= 1 and all(
        abs(old + shift - new) <= _OPTIONS.max_boundary_shift_seconds
        for old, new in zip(previous.interval, entry.interval, strict=True)
    )

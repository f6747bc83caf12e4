"""Comparison of the speech in the channel groups of one file."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from otio_vfa.core.edit_list import EditList, TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.same_speech import SameSpeechOptions, is_same_speech
from otio_vfa.dialogue.speech import get_speech_intervals
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.workflows.programme_candidates import Candidate


@dataclass(frozen=True)
class ComparisonOptions:
    max_excerpt_count: int = 40
    max_excerpt_seconds: float = 3.0
    min_excerpt_seconds: float = 0.8  # a shorter one may match by chance at some lag
    max_microphone_lag_seconds: float = 0.06  # 20 m of air
    max_lag_seconds: float = 15.0
    min_matching_fraction: float = 0.4  # of a copy's excerpts
    min_shifted_fraction: float = 0.1  # of the matching excerpts


_OPTIONS = ComparisonOptions()


class Relation(Enum):
    DIFFERENT = auto()
    ALIGNED = auto()  # the same speech at the same time
    SHIFTED = auto()  # the same speech, at least some of it at another time


class GroupSpeech:
    """The speech of `candidates`. The constructor extracts their audio features."""

    def __init__(
        self, candidates: list[Candidate], edit_list: EditList, extractor: FeatureExtractor
    ) -> None:
        clips = [clip for candidate in candidates for clip in candidate.clips]
        self._audio = extractor.extract(replace(edit_list, audio_clips=clips), clips)
        self._phrases = {
            candidate: [
                phrase
                for clip in candidate.clips
                for phrase in get_speech_intervals(self._audio, clip.track_path, clip.span)
            ]
            for candidate in candidates
        }

    def has_error(self, candidate: Candidate) -> bool:
        return any(map(self._audio.get_error, candidate.clips))

    def measure_seconds(self, candidate: Candidate) -> float:
        return sum(phrase.duration for phrase in self._phrases[candidate])

    def compare(self, candidate: Candidate, reference: Candidate) -> Relation:
        """Return how the speech of `candidate`, which must have some, relates to `reference`'s."""
        excerpts = self._select_excerpts(candidate)
        track_paths = candidate.track_path, reference.track_path
        unaligned = self._drop_matches(excerpts, track_paths, _OPTIONS.max_microphone_lag_seconds)
        unmatched = self._drop_matches(unaligned, track_paths, _OPTIONS.max_lag_seconds)
        matching_count = len(excerpts) - len(unmatched)
        if matching_count < _OPTIONS.min_matching_fraction * len(excerpts):
            return Relation.DIFFERENT
        is_shifted = (
            len(unaligned) - len(unmatched) > _OPTIONS.min_shifted_fraction * matching_count
        )
        return Relation.SHIFTED if is_shifted else Relation.ALIGNED

    def _select_excerpts(self, candidate: Candidate) -> list[Interval[float]]:
        phrases = self._phrases[candidate]
        min_seconds = min(_OPTIONS.min_excerpt_seconds, max(phrase.duration for phrase in phrases))
        phrases = [phrase for phrase in phrases if phrase.duration >= min_seconds]
        stride = -(-len(phrases) // _OPTIONS.max_excerpt_count)
        return [
            Interval(start, min(end, start + _OPTIONS.max_excerpt_seconds))
            for start, end in phrases[::stride]
        ]

    def _drop_matches(
        self,
        excerpts: list[Interval[float]],
        track_paths: tuple[TrackPath, TrackPath],
        max_lag_seconds: float,
    ) -> list[Interval[float]]:
        options = SameSpeechOptions(max_lag_seconds=max_lag_seconds)
        return [
            excerpt
            for excerpt in excerpts
            if not is_same_speech(self._audio, *track_paths, excerpt, options)
        ]

"""The language that is spoken in each segment of a track."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.language_posterior import (
    DEFAULT_LANGUAGE_MODEL_OPTIONS,
    LanguageModelOptions,
    compute_language_posteriors,
    find_dominant_language,
)
from otio_vfa.dialogue.tracks import TrackInfo, is_same_language
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.store import FeatureStore
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.language.relatives import get_accepted_languages, is_well_known

# People change language more often than a dub does, and a missed change loses its words.
_CONVERSATION_OPTIONS = LanguageModelOptions(
    exponent=2.0,
    full_evidence_seconds=2.0,
    english_bias=3.0,
    switch_probability=0.1,
    third_language_probability=0.1,
)
_RARE_LANGUAGE_SECONDS = 1.5  # the lead that a little-known language needs to be the main one
MIN_CANDIDATE_PROBABILITY = 0.7  # in one window, of a language that a conversation may switch to


@dataclass(frozen=True)
class LanguageSegment:
    """One window of a track's speech. Languages are base codes."""

    interval: Interval[float]  # in timeline time
    expected: str  # as declared, or else the track's dominant language
    # `expected` if that is probable, and else the most probable other. None if Whisper lacks `expected`.
    language: str | None
    other_probability: float  # the posterior probability that it is not `expected`


def get_track_language(features: FeatureStore, track_path: TrackPath) -> str | None:
    """Return the declared base language of a track, or else its dominant one if that was measured."""
    clips = features.audio_tracks[track_path].entries
    if declared := next(filter(None, (clip.language for _, clip in clips)), None):
        return get_base_language(declared)
    return find_dominant_language(features.get_language_scores(track_path))


def _get_declared_language(
    tag: str | None, dub: TrackInfo, originals: Sequence[TrackInfo]
) -> str | None:
    """Return the base code of `tag`, unless `dub` may only have inherited it from `originals`."""
    is_inherited = not dub.is_declared_dub and any(
        is_same_language(tag, original.language) for original in originals
    )
    return get_base_language(tag) if tag and not is_inherited else None


def identify_language_segments(
    features: FeatureStore, dub: TrackInfo, originals: Sequence[TrackInfo]
) -> list[LanguageSegment]:
    """Return the segments of `dub` in time order, or none if its language was not identified."""
    scores = features.get_language_scores(dub.track_path)
    if not (dominant := find_dominant_language(scores)):
        return []
    other_track_languages = {
        language
        for track_path in features.audio_tracks
        if track_path != dub.track_path and (language := get_track_language(features, track_path))
    }

    def get_expected_language(index: int) -> str:
        clips = features.audio_tracks[dub.track_path].find_overlapping(*scores.windows[index])
        tag = next(filter(None, (clip.language for _, clip in clips)), dub.language)
        return _get_declared_language(tag, dub, originals) or dominant

    segments: list[LanguageSegment] = []
    for expected, group in groupby(range(len(scores.windows)), get_expected_language):
        part = scores.select_windows(list(group))
        segments += decode_segments(part, expected, other_track_languages)
    return segments


def measure_language_seconds(scores: LanguageScores) -> dict[str, float]:
    """Return the expected duration of each language in the windows of `scores`."""
    durations = np.array([window.duration for window in scores.windows])
    return dict(zip(scores.languages, (durations @ scores.probabilities).tolist(), strict=True))


def select_main_language(seconds_by_language: Mapping[str, float]) -> str:
    """Return the language with the most speech. A word or two do not prove a little-known one."""
    return max(
        seconds_by_language,
        key=lambda code: (
            seconds_by_language[code] - _RARE_LANGUAGE_SECONDS * (not is_well_known(code))
        ),
    )


def decode_conversation(scores: LanguageScores, expected: str) -> list[LanguageSegment]:
    """Return a segment for each window of `scores`, whose speakers may change language."""
    maxima = zip(scores.languages, scores.probabilities.max(axis=0), strict=True)
    candidates = {
        language
        for language, probability in maxima
        if probability > MIN_CANDIDATE_PROBABILITY and is_well_known(language)
    }
    return list(decode_segments(scores, expected, candidates, _CONVERSATION_OPTIONS))


def decode_segments(
    scores: LanguageScores,
    expected: str,
    other_track_languages: set[str],
    options: LanguageModelOptions = DEFAULT_LANGUAGE_MODEL_OPTIONS,
) -> Iterator[LanguageSegment]:
    """Yield a segment for each window of `scores`, all of which should be in `expected`."""
    if get_accepted_languages(expected).isdisjoint(scores.languages):
        yield from (LanguageSegment(window, expected, None, 0.0) for window in scores.windows)
        return
    languages, posteriors = compute_language_posteriors(
        scores, expected, other_track_languages, options
    )
    for window, row in zip(scores.windows, posteriors, strict=True):
        language = expected if row[0] > 0.5 else languages[1 + row[1:].argmax()]
        yield LanguageSegment(window, expected, language, float(1 - row[0]))

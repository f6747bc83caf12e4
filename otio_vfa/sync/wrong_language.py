"""Detection of speech in a dub that is not in the dub's language."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from otio_vfa.core.interval import Interval, compute_extent, measure_set_overlap
from otio_vfa.core.sync_results import Finding, TrackSync
from otio_vfa.dialogue.language_segments import (
    LanguageSegment,
    get_track_language,
    identify_language_segments,
)
from otio_vfa.dialogue.same_speech import find_copied_speech
from otio_vfa.dialogue.tracks import TrackInfo, is_same_language
from otio_vfa.features.language_scores import LanguageScores
from otio_vfa.features.store import FeatureStore
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.language.relatives import is_well_known


@dataclass(frozen=True)
class DubLanguageOptions:
    """The limits between a fault, a note and no finding.

    Attributes:
        min_fault_seconds: Less speech is at most a note. Dubs retain the original's shouts, names
            and laughter.
        min_copy_note_seconds: Less of the original's own speech gets no note.
        max_laughter_seconds: Up to this much of the original's own sound is only a note, if
            Whisper recognizes no language in it.
        max_laughter_probability: The highest probability that Whisper gives a language in laughter.
        min_fault_probability: The posterior probability of another language that makes a fault.
    """

    min_fault_seconds: float = 2.0
    min_copy_note_seconds: float = 1.0
    max_laughter_seconds: float = 4.0
    max_laughter_probability: float = 0.8
    min_fault_probability: float = 0.9


_OPTIONS = DubLanguageOptions()


def find_language_faults(
    features: FeatureStore, dub: TrackInfo, originals: Sequence[TrackInfo]
) -> Iterator[Finding]:
    """Yield a `wrong_language` fault wherever `dub` has the speech of `originals` or another language.

    A finding of any other kind is a note. Times are those of the dub on the timeline.
    """
    copies = list(_find_original_speech(features, dub, originals))
    yield from copies
    if error := features.get_language_scores(dub.track_path).error:
        text = f"The language was not checked. {error}"
        yield Finding("language_unchecked", *compute_extent(dub.get_phrases()), text)
        return
    copy_faults = [(copy.start, copy.end) for copy in copies if copy.kind == "wrong_language"]
    segments = [
        segment
        for segment in identify_language_segments(features, dub, originals)
        if not _is_mostly_within(segment.interval, copy_faults)
    ]
    original_languages = {get_track_language(features, track.track_path) for track in originals}
    copy_intervals = [(copy.start, copy.end) for copy in copies]
    for finding in evaluate_segments(segments, original_languages):
        interval = Interval(finding.start, finding.end)
        if finding.kind == "wrong_language" or not _is_mostly_within(interval, copy_intervals):
            yield finding


def evaluate_segments(
    segments: Sequence[LanguageSegment], original_languages: set[str | None]
) -> Iterator[Finding]:
    """Yield a finding for each run of `segments` that is probably not in its expected language."""
    for (expected, is_expected), group in groupby(
        segments, lambda segment: (segment.expected, segment.language == segment.expected)
    ):
        if not is_expected:
            yield _evaluate_run(list(group), expected, original_languages)


def find_unconfirmed_fault(track: TrackSync) -> Finding | None:
    """Return the first note of `track` that would be a `wrong_language` fault if it were certain."""
    if not is_well_known(get_base_language(track.language or "en")):
        return None
    notes = (note for note in track.notes if note.kind == "language_doubtful")
    return next(
        (note for note in notes if note.end - note.start > _OPTIONS.min_fault_seconds), None
    )


def _evaluate_run(
    run: list[LanguageSegment], expected: str, original_languages: set[str | None]
) -> Finding:
    start, end = run[0].interval.start, run[-1].interval.end
    seconds_by_language: dict[str | None, float] = defaultdict(float)
    for segment in run:
        seconds_by_language[segment.language] += segment.interval.duration
    if not (language := max(seconds_by_language, key=seconds_by_language.__getitem__)):
        text = f"The language was not checked, because Whisper does not know '{expected}'."
        return Finding("language_unchecked", start, end, text)
    is_long = sum(seconds_by_language.values()) > _OPTIONS.min_fault_seconds
    is_confident = (
        max(segment.other_probability for segment in run) >= _OPTIONS.min_fault_probability
    )
    is_reliable = is_well_known(expected) or language in original_languages
    if is_reliable and is_long and is_confident:
        text = f"This does not sound like '{expected}'. It is more like '{language}'."
        return Finding("wrong_language", start, end, text)
    return Finding(
        "language_doubtful", start, end, f"This may be '{language}', and not '{expected}'."
    )


def _find_original_speech(
    features: FeatureStore, dub: TrackInfo, originals: Sequence[TrackInfo]
) -> Iterator[Finding]:
    """Skip an original whose language `dub` is declared in: replaced lines leave the others as they are."""
    phrases = dub.get_phrases()
    runs = [
        run
        for original in originals
        if not is_same_language(dub.language, original.language)
        for run in find_copied_speech(features, dub.track_path, original.track_path, phrases)
    ]
    reported: list[Interval[float]] = []  # several microphones may hold the same speech
    for run in sorted(runs, key=_sum_durations, reverse=True):
        extent, seconds = compute_extent(run), _sum_durations(run)
        if seconds < _OPTIONS.min_copy_note_seconds or _is_mostly_within(extent, reported):
            continue
        reported.append(extent)
        may_be_laughter = _has_no_language(features.get_language_scores(dub.track_path), extent)
        max_seconds = (
            _OPTIONS.max_laughter_seconds if may_be_laughter else _OPTIONS.min_fault_seconds
        )
        is_fault = seconds > min(max_seconds, dub.speech_seconds / 2)
        kind = "wrong_language" if is_fault else "original_speech"
        yield Finding(kind, *extent, "This is the original's own speech, not a dub.")


def _has_no_language(scores: LanguageScores, interval: Interval[float]) -> bool:
    """Return whether `interval` was scored, and no language is probable in any of its windows."""
    indices = [index for index, window in enumerate(scores.windows) if window.overlaps(interval)]
    return bool(indices and scores.probabilities[indices].max() < _OPTIONS.max_laughter_probability)


def _sum_durations(intervals: Sequence[Interval[float]]) -> float:
    return sum(interval.duration for interval in intervals)


def _is_mostly_within(interval: Interval[float], others: Sequence[tuple[float, float]]) -> bool:
    return measure_set_overlap([interval], others) > interval.duration / 2

"""Finding the speech that no transcript covers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.dialogue.tracks import TrackInfo, Tracks
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.words import confidence
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.audio_alignment import AudioAlignment
from otio_vfa.words.clip_runs import ClipRun


@dataclass(frozen=True)
class UnscriptedOptions:
    min_phrase_seconds: float = 0.25  # where there is no transcript
    # Where there is one, shorter speech may be a breath or a filler word...
    min_ad_lib_seconds: float = 0.8
    # ...unless it is clean, at least this long, and `min_separation_seconds` from any word.
    min_isolated_word_seconds: float = 0.4
    min_separation_seconds: float = 0.15
    min_untranscribed_seconds: float = 2.0  # Whisper omits fillers, which are shorter


_OPTIONS = UnscriptedOptions()
_ROUNDING_TOLERANCE_SECONDS = 1e-3

type _SpeechIndex = IntervalIndex[Interval[float]]


@dataclass(frozen=True)
class UnscriptedSpeech:
    """A range of a track that has no aligned words, and the speech in it."""

    run: ClipRun
    phrases: list[Interval[float]]  # in timeline time
    has_transcript: bool  # one was searched for in this range
    language: str | None = None  # of the adjacent words, if Whisper transcribed those


def find_unscripted_speech(
    runs_by_track: dict[TrackPath, IntervalIndex[ClipRun]],
    alignments: list[AudioAlignment],
    features: FeatureStore,
    tracks: Tracks,
) -> Iterator[UnscriptedSpeech]:
    """Yield the speech in `runs_by_track` that none of `alignments` covers."""
    lines = [line for alignment in alignments for line in alignment.lines]
    all_words = _index_words(lines)
    for track_path, runs in runs_by_track.items():
        track = tracks[track_path]
        track_words = _index_words(line for line in lines if line.track_path == track_path)
        searched_ranges = (
            span.to_floats()
            for alignment in alignments
            for searched_path, span in alignment.searched_ranges
            if searched_path == track_path
        )
        searched_index = _index_intervals(searched_ranges, _ROUNDING_TOLERANCE_SECONDS)
        for run_span, run in runs.entries:
            searched_spans = [span for span, _ in searched_index.clip_entries(run_span)]
            for span in run_span.subtract(searched_spans):
                if phrases := track.get_phrases(span, _OPTIONS.min_phrase_seconds):
                    yield UnscriptedSpeech(run.trim(span), phrases, has_transcript=False)
            for span in searched_spans:
                for gap in _subtract_words(span, track_words):
                    if phrases := _find_ad_libs(track, gap, track_words, all_words, features):
                        yield UnscriptedSpeech(run.trim(gap), phrases, has_transcript=True)


def find_omitted_speech(
    transcriptions: list[tuple[AudioAlignment, ClipRun]],
    all_alignments: list[AudioAlignment],
    features: FeatureStore,
    tracks: Tracks,
) -> Iterator[UnscriptedSpeech]:
    """Yield what Whisper omitted from `transcriptions`, such as a sentence or a second speaker."""
    all_words = _index_words(line for alignment in all_alignments for line in alignment.lines)
    for alignment, run in transcriptions:
        run_words = _index_words(alignment.lines)
        gaps = run.span.subtract(span for span, _ in run_words.entries)
        if not alignment.lines:  # the same audio would get the same text
            gaps = _split_at_longest_pause(run.span, tracks[run.clip.track_path])
        for gap in gaps:
            phrases = _find_ad_libs(
                tracks[run.clip.track_path], gap, run_words, all_words, features
            )
            if any(phrase.duration >= _OPTIONS.min_ad_lib_seconds for phrase in phrases):
                yield UnscriptedSpeech(run.trim(gap), phrases, True, alignment.transcript.language)


def find_untranscribed_speech(
    unscripted: list[UnscriptedSpeech], alignments: list[AudioAlignment]
) -> Iterator[UnscriptedSpeech]:
    """Yield the long phrases of `unscripted` that have neither a transcript nor words of Whisper's."""
    words = _index_words(line for alignment in alignments for line in alignment.lines)
    for speech in (speech for speech in unscripted if not speech.has_transcript):
        spans = (Interval.from_seconds(*phrase) for phrase in speech.phrases)
        gaps = (gap.to_floats() for span in spans for gap in _subtract_words(span, words))
        if phrases := [gap for gap in gaps if gap.duration >= _OPTIONS.min_untranscribed_seconds]:
            yield UnscriptedSpeech(speech.run, phrases, has_transcript=True)


def _split_at_longest_pause(span: Interval[Fraction], track: TrackInfo) -> list[Interval[Fraction]]:
    """Return the two sides of the longest pause in `span`, or `span` if it has no pause.

    That is worth another attempt too: its window then lacks any audio far from the speech.
    """
    pauses = [
        Interval(before.end, after.start) for before, after in pairwise(track.get_phrases(span))
    ]
    if not pauses:
        return [span]
    midpoint = Fraction(sum(max(pauses, key=lambda pause: pause.duration)) / 2)
    return [Interval(span.start, midpoint), Interval(midpoint, span.end)]


def _find_ad_libs(
    track: TrackInfo,
    gap: Interval[Fraction],
    track_words: _SpeechIndex,
    all_words: _SpeechIndex,
    features: FeatureStore,
) -> list[Interval[float]]:
    """Return the phrases in `gap` that are words. Noisy speech under other tracks' words is bleed."""
    phrases, separation = [], _OPTIONS.min_separation_seconds
    for start, end in track.get_phrases(gap, _OPTIONS.min_isolated_word_seconds):
        frames = features.get_audio(track.track_path, gap).sample_log_likelihood_ratios(
            get_frame_times(start, end)
        )
        is_long = end - start >= _OPTIONS.min_ad_lib_seconds
        if confidence.is_clean_speech(frames, features.calibration.acoustic):
            is_speech = is_long or not track_words.find_overlapping(
                start - separation, end + separation
            )
        else:
            is_speech = is_long and not all_words.get_item_at((start + end) / 2)
        if is_speech:
            phrases.append(Interval(start, end))
    return phrases


def iter_reported_intervals(
    unscripted: list[UnscriptedSpeech], selected_lines: list[AlignedSpan]
) -> Iterator[tuple[TrackPath, float, float]]:
    """Yield the track, start and end of the speech that the user's transcripts lack.

    Tracks with none of `selected_lines`, such as dubs, are excluded if any other track has one.
    """
    script_words = _index_words(
        line for line in selected_lines if not line.transcript.is_transcribed
    )
    active_tracks = {line.track_path for line in selected_lines}
    for speech in unscripted:
        track_path = speech.run.clip.track_path
        if speech.has_transcript and (not active_tracks or track_path in active_tracks):
            for span in (Interval.from_seconds(*phrase) for phrase in speech.phrases):
                for gap in _subtract_words(span, script_words):
                    if gap == span or gap.duration >= _OPTIONS.min_ad_lib_seconds:
                        yield track_path, float(gap.start), float(gap.end)


def _subtract_words(span: Interval[Fraction], words: _SpeechIndex) -> list[Interval[Fraction]]:
    return span.subtract(word_span for word_span, _ in words.clip_entries(span))


def _index_words(lines: Iterable[AlignedSpan]) -> _SpeechIndex:
    """Index the words of `lines`, merged across the pauses that are too short for a phrase."""
    intervals = (Interval(word.start, word.end) for line in lines for word in line.words)
    return _index_intervals(intervals, _OPTIONS.min_phrase_seconds)


def _index_intervals(intervals: Iterable[Interval[float]], min_gap_seconds: float) -> _SpeechIndex:
    merged = merge_intervals(intervals, min_gap_seconds)
    return IntervalIndex((Interval.from_seconds(*interval), interval) for interval in merged)

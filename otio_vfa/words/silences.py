"""The intervals in which no speech plays, and the words that the lips may speak in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from otio_vfa.core.edit_list import TimeMap, TrackPath
from otio_vfa.core.interval import Interval, measure_overlap, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.words import confidence
from otio_vfa.words.aligned_spans import SPAN_OPTIONS, AlignedSpan, find_gaps, get_midpoint
from otio_vfa.words.audio_alignment import AudioAlignment
from otio_vfa.words.clip_runs import ClipRun, merge_into_runs
from otio_vfa.words.transcript_sources import IndexedLine, TranscriptSource


@dataclass(frozen=True)
class SilenceOptions:
    min_silence_seconds: float = 0.5
    # Of clean speech with no transcript. Even crowd noise is clean for shorter times.
    min_clean_speech_seconds: float = 1.2
    min_pause_seconds: float = 2.0  # a shorter pause within one run counts as speech


_OPTIONS = SilenceOptions()


class SpeechActivity:
    """The timeline intervals in which speech plays."""

    def __init__(self, intervals: Iterable[Interval[float]] = ()) -> None:
        self._index = IntervalIndex(
            (Interval.from_seconds(*interval), interval)
            for interval in merge_intervals(intervals, 0)
            if interval.start < interval.end
        )

    @classmethod
    def from_lines(
        cls, lines: list[AlignedSpan], runs: list[ClipRun], features: FeatureStore, tracks: Tracks
    ) -> "SpeechActivity":
        """Return the confirmed `lines` and the clean speech in `runs`. The rest may be noise."""
        min_score, min_count = (
            features.calibration.acoustic.min_confident_match,
            SPAN_OPTIONS.min_word_count,
        )
        confirmed = cls(
            phrase
            for line in lines
            if not line.transcript.is_transcribed
            or (line.audio_score > min_score and len(line.words) >= min_count)
            for phrase in line.phrases
        )
        intervals = []
        for run in runs:
            speech = _find_clean_speech(run, features, tracks)
            speech += (span.to_floats() for span, _ in confirmed._index.clip_entries(run.span))
            if speech:
                boundaries = [Interval(time, time) for time in run.span.to_floats()]
                intervals += merge_intervals([*speech, *boundaries], _OPTIONS.min_pause_seconds)
        return cls(intervals)

    def is_occupied(self, interval: Interval[float]) -> bool:
        """Return whether speech leaves too little of `interval` to count as a silence."""
        entries = self._index.find_overlapping(*interval)
        speech_seconds = sum(measure_overlap(speech, interval) for _, speech in entries)
        return speech_seconds > max(interval.duration - _OPTIONS.min_silence_seconds, 0)

    def remove_overlapped_words(self, line: AlignedSpan) -> list[AlignedSpan]:
        """Return the parts of `line` outside speech, or none if speech overlaps half of its words."""
        mask = [self._index.get_item_at(get_midpoint(word)) is None for word in line.words]
        return list(line.select_words(mask)) if 2 * sum(mask) > len(mask) else []


def _find_clean_speech(
    run: ClipRun, features: FeatureStore, tracks: Tracks
) -> list[Interval[float]]:
    track, calibration = (
        features.get_audio(run.clip.track_path, run.span),
        features.calibration.acoustic,
    )
    phrases = [
        phrase
        for phrase in tracks[run.clip.track_path].get_phrases(run.span)
        if confidence.is_clean_speech(
            track.sample_log_likelihood_ratios(get_frame_times(*phrase)), calibration
        )
    ]
    min_seconds = _OPTIONS.min_clean_speech_seconds
    return [
        interval
        for interval in merge_intervals(phrases, _OPTIONS.min_pause_seconds)
        if sum(measure_overlap(phrase, interval) for phrase in phrases) > min_seconds
    ]


@dataclass(frozen=True)
class Silence:
    """An interval in which the audio lacks a transcript's words, and the lines to try on the lips."""

    transcript: TranscriptSource
    time_map: TimeMap  # its source time starts at zero, and runs at the media's speed
    video_track_path: TrackPath | None  # the track to decode, if the transcript is for one
    candidates: list[IndexedLine]  # with cue times in that source time
    is_excerpt: bool


class _VideoRegion(NamedTuple):
    """A timeline range in which the lips may speak a transcript."""

    time_map: TimeMap
    track_path: TrackPath | None
    is_excerpt: bool


def iter_silences(alignment: AudioAlignment, speech: SpeechActivity) -> Iterator[Silence]:
    """Yield the gaps of `alignment` that `speech` does not occupy, and that have candidate words."""
    transcript, word_count = alignment.transcript, len(alignment.transcript.index.words)
    for region in _get_video_regions(alignment):
        extent = region.time_map.span.to_floats()
        anchors = [line for line in alignment.lines if line.interval.overlaps(extent)]
        for gap in find_gaps(anchors, extent, word_count, alignment.aligned_indices):
            is_too_short = anchors and gap.interval.duration < _OPTIONS.min_silence_seconds
            if is_too_short or speech.is_occupied(gap.interval):
                continue
            span = Interval.from_seconds(*gap.interval) if anchors else region.time_map.span
            time_map = TimeMap(span, Fraction(0), region.time_map.speed)
            ranges = gap.candidate_ranges if anchors else _get_unanchored_ranges(alignment, span)
            if lines := [line for indices in ranges for line in transcript.slice_lines(indices)]:
                candidates = _map_cue_times(lines, transcript, region.time_map, time_map)
                is_excerpt = region.is_excerpt or not gap.is_complete
                yield Silence(transcript, time_map, region.track_path, candidates, is_excerpt)


def _get_unanchored_ranges(alignment: AudioAlignment, span: Interval[Fraction]) -> list[range]:
    """Return all word indices, less those aligned elsewhere if the take's audio plays in `span`."""
    transcript = alignment.transcript
    has_audio = any(clip.span.overlaps(span) for clip in transcript.audio_clips)
    excluded_indices = sorted(alignment.aligned_indices) if has_audio else []
    boundaries = pairwise([-1, *excluded_indices, len(transcript.index.words)])
    return [range(before + 1, after) for before, after in boundaries if after > before + 1]


def _get_video_regions(alignment: AudioAlignment) -> list[_VideoRegion]:
    transcript = alignment.transcript
    if transcript.is_transcribed:
        speed = transcript.clips[0].time_map.speed
        return [
            _VideoRegion(TimeMap(span, Fraction(0), speed), None, transcript.is_excerpt)
            for _, span in alignment.searched_ranges
        ]
    if transcript.scope == "timeline":
        if not (clips := transcript.video_clips):
            return []
        start, end = min(clip.span.start for clip in clips), max(clip.span.end for clip in clips)
        speeds = {clip.time_map.speed for clip in clips}
        speed = speeds.pop() if len(speeds) == 1 else Fraction(1)
        time_map = TimeMap(Interval(start, end), Fraction(0), speed)
        return [_VideoRegion(time_map, None, transcript.is_excerpt)]
    return [
        _VideoRegion(
            run.time_map,
            run.clip.track_path if run.clip.is_video else None,
            transcript.is_excerpt and not run.uses_full_media,
        )
        for run in merge_into_runs(transcript.video_clips or transcript.audio_clips)
    ]


def _map_cue_times(
    lines: list[IndexedLine],
    transcript: TranscriptSource,
    region_map: TimeMap,
    silence_map: TimeMap,
) -> list[IndexedLine]:
    """Return `lines` with their cue times in the source time of `silence_map`."""

    def map_time(time: float) -> float:
        timeline_time = region_map.to_timeline_time(time) if transcript.scope == "take" else time
        return float(silence_map.to_source_time(timeline_time))

    cues = {
        line.cue: replace(line.cue, start=map_time(line.cue.start))
        for _, line in lines
        if line.cue.start is not None
    }
    return [(index, replace(line, cue=cues.get(line.cue, line.cue))) for index, line in lines]

"""Aligning a transcript to audio, and mapping its words to the timeline."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration
from otio_vfa.alignment.lines import AlignedLine, align_lines, build_aligned_lines
from otio_vfa.alignment.scores import UNSCRIPTED
from otio_vfa.alignment.unordered import align_unordered
from otio_vfa.core.edit_list import TimeMap, TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.timings import TimedWord
from otio_vfa.dialogue.speech import compute_speech_mask
from otio_vfa.features.store import FeatureStore
from otio_vfa.language.phones import MAX_WORDS_PER_SECOND, SILENCE
from otio_vfa.words import confidence
from otio_vfa.words.aligned_spans import SPAN_OPTIONS, AlignedSpan, Gap, find_gaps, get_midpoint
from otio_vfa.words.concatenation import ConcatenatedAudio
from otio_vfa.words.omissions import remove_omitted_words
from otio_vfa.words.transcript_sources import TranscriptSource


@dataclass(frozen=True)
class AudioAlignmentOptions:
    min_gap_speech_frames: int = 10  # a gap with less speech gets no second pass
    max_scanned_gap_seconds: float = 600  # a longer gap is assumed to contain speech
    # A gap is skipped if its candidates exceed the words that fit in it by this many.
    max_excess_words: int = 500
    # Of the speech within a line, that its words must cover. The rest would lie in its pauses.
    min_word_coverage: float = 0.7
    # Previous lines that may be a line's predecessor, because a handle's lines can intervene.
    lookback_line_count: int = 8


_OPTIONS = AudioAlignmentOptions()


@dataclass(frozen=True)
class AudioAlignment:
    """The result of aligning one transcript to the audio tracks."""

    transcript: TranscriptSource
    lines: list[AlignedSpan]  # those that the timeline plays, in timeline time and order
    # The words that are spoken in each track's media, including the ranges that do not play.
    word_indices_by_track: dict[TrackPath, set[int]]
    searched_ranges: list[tuple[TrackPath, Interval[Fraction]]]  # in timeline time

    @cached_property
    def aligned_indices(self) -> set[int]:
        """The indices of the words that are spoken in the media of any track."""
        return set().union(*self.word_indices_by_track.values())

    def select_tracks(self, track_paths: Container[TrackPath]) -> "AudioAlignment":
        indices_by_track = self.word_indices_by_track
        return AudioAlignment(
            self.transcript,
            [line for line in self.lines if line.track_path and line.track_path in track_paths],
            {path: indices for path, indices in indices_by_track.items() if path in track_paths},
            [(path, span) for path, span in self.searched_ranges if path in track_paths],
        )


def align_to_audio(
    transcript: TranscriptSource, concatenations: list[ConcatenatedAudio], features: FeatureStore
) -> AudioAlignment:
    """Align `transcript` to each of `concatenations`.

    The first pass finds clean speech in any order. The second tries the remaining words in the
    gaps next to their neighbours in the text. Words that the speaker omits are then removed.
    """
    aligners = [_AudioAligner(transcript, audio, features) for audio in concatenations]
    first_pass = [aligner.search_lines() for aligner in aligners]
    aligned_indices = {
        index for lines in first_pass for line in lines for index in line.word_indices
    }
    timeline_lines: list[AlignedSpan] = []
    indices_by_track: dict[TrackPath, set[int]] = defaultdict(set)
    for aligner, lines in zip(aligners, first_pass, strict=True):
        extent = Interval(0.0, aligner.audio.frame_count / FEATURE_RATE)
        for gap in list(find_gaps(lines, extent, len(transcript.index.words), aligned_indices)):
            lines += aligner.align_gap(gap)
        lines.sort(key=lambda line: line.start)
        spoken_lines = list(
            remove_omitted_words(lines, aligner.read_scores, extent.end, features.calibration)
        )
        for track_path, time_map in aligner.audio.uses:
            timeline_lines += map_to_timeline(spoken_lines, track_path, time_map)
        for track_path in {track_path for track_path, _ in aligner.audio.uses}:
            indices_by_track[track_path].update(
                index for line in spoken_lines for index in line.word_indices
            )
    timeline_lines.sort(key=lambda line: line.start)
    searched_ranges = [
        (track_path, time_map.span)
        for audio in concatenations
        for track_path, time_map in audio.uses
    ]
    return AudioAlignment(transcript, timeline_lines, indices_by_track, searched_ranges)


@dataclass(frozen=True)
class _AudioAligner:
    """Aligns one transcript to one concatenation. Times are seconds in the concatenation."""

    transcript: TranscriptSource
    audio: ConcatenatedAudio
    features: FeatureStore

    @property
    def _calibration(self) -> AcousticCalibration:
        return self.features.calibration.acoustic

    def search_lines(self) -> list[AlignedSpan]:
        """Return the lines that match well enough to be found in any order."""
        index, frame_count = self.transcript.index, self.audio.frame_count
        coarse_words = align_unordered(
            self._read_search_scores, frame_count, index, self.audio.cut_points
        )
        aligned_lines = build_aligned_lines(
            self.read_scores,
            frame_count,
            coarse_words,
            self._calibration.durations,
            refine_twice=True,
        )
        lines = [
            self._build_span(line, index.line_starts[line.line_index] + line.start_word_index, 0)
            for line in aligned_lines
            if confidence.compute_audio_margin(line, self._calibration) > 0
        ]
        if self.transcript.is_transcribed:
            return _drop_repeats(lines)
        return lines if self.audio.expects_full_text else self._drop_isolated_matches(lines)

    def align_gap(self, gap: Gap) -> Iterator[AlignedSpan]:
        """Yield those candidates of `gap` that the audio confirms."""
        origin, end_frame = (round(time * FEATURE_RATE) for time in gap.interval)
        duration, min_frames = gap.interval.duration, _OPTIONS.min_gap_speech_frames
        max_word_count = MAX_WORDS_PER_SECOND * duration + _OPTIONS.max_excess_words
        if end_frame - origin < min_frames or sum(map(len, gap.candidate_ranges)) >= max_word_count:
            return
        is_scanned = duration < _OPTIONS.max_scanned_gap_seconds
        if is_scanned and self._count_speech_frames(origin, end_frame) < min_frames:
            return
        is_expected = self.audio.expects_full_text and gap.is_complete
        candidates = [
            candidate
            for indices in gap.candidate_ranges
            for candidate in self.transcript.slice_lines(indices)
        ]
        is_forced = is_expected and self.transcript.is_trusted
        read_scores = self._read_forced_scores if is_forced else self.read_scores
        for line in align_lines(
            lambda start, end: read_scores(origin + start, origin + end),
            end_frame - origin,
            [line for _, line in candidates],
            self._calibration.durations,
            is_excerpt=not is_expected,
        ):
            start_index, script_line = candidates[line.line_index]
            span = self._build_span(
                line, start_index + line.start_word_index, origin / FEATURE_RATE
            )
            is_partial = len(line.words) < len(script_line.words)
            if is_partial and not self._has_enough_phones([span]):
                continue
            if is_forced or self._is_confirmed(line, origin, is_expected):
                yield span

    def read_scores(self, start_frame: int, end_frame: int) -> np.ndarray:
        frames = self.audio.read_log_likelihood_ratios(self.features, start_frame, end_frame)
        return self._calibration.weighting.compute_scores(frames)

    def _read_search_scores(self, start_frame: int, end_frame: int) -> np.ndarray:
        """Return scores in which unscripted speech outscores all but a good match."""
        frames = self.audio.read_log_likelihood_ratios(self.features, start_frame, end_frame)
        scores = self._calibration.weighting.compute_scores(frames)
        thresholds = confidence.compute_search_thresholds(frames, self._calibration)
        scores[:, UNSCRIPTED] = self._calibration.weighting.phones * thresholds
        return scores

    def _read_forced_scores(self, start_frame: int, end_frame: int) -> np.ndarray:
        """Return scores in which any phone outscores a pause during speech, so text covers it."""
        frames = self.audio.read_log_likelihood_ratios(self.features, start_frame, end_frame)
        scores = self._calibration.weighting.compute_scores(frames)
        is_speech = frames[:, SILENCE] < self._calibration.max_speech_silence_ratio
        scores[:, UNSCRIPTED] = scores[:, 1:UNSCRIPTED].min(axis=1)
        scores[is_speech, SILENCE] = scores[is_speech, UNSCRIPTED]
        return scores

    def _count_speech_frames(self, start_frame: int, end_frame: int) -> int:
        frames = self.audio.read_log_likelihood_ratios(self.features, start_frame, end_frame)
        return int(compute_speech_mask(frames, self._calibration).sum())

    def _drop_isolated_matches(self, lines: list[AlignedSpan]) -> list[AlignedSpan]:
        """A few words of any text match any speech, so short matches need adjacent lines."""
        lookback, max_skip = _OPTIONS.lookback_line_count, SPAN_OPTIONS.min_word_count
        chains: dict[AlignedSpan, list[AlignedSpan]] = {}
        for line_index, line in enumerate(lines):
            predecessor_chains = (
                chains[previous]
                for previous in reversed(lines[max(line_index - lookback, 0) : line_index])
                if previous.start_index <= line.start_index <= previous.word_indices.stop + max_skip
            )
            chains[line] = next(predecessor_chains, [])
            chains[line].append(line)
        return [line for line in lines if self._has_enough_phones(chains[line][:lookback])]

    def _has_enough_phones(self, lines: list[AlignedSpan]) -> bool:
        """Phones are weighted by score, so many noisy ones count as much as a few clean ones."""
        weighted_count = sum(
            (line.audio_score + self._calibration.evidence_per_phone) * len(word.phones)
            for line in lines
            for word in line.words
        )
        return weighted_count >= self._calibration.min_total_evidence

    def _is_confirmed(self, line: AlignedLine, origin_frame: int, is_expected: bool) -> bool:
        """An expected line must only not be contradicted. Any other needs positive evidence."""
        calibration = self._calibration
        if is_expected:
            return confidence.compute_audio_margin(line, calibration) > 0
        start, end = (origin_frame + round(time * FEATURE_RATE) for time in (line.start, line.end))
        speech_seconds = self._count_speech_frames(start, end + 1) / FEATURE_RATE
        word_seconds = sum(word.end - word.start for word in line.words)
        is_match = confidence.compute_audio_score(line, calibration) > calibration.min_noisy_match
        return is_match and word_seconds > _OPTIONS.min_word_coverage * speech_seconds

    def _build_span(
        self, line: AlignedLine, start_index: int, origin_seconds: float
    ) -> AlignedSpan:
        words = (
            replace(word.shift_times(origin_seconds), is_transcribed=self.transcript.is_transcribed)
            for word in confidence.score_words(line, "audio", self.features.calibration)
        )
        return AlignedSpan(
            self.transcript,
            start_index,
            line.text_words,
            tuple(words),
            confidence.compute_match_probability(line, "audio", self.features.calibration),
            audio_score=confidence.compute_audio_score(line, self._calibration),
            has_clean_audio=confidence.has_clean_audio(line, self._calibration),
        )


def _drop_repeats(lines: list[AlignedSpan]) -> list[AlignedSpan]:
    """Whisper writes a line for each time that it is said, so a second match is other speech."""
    used_indices: set[int] = set()
    repeats = set()
    for line in sorted(lines, key=lambda line: line.audio_score * len(line.words), reverse=True):
        if used_indices.isdisjoint(line.word_indices):
            used_indices.update(line.word_indices)
        else:
            repeats.add(line)
    return [line for line in lines if line not in repeats]


def map_to_timeline(
    lines: list[AlignedSpan], track_path: TrackPath, time_map: TimeMap
) -> Iterator[AlignedSpan]:
    """Yield the words of `lines`, which are in source time, whose midpoints `time_map` plays."""
    start, end = float(time_map.source_start), float(time_map.to_source_time(time_map.span.end))
    shift, scale = float(time_map.to_timeline_time(0)), float(1 / time_map.speed)
    start_index = bisect(lines, start, key=lambda line: line.end)
    end_index = bisect(lines, end, key=lambda line: line.start)
    for line in lines[start_index:end_index]:
        for span in line.select_words(start <= get_midpoint(word) < end for word in line.words):
            words = (_trim_word(word, start, end).shift_times(shift, scale) for word in span.words)
            yield replace(span, words=tuple(words), track_path=track_path)


def _trim_word(word: TimedWord, start: float, end: float) -> TimedWord:
    phones = (
        replace(phone, start=max(phone.start, start), end=min(phone.end, end))
        for phone in word.phones
        if phone.end > start and phone.start < end
    )
    return word if start <= word.start and word.end <= end else replace(word, phones=tuple(phones))

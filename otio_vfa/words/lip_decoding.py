"""Decoding text on the lips: alone where no speech plays, and together with noisy audio."""

from bisect import bisect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from otio_vfa.alignment.calibration import Calibration
from otio_vfa.alignment.coarse import CoarseWordAlignment
from otio_vfa.alignment.lines import AlignedLine, Refiner, align_lines, group_consecutive_words
from otio_vfa.alignment.lip_scores import compute_lip_scores
from otio_vfa.alignment.options import DEFAULT_REFINEMENT_OPTIONS, LIP_REFINEMENT_OPTIONS
from otio_vfa.alignment.refinement import WordBoundaries
from otio_vfa.alignment.scores import Weighting
from otio_vfa.alignment.script_index import ScriptIndex
from otio_vfa.alignment.unordered import CutPoints, align_unordered
from otio_vfa.core.edit_list import TimeMap, TrackPath
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, FEATURE_RATE, round_to_frame
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.results import TRIMMED_REASON
from otio_vfa.core.timings import TimedWord
from otio_vfa.faces import landmarks
from otio_vfa.faces.usability import get_rejection_reason
from otio_vfa.features.tracks import AudioTrack, LipTrack, count_feature_frames, map_frame_times
from otio_vfa.language.phones import SILENCE
from otio_vfa.language.segmentation import Cue, Line, Word
from otio_vfa.words import confidence
from otio_vfa.words.aligned_spans import SPAN_OPTIONS, AlignedSpan
from otio_vfa.words.clip_runs import merge_into_runs
from otio_vfa.words.line_context import compute_prior_log_odds
from otio_vfa.words.transcript_sources import IndexedLine, TranscriptSource


@dataclass(frozen=True)
class LipDecodingOptions:
    activity_window_frames: int = 101  # over which the most active face is selected
    hidden_face_silence_score: float = 5  # the log-likelihood ratio of a face that is out of view
    # Cue times are used if this quantile of their errors is under `max_cue_error_seconds`.
    cue_error_quantile: float = 0.75
    max_cue_error_seconds: float = 2.0
    # A reordered text must score this multiple of the text in its written order.
    min_reordering_gain: float = 1.3
    # Multiplies the phone weight in the unordered search, or a jump would seldom repay its cost.
    search_weight_factor: float = 1.5


_OPTIONS = LipDecodingOptions()
_LIP_MISMATCH = Reason(ReasonCode.LIP_MISMATCH, "does not match the lips")
_MOUTH_NOT_VISIBLE = Reason(ReasonCode.NO_FACE, "falls where no mouth is in view")
_NO_FACE = Reason(ReasonCode.NO_FACE, "has no face in the picture to be read from")

# The paper's decoder, for a lip model that was trained for it: word times from face embeddings.
type PublishedDecoder = Callable[[np.ndarray, Sequence[Word]], list[WordBoundaries]]


class _DecodedLine(NamedTuple):
    track_path: TrackPath  # of the video
    start_index: int  # of its first word in the transcript
    line: AlignedLine


@dataclass(frozen=True)
class LipDecoder:
    """Aligns text to the faces of one interval. It returns timeline times.

    It decodes in the source time of `time_map`, which is zero at the start of the interval.
    """

    time_map: TimeMap
    faces_by_track: dict[TrackPath, list[LipTrack]]
    calibration: Calibration
    published_decoder: PublishedDecoder | None = None

    def align_lines(
        self, transcript: TranscriptSource, candidates: list[IndexedLine], is_excerpt: bool
    ) -> tuple[list[AlignedSpan], dict[int, str]]:
        """Return the `candidates` that the lips speak, and by word index a reason for the others.

        The candidates' cue times are in the source time of `time_map`. If `is_excerpt`, the video
        may show only some of their words.
        """
        decoded = self._align_ordered(candidates, is_excerpt)
        if (reordered := self._align_unordered(candidates, is_excerpt)) and (
            self._score_lines(reordered) > _OPTIONS.min_reordering_gain * self._score_lines(decoded)
        ):
            decoded = reordered
        rejection_reason, spans = self._get_rejection_reason(), []
        spoken_spans: list[AlignedSpan] = []  # `spans` without the words that are omitted
        reasons: dict[int, str] = {
            start_index + offset: rejection_reason or _LIP_MISMATCH
            for start_index, line in candidates
            for offset in range(len(line.words))
        }
        calibration = self.calibration.lips
        line_log_odds = [confidence.compute_lip_support(line, calibration) for *_, line in decoded]
        priors = compute_prior_log_odds(np.array(line_log_odds)).tolist()
        for (track_path, start_index, line), prior in zip(decoded, priors, strict=True):
            words = self._build_words(line, "lips", transcript, prior)
            line_length = len(transcript.get_line(start_index).words)
            is_fragment = len(words) < min(SPAN_OPTIONS.min_word_count, line_length)
            if not confidence.is_mouth_visible(line):
                indices = range(start_index, start_index + len(words))
                reasons |= dict.fromkeys(indices, rejection_reason or _MOUTH_NOT_VISIBLE)
            elif (
                confidence.compute_lip_acceptance_margin(line, calibration, prior) > 0
                and not is_fragment
            ):
                probability = confidence.compute_match_probability(
                    line, "lips", self.calibration, prior
                )
                span = AlignedSpan(
                    transcript,
                    start_index,
                    line.text_words,
                    words,
                    probability,
                    video_track_path=track_path,
                )
                spans.append(span)
                is_spoken = (
                    line.spoken_probabilities >= LIP_REFINEMENT_OPTIONS.min_spoken_probability
                )
                spoken_spans += span.select_words(is_spoken)
        if is_excerpt and spans:
            reasons |= dict.fromkeys(
                _find_trimmed_words(transcript, spans, reasons), TRIMMED_REASON
            )
        return spoken_spans, reasons

    def realign_audiovisual(self, span: AlignedSpan, audio: AudioTrack) -> AlignedSpan:
        """Return `span` aligned to `audio` and the lips together, if a visible face speaks it."""
        candidates = [(span.start_index, Line(span.script_words, Cue("")))]
        audio_score = span.audio_score * self.calibration.acoustic.weighting.phones
        for *_, line in self._align_to_best_faces(candidates, False, audio):
            if (
                confidence.is_mouth_visible(line)
                and line.average_by_phone_count(line.matches) > audio_score
            ):
                words = self._build_words(line, "both", span.transcript)
                probability = confidence.compute_match_probability(line, "both", self.calibration)
                return replace(span, words=words, match_probability=probability)
        return span

    def _build_words(
        self,
        line: AlignedLine,
        evidence: str,
        transcript: TranscriptSource,
        prior_log_odds: float = 0.0,
    ) -> tuple[TimedWord, ...]:
        shift, scale = float(self.time_map.span.start), float(1 / self.time_map.speed)
        return tuple(
            replace(word.shift_times(shift, scale), is_transcribed=transcript.is_transcribed)
            for word in confidence.score_words(line, evidence, self.calibration, prior_log_odds)
        )

    def _align_ordered(self, candidates: list[IndexedLine], is_excerpt: bool) -> list[_DecodedLine]:
        """Use cue times only if the lips confirm them: subtitles may be offset, or may drift."""
        untimed = [(index, replace(line, cue=Cue(""))) for index, line in candidates]
        decoded = self._align_to_best_faces(untimed, is_excerpt)
        cue_indices = {
            line.cue: index for index, line in reversed(candidates) if line.cue.start is not None
        }
        expected_times = {index: cue.start for cue, index in cue_indices.items()}
        errors = [
            abs(line.start - (expected_times[index] or 0))
            for _, index, line in decoded
            if index in expected_times
        ]
        is_confirmed = expected_times and (
            not errors
            or np.quantile(errors, _OPTIONS.cue_error_quantile) < _OPTIONS.max_cue_error_seconds
        )
        return self._align_to_best_faces(candidates, is_excerpt) if is_confirmed else decoded

    def _align_unordered(
        self, candidates: list[IndexedLine], is_excerpt: bool
    ) -> list[_DecodedLine]:
        """Align lines that may be repeated, reordered, and trimmed at the cuts of the video."""
        index, frame_count = (
            ScriptIndex([line for _, line in candidates]),
            count_feature_frames(self.time_map),
        )
        default_weighting, hypotheses = self.calibration.lips.weighting, []
        phone_weight = _OPTIONS.search_weight_factor * default_weighting.phones
        weighting = replace(default_weighting, phones=phone_weight, unscripted=0.0)
        for faces in filter(None, self.faces_by_track.values()):
            runs = merge_into_runs({segment.clip for face in faces for _, segment in face.entries})
            cut_times = {self.time_map.to_source_time(time) for run in runs for time in run.span}
            cut_frames = sorted(
                {0, frame_count, *(round_to_frame(time, FEATURE_RATE) for time in cut_times)}
            )
            cut_points = CutPoints(cut_frames if is_excerpt else [])
            read_scores = partial(self._read_scores, faces, weighting, None)
            spoken_lines = [
                (
                    candidates[group[0].line_index][0] + group[0].index_in_line,
                    Line(tuple(coarse.word for coarse in group), Cue("")),
                )
                for group in group_consecutive_words(
                    align_unordered(read_scores, frame_count, index, cut_points)
                )
            ]
            decoded = self._align_to_best_faces(spoken_lines, False) if spoken_lines else []
            hypotheses.append(
                [
                    entry
                    for entry in decoded
                    if confidence.compute_lip_log_odds(entry.line, self.calibration.lips) > 0
                ]
            )
        return max(hypotheses, key=self._score_lines, default=[])

    def _score_lines(self, decoded: list[_DecodedLine]) -> float:
        """Return the sum of the lines' positive acceptance margins, weighted by word count.

        Weakly supported lines count too, or dropping their words would always score higher.
        """
        return sum(
            max(confidence.compute_lip_acceptance_margin(line, self.calibration.lips), 0)
            * len(line.words)
            for *_, line in decoded
            if confidence.is_mouth_visible(line)
        )

    def _align_to_best_faces(
        self, candidates: list[IndexedLine], is_excerpt: bool, audio: AudioTrack | None = None
    ) -> list[_DecodedLine]:
        """Align each line to the face that scores best, provided that the text stays in order."""
        script_lines, calibration = [line for _, line in candidates], self.calibration.lips
        decoded = [
            _DecodedLine(track_path, candidates[line.line_index][0] + line.start_word_index, line)
            for track_path, faces in self.faces_by_track.items()
            for subset in [[face] for face in faces] + [faces] * (len(faces) > 1)
            for line in align_lines(
                partial(self._read_scores, subset, calibration.weighting, audio),
                count_feature_frames(self.time_map),
                script_lines,
                calibration.durations,
                is_excerpt,
                self._make_refiner(subset),
                refinement_options=DEFAULT_REFINEMENT_OPTIONS if audio else LIP_REFINEMENT_OPTIONS,
            )
            # Any text fits a face that is out of view, which must not outscore a visible one.
            if len(subset) == len(faces) or confidence.is_mouth_visible(line)
        ]
        return _select_ordered_lines(decoded)

    def _read_scores(
        self,
        faces: list[LipTrack],
        weighting: Weighting,
        audio: AudioTrack | None,
        start_frame: int,
        end_frame: int,
    ) -> np.ndarray:
        times = map_frame_times(self.time_map, start_frame, end_frame)
        scores = compute_lip_scores(_sample_active_face(faces, times), weighting)
        return (
            scores + audio.sample_scores(times, self.calibration.acoustic.weighting)
            if audio
            else scores
        )

    def _make_refiner(self, faces: list[LipTrack]) -> Refiner | None:
        """Return a refiner that calls `published_decoder`, which takes exactly one face."""
        if not (decoder := self.published_decoder) or len(faces) != 1:
            return None

        def refine_words(
            start: int, scores: np.ndarray, words: Sequence[CoarseWordAlignment]
        ) -> list[WordBoundaries]:
            times = map_frame_times(self.time_map, start, start + len(scores) + 2)
            embeddings = faces[0].sample_embeddings(times[2::FEATURE_FRAMES_PER_VIDEO_FRAME])
            return decoder(embeddings, [coarse.word for coarse in words])

        return refine_words

    def _get_rejection_reason(self) -> Reason | None:
        """Return why no face is usable, or None if one is."""
        all_faces = (face for faces in self.faces_by_track.values() for face in faces)
        segment_poses = [segment.load().poses for face in all_faces for _, segment in face.entries]
        if not segment_poses:
            return _NO_FACE
        reasons = [
            get_rejection_reason(poses[:, landmarks.SCALE], poses[:, landmarks.YAW])
            for poses in segment_poses
        ]
        if not all(reasons):
            return None
        message = f"has only a face that is {reasons[0]}, whose lips cannot be read"
        return Reason(ReasonCode.FACE_UNUSABLE, message)


def _select_ordered_lines(decoded: list[_DecodedLine]) -> list[_DecodedLine]:
    """Select greedily by score at most one alignment per line, ascending in both text and time."""

    def score_line(entry: _DecodedLine) -> float:
        return entry.line.average_by_phone_count(entry.line.matches) * len(entry.line.words)

    selected: list[_DecodedLine] = []
    for entry in sorted(decoded, key=score_line, reverse=True):
        line = entry.line
        index = bisect(selected, line.line_index, key=lambda entry: entry.line.line_index)
        before = selected[index - 1].line if index else None
        after = selected[index].line if index < len(selected) else None
        if before and not (before.line_index < line.line_index and before.start < line.start):
            continue
        if not after or line.start < after.start:
            selected.insert(index, entry)
    return selected


def _find_trimmed_words(
    transcript: TranscriptSource, spans: list[AlignedSpan], candidate_indices: Collection[int]
) -> set[int]:
    """Return the words adjacent to `spans` in the same line, and those of a take outside them."""
    aligned_indices = {index for span in spans for index in span.word_indices}
    trimmed_indices = {
        index
        for span in spans
        for index in (span.start_index - 1, span.word_indices.stop)
        if index in candidate_indices
        and transcript.get_line(index) is transcript.get_line(span.start_index)
    }
    if transcript.scope == "take":
        aligned_range = range(min(aligned_indices), max(aligned_indices))
        trimmed_indices.update(index for index in candidate_indices if index not in aligned_range)
    return trimmed_indices - aligned_indices


def _sample_active_face(faces: list[LipTrack], times: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratios of the least silent face around each of `times`."""
    frames = np.array([face.sample_log_likelihood_ratios(times) for face in faces])
    if len(faces) == 1 or not len(times):
        return frames[0]
    is_hidden = frames[..., SILENCE] == 0
    silence_scores = np.where(is_hidden, _OPTIONS.hidden_face_silence_score, frames[..., SILENCE])
    window = np.hanning(_OPTIONS.activity_window_frames)
    smoothed = [
        np.convolve(row, window)[len(window) // 2 :][: len(times)] for row in silence_scores
    ]
    return frames[np.argmin(smoothed, axis=0), np.arange(len(times))]

"""Detecting that a shot continues from one recording into another, where timecode does not say."""

from collections.abc import Iterator, Sequence

from otio_vfa.core.interval import Interval, measure_set_overlap
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.repair.match.audio import RecordingFeatures, build_comparison, get_coverage
from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.joining import Join, can_join
from otio_vfa.repair.match.lips import LipQuery
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.score import MatchContext, compute_lip_features, rank_candidates


def find_evident_joins(
    candidates: MatchCandidates,
    evidence: RecordingFeatures | LipQuery,
    recordings: Sequence[RecordingFeatures],
    options: MatchOptions,
) -> Iterator[Join]:
    """Yield the joins of `recordings` across which a shot's `evidence` matches without a gap.

    `evidence` is the camera's audio or the lips, whichever `candidates.active` came from.
    """
    log_odds = rank_candidates(candidates, MatchContext(), options)
    plausible = [candidate for candidate in log_odds if log_odds[candidate] > 0]
    shot_interval = candidates.shot.span.to_floats()
    # The lips also fit similar lines, and those say nothing about where a file continues.
    for candidate in plausible[:1] if isinstance(evidence, LipQuery) else plausible:
        index = recordings.index(candidate.recording)
        others = [
            *recordings[max(index - 1, 0) : index + 2],
            *(other.recording for other in plausible),
        ]
        for other in dict.fromkeys(others):
            if can_join(candidate.recording, other):
                for join, clock_map, section in _list_hypotheses(candidate, other, options):
                    section = get_coverage(other, clock_map, section & shot_interval)
                    if section.duration and _confirm(evidence, other, clock_map, section, options):
                        yield join


def _list_hypotheses(
    candidate: Candidate, other: RecordingFeatures, options: MatchOptions
) -> list[tuple[Join, ClockMap, Interval[float]]]:
    """Return both orders, each with the shot's map to `other` and its section next to the join."""
    recording, clock_map = candidate.recording, candidate.clock_map
    duration, length = recording.file.duration, options.join.section_seconds
    map_to_shot = clock_map.invert().map_interval
    return [
        (
            (recording, other),
            clock_map.compose(ClockMap(-duration)),
            map_to_shot(Interval(duration, duration + length)),
        ),
        (
            (other, recording),
            clock_map.compose(ClockMap(other.file.duration)),
            map_to_shot(Interval(-length, 0.0)),
        ),
    ]


def _confirm(
    evidence: RecordingFeatures | LipQuery,
    recording: RecordingFeatures,
    clock_map: ClockMap,
    section: Interval[float],
    options: MatchOptions,
) -> bool:
    if isinstance(evidence, RecordingFeatures):
        # An excerpt's edge would correlate with the file's edge, at exactly the predicted delay.
        tolerance = options.join.waveform_tolerance_seconds
        interior = section & Interval(section.start + 3 * tolerance, section.end - 3 * tolerance)
        comparison = build_comparison(evidence, recording, options.waveform)
        return comparison.confirm_clock_map(clock_map, interior, tolerance)
    # Any two pauses agree.
    if measure_set_overlap(evidence.phrases, [section]) < options.join.min_lip_speech_seconds:
        return False
    start_frame = round(clock_map.start * FEATURE_RATE)
    lips = evidence.measure(recording.posteriors, start_frame, clock_map.speed)
    log_likelihood_ratio = options.weights.lips.compute_log_odds(*compute_lip_features(lips))
    return bool(log_likelihood_ratio >= options.join.min_lip_log_odds)

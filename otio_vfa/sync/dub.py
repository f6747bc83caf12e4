"""Dub timing scores: each line's start, end and pauses against the reference speech."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.interval import Interval, compute_extent, measure_overlap
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import Finding, Offset, SyncLine, Timed
from otio_vfa.dialogue.reference_speech import ReferenceSpeech
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.dialogue.speech import MIN_PHRASE_SECONDS, convert_intervals_to_mask
from otio_vfa.sync.line_notes import build_timing_notes
from otio_vfa.sync.pairing import pair_phrases
from otio_vfa.sync.phrase_comparison import PhrasePairComparison
from otio_vfa.sync.tolerance import Tolerance


@dataclass(frozen=True)
class DubOptions:
    """Parameters of dub scoring. Dubs omit grunts, and more of them off screen.

    Attributes:
        half_score_seconds: The duration of mismatch that halves a line's score.
        half_score_fraction: The fraction of the line's duration that is added to that.
        min_missing_on_screen_seconds: The shortest missing on-screen line that is a fault.
        min_missing_off_screen_seconds: The same for an off-screen line.
        min_missing_in_line_seconds: The same for a part of a line that is otherwise dubbed.
        min_closed_mouth_seconds: The shortest speech on a closed mouth that is a fault.
    """

    half_score_seconds: float = 0.5
    half_score_fraction: float = 0.08
    min_missing_on_screen_seconds: float = 0.5
    min_missing_off_screen_seconds: float = 1.0
    min_missing_in_line_seconds: float = 1.5
    min_closed_mouth_seconds: float = 1.0


_OPTIONS = DubOptions()
_NO_ORIGINAL_SPEECH = Reason(ReasonCode.NO_ORIGINAL_SPEECH, "The original does not speak here.")


@dataclass(frozen=True)
class DubScore:
    lines: list[tuple[SyncLine, SpeakerSegment | None]]  # each with its reference segment
    faults: list[Finding]


def score_dub(
    phrases: list[Interval[float]],
    offsets: Sequence[Offset],
    reference: ReferenceSpeech,
    calibration: LipCalibration,
    tolerance: Tolerance,
    frame_rate: Fraction,
) -> DubScore:
    """Score the dub's `phrases` against `reference`, in timeline seconds.

    Noticeable `offsets` are subtracted first, so line notes do not repeat them.
    """
    lines, faults = [], []
    delay_by_phrase = dict(_iter_conformed_phrases(phrases, offsets, tolerance))
    dub_phrases = sorted(delay_by_phrase)
    for pair in pair_phrases(reference.phrases, dub_phrases):
        delay = delay_by_phrase[pair.dub[0]] if pair.dub else 0.0
        comparison = PhrasePairComparison.from_pair(pair, reference, dub_phrases, calibration)
        pair_faults = [*_find_missing_speech(comparison), *_find_closed_mouth_speech(comparison)]
        faults += [_shift_finding(fault, delay) for fault in pair_faults]
        is_after_dub = not dub_phrases or dub_phrases[-1].start < comparison.interval.start
        notes = build_timing_notes(comparison, is_after_dub, frame_rate)
        for line, segment in _iter_lines(comparison, pair_faults, notes, delay, tolerance):
            findings = tuple(_shift_finding(finding, delay) for finding in line.findings)
            lines.append((replace(_shift_times(line, delay), findings=findings), segment))
    lines.sort(key=lambda entry: entry[0].start)
    return DubScore(lines, _merge_missing_faults(faults, dub_phrases))


def _iter_conformed_phrases(
    phrases: Sequence[Interval[float]], offsets: Sequence[Offset], tolerance: Tolerance
) -> Iterator[tuple[Interval[float], float]]:
    """Yield `phrases` as they would play after the repair of `offsets`, each with its delay.

    Where the dub has extra audio at a discontinuity, the repair removes that.
    """
    if not any(offset.is_likely and tolerance.has_noticeable_part(offset) for offset in offsets):
        yield from ((phrase, 0.0) for phrase in phrases)
        return
    offsets = [
        offset if offset.is_likely else Offset(offset.start, offset.end, 0, 0) for offset in offsets
    ]
    cuts = [left.get_video_time_of_step(right) for left, right in pairwise(offsets)]
    for offset, bounds in zip(offsets, pairwise([-math.inf, *cuts, math.inf]), strict=True):
        for phrase in phrases:
            start, end = phrase & Interval(offset.start, offset.end)
            moved = Interval(start - offset.get_offset_at(start), end - offset.get_offset_at(end))
            if (part := moved & Interval(*bounds)).duration >= MIN_PHRASE_SECONDS:
                yield part, offset.get_offset_at((start + end) / 2)


def _shift_times(item: Timed, seconds: float) -> Timed:
    return replace(item, start=item.start + seconds, end=item.end + seconds)


def _shift_finding(finding: Finding, seconds: float) -> Finding:
    """Missing speech stays at its video, as it has no time in the dub."""
    return finding if finding.kind == "missing" else _shift_times(finding, seconds)


def _find_missing_speech(comparison: PhrasePairComparison) -> list[Finding]:
    if comparison.pair.dub or comparison.is_truncated:
        min_seconds = _OPTIONS.min_missing_in_line_seconds
    elif comparison.is_reference_only.mean() < 0.5:
        return []
    elif any(segment.face for segment in comparison.segments):
        min_seconds = _OPTIONS.min_missing_on_screen_seconds
    else:
        min_seconds = _OPTIONS.min_missing_off_screen_seconds
    return [
        Finding("missing", *interval, "The original speaks here, and this dub does not.")
        for interval in comparison.get_intervals(comparison.is_reference_only, min_seconds)
    ]


def _find_closed_mouth_speech(comparison: PhrasePairComparison) -> list[Finding]:
    mask = comparison.is_dub_only & comparison.is_mouth_at_rest
    return [
        Finding("closed_mouth", *interval, "This dub speaks while the mouth is closed.")
        for interval in comparison.get_intervals(mask, _OPTIONS.min_closed_mouth_seconds)
    ]


def _merge_missing_faults(faults: list[Finding], phrases: list[Interval[float]]) -> list[Finding]:
    """Merge consecutive `missing` faults that have none of the dub's `phrases` between them."""
    merged: list[Finding] = []
    for fault in faults:
        if merged and merged[-1].kind == fault.kind == "missing":
            gap = Interval(merged[-1].end, fault.start)
            if not any(measure_overlap(gap, phrase) for phrase in phrases):
                fault = replace(merged.pop(), end=fault.end)
        merged.append(fault)
    return merged


def _iter_lines(
    comparison: PhrasePairComparison,
    faults: list[Finding],
    notes: list[Finding],
    delay: float,
    tolerance: Tolerance,
) -> Iterator[tuple[SyncLine, SpeakerSegment | None]]:
    """Yield a line for each reference segment, or one for dub speech that has no reference."""
    segments, (start, end) = comparison.segments, comparison.interval
    if segments:
        midpoints = [(left.end + right.start) / 2 for left, right in pairwise(segments)]
        for segment, bounds in zip(segments, pairwise([start, *midpoints, end]), strict=True):
            interval = Interval(*bounds)
            findings = _clip_findings(faults, interval) or _clip_findings(notes, interval)
            yield _score_line(comparison, segment, interval, findings, delay, tolerance), segment
    elif faults:
        yield SyncLine("", start, end, 0, findings=tuple(faults)), None
    elif comparison.pair.dub:
        yield SyncLine("", start, end, None, _NO_ORIGINAL_SPEECH), None


def _clip_findings(findings: list[Finding], interval: Interval[float]) -> tuple[Finding, ...]:
    return tuple(
        replace(finding, start=overlap.start, end=overlap.end)
        for finding in findings
        if (overlap := Interval(finding.start, finding.end) & interval).duration
    )


def _score_line(
    comparison: PhrasePairComparison,
    segment: SpeakerSegment,
    interval: Interval[float],
    findings: tuple[Finding, ...],
    delay: float,
    tolerance: Tolerance,
) -> SyncLine:
    """Score the dub within `interval`, the part of `comparison` that belongs to `segment`."""
    is_dub_speech = convert_intervals_to_mask(
        comparison.pair.dub, comparison.times
    ) & comparison.get_mask(interval)
    extent = compute_extent(comparison.get_intervals(is_dub_speech) or [segment.audio_interval])
    line = SyncLine("", *extent, None, view=segment.visibility)
    missing_seconds = sum(fault.end - fault.start for fault in findings if fault.kind == "missing")
    if missing_seconds > segment.duration / 2:
        return replace(line, score=0, findings=findings)
    if not segment.face:
        return replace(line, reason=segment.reason)
    shift_ms = sum(note.late_ms or 0 for note in findings if note.kind in ("late", "early"))
    half_score_seconds = (
        _OPTIONS.half_score_seconds + _OPTIONS.half_score_fraction * segment.duration
    )
    factor = 0.5 ** (comparison.measure_mismatch(interval) / half_score_seconds)
    score = round(100 * factor * tolerance.get_score_factor(delay + shift_ms / 1000))
    return replace(line, score=score, findings=findings, figures={"timing": score})

"""The verdict on a track: pass, fail or unchecked. A track that cannot be checked never passes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from otio_vfa.core.interval import measure_overlap, measure_set_overlap, merge_intervals
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import GOOD_SCORE, POOR_SCORE, Finding, SyncLine, TrackSync, Verdict
from otio_vfa.dialogue.speech import MIN_PAUSE_SECONDS
from otio_vfa.sync.offset_verdict import OffsetVerdict
from otio_vfa.sync.score import TrackScore
from otio_vfa.sync.wrong_language import find_unconfirmed_fault

_MIN_JUDGED_SECONDS, _MIN_JUDGED_FRACTION = 1.5, 0.1  # of a track's speech
_MAX_MISTIMED_FRACTION = 1 / 3  # of a dub's judged duration
_CONTENT_KINDS = ("other_picture", "wrong_language", "language_doubtful", "original_speech")


def add_verdict(track: TrackSync, score: TrackScore, fail_under: float | None) -> TrackSync:
    """Return `track` with its verdict. A line that scores below `fail_under` is a fault."""
    track = replace(track, lines=tuple(_apply_findings(line, track) for line in track.lines))
    faults = [*track.faults, *_check_dub_timing(track)]
    faults += [*(score.likely_faults if faults else ()), *_check_min_score(track, fail_under)]
    if faults:
        faults.sort(key=lambda fault: fault.start)
        return replace(track, verdict="fail", faults=tuple(faults))
    if reason := track.reason or _get_unchecked_reason(track, score.offset_verdict):
        return replace(track, verdict="unchecked", reason=reason)
    return replace(track, verdict="pass")


def combine_verdicts(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Return "fail" if any of `verdicts` fails, "pass" if all pass, and otherwise "unchecked"."""
    distinct = set(verdicts)
    return "fail" if "fail" in distinct else "pass" if distinct == {"pass"} else "unchecked"


def _apply_findings(line: SyncLine, track: TrackSync) -> SyncLine:
    """Copy to `line` a finding about what it says. A fault lowers its score, however good its timing."""
    for finding in (*track.faults, *track.notes):
        overlap_seconds = measure_overlap((line.start, line.end), (finding.start, finding.end))
        if finding.kind in _CONTENT_KINDS and overlap_seconds > line.duration / 2:
            if line.score and finding in track.faults:
                line = replace(line, score=min(line.score, POOR_SCORE - 1))
            if not any(existing.kind == "mismatch" for existing in line.findings):
                copy = replace(finding, start=line.start, end=line.end)
                line = replace(line, findings=(copy, *line.findings))
    return line


def _select_lines_below(track: TrackSync, min_score: float) -> list[SyncLine]:
    return [line for line in track.lines if line.score is not None and line.score < min_score]


def _check_dub_timing(track: TrackSync) -> Iterator[Finding]:
    lines = _select_lines_below(track, GOOD_SCORE)
    duration = sum(line.duration for line in lines)
    max_duration = max(_MAX_MISTIMED_FRACTION * track.judged_seconds, _MIN_JUDGED_SECONDS)
    if duration > max_duration and not track.is_original and not track.faults:
        text = f"{duration / track.judged_seconds:.0%} of the speech on screen is badly timed."
        yield Finding("misplaced", lines[0].start, lines[-1].end, text)


def _find_mistimed_run(track: TrackSync) -> list[SyncLine]:
    """Return the first run of poor lines that is longer than one mistimed sentence, if any."""
    scored_lines = (line for line in track.lines if line.score is not None)
    for is_poor, group in groupby(scored_lines, lambda line: (line.score or 0) < GOOD_SCORE):
        run = list(group)
        if (
            is_poor
            and len(merge_intervals(((line.start, line.end) for line in run), MIN_PAUSE_SECONDS))
            > 1
        ):
            return run
    return []


def _check_min_score(track: TrackSync, min_score: float | None) -> Iterator[Finding]:
    if lines := _select_lines_below(track, min_score or 0):
        lowest = min(lines, key=lambda line: line.score or 0)
        text = (
            f"Lines under {min_score:g}: {len(lines)}. "
            f"This is the worst, and scores {lowest.score}."
        )
        yield Finding("low_score", lowest.start, lowest.end, text)


def _get_unchecked_reason(track: TrackSync, offsets: OffsetVerdict) -> Reason | None:
    """Return the evidence that `track` lacks for a pass, if any."""
    if not track.lines:
        message = "No speech is heard: the track is silent, or holds only music and effects."
        return Reason(ReasonCode.NO_SPEECH, message)
    speech_seconds = sum(line.duration for line in track.lines)
    required_seconds = max(_MIN_JUDGED_SECONDS, _MIN_JUDGED_FRACTION * speech_seconds)
    if track.judged_seconds < required_seconds:
        reasons: Counter[str] = Counter()
        for line in track.lines:
            reasons.update({line.reason or "": round(1000 * line.duration)})
        cause = next(filter(None, (reason for reason, _ in reasons.most_common())), "")
        amount = f"{track.judged_seconds:.1f} s of {speech_seconds:.1f} s"
        message = f"Only {amount} of speech could be judged. {cause}".strip()
        return Reason(ReasonCode.TOO_LITTLE_JUDGED, message)
    ambiguous_seconds = sum(
        note.end - note.start for note in track.notes if note.kind == "doubtful"
    )
    if ambiguous_seconds:
        message = f"For {ambiguous_seconds:.0f} s, a cutaway cannot be told from the wrong sound."
        return Reason(ReasonCode.AMBIGUOUS_CUTAWAY, message)
    if note := find_unconfirmed_fault(track):
        message = f"From {note.start:.0f} to {note.end:.0f} s: {note.text}"
        return Reason(ReasonCode.LANGUAGE_UNCERTAIN, message)
    scored_intervals = [(line.start, line.end) for line in track.lines if line.score is not None]
    confirmed_seconds = measure_set_overlap(scored_intervals, offsets.confirmed)
    if confirmed_seconds < max(required_seconds, track.judged_seconds / 2):
        subject = "lips give" if track.is_original else "timing of the speech gives"
        message = f"The {subject} too little evidence to measure the offset."
        return Reason(ReasonCode.OFFSET_UNCERTAIN, message)
    if offsets.suspects:
        suspect = offsets.suspects[0]
        message = (
            f"Some of the sound from {suspect.start:.0f} to {suspect.end:.0f} s may be beyond "
            "the limits, but there is too little evidence to tell."
        )
        return Reason(ReasonCode.OFFSET_UNCERTAIN, message)
    if not track.is_original and (run := _find_mistimed_run(track)):
        message = (
            f"Every line on screen from {run[0].start:.0f} to {run[-1].end:.0f} s is badly timed. "
            "That may be a jump in the offset."
        )
        return Reason(ReasonCode.OFFSET_UNCERTAIN, message)
    if (track.score or 0) < GOOD_SCORE:
        return Reason(ReasonCode.NO_GOOD_LINE, "The lines that could be judged score poorly.")
    return None

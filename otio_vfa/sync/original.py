"""Scores of original audio, from its agreement with the lips."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from otio_vfa.alignment.calibration import LipCalibration, sigmoid
from otio_vfa.core.sync_results import Finding, SyncLine
from otio_vfa.dialogue.explanations import Cause, UnexplainedSpeech
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.sync.tolerance import Tolerance

_SCORE_TEMPERATURE = 3.0  # divides the log odds; without it nearly all scores would be 0 or 100
_FINDINGS = {
    Cause.OTHER_SPEECH: (
        "other_picture",
        "The lips say something else: the wrong sound, or ADR that needs fitting.",
    ),
    Cause.AMBIGUOUS: (
        "doubtful",
        "Someone in view may say something else: a cutaway, or the wrong sound. Look at it.",
    ),
    Cause.CUTAWAY: ("cutaway", "Someone in view says something else, while the voice runs on."),
    Cause.VOICE_OVER: ("voice_over", "The speaker in view is heard under a louder voice."),
}


def score_segment(
    segment: SpeakerSegment, calibration: LipCalibration, tolerance: Tolerance
) -> SyncLine:
    """Return the line for `segment`. Audio with an offset scores under 50, but above a mismatch."""
    start, end = segment.audio_interval
    line = SyncLine("", start, end, None, view=segment.visibility, agreement=segment.agreement)
    if segment.face is None or segment.agreement is None:
        return replace(line, reason=segment.reason)
    probability = sigmoid(calibration.sync.compute_log_odds(segment.agreement) / _SCORE_TEMPERATURE)
    factor = probability * tolerance.get_score_factor(segment.offset_seconds)
    mismatch = Finding("mismatch", start, end, "The lips make other sounds than these.")
    return replace(
        line,
        score=round(100 * float(factor) * segment.confidence_factor),
        findings=(mismatch,) * segment.is_mismatched,
    )


def describe_other_speech(unexplained: Iterable[UnexplainedSpeech]) -> Iterator[Finding]:
    """Yield a finding for each of `unexplained` during which the audio has speech."""
    for speech in unexplained:
        if speech.cause in _FINDINGS:
            kind, text = _FINDINGS[speech.cause]
            yield Finding(kind, *speech.interval, text)

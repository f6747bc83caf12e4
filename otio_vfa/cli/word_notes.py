"""The summary table's notes on a clip's words."""

from otio_vfa.core.reasons import ReasonCode
from otio_vfa.core.results import MIN_WORD_CONFIDENCE, ClipResult

_MAX_LISTED_LINES = 3


def describe_words(result: ClipResult) -> list[str]:
    """Return sentences on the doubtful, untimed and unscripted words of `result`."""
    notes = [result.reason] if result.reason else []
    if words := result.words:
        notes.append("Timed from " + " and ".join(sorted({word.evidence for word in words})) + ".")
        counts = {
            "doubtful": sum(word.confidence < MIN_WORD_CONFIDENCE for word in words),
            "transcribed": sum(word.is_transcribed for word in words),
            "trimmed": sum(
                len(line.text.split())
                for line in result.untimed
                if line.reason_code is ReasonCode.TRIMMED
            ),
        }
        notes += [
            f"{count} word{'s' * (count != 1)} {kind}." for kind, count in counts.items() if count
        ]
        doubtful_lines = [line for line in result.lines if line.match < MIN_WORD_CONFIDENCE]
        notes += [
            f'"{line.text}" may not be what is said.' for line in doubtful_lines[:_MAX_LISTED_LINES]
        ]
        untimed = [line for line in result.untimed if line.reason_code is not ReasonCode.TRIMMED]
        notes += [f'"{line.text}" {line.reason}.' for line in untimed[:_MAX_LISTED_LINES]]
        if len(untimed) > _MAX_LISTED_LINES:
            notes.append(f"{len(untimed) - _MAX_LISTED_LINES} more lines are untimed.")
    if result.unscripted:
        seconds = sum(end - start for start, end in result.unscripted)
        notes.append(f"{seconds:.1f} s of speech is not in the script.")
    if fallback_word_count := sum(len(line.words) for line in result.spare):
        notes.append(f"Keeps a copy of {fallback_word_count} words that are under other shots.")
    if track_word_count := sum(len(line.words) for line in result.track_lines):
        notes.append(f"Has {track_word_count} words for --subtitle-track.")
    return notes

"""What a cue sheet says about a cue: where its speaker is, and each dub's timing errors."""

from collections import Counter

from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval import measure_overlap
from otio_vfa.timeline.cues import ReviewCue


def describe_visibility(cue: ReviewCue) -> str:
    """Return the speaker's visibilities in order, such as "on screen, then off screen"."""
    durations_ms: Counter[str] = Counter()
    for line in (line for line in cue.first_track_lines if line.view):
        durations_ms[str(line.view)] += round(
            1000 * measure_overlap(line.reference_interval, cue.interval)
        )
    min_ms = min(1000 * CUE_OPTIONS.min_overlap_seconds, max(durations_ms.values(), default=0))
    return ", then ".join(name for name, duration in durations_ms.items() if duration >= min_ms)


def compute_boundary_errors(cue: ReviewCue, track_name: str) -> tuple[float | None, float | None]:
    """Return the seconds by which a dub starts and ends late, or None where that was not measured.

    A line's own boundaries are used where they are those of the cue and of the dub's words, so that
    the errors match the notes.
    """
    entry = cue.entries[track_name]
    lines = [line for line in entry.lines if line.edges_late_ms and not line.is_missing]
    if not lines:
        return None, None

    def compute_error(boundary_index: int) -> float | None:
        line, cue_time = lines[-boundary_index], cue.interval[boundary_index]
        reference_time = line.reference_interval[boundary_index]
        line_time, tolerance = (
            (line.start, line.end)[boundary_index],
            CUE_OPTIONS.min_overlap_seconds,
        )
        word_time = entry.speech_interval[boundary_index] if entry.words else line_time
        if (
            abs(reference_time - cue_time) < 2 * tolerance
            and abs(word_time - line_time) < tolerance
        ):
            return line_time - reference_time
        return word_time - cue_time if entry.words else None

    return compute_error(0), compute_error(1)

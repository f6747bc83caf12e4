"""Separating the other files of a take from the candidates that compete with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from otio_vfa.core.interval import Interval, measure_overlap
from otio_vfa.repair.frames import to_frame_slice
from otio_vfa.repair.match.audio import (
    RecordingFeatures,
    compare_posteriors,
    compare_waveforms,
    get_coverage,
)
from otio_vfa.repair.match.candidates import Candidate
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.excerpts import select_excerpts
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.source_file import SourceFile


@dataclass(frozen=True)
class CandidateGroups:
    """Candidates by their relation to the best one."""

    simultaneous: list[Candidate]  # the best, then other microphones
    consecutive: list[Candidate]  # files that cover another part of the shot
    competing: list[Candidate]


def group_candidates(
    candidates: Sequence[Candidate], shot: SourceFile, options: MatchOptions
) -> CandidateGroups:
    """Return the groups of `shot`'s `candidates`, which must be sorted best first."""
    best, *remaining = candidates
    groups, best_coverage = CandidateGroups([best], [], []), _get_coverage(best, shot)
    for candidate in remaining:
        members = [*groups.simultaneous, *groups.consecutive]
        if any(candidate.recording is member.recording for member in members):
            groups.competing.append(candidate)
        elif (
            measure_overlap(best_coverage, _get_coverage(candidate, shot))
            < options.lip_tolerance_seconds
        ):
            groups.consecutive.append(candidate)
        elif estimate_recording_map(best, candidate, shot, options) is not None:
            groups.simultaneous.append(candidate)
        else:
            groups.competing.append(candidate)
    return groups


def estimate_recording_map(
    first: Candidate, second: Candidate, shot: SourceFile, options: MatchOptions
) -> ClockMap | None:
    """Return the exact map from the recording of `first` to that of `second`.

    Returns None if their audio differs during `shot`.
    """
    first_file, second_file = first.recording.file, second.recording.file
    # Tracks of one recorder are simultaneous even if their microphones are isolated.
    has_same_range = (first_file.timecode, first_file.span) == (
        second_file.timecode,
        second_file.span,
    )
    is_near = abs(second.start - first.start) < options.lip_tolerance_seconds
    if first_file.has_clock and has_same_range and is_near:
        return ClockMap(0.0)
    initial = first.clock_map.invert().compose(second.clock_map)
    shared = _get_coverage(first, shot) & _get_coverage(second, shot)
    if not (interval := first.clock_map.map_interval(shared)).duration:
        return None
    section = _select_loudest_section(first.recording, interval, options.search.max_section_seconds)
    # Most lip candidates are unrelated speech, which this rejects without decoding.
    if first.lips:
        delay = initial.map_time(midpoint := sum(section) / 2) - midpoint
        similarity = compare_posteriors(first.recording, second.recording, delay, section)
        if similarity <= options.waveform.min_posterior_similarity:
            return None
    peak = compare_waveforms(
        first.recording, second.recording, initial, interval, section, options.waveform
    )
    return peak.clock_map if peak else None


def _select_loudest_section(
    recording: RecordingFeatures, interval: Interval[float], max_seconds: float
) -> Interval[float]:
    if interval.duration <= max_seconds:
        return interval
    levels_db = recording.levels_db[to_frame_slice(interval)]
    [section] = select_excerpts(levels_db - levels_db.min(), 1, max_seconds)
    return ClockMap(interval.start).map_interval(section)


def _get_coverage(candidate: Candidate, shot: SourceFile) -> Interval[float]:
    """Return the interval of `shot` that the candidate's recording covers."""
    return get_coverage(candidate.recording, candidate.clock_map, shot.span.to_floats())

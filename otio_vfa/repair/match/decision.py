"""Turning scores into matches. A shot whose score is below the margin stays unsynced."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.grouping import estimate_recording_map
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.order import estimate_order_priors
from otio_vfa.repair.match.results import Match, Method, Placement
from otio_vfa.repair.match.score import (
    Alternative,
    MatchContext,
    ScoredTake,
    find_timecode_candidate,
    rank_candidates,
    score_shot,
)
from otio_vfa.repair.match.source_file import SourceFile, iter_file_origins


class Reason(StrEnum):
    """Why a shot is unsynced or should be checked. The value is the message."""

    NO_EVIDENCE = "There is no camera sound to go by, and no mouth is seen to speak."
    WAVEFORM_ABSENT = "The camera's sound is in no recording, and no mouth is seen to speak."
    WAVEFORM_AMBIGUOUS = "The camera's sound fits several places, and no mouth is seen to speak."
    LIPS_ABSENT = "No recording follows these lips."
    LIPS_AMBIGUOUS = "The lips fit several places about equally."
    OTHER_TAKE = "The words fit but the rhythm does not, as with another take."
    OTHER_SHOT = "Another shot fits that sound better, so this may be another take."
    TIMECODE_UNCONFIRMED = "There is only timecode to go by: no camera sound or lips confirm it."
    TIMECODE_CONTRADICTED = "There is only timecode to go by, and it is wrong on other shots."
    TIMECODE_AMBIGUOUS = "There is only timecode to go by, and it fits several recordings."
    TIMECODE_WITHOUT_CLOCK = (
        "There is only timecode to go by, and both files start on the hour, "
        "as those of devices with no clock do."
    )


def match_shots(shots: Sequence[MatchCandidates], options: MatchOptions) -> list[Match]:
    """Return a match for each of `shots`, scored in the context of the others."""
    context = build_context(shots, options)
    matches = []
    for candidates in shots:
        take = score_shot(candidates, context, options)
        if take and take.log_odds >= options.min_log_odds:
            matches.append(_build_synced_match(candidates, take, options))
        else:
            reason = _get_unsynced_reason(candidates, take, context)
            placements = _list_placements(candidates, context, options)
            matches.append(Match(candidates.shot.path, reason=reason.value, candidates=placements))
    return matches


def find_confirmed_candidate(
    candidates: MatchCandidates, options: MatchOptions
) -> Candidate | None:
    """Return the one of `candidates` that waveform or lips confirm, ignoring other shots."""
    if candidates.is_timecode_only:
        return None
    take = score_shot(candidates, MatchContext(), options)
    return take.members[0] if take and take.log_odds >= options.min_log_odds else None


def build_context(shots: Sequence[MatchCandidates], options: MatchOptions) -> MatchContext:
    """Return the confirmed placements of `shots`, and whether any contradicts its timecode."""
    assignments, is_timecode_contradicted = {}, False
    for candidates in shots:
        if best := find_confirmed_candidate(candidates, options):
            assignments[candidates.shot] = best
            if candidates.shot.timecode and best.recording.file.timecode:
                is_timecode_contradicted |= not find_timecode_candidate(best, candidates, options)
    return MatchContext(
        assignments,
        is_timecode_contradicted,
        estimate_order_priors(shots, assignments, options),
        {candidates.shot: candidates.lip_phrases for candidates in shots},
    )


def _build_synced_match(
    candidates: MatchCandidates, take: ScoredTake, options: MatchOptions
) -> Match:
    shot, (best, *other_files) = candidates.shot, take.members
    timecode_candidate = find_timecode_candidate(best, candidates, options)
    method: Method = "timecode" if timecode_candidate else "lips" if best.lips else "waveform"
    if best.lips:
        # Timecode is more precise than the lips, but less precise than the waveform.
        if timecode_candidate and best.speed == 1:
            best = timecode_candidate
        # The lips may place two microphones a frame apart, which would cause comb filtering.
        for index, candidate in enumerate(other_files):
            if recording_map := estimate_recording_map(best, candidate, shot, options):
                start, speed = best.clock_map.compose(recording_map)
                other_files[index] = replace(candidate, start=start, speed=speed)
    reason = Reason.TIMECODE_UNCONFIRMED.value if candidates.is_timecode_only else None
    placements = (
        placement
        for candidate in [best, *other_files]
        for placement in _list_file_placements(candidate, shot)
    )
    return Match(shot.path, tuple(placements), method, reason)


def _get_unsynced_reason(
    candidates: MatchCandidates, take: ScoredTake | None, context: MatchContext
) -> Reason:
    alternative = take.likeliest_alternative if take else Alternative.NO_CANDIDATE
    is_ambiguous = alternative is Alternative.OTHER_CANDIDATE
    if alternative is Alternative.OTHER_TAKE:
        return Reason.OTHER_TAKE
    if alternative is Alternative.OTHER_SHOT:
        return Reason.OTHER_SHOT
    if candidates.lips is not None:
        return Reason.LIPS_AMBIGUOUS if is_ambiguous else Reason.LIPS_ABSENT
    if candidates.waveform is not None:
        return Reason.WAVEFORM_AMBIGUOUS if is_ambiguous else Reason.WAVEFORM_ABSENT
    if not take:
        return Reason.NO_EVIDENCE
    if context.is_timecode_contradicted:
        return Reason.TIMECODE_CONTRADICTED
    return Reason.TIMECODE_AMBIGUOUS if is_ambiguous else Reason.TIMECODE_WITHOUT_CLOCK


def _list_placements(
    candidates: MatchCandidates, context: MatchContext, options: MatchOptions
) -> tuple[Placement, ...]:
    def get_placement(candidate: Candidate) -> Placement:
        return _list_file_placements(candidate, candidates.shot)[0]

    if candidates.is_timecode_only:
        return tuple(map(get_placement, candidates.timecode))
    # A waveform match is stronger evidence than the lips, even if it is ambiguous.
    source = replace(candidates, lips=None) if candidates.waveform else candidates
    plausible = [
        candidate
        for candidate, log_odds in rank_candidates(source, context, options).items()
        if log_odds > options.min_listed_log_odds
    ]
    listed = [*plausible[: options.max_listed_count], *candidates.timecode[:1]]
    return tuple(dict.fromkeys(map(get_placement, listed)))


def _list_file_placements(candidate: Candidate, shot: SourceFile) -> list[Placement]:
    """Return a placement in each file of `candidate`'s recording that `shot` overlaps."""
    interval = candidate.clock_map.map_interval(shot.span.to_floats())
    files = list(iter_file_origins(candidate.recording.files))
    overlapped = [
        (file, origin)
        for file, origin in files
        if origin < interval.end and interval.start < origin + file.span.duration
    ]
    return [
        Placement(file.path, round(candidate.start - origin, 5), round(candidate.speed, 9))
        for file, origin in overlapped or files[:1]
    ]

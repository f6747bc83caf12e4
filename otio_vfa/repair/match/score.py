"""The match score: the log odds that a shot's best candidate is its audio.

Each hypothesis has log odds against "no candidate is related to the shot":

    a candidate is correct       log-likelihood ratio of its evidence + log prior of its placement
    the best is another take     the same for the best, without timecode, + `weights.other_take`
    the best is another shot's   the same + `weights.other_shot`, if that shot matches it better

The prior of a placement favours the files' order, if the other shots keep it (see `order.py`).
The score is the log odds of the best candidate against all other hypotheses together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from otio_vfa.alignment.calibration import sigmoid
from otio_vfa.core.interval import Interval, measure_set_overlap
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.grouping import estimate_recording_map, group_candidates
from otio_vfa.repair.match.lips import LipMatch
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.order import OrderPrior
from otio_vfa.repair.match.source_file import SourceFile


class Alternative(Enum):
    """The ways in which the best candidate can be wrong."""

    NO_CANDIDATE = auto()
    OTHER_CANDIDATE = auto()
    OTHER_TAKE = auto()
    OTHER_SHOT = auto()


@dataclass(frozen=True)
class MatchContext:
    """What the other shots contribute to a shot's score."""

    assignments: dict[SourceFile, Candidate] = field(default_factory=dict)  # of the synced shots
    is_timecode_contradicted: bool = False
    order_priors: dict[SourceFile, OrderPrior] = field(default_factory=dict)
    lip_phrases: dict[SourceFile, Sequence[Interval[float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoredTake:
    """A shot's best candidate, and the log odds of each hypothesis against `NO_CANDIDATE`."""

    members: list[Candidate]  # the best, then the take's other files
    best_log_odds: float
    alternative_log_odds: dict[Alternative, float]
    alternative_features: dict[Alternative, tuple[float, ...]]  # the inputs of their weights

    @property
    def log_odds(self) -> float:
        """The match score."""
        return self.best_log_odds - _sum_log_odds(list(self.alternative_log_odds.values()))

    @property
    def likeliest_alternative(self) -> Alternative:
        """The main reason why the score is not higher."""
        # The other alternatives presume that the best candidate is related to the shot.
        if self.best_log_odds < 0:
            return Alternative.NO_CANDIDATE
        return max(self.alternative_log_odds, key=self.alternative_log_odds.__getitem__)


def score_shot(
    candidates: MatchCandidates, context: MatchContext, options: MatchOptions
) -> ScoredTake | None:
    """Return the best of a shot's `candidates` given `context`, or None if there is none."""
    shot, log_odds = candidates.shot, rank_candidates(candidates, context, options)
    if not log_odds:
        return None
    groups = group_candidates(
        _drop_assigned_copies(log_odds, shot, context, options), shot, options
    )
    best = groups.simultaneous[0]
    stronger_assignment = _find_stronger_assignment(best, shot, context, options)
    competing_log_odds = _sum_log_odds([log_odds[candidate] for candidate in groups.competing])
    alternatives = {Alternative.NO_CANDIDATE: 0.0, Alternative.OTHER_CANDIDATE: competing_log_odds}
    features = _compute_alternative_features(best, competing_log_odds, stronger_assignment)
    base_log_odds = _compute_log_likelihood_ratio(best, options) + _compute_log_prior(
        best, candidates, context
    )
    weights = {
        Alternative.OTHER_TAKE: options.weights.other_take,
        Alternative.OTHER_SHOT: options.weights.other_shot,
    }
    for alternative, values in features.items():
        alternatives[alternative] = (
            base_log_odds
            + float(weights[alternative].compute_log_odds(*values))
            - compute_length_penalty(best, options)
        )
    members = groups.simultaneous + [
        candidate for candidate in groups.consecutive if log_odds[candidate] >= options.min_log_odds
    ]
    return ScoredTake(members, log_odds[best], alternatives, features)


def rank_candidates(
    candidates: MatchCandidates, context: MatchContext, options: MatchOptions
) -> dict[Candidate, float]:
    """Return the log odds of each active candidate against `NO_CANDIDATE`, highest first."""
    log_odds = {}
    for candidate in candidates.active:
        log_priors = [_compute_log_prior(candidate, candidates, context)]
        if find_timecode_candidate(candidate, candidates, options):
            has_clock = candidates.shot.has_clock or candidate.recording.file.has_clock
            is_reliable = has_clock and not context.is_timecode_contradicted
            log_priors.append(
                options.timecode_log_odds if is_reliable else options.unreliable_timecode_log_odds
            )
        log_likelihood_ratio = _compute_log_likelihood_ratio(candidate, options)
        log_odds[candidate] = log_likelihood_ratio + _sum_log_odds(log_priors)
    return dict(sorted(log_odds.items(), key=lambda item: -item[1]))


def find_timecode_candidate(
    candidate: Candidate, candidates: MatchCandidates, options: MatchOptions
) -> Candidate | None:
    """Return the member of `candidates.timecode` that agrees with `candidate`, if any."""
    tolerance = (
        options.lip_tolerance_seconds if candidate.lips else options.waveform_tolerance_seconds
    )
    for timecode_candidate in candidates.timecode:
        is_same_recording = timecode_candidate.recording is candidate.recording
        if is_same_recording and abs(timecode_candidate.start - candidate.start) <= tolerance:
            return timecode_candidate
    return None


def compute_lip_features(lips: LipMatch) -> tuple[float, ...]:
    """Return the inputs of `ScoreWeights.lips` for the evidence `lips`."""
    return lips.agreement_nats, lips.similarity * math.sqrt(lips.frame_count)


def _compute_alternative_features(
    best: Candidate, competing_log_odds: float, stronger_assignment: Candidate | None
) -> dict[Alternative, tuple[float, ...]]:
    """Return the features of the alternatives that apply. A waveform match excludes both."""
    if not best.lips:
        return {}
    features: dict[Alternative, tuple[float, ...]] = {
        Alternative.OTHER_TAKE: (
            # A ratio, because on unseen faces the gain grows with the lip model's confidence.
            best.lips.warp_gain_nats / (max(best.lips.agreement_nats, 0) + 1),
            float(sigmoid(competing_log_odds)),  # high if the line has several takes
            float(stronger_assignment is not None),
        )
    }
    if stronger_assignment:
        # A second camera matches about as well as the first. A waveform gives no reference.
        reference = stronger_assignment.lips or best.lips
        shortfall = 1 - best.lips.similarity / max(reference.similarity, 1e-6)
        features[Alternative.OTHER_SHOT] = (max(shortfall, 0),)
    return features


def compute_length_penalty(best: Candidate, options: MatchOptions) -> float:
    """Return the log odds against another performance keeping the rhythm of a long shot."""
    seconds = best.lips.frame_count / FEATURE_RATE if best.lips else 0
    return options.repeat_decay_exponent * math.log(max(seconds / options.max_repeat_seconds, 1))


def _compute_log_prior(
    candidate: Candidate, candidates: MatchCandidates, context: MatchContext
) -> float:
    """Return the log prior of `candidate`'s placement, without timecode."""
    order = context.order_priors.get(candidates.shot)
    density_ratio = order.compute_density_ratio(candidate) if order else 1
    return math.log(density_ratio / candidates.placement_count)


def _compute_log_likelihood_ratio(candidate: Candidate, options: MatchOptions) -> float:
    if candidate.lips:
        return float(options.weights.lips.compute_log_odds(*compute_lip_features(candidate.lips)))
    if candidate.peak_sigmas:
        return float(options.weights.waveform.compute_log_odds(math.log(candidate.peak_sigmas)))
    return 0.0


def _find_stronger_assignment(
    candidate: Candidate, shot: SourceFile, context: MatchContext, options: MatchOptions
) -> Candidate | None:
    """Return the strongest assignment to most of a lip candidate's audio, if it beats `candidate`."""
    if not candidate.lips:
        return None

    def list_claimed_intervals(claimant: SourceFile, placement: Candidate) -> list[Interval[float]]:
        # Two cameras on two people cover one take, but each explains other speech.
        phrases = context.lip_phrases.get(claimant) or [claimant.span.to_floats()]
        return list(map(placement.clock_map.map_interval, phrases))

    intervals = list_claimed_intervals(shot, candidate)
    contenders = [
        assignment
        for other_shot, assignment in context.assignments.items()
        if other_shot is not shot and assignment.recording is candidate.recording
        if measure_set_overlap(intervals, list_claimed_intervals(other_shot, assignment))
        > sum(interval.duration for interval in intervals) / 2
    ]
    strongest = max(
        [candidate, *contenders],
        key=lambda contender: (
            _compute_log_likelihood_ratio(contender, options) if contender.lips else math.inf
        ),
    )
    return None if strongest is candidate else strongest


def _drop_assigned_copies(
    log_odds: dict[Candidate, float], shot: SourceFile, context: MatchContext, options: MatchOptions
) -> list[Candidate]:
    """If the same audio occurs twice and another shot has one copy, leave only the other copy."""
    plausible = [candidate for candidate in log_odds if log_odds[candidate] > 0]
    assigned = [
        candidate
        for candidate in plausible
        if _find_stronger_assignment(candidate, shot, context, options)
    ]
    unassigned = next((candidate for candidate in plausible if candidate not in assigned), None)
    return [
        candidate
        for candidate in log_odds
        if not (unassigned and candidate in assigned)
        or estimate_recording_map(unassigned, candidate, shot, options) is None
    ]


def _sum_log_odds(log_odds: Sequence[float]) -> float:
    return float(np.logaddexp.reduce([-np.inf, *log_odds]))

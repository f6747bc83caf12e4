"""What the posterior of a track's offset maps says about the limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.sync_results import MIN_VERDICT_PROBABILITY, Offset
from otio_vfa.dialogue.offsets import OffsetMap
from otio_vfa.sync.tolerance import Tolerance


@dataclass(frozen=True)
class OffsetVerdict:
    faulty: list[Offset]  # most probably beyond the limits
    likely_faulty: list[Offset]  # less certain, but lines are scored at them
    noticeable: list[Offset]  # confident, and within the limits
    confirmed: list[Interval[float]]  # most probably within the limits
    suspects: list[Offset]  # which together may well have a part beyond the limits


def evaluate_offsets(offset_maps: Sequence[OffsetMap], tolerance: Tolerance) -> OffsetVerdict:
    """Compare the offset maps of one track's recordings with `tolerance`.

    The estimate decides on which side of a limit an offset lies. The posterior must rule out the
    other side, from one unit of the map's precision beyond the limit.
    """
    verdict = OffsetVerdict([], [], [], [], [])
    block_count = sum(len(offset_map.posteriors) for offset_map in offset_maps)
    suspect_odds: dict[Offset, float] = {}
    for offset_map in (offset_map for offset_map in offset_maps if len(offset_map.posteriors)):
        early, late = (limit_ms / 1000 for limit_ms in tolerance.limits_ms)
        margin = offset_map.precision_seconds
        matched = offset_map.compute_probabilities(-math.inf, math.inf)
        within = offset_map.compute_probabilities(-early - margin, late + margin)
        beyond = matched - offset_map.compute_probabilities(-early + margin, late - margin)
        for offset, blocks in zip(offset_map.offsets, offset_map.blocks_by_offset, strict=True):
            # The prior of a fault is shared among the recordings, or a long edit could never pass.
            weight = len(matched) / block_count
            probability = _compute_union_probability((matched - within)[blocks])
            if not tolerance.is_exceeded_by(offset):
                if within[blocks].max() >= MIN_VERDICT_PROBABILITY:
                    verdict.confirmed.append(Interval(offset.start, offset.end))
                if offset.is_confident and tolerance.has_noticeable_part(offset):
                    verdict.noticeable.append(offset)
            elif (probability := float(beyond[blocks].max())) >= MIN_VERDICT_PROBABILITY:
                verdict.faulty.append(offset)
            elif offset.is_likely:
                verdict.likely_faulty.append(offset)
            suspect_odds[offset] = weight * probability / max(1 - probability, 1e-6)
    if sum(suspect_odds.values()) > (1 - MIN_VERDICT_PROBABILITY) / MIN_VERDICT_PROBABILITY:
        verdict.suspects.extend(sorted(suspect_odds, key=suspect_odds.__getitem__, reverse=True))
    return verdict


def _compute_union_probability(probabilities: np.ndarray) -> float:
    """Return the probability of a persistent event in any block: the sum over its separate peaks."""
    return min(float(np.diff(probabilities, prepend=0).clip(min=0).sum()), 1)

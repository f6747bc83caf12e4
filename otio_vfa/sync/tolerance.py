"""Tolerances for early and late audio."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import GOOD_SCORE, Offset


@dataclass(frozen=True)
class Tolerance:
    """Thresholds as (early, late) magnitudes. An `offset_seconds` is positive for late audio."""

    noticeable_ms: tuple[float, float]
    limits_ms: tuple[float, float]

    def is_noticeable(self, offset_seconds: float) -> bool:
        early_ms, late_ms = self.noticeable_ms
        is_imperceptible = -early_ms <= 1000 * offset_seconds <= late_ms
        return not is_imperceptible or not self.is_within_limits(offset_seconds)

    def is_within_limits(self, offset_seconds: float) -> bool:
        early_ms, late_ms = self.limits_ms
        return -early_ms <= 1000 * offset_seconds <= late_ms

    def has_noticeable_part(self, offset: Offset) -> bool:
        return any(map(self.is_noticeable, _get_extremes(offset)))

    def is_exceeded_by(self, offset: Offset) -> bool:
        return not all(map(self.is_within_limits, _get_extremes(offset)))

    def get_score_factor(self, offset_seconds: float) -> float:
        """Return the factor, at most 1, by which `offset_seconds` reduces a score."""
        side, limit_factor = int(offset_seconds > 0), (GOOD_SCORE - 1) / 100
        limit_ms = self.limits_ms[side]
        offsets_ms = min(self.noticeable_ms[side], 0.75 * limit_ms), limit_ms, limit_ms + 800
        factors = 1, limit_factor, limit_factor / 2
        return float(np.interp(1000 * abs(offset_seconds), offsets_ms, factors))


# ITU-R BT.1359 gives detectability at 45 ms early and 125 ms late; measurement error adds 20 ms.
ORIGINAL_TOLERANCE = Tolerance((65, 145), (Settings.limit_early, Settings.limit_late))
_DUB_TOLERANCE = Tolerance((200, 250), (Settings.dub_limit_early, Settings.dub_limit_late))


def get_tolerance(settings: Settings, is_original: bool) -> Tolerance:
    """Return the tolerance of an original or a dub, with the limits in `settings`."""
    if is_original:
        return replace(ORIGINAL_TOLERANCE, limits_ms=(settings.limit_early, settings.limit_late))
    return replace(_DUB_TOLERANCE, limits_ms=(settings.dub_limit_early, settings.dub_limit_late))


def _get_extremes(offset: Offset) -> tuple[float, float]:
    return offset.get_offset_at(offset.start), offset.get_offset_at(offset.end)


def format_frame_count(seconds: float, frame_rate: Fraction) -> str:
    """Format the magnitude of `seconds` in whole frames, such as "3 frames"."""
    count = round(abs(seconds) * frame_rate)
    return f"{count} frame{'s' * (count != 1)}"

"""Soloed audio tracks, which mute the other tracks of their stack."""

from collections.abc import Sequence

import opentimelineio as otio

from otio_vfa.timeline.effects import Curve
from otio_vfa.timeline.values import get_metadata_value


def compute_solo_gains(tracks: Sequence[otio.core.Item]) -> list[tuple[Curve, ...]]:
    """Return the gains that soloing adds to each of the `tracks` of one stack."""
    solo_mask = list(map(_is_soloed, tracks))
    muted_gains = (Curve((0.0,)),) if any(solo_mask) else ()
    return [() if is_soloed else muted_gains for is_soloed in solo_mask]


def _is_soloed(track: otio.core.Item) -> bool:
    return get_metadata_value(track.metadata, "Resolve_OTIO", "SoloOn") is True

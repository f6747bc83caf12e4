"""Agreement between audio and lips on the most visible shapes: closures and open vowels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import Finding
from otio_vfa.dialogue.speech import mask_to_intervals
from otio_vfa.faces.landmarks import compute_lip_opening
from otio_vfa.language.phones import (
    BILABIAL_CLASS_IDS,
    LABIAL_CLASS_IDS,
    OPEN_VOWEL_CLASS_IDS,
    get_phone_class_id,
)
from otio_vfa.sync.line_view import LineView


@dataclass(frozen=True)
class ShapeOptions:
    """Thresholds of the lip shape measures.

    Attributes:
        min_close_up_seconds: A line with less close-up video has no shape correlation.
        min_closure_seconds: Shorter closures are ignored.
        closure_tolerance_seconds: The maximum time between a closure and its phone.
        min_lip_opening: The gap between open lips, in distances between the outer eye corners.
    """

    min_close_up_seconds: float = 0.5
    min_closure_seconds: float = 0.04
    closure_tolerance_seconds: float = 0.07
    min_lip_opening: float = 0.035


SHAPE_OPTIONS = ShapeOptions()


def compute_shape_correlation(view: LineView) -> float | None:
    """Return the correlation of audio with lips in close-up frames, or None if it is undefined."""
    mask = view.is_close_up
    if mask.sum() < SHAPE_OPTIONS.min_close_up_seconds * FEATURE_RATE:
        return None
    audio_posteriors, lip_ratios = view.audio_posteriors[mask], view.lip_log_likelihood_ratios[mask]
    signals = [
        (audio_posteriors[:, class_ids].sum(axis=1), lip_ratios[:, class_ids].mean(axis=1))
        for class_ids in (LABIAL_CLASS_IDS, OPEN_VOWEL_CLASS_IDS)
    ]
    correlations = [
        np.corrcoef(audio, lips)[0, 1]
        for audio, lips in signals
        if audio.max() > 0.3 and audio.std() * lips.std() > 1e-4
    ]
    return float(np.mean(correlations)) if correlations else None


def find_closure_errors(view: LineView, calibration: LipCalibration) -> Iterator[Finding]:
    """Yield a note for each p, b or m on an open mouth, and each confident closure without one."""
    min_opening, tolerance = SHAPE_OPTIONS.min_lip_opening, SHAPE_OPTIONS.closure_tolerance_seconds
    closure_scores = view.lip_log_likelihood_ratios[:, BILABIAL_CLASS_IDS].mean(axis=1)
    openings = compute_lip_opening(view.lip_landmarks)
    # A wider opening needs less confidence from the network.
    is_open = view.is_close_up & (openings > min_opening)
    is_open &= closure_scores < np.where(
        openings > 2 * min_opening, 0, calibration.max_open_bilabial_ratio
    )
    is_closure_allowed = np.ones(len(closure_scores), bool)
    if view.words:
        is_closure_allowed[view.get_frame_slice(view.words[0].start, view.words[-1].end)] = False
    for word in view.words:
        for phone in word.phones:
            frames = view.get_frame_slice(phone.start - tolerance, phone.end + tolerance)
            is_closure_allowed[frames] |= (
                get_phone_class_id(phone.ipa) in LABIAL_CLASS_IDS or phone.ipa == "w"
            )
            if (
                get_phone_class_id(phone.ipa) in BILABIAL_CLASS_IDS
                and is_open[frames].size
                and is_open[frames].all()
            ):
                text = f'The /{phone.ipa}/ of "{word.text}" is heard on an open mouth.'
                yield Finding("open_mouth", phone.start, phone.end, text)
    is_closed = view.is_close_up & (closure_scores > calibration.min_closed_bilabial_ratio)
    for closure in mask_to_intervals(is_closed & (openings < min_opening), view.times[0]):
        is_allowed = is_closure_allowed[view.get_frame_slice(*closure)].any()
        if closure.duration >= SHAPE_OPTIONS.min_closure_seconds and not is_allowed:
            yield Finding("silent_closure", *closure, "The lips close, but no p, b or m is heard.")

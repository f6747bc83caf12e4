"""Fitting of a lip model's output delay.

A network learns what "in sync" means from the footage that anchors its training, and so inherits
that footage's offset. No single source is a better reference, but the median of many is.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.training.calibration_options import CALIBRATION_OPTIONS
from otio_vfa.training.corpus import Recording


def fit_output_delay(
    recordings: Sequence[Recording],
    outputs: Sequence[tuple[np.ndarray, list[np.ndarray]]],
    initial: LipCalibration,
    acoustic_calibration: AcousticCalibration,
) -> float:
    """Return the output delay in ms at which the median speaker of `recordings` is in sync.

    A production's footage may share one offset, which must not be learned. So the delay of
    `initial` is returned unless a corpus's `val` split has speakers from several collections.

    Args:
        recordings: The held-out recordings.
        outputs: For each recording, the log-likelihood ratios of its audio and of each face.
        initial: The calibration with which the faces' ratios were extracted.
        acoustic_calibration: The calibration of the audio's ratios.
    """
    options, max_lag = CALIBRATION_OPTIONS, CALIBRATION_OPTIONS.max_usable_lag_frames
    lags_ms = np.arange(-max_lag, max_lag + 1) * 1000 / FEATURE_RATE
    log_odds_by_source: dict[tuple[str, str], np.ndarray] = defaultdict(
        lambda: np.zeros(len(lags_ms))
    )
    for recording, (audio_ratios, face_ratios) in zip(recordings, outputs, strict=True):
        if recording.split == "val" and face_ratios:
            posteriors = compute_posteriors(audio_ratios, acoustic_calibration)
            face_scores = [
                compute_agreement_by_lag(posteriors, np.pad(ratios, ((max_lag, max_lag), (0, 0))))
                for ratios in face_ratios
            ]
            log_odds = initial.frame_weight * max(face_scores, key=np.max)
            log_odds_by_source[recording.collection, recording.speaker] += log_odds
    offsets_ms = {
        source: float(np.average(lags_ms, weights=np.exp(log_odds - log_odds.max())))
        for source, log_odds in log_odds_by_source.items()
        if log_odds.max() > options.min_delay_log_odds
    }
    if len({collection for collection, _ in offsets_ms}) < options.min_delay_collection_count:
        return initial.output_delay_ms
    data_weight = len(offsets_ms) / (len(offsets_ms) + options.prior_weight_speakers)
    median_ms = float(np.median(list(offsets_ms.values())))
    return round(initial.output_delay_ms + data_weight * median_ms, 1)

"""Acoustic features of the pauses of the loudest voice, in which a quieter voice may be heard."""

from dataclasses import dataclass

import numpy as np

from otio_vfa.networks.acoustic.model import AcousticModel


@dataclass(frozen=True)
class PauseOptions:
    """Frames are feature frames.

    Attributes:
        min_attenuation_db: A pause is this far below the voice.
        voice_percentile: The percentile of the levels that is taken as the level of the voice.
        voice_frames: The window of that percentile.
        margin_frames: On each side of a loud frame, which its decay may reach.
        min_pause_frames: A shorter pause is a stop consonant.
    """

    min_attenuation_db: float = 8.0
    voice_percentile: float = 85.0
    voice_frames: int = 301
    margin_frames: int = 2
    min_pause_frames: int = 7


_OPTIONS = PauseOptions()


def compute_pause_ratios(
    frame_samples: np.ndarray, levels_db: np.ndarray, model: AcousticModel
) -> np.ndarray:
    """Return the log-likelihood ratios of the pauses in `frame_samples` (frames, samples), else zeros.

    The network hears a quiet voice beside a loud one as silence, so it receives the pauses alone.
    """
    from scipy import ndimage  # slow to import, and seldom needed

    voice_db = ndimage.percentile_filter(
        levels_db, _OPTIONS.voice_percentile, _OPTIONS.voice_frames
    )
    peaks_db = ndimage.maximum_filter1d(levels_db, 2 * _OPTIONS.margin_frames + 1)
    is_pause = ndimage.binary_opening(
        peaks_db < voice_db - _OPTIONS.min_attenuation_db, np.ones(_OPTIONS.min_pause_frames)
    )
    (pause_ratios,) = model.compute_log_likelihood_ratios([frame_samples[is_pause].ravel()])
    ratios = np.zeros((len(levels_db), pause_ratios.shape[1]), np.float32)
    ratios[is_pause] = pause_ratios[: is_pause.sum()]
    return ratios

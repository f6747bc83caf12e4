"""The limits within which a face is usable for lip reading, and as evidence against its audio.

Each function takes one track's face `scale` (frames,) in pixels between the outer eye corners,
which is 0 where the face is not visible, and its absolute `yaw` (frames,) in degrees.
"""

import numpy as np

MIN_FACE_SCALE_PIXELS = 12
MIN_RELIABLE_FACE_SCALE_PIXELS = 18  # lip evidence is accepted without confirmation by audio
MIN_DETAILED_FACE_SCALE_PIXELS = 45  # a viewer can distinguish lip shapes
MAX_YAW_DEGREES = 60
_MAX_RELIABLE_YAW_DEGREES = 45  # a full profile measures little more than this
_MAX_FRONTAL_YAW_DEGREES = 30


def _is_face_usable(scale: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """Return a mask (frames,) of the frames whose `scale` and `yaw` permit lip reading."""
    return (scale >= MIN_FACE_SCALE_PIXELS) & (yaw <= MAX_YAW_DEGREES)


def compute_evidence_weights(scale: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """Return factors (frames,) from 0 to 1 on the lip model's log-likelihood ratios.

    The model is overconfident on a face near profile, so its evidence decreases with `yaw`.
    """
    yaw_factors = np.interp(yaw, (_MAX_RELIABLE_YAW_DEGREES, MAX_YAW_DEGREES), (1, 0))
    return yaw_factors * _is_face_usable(scale, yaw)


def is_frontal_close_up(scale: np.ndarray, yaw: np.ndarray) -> bool:
    """Return whether most frames show the face so well that unreadable lips are at fault."""
    is_clear = (scale >= MIN_DETAILED_FACE_SCALE_PIXELS) & (yaw <= _MAX_FRONTAL_YAW_DEGREES)
    return bool(is_clear.mean() > 0.5)


def get_rejection_reason(scale: np.ndarray, yaw: np.ndarray) -> str | None:
    """Return the reason that most frames are unusable for lip reading, or None if they are usable."""
    return _get_limit_violation(scale, yaw, MIN_FACE_SCALE_PIXELS)


def get_uncertainty_reason(scale: np.ndarray, yaw: np.ndarray) -> str | None:
    """Return the reason that a mismatch with audio may be a lip reading error, or None."""
    return _get_limit_violation(scale, yaw, MIN_RELIABLE_FACE_SCALE_PIXELS)


def _get_limit_violation(scale: np.ndarray, yaw: np.ndarray, min_scale: int) -> str | None:
    scale, yaw = scale[scale > 0], yaw[scale > 0]
    if 2 * np.count_nonzero(_is_face_usable(scale, yaw) & (scale >= min_scale)) >= len(scale):
        return None
    return "too small" if np.median(scale) < min_scale else "in profile"

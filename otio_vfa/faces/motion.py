"""Detection of a motionless mouth: a photograph, a freeze frame, or a listener.

The lip network is trained with frozen frames during speech, so it cannot detect these reliably.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.faces.options import DEFAULT_MOTION_OPTIONS, MotionOptions


def detect_motionless_frames(
    crops: np.ndarray, is_speaking: np.ndarray, options: MotionOptions = DEFAULT_MOTION_OPTIONS
) -> np.ndarray:
    """Find the frames of one track that lie in a 1 s window without mouth motion.

    Args:
        crops: (frames, size, size) uint8 mouth crops.
        is_speaking: (frames,) mask of the frames in which the lip model detects speech.
        options: Detection thresholds.

    Returns:
        A mask (frames,) of the motionless frames.
    """
    if len(crops) < options.min_track_frames:
        return np.zeros(len(crops), bool)
    window_frames, margin = min(VIDEO_FRAME_RATE, len(crops)), options.margin_frames
    speaking_fractions = sliding_window_view(is_speaking, window_frames).mean(axis=1)
    thresholds = np.where(
        speaking_fractions > options.min_speaking_fraction,
        options.max_speaking_variation_ratio,
        options.max_variation_ratio,
    )
    variations = _compute_variations(_extract_lip_patches(crops, options), window_frames)
    is_window_motionless = variations < thresholds * np.sqrt(window_frames / VIDEO_FRAME_RATE)
    mask = np.convolve(is_window_motionless, np.ones(window_frames)) > 0
    return np.min(sliding_window_view(np.pad(mask, margin, "edge"), 2 * margin + 1), axis=1)


def _extract_lip_patches(crops: np.ndarray, options: MotionOptions) -> np.ndarray:
    """Return lip patches (frames, 9, 10), denoised and normalized for brightness and contrast."""
    resized = [cv2.resize(crop, (16, 16), interpolation=cv2.INTER_AREA) for crop in crops]
    patches = np.array([crop[4:13, 3:13] for crop in resized], np.float32)
    brightness, contrast = patches.mean((1, 2), keepdims=True), patches.std((1, 2), keepdims=True)
    contrast = np.minimum(contrast, options.max_contrast_ratio * brightness)
    padded = np.pad((patches - brightness) / (contrast + 2), ((1, 1), (0, 0), (0, 0)), "edge")
    return (padded[:-2] + padded[1:-1] + padded[2:]) / 3


def _compute_variations(patches: np.ndarray, window_frames: int) -> np.ndarray:
    """Return the RMS deviation of each window of `patches`, excluding that due to crop jitter."""
    windows = sliding_window_view(patches, window_frames, axis=0)
    means = windows.mean(axis=-1)
    gradients = np.stack(list(np.gradient(means, axis=(1, 2))), axis=-1).reshape(
        len(windows), -1, 2
    )
    translation_basis = np.linalg.qr(gradients)[0]
    deviations = (windows - means[..., None]).reshape(len(windows), -1, window_frames)
    residuals = deviations - translation_basis @ (translation_basis.mT @ deviations)
    return np.sqrt(np.square(residuals).mean((1, 2)))

"""Detection of mouth occlusion. The face mesh still returns lip landmarks under a hand."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from otio_vfa.faces.options import OcclusionOptions


def detect_occlusion(crops: np.ndarray, yaw: np.ndarray, options: OcclusionOptions) -> np.ndarray:
    """Find the frames of one track in which the mouth briefly differs from its running median.

    Args:
        crops: (frames, size, size) uint8 mouth crops.
        yaw: (frames,) absolute yaw in degrees.
        options: Detection thresholds.

    Returns:
        A mask (frames,) of the occluded frames.
    """
    patches = [cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA)[2:6, 2:6] for crop in crops]
    pixels = np.array(patches, np.float32).reshape(len(crops), -1)
    radius = options.median_radius_frames
    padded = np.pad(pixels, ((radius, radius), (0, 0)), "symmetric")
    medians = np.median(sliding_window_view(padded, 2 * radius + 1, axis=0), axis=-1)
    differences = np.sqrt(np.square(pixels - medians).mean(axis=1)) / (medians.mean(axis=1) + 8)
    outlier_threshold = options.min_outlier_ratio * np.median(differences)
    is_different = differences > max(options.min_difference_ratio, outlier_threshold)
    return is_different & (yaw < options.max_yaw_degrees)

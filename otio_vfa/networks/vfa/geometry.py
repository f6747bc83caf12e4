"""Lip and jaw shape features that are invariant to head pose and mirroring."""

import numpy as np

# Indices of the pose-normalized landmarks on the centre line, and of the left-right pairs.
_CENTRE = [3, 9, 14, 18, 20]
_LEFT, _RIGHT = [0, 1, 2, 11, 10, 12, 13, 19], [6, 5, 4, 7, 8, 16, 15, 17]
_OUTER_TOP, _OUTER_BOTTOM, _INNER_TOP, _INNER_BOTTOM = _CENTRE[:4]

GEOMETRY_FEATURE_COUNT = 3 * len(_LEFT) + 2 * len(_CENTRE) + 3


def compute_geometry_features(lips: np.ndarray) -> np.ndarray:
    """Return features (n, GEOMETRY_FEATURE_COUNT), with a range of about 1, of `lips` (n, 21, 3).

    `lips` is the result of `normalize_pose`.
    """
    left, right, y = lips[:, _LEFT], lips[:, _RIGHT], lips[..., 1]
    opening = np.maximum(y[:, _INNER_BOTTOM] - y[:, _INNER_TOP], 0)
    distances = np.column_stack(
        [
            (right - left)[..., 0],
            ((left + right) / 2)[..., 1:].reshape(len(lips), -1),
            lips[:, _CENTRE, 1:].reshape(len(lips), -1),
            y[:, _OUTER_BOTTOM] - y[:, _OUTER_TOP],
            opening,
        ]
    )
    return np.column_stack([30 * distances, np.log(opening + 0.01) + 3]).astype(np.float32)

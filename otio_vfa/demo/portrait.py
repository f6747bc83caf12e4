"""A talking portrait: Grace Hopper's public-domain photograph, with its mouth animated by phones."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np

from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.timings import TimedWord
from otio_vfa.language.phones import VISEME_ID_BY_CLASS, VISEMES, get_phone_class_id

_IMAGE_SIZE_PIXELS = 512
_MOUTH_X, _MOUTH_Y, _MOUTH_HALF_WIDTH = 268.5, 276.3, 33.0  # pixels in the photograph
_MAX_OPENING_PIXELS = 22.0

# Each viseme's relative lip opening, relative mouth width, and dominance in coarticulation.
_VISEME_TARGETS = {
    "-": (0.0, 1.0, 1.0),
    "p": (-0.15, 0.97, 5.0),
    "f": (0.1, 1.02, 4.0),
    "T": (0.35, 1.03, 1.0),
    "t": (0.35, 1.03, 0.6),
    "s": (0.22, 1.1, 1.5),
    "S": (0.33, 0.88, 1.5),
    "k": (0.5, 1.03, 0.4),
    "r": (0.3, 0.86, 1.0),
    "u": (0.2, 0.7, 2.0),
    "i": (0.48, 1.12, 1.0),
    "a": (1.0, 1.04, 1.2),
    "e": (0.7, 1.1, 1.0),
    "E": (0.75, 1.05, 1.0),
    "@": (0.5, 1.0, 0.6),
    "o": (0.5, 0.76, 1.5),
    "O": (0.72, 0.82, 1.5),
}


def render_portrait_frames(
    words: Sequence[TimedWord], frame_count: int, frame_rate: Fraction
) -> Iterator[np.ndarray]:
    """Yield `frame_count` RGB frames, at `frame_rate`, of the portrait speaking `words`."""
    shapes = _compute_mouth_shapes(words, int(frame_count / frame_rate * FEATURE_RATE) + 1)
    for index in range(frame_count):
        yield _render_frame(*shapes[int((index + 0.5) / frame_rate * FEATURE_RATE)])


def _compute_mouth_shapes(words: Sequence[TimedWord], feature_frame_count: int) -> np.ndarray:
    """Return the (feature frames, 2) relative opening and width of the mouth."""
    targets = np.tile(_VISEME_TARGETS["-"], (feature_frame_count, 1))
    for phone in (phone for word in words for phone in word.phones):
        class_id = get_phone_class_id(phone.ipa) or get_phone_class_id(phone.ipa[:1]) or 0
        phone_frames = slice(round(phone.start * FEATURE_RATE), round(phone.end * FEATURE_RATE))
        targets[phone_frames] = _VISEME_TARGETS[VISEMES[VISEME_ID_BY_CLASS[class_id]]]
    dominance = targets[:, 2:]

    def smooth_in_time(columns: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(columns, (1, 21), sigmaX=0, sigmaY=2.8)

    return smooth_in_time(targets[:, :2] * dominance) / smooth_in_time(dominance)


@cache
def _load_photograph() -> np.ndarray:
    path = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB))[
        :_IMAGE_SIZE_PIXELS, :_IMAGE_SIZE_PIXELS
    ]


def _render_frame(relative_opening: float, relative_width: float) -> np.ndarray:
    top, left = int(_MOUTH_Y) - 50, int(_MOUTH_X) - 100
    y, x = np.mgrid[top : top + 170, left : left + 200].astype(np.float32)
    offset_x, offset_y = x - _MOUTH_X, y - _MOUTH_Y
    mouth_weight = np.exp(-((offset_x / 55) ** 4) - (offset_y / 32) ** 2)
    offset_x = offset_x / (1 + (relative_width - 1) * mouth_weight)
    opening = max(relative_opening, 0) * _MAX_OPENING_PIXELS
    arch = np.clip(1 - (offset_x / _MOUTH_HALF_WIDTH) ** 2, 0, 1) ** 0.7
    upper_lip_y, lower_lip_y = -0.2 * opening * arch, 0.8 * opening * arch
    # Below the lips the displacement widens from the mouth's arch to the full jaw.
    jaw_shift = 0.6 * opening * np.exp(-((offset_x / 62) ** 4)) * np.exp(-((offset_y / 90) ** 6))
    jaw_weight = np.clip((offset_y - lower_lip_y) / 30, 0, 1)
    shift_y = np.where(
        offset_y > 0,
        lower_lip_y * (1 - jaw_weight) + jaw_shift * jaw_weight,
        upper_lip_y * np.exp(-((offset_y / 20) ** 2)),
    )
    # Compressed lips roll inwards, which distinguishes p, b and m from the rest position.
    shift_y += (
        min(relative_opening, 0)
        * 30
        * arch
        * np.clip(offset_y / 4, -1, 1)
        * np.exp(-((offset_y / 16) ** 2))
    )
    source_coordinates = (offset_x + _MOUTH_X).astype(np.float32), (y - shift_y).astype(np.float32)
    patch = cv2.remap(_load_photograph(), *source_coordinates, cv2.INTER_LINEAR)
    interior_mask = np.clip(
        np.minimum(offset_y - upper_lip_y, lower_lip_y - offset_y) + 0.5, 0, 1
    ) * np.minimum(lower_lip_y - upper_lip_y, 1)
    teeth_mask = np.clip(upper_lip_y + 4.5 - offset_y, 0, 1) * arch
    interior_color = np.array([45, 18, 20]) + teeth_mask[..., None] * np.array([150, 160, 145])
    frame = _load_photograph().copy()
    frame[top : top + 170, left : left + 200] = patch + interior_mask[..., None] * (
        interior_color - patch
    )
    return frame

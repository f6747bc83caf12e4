"""Detection of shot boundaries inside a clip."""

from collections.abc import Iterable, Iterator

import cv2

from otio_vfa.faces.options import DEFAULT_CUT_OPTIONS, CutOptions
from otio_vfa.media.frame import BaseFrame


def detect_cuts(
    frames: Iterable[BaseFrame], options: CutOptions = DEFAULT_CUT_OPTIONS
) -> Iterator[tuple[BaseFrame, bool]]:
    """Yield each of `frames`, and whether it is the first frame after a cut."""
    previous_thumbnail, shot_start_index = None, 0
    for index, frame in enumerate(frames):
        image = frame.crop_rgb(frame.full_frame_transform, options.thumbnail_pixels)
        thumbnail = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
        is_cut = (
            previous_thumbnail is not None
            and index - shot_start_index >= options.min_shot_frames
            and cv2.norm(thumbnail, previous_thumbnail, cv2.NORM_L1)
            >= options.min_difference_levels * thumbnail.size
        )
        previous_thumbnail, shot_start_index = thumbnail, index if is_cut else shot_start_index
        yield frame, is_cut

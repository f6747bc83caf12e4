"""Tunable parameters of face detection, tracking and mouth analysis.

Fields named `*_frames` count video frames at the analysis rate. A face scale is the distance
between the outer eye corners.
"""

from dataclasses import dataclass

from otio_vfa.core.rates import VIDEO_FRAME_RATE


@dataclass(frozen=True)
class CutOptions:
    """Detection of a cut, from the difference between the HSV thumbnails of consecutive frames.

    Attributes:
        thumbnail_pixels: Side of the thumbnails.
        min_difference_levels: Mean absolute difference of 8-bit samples at a cut.
        min_shot_frames: A shorter shot is taken for a flash, and does not end.
    """

    thumbnail_pixels: int = 48
    min_difference_levels: float = 27
    min_shot_frames: int = 5


@dataclass(frozen=True)
class OcclusionOptions:
    """Detection of an occluded mouth, from its difference from a running median.

    The difference is the root mean square over pixels, divided by the median's brightness.

    Attributes:
        median_radius_frames: Frames on each side in the running median.
        min_difference_ratio: A larger difference is not caused by speech.
        min_outlier_ratio: The difference must also exceed this multiple of the track's median
            difference, which is large under flickering light.
        max_yaw_degrees: Beyond this yaw, the crop includes moving background, so it is not tested.
    """

    median_radius_frames: int = 15
    min_difference_ratio: float = 0.2
    min_outlier_ratio: float = 3
    max_yaw_degrees: float = 30


@dataclass(frozen=True)
class MotionOptions:
    """Detection of a motionless mouth, from the variation of its pixels in a 1 s window.

    Variation is relative to contrast. It is about 0.04 for frozen frames with grain, 0.08 with a
    pan, and 0.25 for most speech, but as low as 0.05 for mumbling.

    Attributes:
        min_track_frames: A shorter track is never motionless, because speech has such pauses.
        margin_frames: Excluded at each end of a motionless interval, where motion may be starting.
        max_variation_ratio: Variation below which a window is motionless.
        max_speaking_variation_ratio: The same for a window in which the lip model detects speech.
        min_speaking_fraction: Fraction of speaking frames above which a window has that limit.
        max_contrast_ratio: Limit of contrast relative to brightness; more is a profile's outline.
    """

    min_track_frames: int = 10
    margin_frames: int = 3
    max_variation_ratio: float = 0.08
    max_speaking_variation_ratio: float = 0.04
    min_speaking_fraction: float = 0.2
    max_contrast_ratio: float = 0.3


@dataclass(frozen=True)
class TrackOptions:
    """Parameters of one face track and its mouth crops.

    Attributes:
        occlusion: Detection of occluded frames.
        chunk_frames: Length of the chunks in which a long track is emitted.
        min_track_frames: A track with fewer visible frames is discarded.
        crop_side_face_scales: Side of the mouth crop.
        smoothing_weight: Weight of the newest frame in the crop's scale and roll.
        thumbnail_pixels: Side of the mouth thumbnail that is compared between frames.
        max_reuse_change_ratio: Thumbnail change, relative to its contrast, below which the
            previous landmarks are reused.
        max_reuse_frames: Maximum number of consecutive frames that reuse landmarks.
    """

    occlusion: OcclusionOptions = OcclusionOptions()
    chunk_frames: int = 10 * VIDEO_FRAME_RATE
    min_track_frames: int = 5
    crop_side_face_scales: float = 1.15
    smoothing_weight: float = 0.3
    thumbnail_pixels: int = 16
    max_reuse_change_ratio: float = 0.1
    max_reuse_frames: int = 5


@dataclass(frozen=True)
class TrackingOptions:
    """Detection scheduling and track management within a shot.

    Attributes:
        track: Parameters of each track.
        max_face_count: Number of faces tracked at once; the largest are selected.
        replacement_scale_ratio: A new face replaces only a face of at most this relative scale.
        max_gap_frames: A track ends when its face is missing for longer.
        detection_interval_frames: Interval between detections of new faces.
        tiled_detection_interval_frames: Interval between the detections that also use tiles.
        close_up_scale_fraction: Face scale, relative to the frame's longer side, from which a shot
            is a close-up. Small faces in it are extras, so tiles are not used.
        max_history_pixels: Limit of the frame buffer through which a new face is tracked backwards.
    """

    track: TrackOptions = TrackOptions()
    max_face_count: int = 6
    replacement_scale_ratio: float = 0.8
    max_gap_frames: int = 12
    detection_interval_frames: int = 12
    tiled_detection_interval_frames: int = 48
    close_up_scale_fraction: float = 0.1
    max_history_pixels: float = 26e6


@dataclass(frozen=True)
class MediaPipeOptions:
    """Parameters of the MediaPipe engine.

    Attributes:
        min_confirmed_log_odds: Mesh presence score required of a face that a detector confirms.
        confirmation_crop_ratio: Side of the confirming detector's crop, relative to the mesh's.
        min_exposure_level: A face is brightened until the 90th percentile of its brightest
            channel reaches this 8-bit level.
        tile_side_fraction: Side of a detection tile, relative to the frame's longer side.
        tile_overlap_fraction: Overlap of tiles in the same unit: the largest face that needs them.
        max_candidate_count: Number of boxes, largest first, that one detection fits a mesh to.
    """

    min_confirmed_log_odds: float = -4.0
    confirmation_crop_ratio: float = 1.5
    min_exposure_level: int = 120
    tile_side_fraction: float = 0.4
    tile_overlap_fraction: float = 0.05
    max_candidate_count: int = 16


@dataclass(frozen=True)
class FanOptions:
    """Parameters of the face-alignment engine.

    Attributes:
        detection_input_pixels: Side of the image that S3FD receives.
        landmark_input_pixels: Side of the image that FAN receives.
        min_presence_score: Mean heat map peak above which a face is present.
    """

    detection_input_pixels: int = 640
    landmark_input_pixels: int = 384
    min_presence_score: float = 0.35


DEFAULT_CUT_OPTIONS = CutOptions()
DEFAULT_MOTION_OPTIONS = MotionOptions()
DEFAULT_TRACKING_OPTIONS = TrackingOptions()
DEFAULT_MEDIAPIPE_OPTIONS = MediaPipeOptions()
DEFAULT_FAN_OPTIONS = FanOptions()

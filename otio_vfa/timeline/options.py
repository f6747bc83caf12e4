"""Thresholds for relating the clips of a timeline to their media files."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class MediaOptions:
    """Tolerances and work limits of media linking and range validation."""

    # A shorter file is a still image, or is empty.
    min_duration_seconds: Fraction = Fraction(1, 10)
    # How far a clip may start before the first frame of its file.
    max_underrun_seconds: Fraction = Fraction(1, 10)
    # How far a clip may start outside the timecode range of a candidate file.
    timecode_tolerance_seconds: Fraction = Fraction(1)
    # Additional tolerance per second of start timecode, which covers 23.976 fps read as 24.
    timecode_rate_tolerance: Fraction = Fraction(1, 900)
    # The largest difference in duration between a proxy and its original.
    max_proxy_difference_frames: int = 3
    # A clip that covers a smaller fraction of the frame's area is a picture-in-picture.
    # A letterbox or a slight reframing covers more.
    min_full_frame_coverage: float = 0.6
    # Audio below this linear gain, which is -60 dB, is muted.
    min_audible_gain: float = 0.001
    # Video below this opacity is not seen at all.
    min_visible_opacity: float = 0.005
    # Below this opacity, the video on a lower track is what the viewer follows.
    min_dominant_opacity: float = 0.5
    # Between the last opacity and this one, both are seen, as in a split screen.
    min_opaque_opacity: float = 0.9
    # Two tracks of a nest may be camera angles if they overlap for this fraction of the longer one.
    min_angle_overlap_fraction: Fraction = Fraction(4, 5)
    # An EDL passes midnight if its last timecode of the day is this close to its first.
    max_midnight_gap_seconds: int = 4 * 3600
    # The number of clips whose media is probed to infer the frame rate of an EDL.
    edl_rate_probe_clip_count: int = 20
    # The number of files that are probed concurrently.
    probe_thread_count: int = 4


MEDIA_OPTIONS = MediaOptions()

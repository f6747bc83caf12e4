"""The tunable values of fitting. A frame is a 10 ms feature frame unless stated otherwise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WarpOptions:
    """Dynamic time warping. Costs are in nats of one frame's agreement."""

    max_shift_seconds: float = 20.0
    """How far a line may move, in addition to the difference between the two durations."""
    stretch_cost_nats: float = 1.5
    """Per inserted or deleted speech frame."""
    pause_cost_nats: float = 0.01
    """Per inserted or deleted pause frame, so that an unmatched line does not move."""
    out_of_range_cost_nats: float = 1.3
    """Per speech frame outside the target; about the cost of speech over a resting mouth."""
    unmatched_speech_cost_nats: float = 1.2
    """Per frame in which the target has speech and the take has none."""
    likelihood_ratio_floor: float = 0.3
    """Added to the target's likelihood ratios, because its network makes errors."""
    feature_weight_nats: float = 0.7
    """Per unit of the dot product of the high-pass features."""
    refinement_radius_frames: int = 10
    """How far the refined path may lie from the smoothed best path."""
    refinement_transition_odds: float = 0.15
    """Odds per frame that the refined path moves by one frame relative to the smoothed path."""
    refinement_frame_weight: float = 0.2
    """Log odds per nat of one frame's agreement; below 1 because frames are correlated."""


@dataclass(frozen=True)
class TargetOptions:
    """Values that differ between a guide track and the lips."""

    min_same_text_similarity: float
    """Cosine similarity after warping, which different text seldom reaches. A line needs half."""
    coarse_smoothing_frames: float
    """Standard deviation of the Gaussian filter on the path before refinement."""
    fine_smoothing_frames: float
    """The same, after refinement."""


@dataclass(frozen=True)
class PauseOptions:
    """Detection of the frames that may be removed or extended."""

    min_silence_probability: float = 0.8
    """The acoustic model's posterior of silence that a pause frame must exceed."""
    max_level_above_noise_db: float = 12.0
    """A pause is quieter than this relative to the median silence, or satisfies the next field."""
    min_level_below_speech_db: float = 15.0
    """Relative to the median speech level."""
    level_filter_frames: int = 9
    """Length of the median filter on the levels."""
    speech_margin_frames: int = 3
    """Frames on each side of speech that are never part of a pause."""


@dataclass(frozen=True)
class PlanOptions:
    """Conversion of per-frame shifts to constant-rate segments."""

    max_path_error_frames: float = 0.6
    """How far a segment may deviate from the shifts."""
    room_tone_frames: int = 25
    """Length of the pause excerpt that fills extended pauses."""


@dataclass(frozen=True)
class FitOptions:
    """Everything that `fit_take` uses."""

    max_stretch_ratio: float
    """Speech becomes at most this many times longer or shorter, such as 1.35."""
    translated_speech_elasticity_ratio: float = 0.25
    """How much a speech frame of a translated line stretches, relative to a pause frame."""
    max_unreported_error_frames: int = 4
    """A line that misses its target position by more than this is reported."""
    guide: TargetOptions = TargetOptions(0.35, coarse_smoothing_frames=5, fine_smoothing_frames=2)
    lips: TargetOptions = TargetOptions(0.2, coarse_smoothing_frames=25, fine_smoothing_frames=6)
    pause: PauseOptions = PauseOptions()
    warp: WarpOptions = WarpOptions()
    plan: PlanOptions = PlanOptions()


@dataclass(frozen=True)
class TakeLimits:
    """Which takes are fitted, where they may play, and which guides they may follow."""

    max_duration_seconds: int = 600
    """Of a take and of its target; warping needs memory proportional to it."""
    max_overhang_seconds: int = 2
    """How far a line may move beyond its clip."""
    max_guide_offset_ms: float = 100.0
    """A guide that is further out of sync with the lips is not followed."""


@dataclass(frozen=True)
class RenderOptions:
    """Time stretching and joining of segments."""

    crossfade_seconds: float = 0.008
    """Between consecutive segments."""
    max_phase_shift_seconds: float = 0.006
    """How far a segment may move to join the previous one in phase: half a low voice's period."""
    context_seconds: float = 0.1
    """Audio on each side of a segment that is stretched with it and then discarded."""
    max_stretch_delay_ms: int = 20
    """The largest timing error of overlap-add that is compensated."""

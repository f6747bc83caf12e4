"""The tunable values of matching. A frame is a 10 ms feature frame."""

from dataclasses import dataclass

from otio_vfa.alignment.calibration import Logistic

# Fitted by `python -m benchmarks match_score.weights`, which also compares them with a new fit.
_LIP_WEIGHTS = Logistic(slopes=(0.25, 5.18), bias=-6.36)
_OTHER_TAKE_WEIGHTS = Logistic(slopes=(6.46, 0.63, 2.27), bias=-5.67)
_OTHER_SHOT_WEIGHTS = Logistic(slopes=(17.7,), bias=-6.49)
# Not fitted. A peak twice as high as another leads it by 3 in log odds, and the lowest
# detectable peak outweighs the prior of a day of recordings.
_WAVEFORM_WEIGHTS = Logistic((4.4,), 9.0)


@dataclass(frozen=True)
class SearchOptions:
    """How many candidates are proposed. These trade time for recall, and decide nothing."""

    max_section_seconds: float = 60.0
    """A longer shot is searched for in sections, because clock drift would blur its peak."""
    pooling_frames: int = 4
    """Frames that are averaged before the cross-correlation with all recordings."""
    min_peak_distance_frames: int = 20
    """Between two peaks of that cross-correlation."""
    resolution_frames: int = 12
    """Start frames that differ by at most this are the same placement."""
    level_weight_per_db: float = 0.03
    """Weight of the level feature, relative to the phone features."""
    level_range_db: float = 45.0
    """Levels further below a file's maximum are clamped."""
    lip_peak_count: int = 40
    """Peaks whose agreement with the lips is computed."""
    min_lip_peak_count: int = 5
    """The sections of a long shot share those, but each has at least this many."""
    lip_candidate_count: int = 15
    """Of those, the best that become candidates."""
    waveform_peak_count: int = 32
    """Peaks at which waveforms may be compared."""
    max_failures_before_match: int = 9
    """Consecutive failed waveform comparisons that end a search that has found nothing."""
    max_failures_after_match: int = 3
    """The same, once a candidate has been found."""


@dataclass(frozen=True)
class DriftOptions:
    """Fitting a line to the delays of excerpts throughout a shot."""

    tolerance_seconds: float
    """Delays this close to a line lie on it, and a smaller change of delay is not drift."""
    min_corrected_seconds: float
    """A smaller total drift is split between both ends, and nothing is retimed."""
    max_drift_ratio: float = 1.2e-3
    """The 0.1 % between NTSC and integer rates, plus the error of a poor crystal."""
    excerpt_count: int = 12
    """Bounds the decoding time."""


@dataclass(frozen=True)
class WaveformOptions:
    """The test of whether two files contain the same audio, by GCC-PHAT on several excerpts."""

    excerpt_count: int = 3
    """Excerpts that are correlated separately. Two must give the same lag."""
    min_excerpt_seconds: float = 0.2
    """Files that share less than this per excerpt are not compared."""
    max_excerpt_seconds: float = 3.0
    """Bounds the decoding time."""
    activity_range_db: float = 20.0
    """Excerpts prefer frames within this of the 90th percentile of the level."""
    max_lag_seconds: float = 0.15
    """Search radius around the initial estimate."""
    passband_hz: tuple[float, float] = (100, 5000)
    """Frequencies that any microphone and codec preserve."""
    min_peak_sigmas: float = 7.0
    """Peak height in standard deviations; unrelated audio seldom reaches 6."""
    max_lag_difference_seconds: float = 0.002
    """Between two excerpts with the same lag."""
    speeds: tuple[float, ...] = tuple(1 + step / 3000 for step in (0, -1, 1, -2, 2, -3, 3))
    """The clock ratios at which excerpts are correlated."""
    max_speed_error: float = 2e-4
    """From the nearest of those. It widens the lag tolerance with the time between excerpts."""
    drift: DriftOptions = DriftOptions(tolerance_seconds=0.005, min_corrected_seconds=0.02)
    """An actor who walks 2 m changes the acoustic delay by about the tolerance."""
    min_posterior_similarity: float = 0.6
    """Cosine similarity of phone features that any two microphones on one voice exceed."""


@dataclass(frozen=True)
class LipOptions:
    """The definition of `LipMatch`. Changing a value requires refitting `ScoreWeights`."""

    speech_margin_seconds: float = 0.4
    """Frames further from visible speech are ignored: the face may be listening."""
    refinement_radius_frames: int = 6
    """Search radius around a peak of the coarse search."""
    warp_block_frames: int = 20
    """Length of the blocks, about one syllable, each of which has its own shift."""
    warp_radius_frames: int = 30
    """The largest shift of a block."""
    warp_cost_nats: float = 0.8
    """Cost of each change of shift."""
    drift: DriftOptions = DriftOptions(tolerance_seconds=0.03, min_corrected_seconds=0.04)
    """The delay of the lips varies with the speaker by about the tolerance."""
    drift_excerpt_seconds: float = 8.0
    """Length of the excerpts whose delays give the drift."""
    min_drift_excerpt_nats: float = 8.0
    """An excerpt with less agreement has no delay."""
    min_drift_excerpt_count: int = 4
    """Excerpts that must lie on one line."""


@dataclass(frozen=True)
class JoinOptions:
    """The tests of whether one recorder file continues another."""

    timecode_tolerance_seconds: float = 0.001
    """Between the end of one file and the start of the next."""
    creation_time_tolerance_seconds: float = 3.0
    """A longer pause by the recorder's calendar clock means that it stopped."""
    section_seconds: float = 10.0
    """The camera audio beyond a file's end that is compared with the next file."""
    waveform_tolerance_seconds: float = 0.012
    """From the delay without a gap. It allows for drift that was too small to correct."""
    min_lip_speech_seconds: float = 0.5
    """The visible speech beyond a file's end that a join by the lips needs."""
    min_lip_log_odds: float = 6.0
    """Of the lips against the next file, at the delay without a gap."""


@dataclass(frozen=True)
class OrderOptions:
    """The prior that a shot's audio lies between that of the files before and after it."""

    unordered_log_odds: float = 2.0
    """Prior that the order of the files means nothing. About six shots in order outweigh it."""
    max_in_order_probability: float = 0.95
    """Even in a sorted directory, a shot may be out of order."""
    min_window_fraction: float = 0.05
    """Bounds the gain of a placement in order, here to a factor of 20."""


@dataclass(frozen=True)
class ScoreWeights:
    """Linear functions from evidence to log odds. `score.py` defines their inputs."""

    lips: Logistic = _LIP_WEIGHTS
    """Log-likelihood ratio of the shot's audio against unrelated speech."""
    other_take: Logistic = _OTHER_TAKE_WEIGHTS
    """Log odds that the best candidate is another take of the line, and not the shot's."""
    other_shot: Logistic = _OTHER_SHOT_WEIGHTS
    """Log odds that it belongs only to another shot, whose line is similar, and not to both."""
    waveform: Logistic = _WAVEFORM_WEIGHTS
    """Log-likelihood ratio of the shot's audio, from the log of `CorrelationPeak.height_sigmas`."""


@dataclass(frozen=True)
class MatchOptions:
    """Everything that matching uses."""

    min_log_odds: float = 3.0
    """The margin for abstaining: a shot is synced only at or above this score (95 %)."""
    timecode_log_odds: float = 4.6
    """Prior that the placement given by timecode is correct (99 %)."""
    unreliable_timecode_log_odds: float = -2.0
    """The same, if neither device has a clock or timecode is wrong on another shot."""
    waveform_tolerance_seconds: float = 0.045
    """A waveform placement this close to the timecode agrees with it."""
    lip_tolerance_seconds: float = 0.07
    """The same for the lips, and for two placements by the lips."""
    max_repeat_seconds: float = 4.0
    """Visible speech up to this length may be repeated with the same rhythm in another take."""
    repeat_decay_exponent: float = 4.0
    """Beyond that, the odds of such a repeat fall with this power of the length."""
    min_listed_log_odds: float = -4.0
    """An unsynced shot lists the candidates above this, against the hypothesis of none."""
    max_listed_count: int = 3
    """How many it lists, besides the placement given by timecode."""
    min_angle_overlap_seconds: float = 0.5
    """Shots that share more of a recording are angles of one take."""
    weights: ScoreWeights = ScoreWeights()
    join: JoinOptions = JoinOptions()
    order: OrderOptions = OrderOptions()
    search: SearchOptions = SearchOptions()
    waveform: WaveformOptions = WaveformOptions()
    lips: LipOptions = LipOptions()


@dataclass(frozen=True)
class CutOptions:
    """The cut to the speaker. A reward is relative to 1 for the best angle during speech."""

    min_shot_seconds: float = 1.5
    """No shot is shorter, unless the cameras leave no choice."""
    cut_cost_seconds: float = 0.15
    """A cut must gain this much speech with the speaker in view."""
    lead_seconds: float = 0.25
    """A cut in a pause comes this long before the next speaker begins."""
    pause_weight: float = 0.02
    """Of a pause against speech. It only places the cuts within pauses."""
    wide_reward: float = 0.7
    """Of the wide angle while one person speaks. Above 0.5, it wins in a rapid exchange."""
    overlap_close_up_reward: float = 0.3
    """Of the louder speaker's angle while two people speak."""

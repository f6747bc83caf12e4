"""Tunables of fitting a model's calibration."""

from dataclasses import dataclass

from otio_vfa.core.rates import FEATURE_RATE


@dataclass(frozen=True)
class CalibrationOptions:
    """Data requirements, priors and tolerances of calibration. Frames are feature frames.

    Attributes:
        max_utterance_count: More utterances are subsampled, since few values are fitted.
        min_frame_count: Trusted frames that any fit requires.
        min_line_count: Matched lines, and as many mismatched ones, that a classifier requires.
        min_word_count: Words with a known error that the word confidence requires.
        min_language_frames: Speech in one language that its phone frequencies require.
        prior_weight_frames: Frame count at which the data and the initial value have equal weight.
        slope_prior_relative_std: Standard deviation of a logistic slope's prior, over that slope.
        bias_prior_std_log_odds: Standard deviation of a logistic bias's prior.
        lag_search_frames: Largest lag that is searched between lips and labels.
        max_usable_lag_frames: Utterances with a larger lag are not used.
        imperceptible_lag_frames: Largest lag that still counts as in sync.
        min_delay_collection_count: Collections that the output delay requires. The footage of one
            collection may share an offset.
        min_delay_log_odds: A speaker whose lips match no lag this well is not used for that delay.
        prior_weight_speakers: Speaker count at which that delay's fit and initial value have equal
            weight. Footage varies by about 60 ms between sources, and networks by about 20 ms.
        mismatched_text_fraction: Fraction of another utterance's words in a wrong text for lips.
        max_word_error_seconds: A word is correct if its mean boundary error is smaller.
        closure_radius_frames: Frames this close to p, b or m may look closed.
        false_closure_rate: Fraction of the other frames that may exceed the closure threshold.
        phone_decoding_weight: The decoder's weight for calibrated phone ratios from lips.
        boundary_decoding_weight: The decoder's weight for calibrated boundary ratios from lips.
        offset_estimation_weight: The weight for calibrated phone ratios in offset estimation.
    """

    max_utterance_count: int = 200
    min_frame_count: int = 1000
    min_line_count: int = 5
    min_word_count: int = 40
    min_language_frames: int = 60 * FEATURE_RATE
    prior_weight_frames: int = 1500
    slope_prior_relative_std: float = 0.4
    bias_prior_std_log_odds: float = 0.7
    lag_search_frames: int = 120
    max_usable_lag_frames: int = 40
    imperceptible_lag_frames: int = 7
    min_delay_collection_count: int = 3
    min_delay_log_odds: float = 3.0
    prior_weight_speakers: int = 10
    mismatched_text_fraction: float = 0.7
    max_word_error_seconds: float = 0.1
    closure_radius_frames: int = 10
    false_closure_rate: float = 0.003
    phone_decoding_weight: float = 0.13
    boundary_decoding_weight: float = 0.32
    offset_estimation_weight: float = 0.095


CALIBRATION_OPTIONS = CalibrationOptions()

"""Tunable parameters of the decoders. Values fitted to a network are in `calibration`.

Fields named `*_frames` count 10 ms feature frames, and `*_pooled_frames` count groups of
`UnorderedOptions.pool_size_frames` of them. Costs are subtracted from a path's score.
"""

import math
from dataclasses import dataclass

from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.language.segmentation import Word


@dataclass(frozen=True)
class WindowOptions:
    """Division of a long input into overlapping windows.

    Attributes:
        length_frames: Length of a window, which bounds the decoder's memory.
        overlap_frames: Length of the end of a window that the next window decodes again.

    Raises:
        ValueError: `overlap_frames` is negative or not less than `length_frames`.
    """

    length_frames: int
    overlap_frames: int

    def __post_init__(self) -> None:
        if not 0 <= self.overlap_frames < self.length_frames:
            raise ValueError(
                f"overlap_frames must be at least 0 and less than length_frames "
                f"({self.length_frames}), but is {self.overlap_frames}."
            )


@dataclass(frozen=True)
class PauseOptions:
    """The model of pauses between words.

    Attributes:
        min_duration_frames: Minimum pause duration, in decoders that model durations.
        cost_nats: Cost of a pause inside a clause.
        cost_at_break_nats: Cost of a pause at punctuation or at the end of a line.
    """

    min_duration_frames: int = 4
    cost_nats: float = 5.0
    cost_at_break_nats: float = 3.0

    def get_cost_after(self, word: Word) -> float:
        """Return the cost in nats of a pause after `word`."""
        return self.cost_at_break_nats if word.before_break else self.cost_nats


@dataclass(frozen=True)
class DurationOptions:
    """The phone duration distribution: a fitted log-normal plus a wide one for outliers.

    Attributes:
        max_phone_frames: Maximum phone duration. The remainder of a longer phone is a pause.
        outlier_weight_ratio: Weight of the outlier component relative to the fitted one.
        outlier_sigma_log_frames: Standard deviation of the outlier component.
        pruning_threshold_nats: Long durations that score this far below the mode are pruned.
        scale_ratio: Factor applied to the log weights, which balances them against frame scores.
    """

    max_phone_frames: int = 70
    outlier_weight_ratio: float = 0.06
    outlier_sigma_log_frames: float = 0.9
    pruning_threshold_nats: float = 8.0
    scale_ratio: float = 1.0


@dataclass(frozen=True)
class CoarseOptions:
    """Parameters of the decoder for words that are spoken in text order.

    Attributes:
        window: Window length and overlap.
        pause: Pause model.
        duration: Phone duration distribution.
        candidate_margin_words: Words decoded per window beyond those that the fastest speech fits.
        skip_line_cost_nats: Cost of skipping a line.
        skip_word_cost_nats: Additional cost per word of a skipped line.
        max_unaligned_speech_frames: More unaligned speech in a window triggers a jump search.
        max_jump_words: Number of following words that a jump search covers.
        jump_cost_nats: Score that a jump must gain to be accepted.
        hint_tolerance_seconds: Distance from a cue's start time that has no cost.
        hint_cost_nats_per_second: Cost of distance beyond `hint_tolerance_seconds`.
        max_hint_cost_nats: Upper bound of that cost, so that a wrong cue time can be overridden.
    """

    window: WindowOptions = WindowOptions(45 * FEATURE_RATE, 12 * FEATURE_RATE)
    pause: PauseOptions = PauseOptions()
    duration: DurationOptions = DurationOptions()
    candidate_margin_words: int = 40
    skip_line_cost_nats: float = 6.0
    skip_word_cost_nats: float = 1.0
    max_unaligned_speech_frames: int = 5 * FEATURE_RATE
    max_jump_words: int = 2500
    jump_cost_nats: float = 25.0
    hint_tolerance_seconds: float = 1.0
    hint_cost_nats_per_second: float = 2.0
    max_hint_cost_nats: float = 20.0


@dataclass(frozen=True)
class RetrievalOptions:
    """Selection of candidate words from a long text.

    Attributes:
        lookbehind_words: Candidates before the expected word.
        lookahead_words: Candidates from the expected word onwards.
        decay_per_pooled_frame: Factor applied to path scores; the default keeps about 2 s of history.
        hop_pooled_frames: Interval at which the best paths are sampled.
        paths_per_hop: Number of paths in each sample.
        lookbehind_phones: Phones before the end of a sampled path whose words are candidates.
        lookahead_phones: The same, from the end of the path onwards.
    """

    lookbehind_words: int = 30
    lookahead_words: int = 200
    decay_per_pooled_frame: float = 0.985
    hop_pooled_frames: int = 20
    paths_per_hop: int = 4
    lookbehind_phones: int = 60
    lookahead_phones: int = 30


@dataclass(frozen=True)
class UnorderedOptions:
    """Parameters of the decoder for words that are spoken in any order.

    Attributes:
        window: Window length and overlap.
        pause: Pause model.
        retrieval: Selection of candidate words.
        pool_size_frames: Frames that are summed into one pooled frame.
        min_pooled_score_nats: Lower bound of a phone's pooled score, relative to a pause.
        handle_weight_ratio: Factor applied to scores inside handles.
        jump_cost_nats: Cost of entering the text from unscripted speech.
        jump_cost_nats_per_log_word: Additional cost per unit of log(1 + jump distance in words).
        mid_line_cost_nats: Cost of entering or leaving a line between its ends, except at a cut.
        mid_phrase_cost_nats: Cost of starting or stopping in continuous speech, except at a cut.
        mid_phrase_context_pooled_frames: Adjacent frames whose speech fraction scales that cost.
        interruption_cost_nats: Cost per pooled frame of unscripted speech inside a line.
        cut_radius_pooled_frames: Distance within which a boundary counts as being at a cut.
        min_unaligned_speech_pooled_frames: Unaligned speech in a window that triggers retrieval.
        query_radius_pooled_frames: Context on each side of unaligned speech in a retrieval query.
    """

    window: WindowOptions = WindowOptions(30 * FEATURE_RATE, 6 * FEATURE_RATE)
    pause: PauseOptions = PauseOptions()
    retrieval: RetrievalOptions = RetrievalOptions()
    pool_size_frames: int = 3
    min_pooled_score_nats: float = -1.5
    handle_weight_ratio: float = 0.8
    jump_cost_nats: float = 3.0
    jump_cost_nats_per_log_word: float = 2.7
    mid_line_cost_nats: float = 7.0
    mid_phrase_cost_nats: float = 3.0
    mid_phrase_context_pooled_frames: int = 5
    interruption_cost_nats: float = 0.1
    cut_radius_pooled_frames: int = 3
    min_unaligned_speech_pooled_frames: int = 20
    query_radius_pooled_frames: int = 30


@dataclass(frozen=True)
class RefinementOptions:
    """Parameters of the forward-backward pass that refines boundaries.

    Attributes:
        pause: Pause model.
        duration: Phone duration distribution.
        segment_margin_frames: Context on each side of the words that are refined together.
        segment_split_frames: A longer segment is split at the next line end.
        max_shift_frames: Maximum distance of a word from its coarse alignment.
        max_second_shift_frames: The same from its first refinement, if it is refined twice.
        min_gap_frames: A shorter gap between two words is closed.
        outer_pause_cost_nats: Cost of a pause before the first word or after the last, because
            editors cut close to speech.
        change_weight_ratio: Factor applied to the scores of a phone change.
        lengthens_before_pauses: Whether a word's last syllable is lengthened if a decoded pause
            follows it. Otherwise it is lengthened if punctuation follows.
        omission_cost_nats: Cost of a word of the text that is not spoken.
        omission_cost_nats_per_phone: Additional cost per phone of that word.
        min_spoken_probability: A less probable word does not displace its neighbours, and must
            not be reported with a time. It is low, because few words of a real text are omitted.
    """

    pause: PauseOptions = PauseOptions()
    duration: DurationOptions = DurationOptions()
    segment_margin_frames: int = 100
    segment_split_frames: int = 20 * FEATURE_RATE
    max_shift_frames: int = 120
    max_second_shift_frames: int = 40
    min_gap_frames: float = 3.0
    outer_pause_cost_nats: float = 2.0
    change_weight_ratio: float = 1.0
    lengthens_before_pauses: bool = False
    omission_cost_nats: float = math.inf
    omission_cost_nats_per_phone: float = 0.3
    min_spoken_probability: float = 0.03


@dataclass(frozen=True)
class FaceBiasOptions:
    """Correction of a lip network's preference for some phones on one face.

    Attributes:
        prior_weight_frames: Frames of unbiased speech that are added to the estimate.
        correction_ratio: Fraction of the estimate that is subtracted. The rest is due to the text.
    """

    prior_weight_frames: int = FEATURE_RATE
    correction_ratio: float = 0.6


DEFAULT_FACE_BIAS_OPTIONS = FaceBiasOptions()
DEFAULT_DURATION_OPTIONS = DurationOptions()
DEFAULT_COARSE_OPTIONS = CoarseOptions()
DEFAULT_UNORDERED_OPTIONS = UnorderedOptions()
DEFAULT_REFINEMENT_OPTIONS = RefinementOptions()
# Lip evidence is too weak to confine an unspoken word to a few frames, or to distinguish a
# lengthened syllable from a pause.
LIP_REFINEMENT_OPTIONS = RefinementOptions(
    duration=DurationOptions(scale_ratio=1.1),
    change_weight_ratio=0.5,
    lengthens_before_pauses=True,
    omission_cost_nats=4.5,
)

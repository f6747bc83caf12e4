"""Evidence that a mouth's own audio plays, ducked, under a louder voice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.dialogue.mouths import MouthBlock
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times
from otio_vfa.language.phones import SILENCE


@dataclass(frozen=True)
class VoiceOverOptions:
    """The model of a ducked original, which is heard in the pauses of the louder voice.

    Attributes:
        context_blocks: The number of blocks on each side of a run that may share its voice-over.
        max_lag_frames: The error of the offset that is allowed, in feature frames.
    """

    context_blocks: int = 20
    max_lag_frames: int = 10


_OPTIONS = VoiceOverOptions()


def compute_ducked_log_odds(
    features: FeatureStore, blocks: Sequence[MouthBlock], run: slice
) -> float:
    """Return the log-likelihood ratio that the pauses of the voice around `run` follow the lips.

    The blocks are selected by their loud frames alone, so the selection does not bias the result.
    """

    def iter_masked_blocks(outward: Sequence[MouthBlock]) -> Iterator[np.ndarray]:
        pending = []
        for block in outward[: _OPTIONS.context_blocks]:
            loud_log_odds, pause_log_odds = _compare_block(features, block)
            pending.append(pause_log_odds)
            if loud_log_odds < 0:
                yield from pending
                pending = []
            elif len(pending) > 1:
                return

    before, after = map(iter_masked_blocks, (blocks[: run.start][::-1], blocks[run.stop :]))
    inside = [_compare_block(features, block)[1] for block in blocks[run]]
    if np.allclose(inside, 0, atol=1e-3):  # without a pause, no other voice is audible
        return -np.inf
    totals = np.sum([*before, *inside, *after], axis=0)
    return float(np.logaddexp.reduce(totals) - np.log(len(totals)))


def _compare_block(features: FeatureStore, block: MouthBlock) -> tuple[float, np.ndarray]:
    """Return the log odds that the loud frames follow the lips, and the same of the pauses by lag."""
    calibration, times = features.calibration, get_frame_times(*block.interval)
    max_lag = _OPTIONS.max_lag_frames
    frames = np.arange(-max_lag, len(times) + max_lag)
    audio_times = times[0] + block.offset_seconds + frames / FEATURE_RATE
    span = Interval.from_seconds(*audio_times[[0, -1]])
    ratios, pause_ratios = (
        get_track(block.track_path, span).sample_log_likelihood_ratios(audio_times)
        for get_track in (features.get_audio, features.get_pause_audio)
    )
    lip_ratios = block.faces[0].sample_log_likelihood_ratios(times)
    lip_ratios *= lip_ratios[:, [SILENCE]] < 0  # a pause in both is no sign of ducked audio
    loud_log_odds, pause_log_odds = (
        calibration.lips.frame_weight
        * compute_agreement_by_lag(compute_posteriors(part, calibration.acoustic), lip_ratios)
        for part in (ratios * (pause_ratios[:, :1] == 0), pause_ratios)
    )
    return float(loud_log_odds[max_lag]), pause_log_odds

"""The intervals in which a visible mouth speaks, and the original audio does not follow it."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from otio_vfa.alignment.state_posteriors import StateChain
from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.sync_results import Offset
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.dialogue.shots import Shot, get_speaking_mask, sample_reliable_ratios
from otio_vfa.dialogue.speech import compute_speech_mask
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack, get_frame_times


@dataclass(frozen=True)
class MouthOptions:
    """The model of whether the audio follows the mouths that speak.

    Attributes:
        max_block_seconds: The duration of lip speech that is explained as a whole.
        min_speaking_fraction: A block counts in full if a mouth confidently speaks in this
            fraction of its frames, and in proportion below that.
        max_lag_frames: The error of the offset map that is allowed within a block.
        chance_lag_frames: The range of lags, in either direction, that show chance agreement.
        unexplained_probability: The prior of a new state.
        hazard: The probability that the state is redrawn between two blocks.
        cut_hazard: The same at a cut.
        max_gap_seconds: Unexplained blocks that are farther apart belong to different runs.
    """

    max_block_seconds: float = 0.7
    min_speaking_fraction: float = 0.25
    max_lag_frames: int = 5
    chance_lag_frames: tuple[int, int] = (20, 155)
    unexplained_probability: float = 0.1
    hazard: float = 0.03
    cut_hazard: float = 0.5
    max_gap_seconds: float = 3.0


_OPTIONS = MouthOptions()


@dataclass(frozen=True)
class MouthBlock:
    """Speech of one or more visible mouths, with the track that explains it best."""

    interval: Interval[float]  # of the video
    shot: Shot
    faces: list[LipTrack]  # the one that speaks most comes first
    speaking_seconds: float  # under the duration if it is uncertain that the mouth speaks
    track_path: TrackPath
    offset_seconds: float = 0.0  # of that track
    log_odds: float = 0.0  # that some track follows some face
    speech_fraction: float = 0.0  # of the block in which that track has speech

    @property
    def audio_interval(self) -> Interval[float]:
        start, end = self.interval
        return Interval(start + self.offset_seconds, end + self.offset_seconds)


def build_mouth_blocks(
    features: FeatureStore,
    shots: IntervalIndex[Shot],
    offsets_by_track: Mapping[TrackPath, Sequence[Offset]],
) -> list[MouthBlock]:
    """Compare the speaking mouths in `shots` with each track, at that track's likely offsets."""
    return [
        _compare_tracks(features, block, offsets_by_track)
        for _, shot in (shots.entries if offsets_by_track else ())
        for block in _iter_speaking_blocks(shot, features, next(iter(offsets_by_track)))
    ]


def compute_unexplained_probabilities(blocks: Sequence[MouthBlock]) -> np.ndarray:
    """Return, for each of `blocks`, the probability that no track follows it."""
    if not blocks:
        return np.zeros(0)
    is_cut = [False, *(left.shot is not right.shot for left, right in pairwise(blocks))]
    prior = np.array([1 - _OPTIONS.unexplained_probability, _OPTIONS.unexplained_probability])
    chain = StateChain(prior[None], prior, np.where(is_cut, _OPTIONS.cut_hazard, _OPTIONS.hazard))
    likelihoods = np.exp([[(min(block.log_odds, 50), 0)] for block in blocks])
    return chain.compute_posteriors(likelihoods)[:, 0, 1]


def find_block_runs(blocks: Sequence[MouthBlock], mask: np.ndarray) -> list[slice]:
    """Return the runs of `blocks` in which `mask` is true, split at long gaps."""
    runs: list[slice] = []
    for index in np.flatnonzero(mask).tolist():
        start_index = index
        if runs and runs[-1].stop == index:
            gap_seconds = blocks[index].interval.start - blocks[index - 1].interval.end
            start_index = runs.pop().start if gap_seconds < _OPTIONS.max_gap_seconds else index
        runs.append(slice(start_index, index + 1))
    return runs


def get_video_offset(offsets: Sequence[Offset], video_time: float) -> float:
    """Return the offset in seconds of the audio for `video_time`, or 0 if there are no `offsets`."""
    if not offsets:
        return 0.0
    index = bisect(offsets, video_time, key=lambda offset: offset.start - offset.late_ms / 1000)
    offset = offsets[max(index - 1, 0)]
    return offset.get_offset_at_video_time(video_time) if offset.is_likely else 0.0


def _iter_speaking_blocks(
    shot: Shot, features: FeatureStore, track_path: TrackPath
) -> Iterator[MouthBlock]:
    """Yield the blocks of `shot` in which a mouth speaks, as if `track_path` had no audio."""
    block_count = int((shot.end - shot.start) / _OPTIONS.max_block_seconds) + 1
    speaking_masks = {
        face: np.array_split(
            get_speaking_mask(sample_reliable_ratios(shot, face), features.calibration.lips),
            block_count,
        )
        for face in shot.faces
    }
    boundaries = np.linspace(shot.start, shot.end, block_count + 1).tolist()
    for index, (start, end) in enumerate(pairwise(boundaries)):
        weights = {
            face: masks[index].mean() / _OPTIONS.min_speaking_fraction
            for face, masks in speaking_masks.items()
        }
        if weight := min(max(weights.values(), default=0), 1):
            faces = [face for face in weights if weights[face] >= weight]
            faces.sort(key=weights.__getitem__, reverse=True)
            yield MouthBlock(Interval(start, end), shot, faces, weight * (end - start), track_path)


def _compare_tracks(
    features: FeatureStore,
    block: MouthBlock,
    offsets_by_track: Mapping[TrackPath, Sequence[Offset]],
) -> MouthBlock:
    calibration, times = features.calibration, get_frame_times(*block.interval)
    lip_ratios = [face.sample_log_likelihood_ratios(times) for face in block.faces]
    margin, candidates = _OPTIONS.chance_lag_frames[1], []
    for track_path, offsets in offsets_by_track.items():
        offset_seconds = get_video_offset(offsets, (block.interval.start + block.interval.end) / 2)
        frames = np.arange(-margin, len(times) + margin)
        audio_times = times[0] + offset_seconds + frames / FEATURE_RATE
        audio = features.get_audio(track_path, Interval.from_seconds(*audio_times[[0, -1]]))
        ratios = audio.sample_log_likelihood_ratios(audio_times)
        if not (block_ratios := ratios[margin:-margin]).any():
            continue
        posteriors = compute_posteriors(ratios, calibration.acoustic)
        scores = [compute_agreement_by_lag(posteriors, face_ratios) for face_ratios in lip_ratios]
        speech_mask = compute_speech_mask(block_ratios, calibration.acoustic)
        candidates.append(
            replace(
                block,
                track_path=track_path,
                offset_seconds=offset_seconds,
                log_odds=_compute_log_odds(calibration.lips.frame_weight * np.array(scores)),
                speech_fraction=float(speech_mask.mean()),
            )
        )
    # A track that speaks is preferred, or any silent track would turn wrong audio into a dropout.
    return max(
        candidates,
        key=lambda block: (block.log_odds > 0 or block.speech_fraction > 0.5, block.log_odds),
        default=block,
    )


def _compute_log_odds(scores: np.ndarray) -> float:
    """Return the log odds of a match at a small lag, from `scores` (faces, lags).

    Any speech agrees a little with any speaking mouth. The distant lags measure that bias.
    """
    lags = np.abs(np.arange(scores.shape[1]) - scores.shape[1] // 2)
    near, distant = (
        float(np.logaddexp.reduce(part, axis=None) - np.log(part.size))
        for part in (
            scores[:, lags <= _OPTIONS.max_lag_frames],
            scores[:, lags > _OPTIONS.chance_lag_frames[0]],
        )
    )
    return near - max(distant, 0)

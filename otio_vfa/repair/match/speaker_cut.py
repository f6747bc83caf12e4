"""Choosing the angle to show at each frame of a take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from otio_vfa.alignment.states import find_runs
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.angles import AngleSpeech
from otio_vfa.repair.match.options import CutOptions

_SHORT_SHOT_COST = 1e6  # in seconds, so that one occurs only where the cameras allow nothing else
_NOT_ROLLING_REWARD = -1e9


@dataclass(frozen=True)
class CutShot:
    """One shot of a cut."""

    angle_index: int
    span: Interval[Fraction]  # in the take's time


def plan_speaker_cut(
    speech: AngleSpeech,
    angle_spans: Sequence[Interval[Fraction]],
    rate: Fraction,
    options: CutOptions,
) -> list[CutShot]:
    """Return the cut that shows the speaker longest, with no shot under the minimum length.

    `angle_spans` are whole frames at `rate`, and the first starts at zero, as `speech` does.
    """
    frame_count = int(max(span.end for span in angle_spans) * rate)
    rows = ((np.arange(frame_count) + 0.5) * FEATURE_RATE / float(rate)).astype(int)
    rewards = _compute_rewards(speech, len(angle_spans), options).take(rows, axis=0, mode="clip")
    is_rolling = np.zeros(rewards.shape, bool)
    for index, span in enumerate(angle_spans):
        is_rolling[int(span.start * rate) : int(span.end * rate), index] = True
    min_frames = max(math.ceil(options.min_shot_seconds * rate - 1e-6), 1)
    angles = _decode_angles(rewards / float(rate), is_rolling, min_frames, options.cut_cost_seconds)
    return [
        CutShot(int(angles[run.start]), Interval(run.start / rate, run.stop / rate))
        for run in find_runs(angles)
    ]


def _compute_rewards(speech: AngleSpeech, angle_count: int, options: CutOptions) -> np.ndarray:
    """Return the value (feature frames, angles) of showing each angle, where the best has 1."""
    is_wide = np.isin(np.arange(angle_count), list(speech.wide_angles))
    rewards = (speech.speaker_angles[:, None] == np.arange(angle_count)).astype(float)
    rewards[:, is_wide] = options.wide_reward
    if is_wide.any():
        rewards[speech.is_overlap] *= options.overlap_close_up_reward
        rewards[np.ix_(speech.is_overlap | (speech.speaker_angles < 0), is_wide)] = 1
    if not speech.is_speech.any():
        return options.pause_weight * rewards
    # A pause belongs to the speech before it, until shortly before the next begins.
    frames, speech_frames = np.arange(len(rewards)), np.flatnonzero(speech.is_speech)
    following = speech_frames.take(np.searchsorted(speech_frames, frames), mode="clip")
    preceding = speech_frames.take(np.searchsorted(speech_frames, frames) - 1, mode="clip")
    sources = np.where(
        following - frames <= options.lead_seconds * FEATURE_RATE, following, preceding
    )
    return rewards[sources] * np.where(speech.is_speech, 1, options.pause_weight)[:, None]


def _decode_angles(
    rewards: np.ndarray, is_rolling: np.ndarray, min_frames: int, cut_cost: float
) -> np.ndarray:
    """Return the angle of each frame with the highest total, by a semi-Markov Viterbi search."""
    frame_count, angle_count = rewards.shape
    totals, missing_counts = (
        np.pad(np.cumsum(array, axis=0), ((1, 0), (0, 0))) for array in (rewards, ~is_rolling)
    )
    # At each boundary: the best total for each angle before it, and the step that led there.
    scores = np.full((frame_count + 1, angle_count), -np.inf)
    best_scores, steps = np.zeros(frame_count + 1), np.zeros(scores.shape, int)
    extend, start_full = 0, 2  # indices of `choices`; the other one starts a short shot
    for end in range(1, frame_count + 1):
        reward = np.where(is_rolling[end - 1], rewards[end - 1], _NOT_ROLLING_REWARD)
        choices = [scores[end - 1] + reward, best_scores[end - 1] - _SHORT_SHOT_COST + reward]
        if (start := end - min_frames) >= 0:
            total = best_scores[start] - cut_cost + totals[end] - totals[start]
            choices.append(np.where(missing_counts[end] > missing_counts[start], -np.inf, total))
        steps[end], scores[end] = np.argmax(choices, axis=0), np.max(choices, axis=0)
        best_scores[end] = scores[end].max()
    angles, end, angle = np.zeros(frame_count, int), frame_count, scores[-1].argmax()
    while end:
        step = steps[end, angle]
        start = end - (min_frames if step == start_full else 1)
        angles[start:end], end = angle, start
        angle = angle if step == extend else scores[end].argmax()
    return angles

"""The audio and lip features of one line: the input of every per-line measure."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otio_vfa.alignment.states import decode_states, find_runs
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.faces.landmarks import SCALE
from otio_vfa.faces.usability import MIN_DETAILED_FACE_SCALE_PIXELS
from otio_vfa.features.tracks import LipTrack
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE

_PHONE_TRANSITION_COST = 4.0  # log odds against a phone change at a feature frame


@dataclass(frozen=True)
class LineView:
    """Arrays with one row per feature frame. Lip rows are zero where the face is unusable."""

    times: np.ndarray  # in timeline seconds
    audio_posteriors: np.ndarray
    lip_log_likelihood_ratios: np.ndarray
    lip_landmarks: np.ndarray  # (frames, 20, 2)
    poses: np.ndarray
    words: tuple[TimedWord, ...]

    @classmethod
    def from_face(
        cls,
        times: np.ndarray,
        audio_posteriors: np.ndarray,
        face: LipTrack,
        words: tuple[TimedWord, ...],
    ) -> Self:
        """Sample the lip features of `face` at `times`."""
        ratios = face.sample_log_likelihood_ratios(times)
        landmarks = sample_usable_landmarks(face, times)
        return cls(times, audio_posteriors, ratios, landmarks, face.sample_poses(times), words)

    @property
    def is_close_up(self) -> np.ndarray:
        """The mask of frames in which the face is usable and large."""
        is_usable = self.lip_log_likelihood_ratios[:, SILENCE] != 0
        return is_usable & (self.poses[:, SCALE] >= MIN_DETAILED_FACE_SCALE_PIXELS)

    @property
    def phones(self) -> list[TimedPhone]:
        """The phones of `words`, or if there are none, the phones decoded from the audio."""
        word_phones = [phone for word in self.words for phone in word.phones]
        return word_phones or decode_phones(self.audio_posteriors, self.times[0])

    def get_frame_slice(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.times, [start, end]))

    def sample_landmarks(self, times: np.ndarray) -> np.ndarray:
        return self.lip_landmarks[np.searchsorted(self.times, times).clip(max=len(self.times) - 1)]


def sample_usable_landmarks(face: LipTrack, times: np.ndarray) -> np.ndarray:
    """Return the lip landmarks (frames, 20, 2) of `face` at `times`; zeros where it is unusable."""
    is_usable = face.sample_log_likelihood_ratios(times)[:, SILENCE] != 0
    return face.sample_lip_landmarks(times) * is_usable[:, None, None]


def decode_phones(audio_posteriors: np.ndarray, start_time: float) -> list[TimedPhone]:
    """Return the most likely phones of `audio_posteriors` (frames, classes), from `start_time`."""
    transition_costs = np.full(len(audio_posteriors), _PHONE_TRANSITION_COST)
    class_ids = decode_states(np.log(audio_posteriors + 1e-4), transition_costs)[0]
    return [
        TimedPhone(
            PHONE_CLASSES[class_ids[run.start]],
            start_time + run.start / FEATURE_RATE,
            start_time + run.stop / FEATURE_RATE,
        )
        for run in find_runs(class_ids)
        if class_ids[run.start] != SILENCE
    ]

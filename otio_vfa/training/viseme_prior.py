"""Rebuilds PhoVis's viseme prior: `python -m otio_vfa.training.viseme_prior CORPUS`.

It reads only GRID's training speakers and uses no lip model, so the prior has GRID's terms.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.settings import Settings
from otio_vfa.faces.landmarks import LIP_LANDMARK_COUNT, normalize_pose
from otio_vfa.features.models import Models
from otio_vfa.sync.phovis.lip_shapes import LipMotion, LipShape, SpokenLine, extract_lip_shapes
from otio_vfa.sync.phovis.prior import PRIOR_PATH, VisemePrior
from otio_vfa.training.corpus import Recording, read_corpus
from otio_vfa.training.recording_analysis import extract_face_tracks

_MAX_RECORDINGS_PER_SPEAKER = 8  # one speaker has most of the recordings
_CROP_PIXELS = 32  # the crops only serve to detect occlusion


def fit_viseme_prior(recordings: Sequence[Recording], models: Models) -> VisemePrior:
    """Fit a prior to labelled `recordings` that are in sync and show one face."""
    recordings_by_speaker = defaultdict(list)
    for recording in recordings:
        recordings_by_speaker[recording.speaker].append(recording)
    return VisemePrior.fit(
        [
            sample
            for speaker_recordings in recordings_by_speaker.values()
            for recording in speaker_recordings[:_MAX_RECORDINGS_PER_SPEAKER]
            for sample in _iter_samples(recording, models)
        ]
    )


def _iter_samples(recording: Recording, models: Models) -> Iterator[tuple[LipShape, LipMotion]]:
    if not (tracks := extract_face_tracks(recording, _CROP_PIXELS, models, use_cache=True)):
        return
    track = max(tracks, key=lambda candidate: len(candidate.landmarks))
    lips = normalize_pose(track.landmarks)[:, :LIP_LANDMARK_COUNT, :2]
    lips[list(track.gap_indices)] = 0
    padded_lips = np.pad(lips, [(track.start_frame, 1), (0, 0), (0, 0)])

    def sample_landmarks(times: np.ndarray) -> np.ndarray:
        return padded_lips[(times * VIDEO_FRAME_RATE).astype(int).clip(0, len(padded_lips) - 1)]

    phones = [phone for word in recording.relative_words for phone in word.phones]
    line = SpokenLine(phones, recording.language or "en", track.track_id, sample_landmarks)
    if motion := LipMotion.from_lines([line]):
        # GRID's audio is early by about as much as lips lead speech, so no lead is added.
        yield from ((shape, motion) for shape in extract_lip_shapes(line, lip_lead_seconds=0))


if __name__ == "__main__":
    grid_recordings = [
        recording
        for recording in read_corpus(Path(sys.argv[1]))
        if (recording.collection, recording.split) == ("grid", "train")
    ]
    fit_viseme_prior(grid_recordings, Models.from_settings(Settings())).save(PRIOR_PATH)

"""Conversion of labelled recordings to training examples for the two networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.durations import DurationModel, fit_durations
from otio_vfa.alignment.labels import Labels
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, FEATURE_RATE, VIDEO_FRAME_RATE
from otio_vfa.dialogue.agreement import compute_posteriors
from otio_vfa.faces import landmarks
from otio_vfa.faces.track import TrackChunk
from otio_vfa.faces.usability import MIN_FACE_SCALE_PIXELS
from otio_vfa.features.models import Models
from otio_vfa.language.phones import SILENCE
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.language.segmentation import Word
from otio_vfa.media.container import probe_media
from otio_vfa.networks.acoustic.network import HOP_SAMPLES
from otio_vfa.networks.vfa.geometry import compute_geometry_features
from otio_vfa.training.acoustic_task import AudioExample
from otio_vfa.training.corpus import Recording
from otio_vfa.training.lip_task import LipExample
from otio_vfa.training.recording_analysis import extract_face_tracks, read_waveform


@dataclass(frozen=True)
class ExampleOptions:
    """Tunables of example selection.

    Attributes:
        min_speech_fraction: A face track needs more than this fraction of speech frames.
        max_face_scale_ratio: A face is skipped if a simultaneous face is larger by this factor.
        min_phrase_pause_seconds: A word before a longer pause is phrase-final in the duration model.
    """

    min_speech_fraction: float = 0.25
    max_face_scale_ratio: float = 1.25
    min_phrase_pause_seconds: float = 0.25


_OPTIONS = ExampleOptions()


def build_lip_examples(
    recording: Recording, crop_size: int, models: Models, use_cache: bool
) -> list[LipExample]:
    """Return an example for each face track of `recording` that may be the speaker's.

    `crop_size` is in pixels. Sync correction later down-weights tracks that do not match the audio.
    """
    tracks = extract_face_tracks(recording, crop_size, models, use_cache)
    frame_count = FEATURE_FRAMES_PER_VIDEO_FRAME * max(map(_get_end_frame, tracks), default=0)
    labels = Labels.from_words(recording.relative_words, frame_count)
    if (
        frame_count
        and not (recording.source_range or recording.is_listening)
        and probe_media(recording.media).channel_counts
    ):
        (audio_ratios,) = models.acoustic_model.compute_log_likelihood_ratios(
            [read_waveform(recording)]
        )
        labels = labels.fill_uncertain_frames(
            compute_posteriors(audio_ratios, models.calibration.acoustic)
        )
    examples = []
    for track in tracks:
        track_labels = labels[
            FEATURE_FRAMES_PER_VIDEO_FRAME * track.start_frame : FEATURE_FRAMES_PER_VIDEO_FRAME
            * _get_end_frame(track)
        ]
        is_speaking = (track_labels.class_ids != SILENCE).mean() > _OPTIONS.min_speech_fraction
        if _is_track_usable(track, tracks) and (is_speaking or recording.is_listening):
            geometry = compute_geometry_features(landmarks.normalize_pose(track.landmarks))
            yaw_degrees = float(np.median(landmarks.compute_yaw_degrees(track.landmarks)))
            examples.append(
                LipExample(
                    recording.speaker,
                    track.crops,
                    geometry,
                    track_labels,
                    recording.is_in_sync,
                    track.gap_indices,
                    yaw_degrees,
                )
            )
    return examples


def build_audio_example(recording: Recording) -> AudioExample:
    """Return the audio and labels of `recording`, truncated to whole feature frames."""
    waveform = convert_to_pcm(read_waveform(recording))
    frame_count = len(waveform) // HOP_SAMPLES
    labels = Labels.from_words(recording.relative_words, frame_count)
    return AudioExample(recording.speaker, waveform[: frame_count * HOP_SAMPLES], labels)


def convert_to_pcm(waveform: np.ndarray) -> np.ndarray:
    """Return `waveform` as peak-normalized int16 samples."""
    return (waveform * (30_000 / (np.abs(waveform).max(initial=0) + 1e-4))).astype(np.int16)


def fit_phone_durations(
    recordings: Sequence[Recording], prior: DurationModel | None = None
) -> DurationModel:
    """Return a phone duration model fitted to the words of `recordings`, regularized by `prior`."""
    return fit_durations(map(_collect_phone_durations, recordings), prior)


def _collect_phone_durations(recording: Recording) -> list[tuple[Word, list[float]]]:
    """Return trusted words with their phone durations in feature frames.

    A word is omitted if its label and our pronunciation differ in phone count.
    """
    words = recording.words
    pronunciations = pronounce([word.text for word in words], recording.language or "en")
    next_starts = [*(word.start for word in words[1:]), np.inf]
    return [
        (
            Word(word.text, phones, next_start - word.end > _OPTIONS.min_phrase_pause_seconds),
            [FEATURE_RATE * (phone.end - phone.start) for phone in word.phones],
        )
        for word, phones, next_start in zip(words, pronunciations, next_starts, strict=True)
        if word.confidence and len(phones) == len(word.phones)
    ]


def _get_end_frame(track: TrackChunk) -> int:
    return track.start_frame + len(track.crops)


def _is_track_usable(track: TrackChunk, all_tracks: list[TrackChunk]) -> bool:
    scale = landmarks.compute_face_scale(track.landmarks)
    max_other_scale = _OPTIONS.max_face_scale_ratio * scale.mean()
    overlaps_larger_face = any(
        other_track.start_frame < _get_end_frame(track)
        and track.start_frame < _get_end_frame(other_track)
        and landmarks.compute_face_scale(other_track.landmarks).mean() > max_other_scale
        for other_track in all_tracks
    )
    is_large_enough = np.median(scale) >= MIN_FACE_SCALE_PIXELS
    return bool(
        len(track.crops) >= VIDEO_FRAME_RATE and is_large_enough and not overlaps_larger_face
    )

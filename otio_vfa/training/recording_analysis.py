"""Conversion of recordings to media ranges and edit lists, and their analysis and labelling."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction

import numpy as np

from otio_vfa.core.edit_list import EditList, MediaClip, TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange, MediaRange, VideoRange
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.core.results import ClipResult
from otio_vfa.core.settings import Settings
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedWord
from otio_vfa.faces.track import TrackChunk
from otio_vfa.faces.tracking import group_by_track, track_mouths
from otio_vfa.features.cache import Arrays, compute_cache_fingerprint, get_or_compute
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.models import Models
from otio_vfa.media.audio import read_audio
from otio_vfa.media.container import probe_media
from otio_vfa.media.video import decode_frames
from otio_vfa.training.corpus import Recording
from otio_vfa.workflows.analysis import analyse_edit_list

_RECORDING_GAP_SECONDS = 5  # in an edit list, so that no line extends into the next recording
_MIN_LABEL_CONFIDENCE = 0.6  # of an aligned word that is trusted as a label


def get_video_range(recording: Recording) -> VideoRange:
    """Return the range of its media that `recording` uses."""
    info = probe_media(recording.media)
    start, duration = recording.source_range or (Fraction(0), info.duration or Fraction(0))
    return VideoRange(recording.media, info.origin, start, duration)


def read_waveform(recording: Recording) -> np.ndarray:
    """Return the mono waveform of the range that `recording` uses."""
    source = get_video_range(recording)
    return read_audio(
        _get_separate_audio_range(recording, source)
        or AudioRange(source.path, source.origin, source.start, source.duration)
    )


def extract_face_tracks(
    recording: Recording, crop_size: int, models: Models, use_cache: bool
) -> list[TrackChunk]:
    """Return each complete face track of `recording`, with crops of `crop_size` pixels."""
    source = get_video_range(recording)

    def extract_arrays() -> Arrays:
        tracks = group_by_track(
            track_mouths(decode_frames(source), models.landmark_engine, crop_size)
        )
        arrays = {"firsts": np.array([chunks[0].start_frame for chunks in tracks], int)}
        for index, chunks in enumerate(tracks):
            arrays[f"{index}.crops"] = np.concatenate([chunk.crops for chunk in chunks])
            arrays[f"{index}.points"] = np.concatenate([chunk.landmarks for chunk in chunks])
            gaps = [
                chunk.start_frame - chunks[0].start_frame + gap
                for chunk in chunks
                for gap in chunk.gap_indices
            ]
            arrays[f"{index}.gaps"] = np.array(gaps, int)
        return arrays

    cache_key = f"mouths 3 {models.face_engine} {crop_size} {compute_cache_fingerprint(source.path)} {source}"
    arrays = get_or_compute(cache_key, extract_arrays) if use_cache else extract_arrays()
    return [
        TrackChunk(
            index,
            int(start_frame),
            arrays[f"{index}.crops"],
            arrays[f"{index}.points"],
            tuple(arrays[f"{index}.gaps"].tolist()),
        )
        for index, start_frame in enumerate(arrays["firsts"])
    ]


def build_edit_list(recordings: Sequence[Recording], settings: Settings) -> EditList:
    """Return `recordings` in sequence, with the streams that `settings.evidence` uses.

    A recording's text is on its video clip if there is one, and otherwise on its audio clip.
    That clip has the recording's index.
    """
    uses_video, uses_audio = settings.evidence != "audio", settings.evidence != "lips"
    edit_list, start_time = EditList(Timebase(Fraction(VIDEO_FRAME_RATE)), [], [], []), 0
    for index, recording in enumerate(recordings):
        video_range = get_video_range(recording)
        if uses_video:
            edit_list.video_clips.append(_build_clip(index, recording, video_range, start_time))
        if uses_audio:
            audio_range = _get_separate_audio_range(recording, video_range)
            audio_clip = _build_clip(
                index,
                recording,
                audio_range or _build_audio_range(video_range, settings),
                start_time,
            )
            untranscribed_clip = replace(audio_clip, index=len(recordings) + index, transcript=None)
            edit_list.audio_clips.append(untranscribed_clip if uses_video else audio_clip)
        start_time += int(video_range.duration) + _RECORDING_GAP_SECONDS
    return edit_list


def analyse_recordings(
    recordings: Sequence[Recording], settings: Settings, progress: ProgressCallback
) -> list[ClipResult]:
    """Return the analysis result of each of `recordings`, from `settings.evidence`."""
    settings = replace(settings, track=None, dub=())  # they name tracks of a user's timeline
    with closing(FeatureExtractor(settings, progress)) as extractor:
        results = analyse_edit_list(
            build_edit_list(recordings, settings), settings, extractor, progress
        ).clips
    return [results[index] for index in range(len(recordings))]


def label_recordings(
    recordings: Sequence[Recording], settings: Settings, progress: ProgressCallback
) -> list[Recording]:
    """Return the `recordings` that have word times, after aligning unlabelled ones to their audio."""
    unlabelled = [recording for recording in recordings if not recording.words]
    results = (
        analyse_recordings(unlabelled, replace(settings, evidence="audio"), progress)
        if unlabelled
        else []
    )
    pseudo_labelled = [apply_pseudo_labels(*pair) for pair in zip(unlabelled, results, strict=True)]
    return [recording for recording in [*recordings, *pseudo_labelled] if recording.words]


def apply_pseudo_labels(recording: Recording, result: ClipResult) -> Recording:
    """Return `recording` with the words, text and language of `result` as its labels."""
    words = map(convert_to_label, result.words)
    language = next((line.language for line in result.lines), recording.language)
    text = " ".join(line.text for line in result.lines)
    return replace(recording, words=tuple(words), language=language, text=text)


def convert_to_label(word: TimedWord) -> TimedWord:
    """Return the aligned `word` with a confidence of 1 if it is trusted, and otherwise 0."""
    return replace(word, confidence=float(word.confidence >= _MIN_LABEL_CONFIDENCE))


def _get_separate_audio_range(recording: Recording, video_range: VideoRange) -> AudioRange | None:
    """Return the range of `recording.audio_source` that accompanies `video_range`, if it has one."""
    if not (source := recording.audio_source):
        return None
    return replace(source, start=source.start + video_range.start, duration=video_range.duration)


def _build_audio_range(video_range: VideoRange, settings: Settings) -> AudioRange:
    return AudioRange(
        *(video_range.path, video_range.origin, video_range.start, video_range.duration),
        stream=(settings.stream or 1) - 1,
        channels=(settings.channel - 1,) if settings.channel else (),
        allows_any_stream=not (settings.stream or settings.channel),
    )


def _build_clip(index: int, recording: Recording, source: MediaRange, start_time: int) -> MediaClip:
    return MediaClip(
        index=index,
        name=recording.media.name,
        track_name="V1" if isinstance(source, VideoRange) else "A1",
        track_path=(1,),
        time_map=TimeMap(
            Interval(Fraction(start_time), start_time + source.duration), source.start, Fraction(1)
        ),
        source=source,
        uses_full_media=not recording.source_range,
        is_opaque=True,
        transcript=recording.text,
        language=recording.language,
    )

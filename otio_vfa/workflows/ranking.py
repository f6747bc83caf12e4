"""Ranking several versions of one shot, such as lip-synced renders or alternative takes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import cast

import numpy as np

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.interval_index import build_visible_video_index
from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.core.path_labels import label_paths
from otio_vfa.core.rates import SAMPLE_RATE, VIDEO_FRAME_RATE
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.sync_results import compute_mean_score
from otio_vfa.media.audio import read_audio
from otio_vfa.media.video import decode_frames
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.workflows.check import Checked
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, create_unpack_directory, open_input


@dataclass(frozen=True)
class SameShotOptions:
    """Versions of one shot have similar durations, and share their video or their audio."""

    min_duration_ratio: float = 0.75
    thumbnail_pixels: int = 24
    min_thumbnail_correlation: float = 0.8
    max_audio_seconds: int = 20
    min_waveform_correlation: float = 0.3  # at the best lag


_OPTIONS = SameShotOptions()


@dataclass(frozen=True)
class RankedVersion:
    source: Path
    rank: int | None  # from 1, and equal for ties; None if no line has a score
    score: int | None
    agreement: float | None  # the duration-weighted mean over the scored lines
    checked: Checked = field(repr=False)


@dataclass(frozen=True)
class Ranking:
    versions: list[RankedVersion]  # the best first, and those without a rank last
    warning: str | None  # set if the inputs are plainly not versions of one shot


@dataclass(frozen=True)
class _Signature:
    duration: float
    thumbnail: np.ndarray  # zero mean and unit norm, as is `waveform`
    waveform: np.ndarray


@time_stage("rank_versions")
def rank_versions(
    results: Mapping[Path, Checked], settings: Settings = DEFAULT_SETTINGS
) -> Ranking:
    """Rank the result of `check_files` by score, and then by agreement, because scores saturate.

    `settings` locate the media, of which one frame and some audio are read to compare the inputs.
    """
    versions = [_measure_version(source, checked) for source, checked in results.items()]
    scored = sorted((v for v in versions if v.score is not None), key=_get_sort_key)
    sort_keys = list(map(_get_sort_key, scored))
    ranked = [replace(v, rank=1 + sort_keys.index(_get_sort_key(v))) for v in scored]
    warning = _find_other_shots([version.source for version in ranked], settings)
    return Ranking([*ranked, *(v for v in versions if v.score is None)], warning)


def _measure_version(source: Path, checked: Checked) -> RankedVersion:
    lines = [line for track in checked.tracks for line in track.lines if line.score is not None]
    weighted = [
        (line.agreement, line.duration)
        for line in lines
        if line.agreement is not None and line.duration > 0
    ]
    agreement = fmean(*zip(*weighted, strict=True)) if weighted else None
    return RankedVersion(source, None, compute_mean_score(lines), agreement, checked)


def _get_sort_key(version: RankedVersion) -> tuple[int, float]:
    return -(version.score or 0), np.inf if version.agreement is None else -version.agreement


def _find_other_shots(sources: list[Path], settings: Settings) -> str | None:
    """Return a warning about the `sources` that do not resemble the most typical one."""
    signatures, labels = {}, label_paths(sources)
    for source in sources if len(sources) > 1 else ():
        with suppress(OtioVfaError), create_unpack_directory(source) as directory:
            opened = open_input(source, settings, unpack_directory=directory)
            edit_list = build_edit_list(opened.flat_timelines[0], opened.linker, settings)[0]
            if edit_list.video_clips and edit_list.audio_clips:
                signatures[source] = _compute_signature(edit_list)
    outliers = {
        source: [
            labels[other]
            for other in signatures
            if other != source and not _is_same_shot(signature, signatures[other])
        ]
        for source, signature in signatures.items()
    }
    typical = min(outliers, key=lambda source: len(outliers[source]), default=None)
    if typical is None or not outliers[typical]:
        return None
    return (
        f"These inputs differ from {labels[typical]} in length, or in both picture and sound: "
        f"{', '.join(outliers[typical])}. Ranks are comparable only for versions of one shot."
    )


def _compute_signature(edit_list: EditList) -> _Signature:
    visible, thumbnail = build_visible_video_index(edit_list), np.zeros(0)
    for _, clip in visible.entries[:1]:
        video = cast(VideoRange, clip.source)
        start = video.start + min(video.duration / 2, Fraction(1))  # after a fade from black
        excerpt = replace(video, start=start, duration=Fraction(1, VIDEO_FRAME_RATE))
        for frame in decode_frames(excerpt):
            thumbnail = frame.crop_luma(frame.full_frame_transform, _OPTIONS.thumbnail_pixels)
    audio = cast(AudioRange, edit_list.audio_clips[0].source)
    duration = min(audio.duration, Fraction(_OPTIONS.max_audio_seconds))
    waveform = read_audio(replace(audio, duration=duration))
    return _Signature(visible.end, _normalize_signal(thumbnail), _normalize_signal(waveform))


def _normalize_signal(signal: np.ndarray) -> np.ndarray:
    centred = signal.ravel().astype(np.float32) - signal.sum() / max(signal.size, 1)
    return centred / max(float(np.linalg.norm(centred)), 1e-9)


def _is_same_shot(left: _Signature, right: _Signature) -> bool:
    shorter, longer = sorted((left.duration, right.duration))
    if shorter < _OPTIONS.min_duration_ratio * longer:
        return False
    if (
        left.thumbnail.shape == right.thumbnail.shape
        and left.thumbnail @ right.thumbnail >= _OPTIONS.min_thumbnail_correlation
    ):
        return True
    size = 2 * _OPTIONS.max_audio_seconds * SAMPLE_RATE
    spectrum = np.fft.rfft(left.waveform, size) * np.fft.rfft(right.waveform, size).conj()
    return bool(np.abs(np.fft.irfft(spectrum)).max() >= _OPTIONS.min_waveform_correlation)

"""Cutting each take that has several angles to the speaker."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from otio_vfa.core.edit_list import ClipRange, EditList, MediaClip
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.path_labels import label_paths
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.timecode import Timebase
from otio_vfa.dialogue.angles import AngleSpeech, map_angle_speech
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.store import FeatureStore
from otio_vfa.repair.match.options import CutOptions
from otio_vfa.repair.match.speaker_cut import CutShot, plan_speaker_cut
from otio_vfa.repair.match.takes import Take, TakeSource


@dataclass(frozen=True)
class SpeakerCuts:
    shots: dict[Take, list[CutShot]]  # of each take that was cut
    warnings: list[str]
    read_errors: dict[Path, OtioVfaError]


@time_stage("cut_to_speaker")
def cut_takes(
    takes: Sequence[Take],
    wide_paths: Collection[Path],
    rate: Fraction,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
    options: CutOptions,
) -> SpeakerCuts:
    """Return the cut of each of `takes` that has several angles, for a timeline at `rate`.

    `wide_paths` are the resolved paths of the wide angles. In a take with none, one is detected.
    """
    requests = {
        take: _extract_take_features(take, rate, extractor)
        for take in takes
        if len(take.angles) > 1
    }
    cuts = SpeakerCuts({}, [], {})
    labels = label_paths(angle.file.path for take in takes for angle in take.angles)
    if not requests:
        cuts.warnings.append("No two pictures cover the same sound, so there is nothing to cut.")
    for completed_count, (take, (clips, features)) in enumerate(requests.items(), 1):
        paths = [angle.file.path for angle in take.angles]
        wide_angles = frozenset(
            index for index, path in enumerate(paths) if path.resolve() in wide_paths
        )
        errors = {path: features.get_error(clip) for path, clip in zip(paths, clips, strict=True)}
        cuts.read_errors.update({path: error for path, error in errors.items() if error})
        speech = map_angle_speech(features, clips, take.span, wide_angles or None)
        label = f"The take of {', '.join(labels[path] for path in paths)}"
        if reason := _get_skip_reason(speech, any(errors.values())):
            cuts.warnings.append(f"{label} is not cut: {reason}.")
        else:
            spans = [clip.span for clip in clips]
            cuts.shots[take] = plan_speaker_cut(speech, spans, rate, options)
            if speech.is_overlap.any() and not speech.wide_angles:
                cuts.warnings.append(
                    f"{label} has no wide angle, so it shows one speaker where people talk at once. "
                    "If there is one, name it with --wide."
                )
        progress("Cutting to the speaker", completed_count, len(requests))
    return cuts


def _get_skip_reason(speech: AngleSpeech, has_read_error: bool) -> str | None:
    if has_read_error:
        return "one of its pictures cannot be decoded"
    if not speech.is_speech.any():
        return "its sound has no speech"
    return None if speech.has_visible_speech else "no mouth is seen to speak"


def _extract_take_features(
    take: Take, rate: Fraction, extractor: FeatureExtractor
) -> tuple[list[MediaClip], FeatureStore]:
    """Return the video clips of `take`, and a store in its time with one track for each file."""

    def map_clip_to_take(clip: MediaClip, source: TakeSource, index: int) -> MediaClip:
        # The clip keeps its whole source range, so the features from matching are reused.
        return replace(clip, index=index, track_path=(index + 1,), time_map=source.time_map)

    video_clips = [
        map_clip_to_take(angle.file.edit.video_clips[0], angle, index)
        for index, angle in enumerate(take.angles)
    ]
    sources = (source for recording in take.recordings for source in recording)
    audio_clips = [
        map_clip_to_take(source.file.edit.audio_clips[0], source, index)
        for index, source in enumerate(sources, len(video_clips))
        if source.time_map.span.overlaps(take.span)
    ]
    requests = [ClipRange(clip, clip.span & take.span) for clip in [*audio_clips, *video_clips]]
    edit_list = EditList(Timebase(rate), video_clips, audio_clips, [])
    return video_clips, extractor.extract(edit_list, requests)

"""The fitting workflow: select each take's targets, extract their features, and fit the take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from otio_vfa.core.edit_list import ClipRange, EditList, ExtractionRequest, MediaClip, TrackPath
from otio_vfa.core.errors import InputError, NoEvidenceError, OtioVfaError
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import round_to_frame
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.dialogue.recordings import fit_lip_offset_map
from otio_vfa.dialogue.shots import build_shot_index
from otio_vfa.dialogue.speech import get_speech_intervals
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.features.store import FeatureStore
from otio_vfa.repair.fit.options import FitOptions, TakeLimits
from otio_vfa.repair.fit.take import Fit, TakeFeatures, Target, fit_take
from otio_vfa.repair.speech import Speech, read_audio_speech, read_levels_db, read_lip_speech

_LIMITS = TakeLimits()


@dataclass(frozen=True)
class Take:
    """A clip to fit, and what it may follow."""

    clip: MediaClip
    allowed_range: Interval[Fraction]  # where it may play, in timeline time
    guide: TrackPath | None
    is_guide_explicit: bool  # the user named the guide, so the lips are not used


def compute_allowed_ranges(
    spans: Sequence[Interval[Fraction]], frame_rate: Fraction
) -> list[Interval[Fraction]]:
    """Return each of the sorted `spans` extended at most halfway to its neighbours.

    The boundaries are rounded to `frame_rate`. Raises `InputError` if two spans overlap.
    """
    starts = [max(span.start - _LIMITS.max_overhang_seconds, Fraction(0)) for span in spans]
    ends = [span.end + _LIMITS.max_overhang_seconds for span in spans]
    for index, (span, next_span) in enumerate(pairwise(spans)):
        if span.end > next_span.start:
            raise InputError("Clips of that name overlap. Name their track, and fit one at a time.")
        midpoint = (span.end + next_span.start) / 2
        ends[index] = min(ends[index], midpoint)
        starts[index + 1] = max(starts[index + 1], midpoint)
    return [
        Interval(
            round_to_frame(start, frame_rate) / frame_rate,
            round_to_frame(end, frame_rate) / frame_rate,
        )
        for start, end in zip(starts, ends, strict=True)
    ]


def fit_takes(
    edit_list: EditList, takes: Sequence[Take], settings: Settings, extractor: FeatureExtractor
) -> Iterator[Fit | OtioVfaError]:
    """Yield the fit of each of `takes` in `edit_list`, or the error that prevented it.

    `settings` supplies `stretch_limit` and `translated`, and `extractor` computes the features.
    """
    errors = {take: _validate_take(take) for take in takes}
    clips = {take: _select_clips(take, edit_list) for take in takes if not errors[take]}
    stores = {
        take: extractor.extract(edit_list, _build_requests(take, take_clips))
        for take, take_clips in clips.items()
    }
    for take in takes:
        try:
            yield errors[take] or _fit_from_store(take, clips[take], stores[take], settings)
        except OtioVfaError as error:
            yield error


def _validate_take(take: Take) -> OtioVfaError | None:
    if take.clip.time_map.speed != 1:
        return InputError("The take has a speed change. Remove that, and fit it again.")
    if max(take.allowed_range.duration, take.clip.span.duration) > _LIMITS.max_duration_seconds:
        return InputError(
            f"The take or its picture is longer than {_LIMITS.max_duration_seconds // 60} minutes. "
            "Cut the take into shorter clips on a timeline, and fit those."
        )
    return None


def _select_clips(take: Take, edit_list: EditList) -> list[MediaClip]:
    guide_clips = [
        clip
        for clip in edit_list.audio_clips
        if clip.track_path == take.guide and clip.span.overlaps(take.allowed_range)
    ]
    # Adjacent shots show other speech, which would attract the take's lines.
    video_clips = [clip for clip in edit_list.video_clips if clip.span.overlaps(take.clip.span)]
    return [take.clip, *guide_clips, *([] if take.is_guide_explicit else video_clips)]


def _build_requests(take: Take, clips: list[MediaClip]) -> list[ExtractionRequest]:
    return [clip if clip is take.clip else ClipRange(clip, take.allowed_range) for clip in clips]


@time_stage("fit_take")
def _fit_from_store(
    take: Take, clips: list[MediaClip], store: FeatureStore, settings: Settings
) -> Fit:
    if error := store.get_error(take.clip):
        raise error
    speech = read_audio_speech(store, take.clip.track_path, take.clip.span)
    if not speech.phrases:
        raise NoEvidenceError("No speech is heard in the take.")
    if not (targets := _read_targets(take, store)):
        raise next(filter(None, map(store.get_error, clips)), None) or NoEvidenceError(
            "No speech is heard in the guide."
            if take.is_guide_explicit
            else "No mouth is seen to speak, and no guide has speech. Name one with --guide."
        )
    languages = {clip.language[:2].lower() for clip in clips if clip.language}
    features = TakeFeatures(
        speech,
        read_levels_db(store, take.clip.track_path, take.clip.span),
        start_seconds=float(take.clip.span.start - take.allowed_range.start),
        is_translated=settings.translated or len(languages) > 1,
    )
    options = FitOptions(max_stretch_ratio=1 + settings.stretch_limit / 100)
    return fit_take(features, targets, store.calibration.acoustic, options)


def _read_targets(take: Take, store: FeatureStore) -> dict[Target, Speech]:
    """Return the targets that contain speech, in order of preference."""
    targets: dict[Target, Speech] = {}
    if take.guide and not _is_out_of_sync(store, take.guide, take.allowed_range):
        targets["guide"] = read_audio_speech(store, take.guide, take.allowed_range)
    targets["lips"] = read_lip_speech(store, take.allowed_range)
    return {target: speech for target, speech in targets.items() if speech.phrases}


def _is_out_of_sync(store: FeatureStore, guide: TrackPath, span: Interval[Fraction]) -> bool:
    if not (phrases := get_speech_intervals(store, guide, span)):
        return False
    offsets = fit_lip_offset_map(store, guide, span, phrases, build_shot_index(store)).offsets
    return any(
        offset.is_confident and abs(offset.late_ms) > _LIMITS.max_guide_offset_ms
        for offset in offsets
    )

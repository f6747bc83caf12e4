"""The position of a dub file against the video, from the time reference of a broadcast WAV."""

import json
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

import opentimelineio as otio

from otio_vfa.core.interval import Interval
from otio_vfa.core.schema import MetadataKey, ResultKey
from otio_vfa.core.serialization import deserialize, serialize
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.values import METADATA_KEY, get_metadata_value


@dataclass(frozen=True)
class PlacementOptions:
    # Where the video has a timecode, this fraction of the shorter file must overlap the other.
    min_overlap_fraction: Fraction = Fraction(1, 2)
    # Under an assumed timecode, one file must contain the other to within this duration.
    max_overhang_seconds: Fraction = Fraction(1)
    # A retake is shorter than this fraction of the video.
    max_excerpt_fraction: Fraction = Fraction(2, 3)
    # A file that starts within this fraction of its own duration is a full dub that is cut short.
    max_head_fraction: Fraction = Fraction(1, 10)
    max_grid_error_seconds: Fraction = Fraction(1, 10_000)  # rounding to a sample


_OPTIONS = PlacementOptions()


@dataclass(frozen=True)
class DubPlacement:
    """How a dub file was placed. It is stored on the track, so that it survives saving."""

    text: Annotated[str, ResultKey.TEXT]
    is_excerpt: Annotated[bool, MetadataKey.IS_EXCERPT] = False
    # If False, a timing fault may be an error of the position and not of the dub.
    is_certain: Annotated[bool, MetadataKey.IS_CERTAIN] = True


@dataclass(frozen=True)
class _Candidate:
    start: Fraction  # seconds from the video's first frame
    hour_shift: int
    is_pulled_down: bool  # the time reference counts timecode seconds, which last 1.001 s
    is_on_grid: bool  # it starts on a frame boundary


def compute_dub_placement(
    time_reference: Fraction, duration: Fraction, timebase: Timebase, video_duration: Fraction
) -> tuple[int, DubPlacement]:
    """Return the video frame at which a dub starts, which is negative for pre-roll, and why.

    `time_reference` is in seconds since midnight, and `timebase` has the video's start timecode.
    """
    is_short = duration < _OPTIONS.max_excerpt_fraction * video_duration
    candidates = _list_plausible_candidates(time_reference, duration, timebase, video_duration)
    if not candidates:
        timecode = timebase.format_timecode(
            timebase.round_to_frame(time_reference) - timebase.start
        )
        text = (
            f"Its timecode, {timecode}, does not fit a picture that starts at "
            f"{timebase.format_timecode(0)}, so it was started with the picture. "
            "Give the picture's timecode with --start."
        )
        return 0, DubPlacement(text, is_certain=not is_short)
    best, *alternatives = candidates
    frame = timebase.round_to_frame(best.start)
    is_excerpt = is_short and frame > 0 and best.start > _OPTIONS.max_head_fraction * duration
    # A video that starts at zero may have lost its timecode, so a later hour fits it equally well.
    alternatives = [
        candidate
        for candidate in alternatives
        if candidate.is_on_grid >= best.is_on_grid
        and (candidate.hour_shift == best.hour_shift or not timebase.start)
        and timebase.round_to_frame(candidate.start) != frame
    ]
    sentences = [f"It was placed by its timecode, {_describe_start(frame, timebase)}."]
    if best.hour_shift:
        sentences += ["The hours of the two timecodes differ, and were ignored."]
    if best.is_pulled_down:
        sentences += [
            "Its time reference was read as timecode seconds, 0.1 % slower than real time."
        ]
    if frame and alternatives:
        other_frame = timebase.round_to_frame(alternatives[0].start)
        sentences += [f"The timecode could also put it {_describe_start(other_frame, timebase)}."]
    if is_excerpt:
        sentences += ["It is taken for a retake, and is judged only where it plays."]
    is_certain = not frame or not (best.hour_shift or alternatives)
    return frame, DubPlacement(" ".join(sentences), is_excerpt, is_certain)


def _describe_start(frame: int, timebase: Timebase) -> str:
    if frame < 0:
        return f"with {float(-frame / timebase.rate):.2f} s of pre-roll"
    return f"at {timebase.format_timecode(frame)}"


def _list_plausible_candidates(
    time_reference: Fraction, duration: Fraction, timebase: Timebase, video_duration: Fraction
) -> list[_Candidate]:
    """Return the readings of `time_reference` that put the dub on the video, most probable first."""
    max_overlap = min(duration, video_duration)

    def measure_overhang(candidate: _Candidate) -> Fraction:
        span = Interval(candidate.start, candidate.start + duration)
        return max_overlap - (span & Interval(Fraction(0), video_duration)).duration

    def is_contained(candidate: _Candidate) -> bool:
        return measure_overhang(candidate) < min(_OPTIONS.max_overhang_seconds, max_overlap / 2)

    def is_plausible(candidate: _Candidate) -> bool:
        if candidate.hour_shift or not timebase.start:
            return is_contained(candidate)
        return measure_overhang(candidate) <= (1 - _OPTIONS.min_overlap_fraction) * max_overlap

    def get_sort_key(candidate: _Candidate) -> tuple[bool, ...]:
        return (
            timebase.round_to_frame(candidate.start) != 0 or bool(candidate.hour_shift),
            not candidate.is_on_grid,
            not is_contained(candidate),
            bool(candidate.hour_shift),
            timebase.round_to_frame(candidate.start) != 0,
            candidate.is_pulled_down,
        )

    return sorted(
        filter(is_plausible, _list_candidates(time_reference, timebase)), key=get_sort_key
    )


def _list_candidates(time_reference: Fraction, timebase: Timebase) -> list[_Candidate]:
    """Non-drop timecode at 23.976 or 29.97 fps runs slow, and programs differ on how to store it."""
    rate, candidates = timebase.rate, []
    hour_seconds = (timebase.parse_timecode("01:00:00:00") or 0) / rate
    is_slow = rate.denominator == 1001 and not timebase.drop_frame
    for scale in (Fraction(1), Fraction(1001, 1000)) if is_slow else (Fraction(1),):
        start = time_reference * scale - timebase.start / rate
        grid_error = abs(start - timebase.round_to_frame(start) / rate)
        is_on_grid = grid_error < _OPTIONS.max_grid_error_seconds
        candidates += [
            # A shift of a whole day is the passing of midnight, not a disagreement.
            _Candidate(start + hour_shift * hour_seconds, hour_shift % 24, scale != 1, is_on_grid)
            for hour_shift in sorted(range(-24, 25), key=abs)
        ]
    return candidates


def write_placement(track: otio.schema.Track, placement: DubPlacement) -> None:
    track.metadata[METADATA_KEY] = {MetadataKey.PLACEMENT.value: serialize(placement)}


def read_placement(clip: otio.schema.Clip) -> DubPlacement | None:
    """Return how the track of `clip` was placed, or None if that was not by timecode."""
    metadata = getattr(clip.parent(), "metadata", None)
    if stored := get_metadata_value(metadata, METADATA_KEY, MetadataKey.PLACEMENT):
        with suppress(ValueError):
            return deserialize(json.loads(otio.core.serialize_json_to_string(stored)), DubPlacement)
    return None

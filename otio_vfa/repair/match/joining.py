"""Joining the consecutive files of a recorder into one gapless recording."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from fractions import Fraction
from itertools import accumulate

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE, round_to_frame
from otio_vfa.repair.frames import slice_padded
from otio_vfa.repair.match.audio import RecordingFeatures
from otio_vfa.repair.match.options import JoinOptions
from otio_vfa.repair.match.source_file import SourceFile

type Join = tuple[RecordingFeatures, RecordingFeatures]  # the second continues the first


def can_join(first: RecordingFeatures, second: RecordingFeatures) -> bool:
    """Return whether `first` and `second` have the same channels, as a split file's parts do."""
    return first is not second and (
        (first.file.channel_counts, first.file.metadata.channel_names)
        == (second.file.channel_counts, second.file.metadata.channel_names)
    )


def find_timecode_joins(
    recordings: Sequence[RecordingFeatures], options: JoinOptions
) -> Iterator[Join]:
    """Yield each pair of `recordings` in which the second's timecode starts as the first ends."""
    ordered = sorted(recordings, key=lambda recording: recording.file.timecode)
    starts = [float(recording.file.timecode) for recording in ordered]
    for first in (recording for recording in recordings if recording.file.timecode):
        end, tolerance = float(first.file.end_timecode), options.timecode_tolerance_seconds
        start_index, end_index = (
            bisect_left(starts, end - tolerance),
            bisect_right(starts, end + tolerance),
        )
        for second in ordered[start_index:end_index]:
            if can_join(first, second) and not _is_new_take(first.file, second.file, options):
                yield first, second


def join_recordings(
    recordings: Sequence[RecordingFeatures], joins: Iterable[Join]
) -> list[RecordingFeatures]:
    """Return `recordings`, with each chain of `joins` concatenated at its first member's index."""
    chains = {recording: [recording] for recording in recordings}
    # With one file for each microphone, only the names say which file continues which.
    for first, second in sorted(dict.fromkeys(joins), key=_compare_names, reverse=True):
        head, tail = chains[first], chains[second]
        if head is not tail and head[-1] is first and tail[0] is second:
            head += tail
            chains |= dict.fromkeys(tail, head)
    return [_concatenate(chain) for recording, chain in chains.items() if chain[0] is recording]


def _is_new_take(first: SourceFile, second: SourceFile, options: JoinOptions) -> bool:
    """Detect record-run timecode, which is continuous although the recorder stopped."""
    first_time, second_time = first.metadata.creation_time, second.metadata.creation_time
    if first_time and second_time:
        pause_seconds = (second_time - first_time).total_seconds() - first.duration
        if pause_seconds > options.creation_time_tolerance_seconds:
            return True
    return first.metadata.slate != second.metadata.slate


def _compare_names(join: Join) -> float:
    return SequenceMatcher(None, str(join[0].files[-1].path), str(join[1].file.path)).ratio()


def _concatenate(parts: Sequence[RecordingFeatures]) -> RecordingFeatures:
    if len(parts) == 1:
        return parts[0]
    *origins, duration = accumulate(
        (part.file.span.duration for part in parts), initial=Fraction(0)
    )
    # Each boundary is rounded separately, so that rounding errors do not accumulate.
    frame_counts = np.diff([round_to_frame(time, FEATURE_RATE) for time in (*origins, duration)])

    def concatenate_frames(arrays: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [
                array.take(np.arange(frame_count), axis=0, mode="clip")
                for array, frame_count in zip(arrays, frame_counts, strict=True)
            ]
        )

    def read_waveform(start: float, seconds: float) -> np.ndarray:
        waveform = np.zeros(round_to_frame(seconds, SAMPLE_RATE), np.float32)
        for part, origin in zip(parts, map(float, origins), strict=True):
            shared = Interval(start, start + seconds) & Interval(
                origin, origin + part.file.duration
            )
            if shared.duration:
                samples = part.read_waveform(shared.start - origin, shared.duration)
                offset = round_to_frame(start - shared.start, SAMPLE_RATE)
                waveform += slice_padded(samples, offset, len(waveform))
        return waveform

    return RecordingFeatures(
        replace(parts[0].file, span=Interval(Fraction(0), duration)),
        concatenate_frames(part.posteriors for part in parts),
        concatenate_frames(part.levels_db for part in parts),
        any(part.has_speech for part in parts),
        read_waveform,
        tuple(file for part in parts for file in part.files),
    )

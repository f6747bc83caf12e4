"""The short windows of speech whose voices are compared, and the audio that each one plays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.rates import FEATURE_RATE, round_to_frame
from otio_vfa.core.results import TimedLine
from otio_vfa.core.timings import TimedWord
from otio_vfa.dialogue.tracks import Tracks, get_dialogue_track_paths
from otio_vfa.features.store import FeatureStore


@dataclass(frozen=True)
class VoiceWindowOptions:
    """The voice encoder was trained on 1.6 s, and is much less accurate on under 1 s.

    Attributes:
        max_window_seconds: A longer run of words is split.
        max_pause_seconds: So is one with a longer pause.
        balance_seconds: The length of pause that is worth moving a split by the whole run.
        max_named_seconds: Speech of each named speaker that serves to recognize unnamed lines.
    """

    max_window_seconds: float = 2.4
    max_pause_seconds: float = 0.5
    balance_seconds: float = 0.5
    max_named_seconds: float = 30.0


_OPTIONS = VoiceWindowOptions()


@dataclass(frozen=True)
class VoiceWindow:
    line_index: int
    word_indices: range  # within the line
    track_path: TrackPath
    interval: Interval[float]  # in timeline time
    source: AudioRange


def plan_voice_windows(
    features: FeatureStore, tracks: Tracks, lines: Sequence[tuple[TrackPath | None, TimedLine]]
) -> list[VoiceWindow]:
    """Return the windows of the audible `lines`, in order, or none if every line has a speaker.

    `lines` are in playing order, each with its audio track, or with None if lips alone timed it.
    """
    if all(line.speaker for _, line in lines):
        return []
    windows = []
    named_seconds: dict[str, float] = defaultdict(float)
    for line_index, (track_path, line) in enumerate(lines):
        if line.speaker:
            if named_seconds[line.speaker] >= _OPTIONS.max_named_seconds:
                continue
            named_seconds[line.speaker] += line.end - line.start
        if not (track_path := track_path or _find_speaking_track(tracks, line)):
            continue
        for indices in split_into_windows(line.words):
            interval = Interval(line.words[indices[0]].start, line.words[indices[-1]].end)
            if source := _find_source(features, track_path, interval):
                windows.append(VoiceWindow(line_index, indices, track_path, interval, source))
    return windows


def split_into_windows(words: Sequence[TimedWord], start_index: int = 0) -> Iterator[range]:
    """Yield the indices of each window's `words`. Speakers change in pauses, so splits prefer them."""
    start, end = words[0].start, words[-1].end
    pauses = [after.start - before.end for before, after in pairwise(words)]
    if not pauses or (
        end - start <= _OPTIONS.max_window_seconds and max(pauses) <= _OPTIONS.max_pause_seconds
    ):
        yield range(start_index, start_index + len(words))
        return

    def score_split(index: int) -> float:
        imbalance = abs((words[index].start - start) / (end - start) - 0.5)
        return pauses[index - 1] - _OPTIONS.balance_seconds * imbalance

    index = max(range(1, len(words)), key=score_split)
    yield from split_into_windows(words[:index], start_index)
    yield from split_into_windows(words[index:], start_index + index)


def _find_speaking_track(tracks: Tracks, line: TimedLine) -> TrackPath | None:
    span = Interval.from_seconds(line.start, line.end)
    for track_path in get_dialogue_track_paths(tracks):
        phrases = tracks[track_path].get_phrases(span)
        if 2 * sum(phrase.duration for phrase in phrases) > span.duration:
            return track_path
    return None


def _find_source(
    features: FeatureStore, track_path: TrackPath, interval: Interval[float]
) -> AudioRange | None:
    """Return the audio of the clip that plays most of `interval`, on its file's frame grid."""
    span = Interval.from_seconds(*interval)
    if not (entries := features.get_track_sources(track_path, span)):
        return None
    _, clip, source = max(entries, key=lambda entry: entry[0].duration)
    start, end = (
        Fraction(round_to_frame(clip.time_map.to_source_time(time), FEATURE_RATE), FEATURE_RATE)
        for time in span & clip.span
    )
    return replace(source, start=start, duration=end - start) if end > start else None

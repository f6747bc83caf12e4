"""Dividing speech into windows that fit Whisper's input, and a window by its languages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.dialogue.language_segments import LanguageSegment
from otio_vfa.dialogue.language_windows import split_windows
from otio_vfa.features.tracks import snap_to_source_frame
from otio_vfa.words.clip_runs import ClipRun
from otio_vfa.words.repeats import RecordedSpeech


@dataclass(frozen=True)
class WindowOptions:
    max_seconds: float = 28.0  # Whisper's input holds 30
    max_pause_seconds: float = 4.0  # a longer pause starts a new window
    padding_seconds: float = 0.4  # of audio on each side of a window's speech


_OPTIONS = WindowOptions()


@dataclass(frozen=True)
class TranscribedPart:
    """The text of a window, or of the part of one that is in one language."""

    run: ClipRun
    text: str
    language: str | None  # a tag, or None if Whisper lacks the declared language
    mean_log_probability: float  # of Whisper's tokens


@dataclass(frozen=True, eq=False)
class SpeechWindow:
    """A range of `speech` that Whisper receives at once. Times are timeline seconds."""

    speech: RecordedSpeech
    run: ClipRun
    phrases: list[Interval[float]]  # not empty

    @property
    def language_windows(self) -> list[Interval[float]]:
        """The intervals whose language is scored: all of the speech, if it is very short."""
        span = self.run.span.to_floats()
        windows = split_windows(self.phrases) or [compute_extent(self.phrases)]
        return [window & span for window in windows]

    def split_by_language(
        self, segments: Sequence[LanguageSegment]
    ) -> list[tuple["SpeechWindow", LanguageSegment]]:
        """Return consecutive parts that cover this window, each with its first segment.

        `segments` are in time order. The result is empty if none of them overlaps the speech.
        """
        overlapping = (
            segment for segment in segments if any(map(segment.interval.overlaps, self.phrases))
        )
        groups = [list(group) for _, group in groupby(overlapping, lambda item: item.language)]
        boundaries = [
            self._find_pause(before[-1].interval.end, after[0].interval.start)
            for before, after in pairwise(groups)
        ]
        start, end = self.run.span.to_floats()
        parts = [
            (self._trim(Interval(*pair)) if boundaries else self, group[0])
            for pair, group in zip(pairwise([start, *boundaries, end]), groups, strict=False)
        ]
        return [(part, segment) for part, segment in parts if part.phrases]

    def _find_pause(self, start: float, end: float) -> float:
        """Return the midpoint of the longest pause between two segments, which is not in a word."""
        pauses = (Interval(before.end, after.start) for before, after in pairwise(self.phrases))
        candidates = [pause for pause in pauses if pause.start <= end and start <= pause.end]
        pause = max(candidates, key=lambda pause: pause.duration, default=Interval(start, end))
        return (pause.start + pause.end) / 2

    def _trim(self, interval: Interval[float]) -> "SpeechWindow":
        phrases = [phrase & interval for phrase in self.phrases if phrase.overlaps(interval)]
        return SpeechWindow(self.speech, self.run.trim(Interval.from_seconds(*interval)), phrases)


def plan_windows(speech: RecordedSpeech) -> list[SpeechWindow]:
    """Return disjoint windows, in time order, that cover the phrases of `speech`."""
    max_seconds, padding = _OPTIONS.max_seconds, _OPTIONS.padding_seconds
    groups: list[list[Interval[float]]] = []
    for phrase in speech.phrases:
        first, last = (float(snap_to_source_frame(speech.run.time_map, time)) for time in phrase)
        part_count = math.ceil(phrase.duration / max_seconds)
        for start, end in pairwise(np.linspace(first, last, part_count + 1).tolist()):
            fits = groups and end - groups[-1][0].start <= max_seconds
            if not (fits and start - groups[-1][-1].end < _OPTIONS.max_pause_seconds):
                groups.append([])
            groups[-1].append(Interval(start, end))
    midpoints = [(before[-1].end + after[0].start) / 2 for before, after in pairwise(groups)]
    limits = pairwise([-math.inf, *midpoints, math.inf])
    windows = []
    for group, (min_start, max_end) in zip(groups, limits, strict=False):
        start, end = max(group[0].start - padding, min_start), min(group[-1].end + padding, max_end)
        windows.append(
            SpeechWindow(speech, speech.run.trim(Interval.from_seconds(start, end)), group)
        )
    return windows

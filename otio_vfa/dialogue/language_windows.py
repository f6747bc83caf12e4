"""The windows of speech whose language is identified."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.tracks import Tracks


@dataclass(frozen=True)
class LanguageWindowOptions:
    """A window is long enough to identify, and seldom holds more than one line.

    Attributes:
        max_seconds: Longer speech is split at its longest pause, or else evenly.
        max_pause_seconds: A longer pause always ends a window.
        min_seconds: A shorter window is dropped: it is a name, a grunt or a word of many languages.
        padding_seconds: Audio on each side of the speech, which holds soft consonants.
        original_window_count: The number of an original's windows that identify its language.
    """

    max_seconds: float = 5.0
    max_pause_seconds: float = 0.8
    min_seconds: float = 0.8
    padding_seconds: float = 0.1
    original_window_count: int = 4


_OPTIONS = LanguageWindowOptions()


def plan_language_windows(tracks: Tracks) -> dict[TrackPath, list[Interval[float]]]:
    """Return the windows of each dub, and a sample of each other track of unknown language.

    The result is empty if no dub has speech.
    """
    windows = {path: split_windows(track.get_phrases()) for path, track in tracks.items()}
    dubs = [track for path, track in tracks.items() if track.is_dub and windows[path]]
    # The lips may later show that an undeclared dub is the original, and another track the dub.
    are_roles_final = all(dub.is_declared_dub for dub in dubs)
    for path, track in tracks.items():
        if are_roles_final and not track.is_dub:
            windows[path] = _sample_windows(windows[path]) if dubs and not track.language else []
    return {path: track_windows for path, track_windows in windows.items() if track_windows}


def split_windows(phrases: Sequence[Interval[float]]) -> list[Interval[float]]:
    """Return padded windows, in time order, that cover the ascending `phrases`."""
    windows: list[Interval[float]] = []
    pending = [phrases] if phrases else []
    while pending:
        group = pending.pop()
        start, end = group[0].start, group[-1].end
        # Rounded, so that ties are broken in the same way at any position on the timeline.
        pauses = [round(after.start - before.end, 6) for before, after in pairwise(group)]
        duration = round(end - start, 6)
        if long_pauses := [
            index + 1 for index, pause in enumerate(pauses) if pause > _OPTIONS.max_pause_seconds
        ]:
            pending += [group[slice(*pair)] for pair in pairwise([0, *long_pauses, len(group)])]
        elif pauses and duration > _OPTIONS.max_seconds:
            split_index = int(np.argmax(pauses)) + 1
            pending += [group[:split_index], group[split_index:]]
        elif duration >= _OPTIONS.min_seconds:
            window_count = math.ceil(duration / _OPTIONS.max_seconds)
            padding = _OPTIONS.padding_seconds
            boundaries = np.linspace(max(start - padding, 0), end + padding, window_count + 1)
            windows += [Interval(*pair) for pair in pairwise(boundaries.tolist())]
    return sorted(windows)


def _sample_windows(windows: list[Interval[float]]) -> list[Interval[float]]:
    """Return the longest window in each of a few equal parts of `windows`."""
    boundaries = np.linspace(0, len(windows), _OPTIONS.original_window_count + 1).astype(int)
    parts = (windows[start:end] for start, end in pairwise(boundaries))
    return [max(part, key=lambda window: window.duration) for part in parts if part]

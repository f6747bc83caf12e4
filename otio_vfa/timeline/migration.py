"""IDs for results that were stored without them, by formats 1 and 2.

Those results hold only the parts of each cue, so this is the one module that joins parts by their
punctuation and timing. Every export groups by the IDs.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Sequence

from otio_vfa.core.identity import CUE_OPTIONS, assign_cue_ids, assign_line_ids
from otio_vfa.core.results import TimedLine
from otio_vfa.language.config import find_language_config
from otio_vfa.timeline.cues import merge_tracks
from otio_vfa.timeline.results import TimelineResults

# The longest pause across which a divided sentence is joined.
_MAX_CUT_PAUSE_SECONDS, _MAX_CLIP_PAUSE_SECONDS = 1.0, 0.5
_MAX_OVERLAP_SECONDS = 0.02


def add_missing_ids(results: TimelineResults) -> TimelineResults:
    """Return `results` with IDs on every line. Lines that have IDs keep them."""
    return _add_sync_line_ids(_add_timed_line_ids(results))


def _add_timed_line_ids(results: TimelineResults) -> TimelineResults:
    parts = [
        (line, clip.index)
        for clip in results.clips
        for line in clip.result.lines
        if not line.cue_id
    ]
    parts.sort(key=lambda part: part[0].start)
    keys: list[tuple[int, int]] = []
    for index, (line, clip_index) in enumerate(parts):
        previous, previous_clip_index = parts[index - 1]
        if not index or previous.cue != line.cue:
            keys.append((index, index))
        elif _is_same_sentence(previous, line, clip_index != previous_clip_index, results.cuts):
            keys.append(keys[-1])
        elif line.cue and line.start - previous.end < CUE_OPTIONS.max_pause_seconds:
            keys.append((keys[-1][0], index))
        else:
            keys.append((index, index))
    lines = [line for line, _ in parts]
    return results.replace_lines(
        dict(zip(map(id, lines), assign_line_ids(lines, keys), strict=True))
    )


def _is_same_sentence(
    previous: TimedLine, line: TimedLine, is_other_clip: bool, cuts: Sequence[float]
) -> bool:
    pause = line.start - previous.end
    is_same_voice = (previous.speaker, previous.language) == (line.speaker, line.language)
    if (
        not is_same_voice
        or pause <= -_MAX_OVERLAP_SECONDS
        or re.search(r"[.!?…]\W*$", previous.text)
    ):
        return False
    if bisect_left(cuts, previous.words[-1].start) < bisect(cuts, line.words[0].end):
        return pause < _MAX_CUT_PAUSE_SECONDS
    first_word, language = line.words[0].text, find_language_config(line.language)
    is_capitalized = first_word.istitle() and len(first_word) > 1
    starts_sentence = is_capitalized and not (language and language.capitalises_nouns)
    is_open = previous.text[-1].isalnum() and not starts_sentence
    return is_other_clip and is_open and pause < _MAX_CLIP_PAUSE_SECONDS


def _add_sync_line_ids(results: TimelineResults) -> TimelineResults:
    tracks = list(merge_tracks(results).values())
    if all(line.cue_ids for track in tracks for line in track.lines):
        return results
    identified_tracks = assign_cue_ids(tracks, results.lines, results.cuts)
    return results.replace_lines(
        {
            id(line): identified_line
            for track, identified_track in zip(tracks, identified_tracks, strict=True)
            for line, identified_line in zip(track.lines, identified_track.lines, strict=True)
        }
    )

"""SRT and WebVTT, in real seconds from the timeline's first frame."""

import html
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from otio_vfa.core.settings import Settings
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.formats.registry import Export
from otio_vfa.formats.subtitle_cues import (
    SubtitleCue,
    build_subtitle_cues,
    build_word_cues,
    wrap_words,
)
from otio_vfa.language.direction import embed_right_to_left, is_right_to_left
from otio_vfa.timeline.marker import to_single_line
from otio_vfa.timeline.results import TimelineResults


def format_srt(results: TimelineResults, settings: Settings) -> Export:
    """Return SubRip subtitles. With `settings.word_times`, each word is a cue of its own."""
    cues = (build_word_cues if settings.word_times else build_subtitle_cues)(results, settings)
    blocks = []
    for cue_number, cue in enumerate(cues, 1):
        text = _format_rows(cue, lambda word: to_single_line(word.text))
        # SRT has no escapes. An invisible joiner keeps text from being read as a tag or a time.
        text = re.sub(r"<|\{|\\|--(?=>)", "\\g<0>\u2060", text)
        blocks.append(f"{cue_number}\n{_format_interval(cue, results).replace('.', ',')}\n{text}\n")
    return Export("\n".join(blocks), _list_violations(cues, results), not cues)


def format_webvtt(results: TimelineResults, settings: Settings) -> Export:
    """Return WebVTT subtitles with voice tags, and timestamps if `settings.word_times` is set."""

    def format_word(word: TimedWord, cue: SubtitleCue) -> str:
        time = word.start + settings.offset
        is_inside = cue.start < results.timebase.round_to_frame(time) < cue.end
        timestamp = f"<{_format_time(time)}>" if settings.word_times and is_inside else ""
        return timestamp + html.escape(to_single_line(word.text), quote=False)

    cues, blocks = build_subtitle_cues(results, settings), ["WEBVTT\n"]
    for cue in cues:
        text = _format_rows(cue, partial(format_word, cue=cue))
        if speaker := cue.words[0].speaker:
            text = f"<v {html.escape(to_single_line(speaker), quote=False)}>{text}"
        blocks.append(f"{_format_interval(cue, results)}\n{text}\n")
    return Export("\n".join(blocks), _list_violations(cues, results), not cues)


def _format_rows(cue: SubtitleCue, format_word: Callable[[TimedWord], str]) -> str:
    rows = (
        join_words(replace(word, text=format_word(word)) for word in row)
        for row in wrap_words(cue.words)
    )
    is_reversed = is_right_to_left(join_words(cue.words))
    return "\n".join(map(embed_right_to_left, rows) if is_reversed else rows)


def _list_violations(cues: list[SubtitleCue], results: TimelineResults) -> tuple[str, ...]:
    return tuple(
        f"Cue {cue_number} at {_format_time(float(cue.start / results.timebase.rate))} "
        f'{" and ".join(cue.violations)}: "{to_single_line(join_words(cue.words))}"'
        for cue_number, cue in enumerate(cues, 1)
        if cue.violations
    )


def _format_interval(cue: SubtitleCue, results: TimelineResults) -> str:
    boundaries = (float(frame / results.timebase.rate) for frame in (cue.start, cue.end))
    return " --> ".join(map(_format_time, boundaries))


def _format_time(seconds: float) -> str:
    total, milliseconds = divmod(round(1000 * seconds), 1000)
    return f"{total // 3600:02}:{total // 60 % 60:02}:{total % 60:02}.{milliseconds:03}"

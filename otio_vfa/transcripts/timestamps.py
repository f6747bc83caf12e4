"""Timestamps in plain text, as transcription services and editors write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts.options import PARSING_OPTIONS
from otio_vfa.transcripts.screenplay import TextLine
from otio_vfa.transcripts.speaker_labels import is_name

_TIME = r"\d{1,3}(?:(?:[:;]\d{1,2}){1,3}(?:[.,]\d{1,3})?|(?:\.\d\d){3})(?![\d:;]\d|\d)"
# A time, or an in, an out and a duration, optionally in brackets.
_TIME_SEPARATOR = r"\s*(?:-+>|[-–—→/|])\s*|\s+(?![1-9]\d?:\d\d \D)"  # not before "10:30 is late"
_TIMES = rf"(?P<time>{_TIME})(?:(?:{_TIME_SEPARATOR}){_TIME}){{0,3}}"
_STAMP = rf"(?:(?P<bracket>[\[(<#])\s*)?{_TIMES}(?(bracket)(?:-\d)?\s*[\])>#])"
_FRAME_TIMECODE = r"\d{1,2}(?:[:;]\d\d){3}"
_LEADING_STAMP = re.compile(
    rf"(?:\d{{1,5}}[\s.:)]\s*:?\s*(?={_FRAME_TIMECODE})|TC:? *)?"  # a subtitle's number
    rf"{_STAMP}(?::|\s+[-–—|](?=\s))?(?P<gap>\s+|$|(?<=[\])>]))(?P<text>.*)"
)
# A heading may end with a remark in parentheses, such as the source timecode.
_STAMP_AFTER_NAME = re.compile(
    rf"(?P<name>\[[^\[\]]{{1,60}}\]|[^\W\d_][^\[(]{{0,60}}?)(?::|\s[-–—|])?(?P<gap>\s+){_STAMP}:?"
    r"(?:\s+\([^()]*\)$)?(?P<text>(?(bracket)(?:\s.*)?))"
)
# Audacity's labels have seconds with six decimals.
_LABEL_SECONDS = re.compile(r"(?P<time>\d+[.,]\d{6})\s+\d+[.,]\d{6}(?P<gap>\s+)(?P<text>.*)")
_INLINE_STAMP = re.compile(rf"#\d+:\d\d:\d\d-\d#|(?<![\w:\[(]){_FRAME_TIMECODE}(?![\w:\])])")


@dataclass(frozen=True)
class _Stamp:
    time: str
    name: str
    text: str
    text_offset: int  # in characters from the start of the line
    may_be_spoken: bool  # it has the form of a time of day, as in "10:30 is too late."


def extract_timestamps(lines: list[TextLine], timebase: Timebase | None) -> list[TextLine]:
    """Return `lines` without their timestamps. Each becomes the `start` of the text after it.

    A name that precedes a timestamp becomes a line of its own. Without `timebase`, the frames of a
    timecode are ignored.
    """
    stamps = [_find_stamp(line.text) for line in lines]
    stamps = [None if _is_dialogue(*pair) else pair[1] for pair in pairwise([None, *stamps])]
    if not _is_timestamped(stamps):
        stamps = [None if stamp and stamp.may_be_spoken else stamp for stamp in stamps]
    return list(_iter_unstamped_lines(lines, stamps, timebase))


def has_timecodes(lines: list[TextLine]) -> bool:
    """Return whether the first timestamp of `lines` counts frames."""
    stamp = next(filter(None, (_find_stamp(line.text) for line in lines)), None)
    return bool(stamp and has_frames(stamp.time))


def _find_stamp(text: str) -> _Stamp | None:
    match = _LEADING_STAMP.fullmatch(text) or _LABEL_SECONDS.fullmatch(text)
    if not match and re.search(r"\d[:;.]\d", text):
        match = _STAMP_AFTER_NAME.fullmatch(text)
        if match and not is_name(match["name"].strip("[]")):
            return None
    if not match:
        return None
    fields = match.groupdict("")
    may_be_spoken = bool(
        re.fullmatch(r"(?!0)[12]?\d:\d\d", fields["time"])
        and not fields.get("bracket")
        and len(fields["gap"]) < 2
    )
    name = fields.get("name", "").strip("[]")
    return _Stamp(fields["time"], name, fields["text"].strip(), match.start("text"), may_be_spoken)


def _is_dialogue(previous_stamp: _Stamp | None, stamp: _Stamp | None) -> bool:
    """A timestamp that has no text on its line is followed by dialogue, whatever that begins with."""
    return bool(
        previous_stamp and not previous_stamp.text and stamp and stamp.may_be_spoken and stamp.text
    )


def _is_timestamped(stamps: list[_Stamp | None]) -> bool:
    """Return whether times such as 10:30 are timestamps in the text that has `stamps`."""
    present_stamps = list(filter(None, stamps))
    times = [_parse_seconds(stamp.time, None) for stamp in present_stamps]
    if len(times) < 2 or any(later < earlier for earlier, later in pairwise(times)):
        return False
    if not all(stamp.may_be_spoken for stamp in present_stamps):
        return True
    is_frequent = len(times) >= PARSING_OPTIONS.min_labelled_fraction * len(stamps)
    return is_frequent and not any(stamp.text[:1].islower() for stamp in present_stamps)


def _iter_unstamped_lines(
    lines: list[TextLine], stamps: list[_Stamp | None], timebase: Timebase | None
) -> Iterator[TextLine]:
    start, follows_blank = None, False  # pending until a line has text
    for line, stamp in zip(lines, stamps, strict=True):
        follows_blank |= line.follows_blank
        texts, indent = [line.text], line.indent
        if stamp:
            start = _parse_seconds(stamp.time, timebase)
            texts, indent = [stamp.name, stamp.text], indent + stamp.text_offset * (not stamp.name)
        for text in filter(None, (_INLINE_STAMP.sub("", text).strip() for text in texts)):
            yield replace(line, text=text, indent=indent, follows_blank=follows_blank, start=start)
            start, follows_blank = None, False


def has_frames(time: str) -> bool:
    """Return whether `time` is a timecode, as opposed to a clock time or seconds."""
    return bool(re.fullmatch(r"\d+([:;]\d+){3}|\d+(\.\d+){3}", time))


def _parse_seconds(time: str, timebase: Timebase | None) -> float:
    if has_frames(time):
        if timebase and (frame_count := timebase.parse_timecode(time)) is not None:
            return float(frame_count / timebase.rate)
        fields = re.split("[:;.]", time)[:3]
    else:
        fields = re.split("[:;]", time.replace(",", "."))[:3]
    return sum(float(field) * 60**power for power, field in enumerate(reversed(fields)))

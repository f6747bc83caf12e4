"""Reading CMX 3600 EDLs, which state neither their frame rate nor their media paths."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby, pairwise

import opentimelineio as otio

from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.rates import snap_frame_rate
from otio_vfa.core.timecode import Timebase
from otio_vfa.timeline.flatten import DROP_FRAME_KEY, MAX_CLIP_COUNT
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.options import MEDIA_OPTIONS
from otio_vfa.timeline.values import METADATA_KEY

_TIMECODE = r"\d\d[:;]\d\d[:;]\d\d[:;]\d\d"
# No part of these may cross a line or rescan spaces, or padding would take quadratic time.
_EVENT = re.compile(
    rf"^[ \t]*+\d++[ \t].*?(?<=\S)((?:[ \t]++{_TIMECODE}){{4}})[^\S\n]*+$", re.MULTILINE
)
_EVENT_START = re.compile(r"^[ \t]*+(\d++)[ \t]++\S++[ \t]++(\S++)", re.MULTILINE)
_FRAME_CODE_MODE = re.compile(r"\ufeff?[ \t]*+FCM:[ \t]*+(DROP)?", re.IGNORECASE)
_TRANSITION = r"^(\s*\d+\s+\S+\s+\S+)\s+(?:D|W\d+)\s+\d+\s"
_SPEED = re.compile(r"^M2\s.*", re.MULTILINE)

log = logging.getLogger(__name__)


def read_edl(text: str, rate: float | None, linker: Linker) -> otio.schema.Timeline:
    """Return the timeline of the EDL `text`, at `rate` frames per second.

    Without `rate`, use the rate of the media that `linker` finds, or else the lowest rate that the
    timecodes allow. Raises `ValueError` if the EDL is invalid or has too many clips.
    """
    _check_clip_count(text)
    if not _EVENT.search(text):
        raise ValueError("it has no events")
    text = _mark_drop_frame(text)
    events = [match[1].split() for match in _EVENT.finditer(text)]
    is_drop_frame = ";" in events[0][2]
    has_drop_frame = any(";" in timecode for event in events for timecode in event)
    if rate:
        return _parse_edl(text, snap_frame_rate(rate), is_drop_frame)
    max_frame_number = max(int(timecode[-2:]) for event in events for timecode in event)
    candidate_rates = [
        Fraction(nominal_rate)
        for nominal_rate in (24, 25, 30, 50, 60)
        if nominal_rate > max_frame_number and not (has_drop_frame and nominal_rate % 30)
    ]
    if not candidate_rates:
        raise ValueError("its timecodes count more than 60 frames a second")
    inferred_rate = candidate_rates[0] * (Fraction(1000, 1001) if has_drop_frame else 1)
    media_rate = _detect_media_rate(
        _parse_edl(text, inferred_rate, is_drop_frame), linker, max_frame_number
    )
    selected_rate = (
        inferred_rate
        if not media_rate or (has_drop_frame and not Timebase(media_rate).supports_drop_frame)
        else media_rate
    )
    log.info(
        "Reading the EDL at %.5g fps, %s. If that is wrong, use --rate.",
        selected_rate,
        "the rate of its media" if selected_rate == media_rate else "a guess from its timecodes",
    )
    return _parse_edl(text, selected_rate, is_drop_frame)


def _mark_drop_frame(text: str) -> str:
    """Return `text` with a semicolon in each drop-frame timecode, which some editors omit.

    The first FCM line gives the counting of the record side, and the latest that of a source.
    """
    modes: list[bool] = []
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if mode := _FRAME_CODE_MODE.match(line):
            modes.append(bool(mode[1]))
        elif modes and (event := _EVENT.match(line)):
            flags = modes[-1], modes[-1], modes[0], modes[0]
            timecodes = (
                f" {timecode[:-3]};{timecode[-2:]}" if is_drop_frame else f" {timecode}"
                for timecode, is_drop_frame in zip(event[1].split(), flags, strict=True)
            )
            lines[index] = line.replace(event[1], "".join(timecodes))
    return "\n".join(lines)


def _check_clip_count(text: str) -> None:
    """Raise `ValueError` past the clip limit, which the adapter would take minutes to reach."""
    tracks_by_channel = otio.adapters.from_name("cmx_3600").module().channel_map
    clip_count = 0
    # The two lines of a transition share an event number, and make one clip on each track.
    for _, lines in groupby(_EVENT_START.finditer(text), key=lambda line: line[1]):
        channel = next(lines)[2]
        clip_count += len(tracks_by_channel.get(channel, [channel]))
        if clip_count > MAX_CLIP_COUNT:
            raise ValueError(f"it has more than {MAX_CLIP_COUNT:,} clips")


def _parse_edl(text: str, rate: Fraction, is_drop_frame: bool) -> otio.schema.Timeline:
    timebase = Timebase(rate, 0, is_drop_frame)
    adapter = otio.adapters.from_name("cmx_3600").module()
    normalized_text = "".join(_normalize_events(text, timebase, adapter.channel_map))
    timeline = adapter.read_from_string(normalized_text, float(rate))
    if timebase.supports_drop_frame:
        timeline.metadata[METADATA_KEY] = {DROP_FRAME_KEY: is_drop_frame}
    return timeline


def _normalize_events(
    text: str, timebase: Timebase, tracks_by_channel: dict[str, list[str]]
) -> Iterator[str]:
    """Yield the header and entries of `text`, rewritten so that the adapter reads them correctly."""
    header, *entries = re.split(r"^(?=[ \t]*\d+\s)", text, flags=re.MULTILINE)
    yield header
    started_tracks: set[str] = set()
    day_start = _find_day_start(text, timebase)
    for _, event in groupby(entries, key=lambda entry: int(entry.split()[0])):
        *outgoing, entry = event
        channel = "".join(entry.split()[2:3])
        tracks = tracks_by_channel.get(channel, [channel])
        if outgoing and re.search(_TRANSITION, entry):
            entry = _keep_incoming_comments(entry)
            if not started_tracks.issuperset(tracks):  # the adapter rejects a leading fade
                outgoing, entry = [], re.sub(_TRANSITION, r"\1 C ", entry, count=1)
        started_tracks.update(tracks)
        yield from (
            _correct_timecodes(event_entry, timebase, day_start)
            for event_entry in [*outgoing, entry]
        )


def _keep_incoming_comments(entry: str) -> str:
    """A transition's comments describe both clips, and the adapter would use the outgoing clip's."""
    entry = re.sub(r"(?m)^\*\s*FROM (CLIP|FILE):.*\n?", "", entry)
    entry = re.sub(r"(?m)^\*\s*TO (CLIP|FILE):", r"* FROM \1:", entry)
    if re.search(r"(?m)^\*\s*TO CLIP NAME", entry):
        entry = re.sub(r"(?m)^\*\s*FROM CLIP NAME:.*\n?", "", entry)
        entry = re.sub(r"(?m)^\*\s*TO CLIP NAME:.*", r"\g<0>\n\g<0>", entry)
        entry = entry.replace("TO CLIP NAME", "FROM CLIP NAME", 1)
    source_in = re.findall(_TIMECODE, entry)[:1]
    return _SPEED.sub(
        lambda match: match[0] if re.findall(_TIMECODE, match[0]) == source_in else "", entry
    )


def _find_day_start(text: str, timebase: Timebase) -> int:
    """Return the first record frame of an EDL that passes midnight, or else 0.

    A record timecode before that frame belongs to the next day.
    """
    timecodes = (timecode for match in _EVENT.finditer(text) for timecode in match[1].split()[2:])
    frames = sorted(
        {frame for frame in map(timebase.parse_timecode, timecodes) if frame is not None}
    )
    if len(frames) < 2:
        return 0
    gap, day_start = max((later - earlier, later) for earlier, later in pairwise(frames))
    midnight_gap = frames[0] + timebase.day_frame_count - frames[-1]
    max_gap = MEDIA_OPTIONS.max_midnight_gap_seconds * timebase.rate
    return day_start if midnight_gap < gap and midnight_gap < max_gap else 0


def _correct_timecodes(entry: str, timebase: Timebase, day_start: int) -> str:
    """Return `entry` with a source range as long as its record range, which is authoritative.

    Editors write source ranges that are empty or off by one frame. The adapter's option to tolerate
    that shifts later events. Hours continue past 23, since the adapter ignores midnight.
    """
    if not (match := _EVENT.match(entry)):
        return entry
    timecodes = match[1].split()
    parse_timecode = Timebase(timebase.rate).parse_timecode  # each separator gives its counting
    frames = [frame for frame in map(parse_timecode, timecodes) if frame is not None]
    if len(frames) == len(timecodes):
        # The adapter applies a speed only if the durations differ, and Resolve writes them equal.
        is_retimed = bool(_SPEED.search(entry) or re.search(r"(?m)^\*\s*FREEZE FRAME", entry))
        start, end = (
            frame + timebase.day_frame_count * (frame < day_start) for frame in frames[2:]
        )
        timecodes[1:] = (
            timebase.format_timecode(frame, should_wrap=False)
            for frame in (frames[0] + end - start + is_retimed, start, end)
        )
    entry = entry.replace(match[1], " " + " ".join(timecodes), 1)
    return _SPEED.sub(lambda speed: speed[0].replace(";", ":"), entry)


def _detect_media_rate(
    timeline: otio.schema.Timeline, linker: Linker, max_frame_number: int
) -> Fraction | None:
    rates: Counter[Fraction] = Counter()
    for clip in timeline.find_clips()[: MEDIA_OPTIONS.edl_rate_probe_clip_count]:
        with suppress(OtioVfaError):
            rate = linker.probe(linker(clip)).frame_rate
            rates.update(
                [snap_frame_rate(float(rate))] if rate and max_frame_number < rate <= 60 else []
            )
    return rates.most_common(1)[0][0] if rates else None

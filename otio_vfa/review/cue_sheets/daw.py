"""Markers for a DAW, in seconds from the timeline's first frame."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

import mido
from anyascii import anyascii

from otio_vfa.timeline.marker import to_single_line

_MICROSECONDS_PER_BEAT, _TICKS_PER_BEAT = 500_000, 960  # 120 bpm, every DAW's default


@dataclass(frozen=True)
class Region:
    start: float
    end: float
    name: str
    colour: str  # hex RGB


def encode_midi(regions: Sequence[Region]) -> bytes:
    """Return a Standard MIDI File with a marker event (FF 06) at the start of each of `regions`.

    Names are transliterated, since the standard asks for ASCII, and Pro Tools reads nothing else.
    """
    track, previous_tick = (
        mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=_MICROSECONDS_PER_BEAT)]),
        0,
    )
    for region in sorted(regions, key=lambda region: region.start):
        tick = mido.second2tick(max(region.start, 0), _TICKS_PER_BEAT, _MICROSECONDS_PER_BEAT)
        track.append(
            mido.MetaMessage(
                "marker", text=to_single_line(anyascii(region.name)), time=tick - previous_tick
            )
        )
        previous_tick = tick
    midi_file = mido.MidiFile(type=0, ticks_per_beat=_TICKS_PER_BEAT, tracks=[track])
    midi_file.save(file=(content := io.BytesIO()))
    return content.getvalue()


def encode_reaper_csv(regions: Sequence[Region]) -> bytes:
    """Return `regions` as the list that REAPER's Region/Marker Manager imports."""
    writer = csv.writer(sheet := io.StringIO(), lineterminator="\n")
    writer.writerow(["#", "Name", "Start", "End", "Length", "Color"])
    for region_number, region in enumerate(regions, 1):
        times = map(_format_time, (region.start, region.end, region.end - region.start))
        writer.writerow([f"R{region_number}", to_single_line(region.name), *times, region.colour])
    return sheet.getvalue().encode()


def _format_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * max(seconds, 0)), 60_000)
    return f"{minutes}:{milliseconds / 1000:06.3f}"

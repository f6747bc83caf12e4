"""An editor-independent marker."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import count, groupby

from otio_vfa.core.timecode import Timebase

SIGNATURE = "[otio-vfa]"  # ends every note, since editors drop a marker's metadata

# Resolve, Premiere and Avid all have these. Merged markers get the first of their colours.
COLOURS = ("RED", "YELLOW", "GREEN", "BLUE", "CYAN")

POINT_KINDS = ("words", "phones")  # the kinds that are too dense to have a length
_SPEECH_KINDS = ("lines", *POINT_KINDS)
_MAX_LABEL_CHARACTERS = 32


@dataclass(frozen=True)
class Marker:
    frame: int  # counted from the timeline's first
    length: int
    name: str
    comment: str
    colour: str
    kind: str
    clip: int | None  # the index of the clip that it belongs to, if any
    cue_ids: tuple[str, ...] = ()
    cue_numbers: tuple[str, ...] = ()

    @classmethod
    def from_interval(
        cls,
        timebase: Timebase,
        start: float,
        end: float,
        *,
        name: str,
        comment: str,
        colour: str,
        kind: str,
        clip: int | None = None,
        cue_ids: tuple[str, ...] = (),
    ) -> "Marker":
        """Return a marker from `start` to `end` in timeline seconds, at least one frame long."""
        start_frame = max(timebase.round_to_frame(start), 0)
        length = 1 if kind in POINT_KINDS else max(timebase.round_to_frame(end) - start_frame, 1)
        return cls(start_frame, length, truncate_label(name), comment, colour, kind, clip, cue_ids)

    @property
    def needs_attention(self) -> bool:
        return self.colour in ("RED", "YELLOW")

    @property
    def suffix(self) -> str:
        """The cue numbers, if any, and the signature."""
        return f"(cue {', '.join(self.cue_numbers)}) {SIGNATURE}" if self.cue_numbers else SIGNATURE

    @property
    def note(self) -> str:
        return f"{self.comment} {self.suffix}"


def truncate_label(text: str) -> str:
    """Return `text` shortened for a ruler, at a word boundary if there is one."""
    if len(text) <= _MAX_LABEL_CHARACTERS:
        return text
    return text[: _MAX_LABEL_CHARACTERS - 2].rsplit(" ", 1)[0][: _MAX_LABEL_CHARACTERS - 3] + "..."


def merge_markers_by_frame(
    markers: Iterable[Marker], occupied_frames: Collection[int] = ()
) -> list[Marker]:
    """Return `markers` with those on one frame merged, and those on `occupied_frames` moved later."""
    shifted_markers = (
        replace(
            marker,
            frame=next(frame for frame in count(marker.frame) if frame not in occupied_frames),
        )
        for marker in markers
    )
    by_frame = groupby(sorted(shifted_markers, key=get_sort_key), lambda marker: marker.frame)
    return [_merge_markers(list(group)) for _, group in by_frame]


def get_sort_key(marker: Marker) -> tuple[int, int, int]:
    """Sort by frame, and then by urgency, so that a merged marker shows advice before words."""
    if marker.kind in _SPEECH_KINDS:
        return marker.frame, 1, _SPEECH_KINDS.index(marker.kind)
    return marker.frame, 0, COLOURS.index(marker.colour)


def _merge_markers(markers: list[Marker]) -> Marker:
    named_markers = markers if markers[0].kind in POINT_KINDS else markers[:1]
    return replace(
        markers[0],
        length=max(marker.length for marker in markers),
        name=truncate_label(" ".join(marker.name for marker in named_markers)),
        comment="; ".join(marker.comment for marker in markers),
        colour=min((marker.colour for marker in markers), key=COLOURS.index),
        cue_ids=tuple(dict.fromkeys(cue_id for marker in markers for cue_id in marker.cue_ids)),
        cue_numbers=tuple(
            dict.fromkeys(number for marker in markers for number in marker.cue_numbers)
        ),
    )


def is_signed(note: str) -> bool:
    """Return whether `note` belongs to a marker that otio-vfa created."""
    return note.lower().rstrip().endswith(SIGNATURE)


def to_single_line(text: str) -> str:
    """Return `text` without characters that could end a field or a row, or that XML forbids."""
    return " ".join(re.sub("[\x00-\x1f\x7f\ufffe\uffff]", " ", text).split())

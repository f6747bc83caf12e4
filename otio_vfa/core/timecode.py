"""Conversion between frames, seconds and timecode at an exact frame rate."""

import re
from dataclasses import dataclass
from fractions import Fraction

from otio_vfa.core.rates import round_to_frame

_TIMECODE = re.compile(r"(\d{1,2})[:;.]([0-5]\d)[:;.]([0-5]\d)([:;.,])(\d{2,3})")
SECONDS_PER_DAY = 86_400


def is_timecode(text: str) -> bool:
    """Return whether `text` is a time of day in timecode, at some frame rate."""
    match = _TIMECODE.fullmatch(text.strip())
    return match is not None and int(match[1]) < 24


@dataclass(frozen=True)
class Timebase:
    """A frame rate and a start timecode.

    Unlike OTIO's timecode functions, it supports any rate and never infers drop-frame counting.
    """

    rate: Fraction
    start: int = 0  # frames from 00:00:00:00 to the first frame
    drop_frame: bool = False

    def round_to_frame(self, seconds: Fraction | float) -> int:
        """Return the index of the frame boundary nearest to `seconds` after the first frame."""
        return round_to_frame(seconds, self.rate)

    def format_timecode(self, frame: int, should_wrap: bool = True) -> str:
        """Return the timecode of the index `frame`, which is relative to the first frame.

        Unless `should_wrap`, the hours continue past 23.
        """
        nominal_rate, dropped = self._nominal_rate, self._count_dropped_frames(self.drop_frame)
        frame_number = max(self.start + frame, 0)
        ten_minute_count, remainder = divmod(frame_number, 600 * nominal_rate - 9 * dropped)
        frame_number += dropped * (
            9 * ten_minute_count + max(remainder - dropped, 0) // (60 * nominal_rate - dropped)
        )
        seconds, frames = divmod(frame_number, nominal_rate)
        separator = ";" if dropped else ":"
        hours = seconds // 3600 % 24 if should_wrap else seconds // 3600
        return f"{hours:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frames:02}"

    def format_time(self, seconds: Fraction | float) -> str:
        """Return the timecode of the frame boundary nearest to `seconds` after the first frame."""
        return self.format_timecode(self.round_to_frame(seconds))

    def parse_timecode(self, timecode: str) -> int | None:
        """Return the frame count from 00:00:00:00 to `timecode`, or None if invalid at this rate."""
        if (
            not (match := _TIMECODE.fullmatch(timecode.strip()))
            or int(match[5]) >= self._nominal_rate
        ):
            return None
        minutes = 60 * int(match[1]) + int(match[2])
        dropped = self._count_dropped_frames(self.drop_frame or ";" in timecode) * (
            minutes - minutes // 10
        )
        return (60 * minutes + int(match[3])) * self._nominal_rate + int(match[5]) - dropped

    def to_frame_index(self, frame_count: int) -> int:
        """Return the index of the frame at `frame_count` from midnight, which may be the next day's.

        The index is negative for a frame up to an hour before the first.
        """
        hour_frame_count = self.day_frame_count // 24
        return (
            frame_count - self.start + hour_frame_count
        ) % self.day_frame_count - hour_frame_count

    @property
    def day_frame_count(self) -> int:
        """The number of frames after which timecode returns to 00:00:00:00."""
        dropped = self._count_dropped_frames(self.drop_frame)
        return 24 * 6 * (600 * self._nominal_rate - 9 * dropped)

    @property
    def supports_drop_frame(self) -> bool:
        """True if drop-frame timecode is defined for this rate."""
        return self.rate.denominator == 1001 and self._nominal_rate % 30 == 0

    @property
    def _nominal_rate(self) -> int:
        return max(round(self.rate), 1)

    def _count_dropped_frames(self, drop_frame: bool) -> int:
        """Return the number of frame numbers skipped per minute, except in every tenth minute."""
        return self._nominal_rate // 15 if drop_frame and self.supports_drop_frame else 0

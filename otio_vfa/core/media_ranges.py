"""Time ranges of media files, in seconds of source time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE, SAMPLE_RATE, VIDEO_FRAME_RATE, round_to_frame

type Channel = tuple[int, int]  # zero-based audio stream index, and channel index in that stream


@dataclass(frozen=True)
class ImageSequence:
    """The file name pattern, numbering and frame rate of an image sequence."""

    prefix: str
    suffix: str
    digit_count: int
    start_number: int
    frame_step: int
    rate: Fraction

    def get_file_name(self, seconds: Fraction) -> str:
        """Return the name of the image that is displayed `seconds` after the first."""
        image_number = (
            self.start_number
            + max(int(seconds * self.rate), 0) // self.frame_step * self.frame_step
        )
        return f"{self.prefix}{image_number:0{self.digit_count}}{self.suffix}"


@dataclass(frozen=True)
class Proxy:
    """A file that appears to be a lower-resolution copy of another, frame for frame."""

    path: Path
    origin: Fraction


@dataclass(frozen=True)
class VideoRange:
    """A range of one file's video, in seconds from its first frame."""

    path: Path
    origin: Fraction
    start: Fraction
    duration: Fraction
    image_sequence: ImageSequence | None = None  # if set, `path` is the first image
    proxy: Proxy | None = None
    with_preview: bool = False  # feature extraction also encodes a low-resolution preview

    @property
    def frame_count(self) -> int:
        """The number of frames that `decode_frames` yields."""
        return round_to_frame(self.duration, VIDEO_FRAME_RATE)

    @property
    def frame_times(self) -> Iterator[Fraction]:
        """The source time of the centre of each frame, in seconds."""
        return (
            self.start + Fraction(2 * index + 1, 2 * VIDEO_FRAME_RATE)
            for index in range(self.frame_count)
        )

    @property
    def files(self) -> list[Path]:
        """The video file, or the image file of each frame."""
        if self.image_sequence is None:
            return [self.path]
        return [
            self.path.with_name(self.image_sequence.get_file_name(time))
            for time in self.frame_times
        ]


@dataclass(frozen=True)
class AudioRange:
    """A range of one file's audio, in seconds of its file's source time."""

    path: Path
    origin: Fraction
    start: Fraction
    duration: Fraction
    stream: int = 0
    channels: tuple[int, ...] = ()  # mixed down; empty selects the default dialogue channels
    allows_any_stream: bool = False  # no stream was selected, so one with speech may replace it
    extra_channels: tuple[Channel, ...] = ()  # of other streams, mixed with `channels`
    muted_intervals: tuple[Interval[Fraction], ...] = ()  # in source time; decoded as silence

    @property
    def streams(self) -> list[int]:
        """The index of each stream in the mix, starting with `stream`."""
        return list(dict.fromkeys([self.stream, *(stream for stream, _ in self.extra_channels)]))

    def select_channels(self, stream: int, channels: tuple[int, ...]) -> "AudioRange":
        """Return a copy that plays only `channels` of `stream`."""
        return replace(self, stream=stream, channels=channels, extra_channels=())

    @property
    def sample_count(self) -> int:
        """The number of samples in the range, at `SAMPLE_RATE`."""
        return round_to_frame(self.duration, SAMPLE_RATE)


@dataclass(frozen=True)
class PauseRange(AudioRange):
    """An audio range of which only the pauses of the loudest voice are analysed."""


MediaRange = VideoRange | AudioRange


def list_channels(channel_counts: Sequence[int]) -> list[Channel]:
    """Return every channel of streams with `channel_counts`, in the order of the file."""
    return [
        (stream, channel) for stream, count in enumerate(channel_counts) for channel in range(count)
    ]


def get_analysis_rate(source: MediaRange) -> int:
    """Return the video frames or audio feature frames per second of `source`."""
    return VIDEO_FRAME_RATE if isinstance(source, VideoRange) else FEATURE_RATE


def get_frame_range(source: MediaRange) -> range:
    """Return the indices of the file's video or feature frames whose centres lie in `source`."""
    rate = get_analysis_rate(source)
    return range(
        round_to_frame(source.start, rate), round_to_frame(source.start + source.duration, rate)
    )


def with_frame_range[Source: MediaRange](source: Source, frames: range) -> Source:
    """Return a copy of `source` that covers the frame indices `frames`."""
    rate = get_analysis_rate(source)
    return replace(source, start=Fraction(frames.start, rate), duration=Fraction(len(frames), rate))


def get_recording[Range: MediaRange](source: Range) -> Range:
    """Return a key that is equal for all ranges of one video stream, or of one audio channel mix."""
    return replace(source, start=Fraction(0), duration=Fraction(0))

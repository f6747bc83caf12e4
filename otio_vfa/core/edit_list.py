"""A timeline as plain values. Timeline time is in seconds from its first frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from otio_vfa.core.interval import Interval
from otio_vfa.core.media_ranges import MediaRange, VideoRange
from otio_vfa.core.timecode import Timebase

# A track's position among the tracks of its kind, followed by its positions in nested stacks.
TrackPath = tuple[int, ...]
# Rounding and encoder priming let a clip extend beyond the end of its file.
MAX_OVERRUN_SECONDS = Fraction(1, 2)


def format_track_id(track_path: TrackPath) -> str:
    """Return the unique ID of an audio track: A2, or A2.1 inside a nested stack."""
    return "A" + ".".join(map(str, track_path))


@dataclass(frozen=True, slots=True)
class TimeMap:
    """The linear map between source time and timeline time, over the interval `span`."""

    span: Interval[Fraction]
    source_start: Fraction  # the source time at `span.start`
    speed: Fraction  # source seconds per timeline second

    def to_source_time(self, timeline_time: Fraction | float) -> Fraction:
        return self.source_start + (Fraction(timeline_time) - self.span.start) * self.speed

    def to_timeline_time(self, source_time: Fraction | float) -> Fraction:
        return self.span.start + (Fraction(source_time) - self.source_start) / self.speed


@dataclass(frozen=True, eq=False)
class MediaClip:
    """A video or audio clip whose media is online."""

    index: int  # the key of its result
    name: str
    track_name: str
    track_path: TrackPath
    time_map: TimeMap
    source: MediaRange
    uses_full_media: bool
    is_opaque: bool  # hides the video on lower tracks
    transcript: str | None
    language: str | None
    media_duration: Fraction | None = None  # of the whole file, if known
    is_picture_in_picture: bool = False  # scaled or cropped, so that it shares the frame
    is_excerpt: bool = False  # a retake that its timecode places, judged only where it plays
    faded_spans: tuple[Interval[Fraction], ...] = ()  # where its opacity exposes lower tracks

    @property
    def span(self) -> Interval[Fraction]:
        return self.time_map.span

    @property
    def is_video(self) -> bool:
        return isinstance(self.source, VideoRange)


@dataclass(frozen=True)
class ClipRange:
    """The part of `clip` that plays within the timeline interval `span`."""

    clip: MediaClip
    span: Interval[Fraction]


ExtractionRequest = MediaClip | ClipRange


def group_intervals_by_clip(
    requests: Iterable[ExtractionRequest],
) -> dict[MediaClip, list[Interval[Fraction]]]:
    """Return the requested intervals of each clip, merged and in time order."""
    spans_by_clip: dict[MediaClip, list[Interval[Fraction]]] = {}
    for request in requests:
        clip = request.clip if isinstance(request, ClipRange) else request
        spans_by_clip.setdefault(clip, []).append(request.span)
    return {
        clip: clip.span.subtract(clip.span.subtract(spans)) for clip, spans in spans_by_clip.items()
    }


@dataclass(frozen=True)
class EditList:
    timebase: Timebase
    video_clips: list[MediaClip]
    audio_clips: list[MediaClip]
    # Video that cannot be analysed, but still hides lower tracks.
    overlays: list[tuple[TrackPath, Interval[Fraction]]]

"""The role, speech intervals and language of each audio track."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.speech import MIN_PHRASE_SECONDS, group_phrases
from otio_vfa.language.pronunciation import get_base_language


class TrackRole(Enum):
    ORIGINAL = auto()  # speech that no preferred track carries, including an overlapping speaker's
    MICROPHONE = auto()  # another recording of an original track's speech
    DUB = auto()
    MUSIC = auto()  # no speech is detected


@dataclass(frozen=True)
class TrackInfo:
    """One audio track. Times are timeline seconds."""

    track_path: TrackPath
    role: TrackRole
    span: Interval[Fraction]  # from the start of its first clip to the end of its last
    voice_activity: list[Interval[float]]  # ascending, and not yet grouped into phrases
    language: str | None  # from the options or its clips' metadata
    transcript_language: str | None  # of a transcript that was given for this track alone
    is_declared_dub: bool  # the options name it as a dub
    is_selected: bool  # the options allow it to supply the timeline's words

    @property
    def is_dub(self) -> bool:
        return self.role is TrackRole.DUB

    @property
    def speech_seconds(self) -> float:
        return sum(phrase.duration for phrase in self.get_phrases())

    def get_phrases(
        self, span: Interval[Fraction] | None = None, min_seconds: float = MIN_PHRASE_SECONDS
    ) -> list[Interval[float]]:
        """Return the phrases of at least `min_seconds`, clipped to `span`."""
        span = span or self.span
        start, end = float(span.start), float(span.end)
        start_index = bisect_right(self.voice_activity, start, key=lambda interval: interval.end)
        end_index = bisect_left(self.voice_activity, end, key=lambda interval: interval.start)
        intervals = self.voice_activity[start_index:end_index]
        return group_phrases(
            [interval & Interval(start, end) for interval in intervals], min_seconds
        )


Tracks = Mapping[TrackPath, TrackInfo]  # in track order


def get_dialogue_track_paths(tracks: Tracks) -> list[TrackPath]:
    """Return the tracks that supply the timeline's words, the preferred one first."""
    return [
        track_path for track_path, track in tracks.items() if track.is_selected and not track.is_dub
    ]


def is_same_language(first_tag: str | None, second_tag: str | None) -> bool | None:
    """Compare two language tags, ignoring regions. Return None if either is unknown."""
    if not (first_tag and second_tag):
        return None
    return get_base_language(first_tag) == get_base_language(second_tag)

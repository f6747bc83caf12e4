"""The timing reference of a dub: the original speech, or the lips if there is no original."""

from bisect import bisect
from dataclasses import dataclass, replace
from typing import Self

from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.edit_list import MediaClip
from otio_vfa.core.interval import Interval, measure_overlap, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.dialogue.segments import SpeakerSegment, TrackMap
from otio_vfa.dialogue.shots import Shot, detect_lip_phrases, split_at_cuts
from otio_vfa.dialogue.speech import MIN_PAUSE_SECONDS

# A face that speaks in a shot counts as its speaker for this long before and after.
_SPEAKER_CONTEXT_SECONDS = 10.0
_OFF_SCREEN = Reason(ReasonCode.OFF_SCREEN, "Nobody in view speaks in this shot.")


@dataclass(frozen=True)
class ReferenceSpeech:
    """The speech that a dub is compared with, in timeline seconds."""

    phrases: list[Interval[float]]
    segments: list[SpeakerSegment]  # in time order, and not overlapping
    anchors: list[Interval[float]]  # the observed speech, from which an offset can be estimated
    observed: list[Interval[float]]  # where a gap between the anchors is known to be a pause
    video_end: float

    @classmethod
    def from_originals(
        cls,
        shots: IntervalIndex[Shot],
        originals: list[TrackMap],
        voice_activity: list[Interval[float]],
    ) -> Self:
        """Combine the speech of all the original tracks, whose `voice_activity` has short pauses too."""
        phrases = merge_intervals(
            (phrase for track in originals for phrase in track.phrases), MIN_PAUSE_SECONDS
        )
        segments = _resolve_overlaps([segment for track in originals for segment in track.segments])
        observed = [
            Interval(offset.start, offset.end) for track in originals for offset in track.offsets
        ]
        return cls(
            phrases,
            segments,
            merge_intervals(voice_activity, 0),
            merge_intervals(observed, 0),
            shots.end,
        )

    @classmethod
    def from_lips(
        cls,
        shots: IntervalIndex[Shot],
        dub_phrases: list[Interval[float]],
        calibration: LipCalibration,
    ) -> Self:
        """Use lip activity. In a shot with no visible speech, `dub_phrases` are the reference."""
        on_screen = [
            SpeakerSegment(start, end, 0.0, shot, "on screen", face=face)
            for _, shot in shots.entries
            for face in shot.faces
            for start, end in detect_lip_phrases(shot, face, calibration)
        ]
        speaking_shots = {segment.shot for segment in on_screen}
        off_screen = [
            SpeakerSegment(start, end, 0.0, shot, "off screen", _OFF_SCREEN)
            for phrase in dub_phrases
            for (start, end), shot in split_at_cuts(shots, *phrase)
            if shot not in speaking_shots
        ]
        segments = on_screen + off_screen
        phrases = merge_intervals(
            (segment.audio_interval for segment in segments), MIN_PAUSE_SECONDS
        )
        anchors = merge_intervals(
            (segment.audio_interval for segment in on_screen), MIN_PAUSE_SECONDS
        )
        observed = merge_intervals(((shot.start, shot.end) for shot in speaking_shots if shot), 0)
        return cls(phrases, _resolve_overlaps(segments), anchors, observed, shots.end)

    def limit_to_clips(self, clips: IntervalIndex[MediaClip]) -> Self:
        """Return a copy with only the phrases that one of `clips` covers, or lies within."""

        def is_covered(interval: Interval[float]) -> bool:
            spans = (span.to_floats() for span, _ in clips.find_overlapping(*interval))
            return any(
                2 * (interval & span).duration > min(interval.duration, span.duration)
                for span in spans
            )

        phrases, anchors = (
            [interval for interval in intervals if is_covered(interval)]
            for intervals in (self.phrases, self.anchors)
        )
        observed = [
            span.to_floats()
            for interval in self.observed
            for span, _ in clips.clip_entries(Interval.from_seconds(*interval))
        ]
        return replace(self, phrases=phrases, anchors=anchors, observed=observed)

    @property
    def off_screen(self) -> list[Interval[float]]:
        """The phrases of which no part may be spoken on screen."""
        return [
            phrase
            for phrase in self.phrases
            if {segment.visibility for segment in self.get_segments(*phrase)} == {"off screen"}
        ]

    def get_segments(self, start: float, end: float) -> list[SpeakerSegment]:
        """Return the segments whose midpoints lie between `start` and `end`."""
        start_index, end_index = (
            bisect(self.segments, time, key=lambda segment: (segment.start + segment.end) / 2)
            for time in (start, end)
        )
        return self.segments[start_index:end_index]

    def find_visible_speakers(self, interval: Interval[float]) -> list[SpeakerSegment]:
        """Return the segments near `interval` whose shots overlap it."""
        segments = self.get_segments(
            interval.start - _SPEAKER_CONTEXT_SECONDS, interval.end + _SPEAKER_CONTEXT_SECONDS
        )
        return [
            segment
            for segment in segments
            if segment.shot and measure_overlap((segment.shot.start, segment.shot.end), interval)
        ]


def _resolve_overlaps(segments: list[SpeakerSegment]) -> list[SpeakerSegment]:
    """Of two segments that mostly overlap, keep the one with a face, or else the longer.

    Overlaps come from two microphones, or from two simultaneous speakers.
    """
    selected: list[SpeakerSegment] = []
    for segment in sorted(segments, key=lambda segment: segment.start):
        if selected and (
            selected[-1].end - segment.start > min(segment.duration, selected[-1].duration) / 2
        ):
            segment = max(
                selected.pop(),
                segment,
                key=lambda candidate: (candidate.face is not None, candidate.duration),
            )
        selected.append(segment)
    return selected

"""The concatenated audio in which a transcript is searched for, and its mapping to the timeline.

A take's transcript is searched for in the whole take, once. A timeline's is searched for in each
track's clips in timeline order, with handles, which distinguish a short clip from similar text.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from otio_vfa.alignment.scores import COLUMN_COUNT
from otio_vfa.alignment.unordered import CutPoints
from otio_vfa.core.edit_list import MediaClip, TimeMap, TrackPath
from otio_vfa.core.interval import Interval, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.media_ranges import get_recording
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import AudioTrack, count_feature_frames, map_frame_times
from otio_vfa.language.phones import SILENCE
from otio_vfa.words.clip_runs import ClipRun, merge_into_runs
from otio_vfa.words.transcript_sources import TranscriptSource


@dataclass(frozen=True)
class ConcatenationOptions:
    handle_seconds: Fraction = Fraction(5)  # added on each side of a cut
    min_handle_seconds: Fraction = Fraction(1, 10)
    max_take_seconds: int = 6 * 3600  # of a longer take, only the handles are added
    chunk_seconds: int = 40  # a whole take is read in sections of this duration
    # By which another file's audio may lead or outlast a take's video.
    max_split_edit_seconds: int = 15
    max_pause_seconds: Fraction = Fraction(1, 2)  # kept of a gap between two clips


_OPTIONS = ConcatenationOptions()
_NO_AUDIO_LOG_LIKELIHOOD_RATIOS = np.where(np.arange(COLUMN_COUNT - 1) == SILENCE, 1, -10)


@dataclass(frozen=True)
class _Section:
    """Audio from a track, or from the recording that a clip plays, or a pause."""

    time_map: TimeMap  # its span is timeline time for a track, and source time for a recording
    track_path: TrackPath | None = None
    source_clip: MediaClip | None = None

    @classmethod
    def from_source(cls, clip: MediaClip, source_range: Interval[Fraction]) -> "_Section":
        return cls(TimeMap(source_range, source_range.start, Fraction(1)), source_clip=clip)

    @classmethod
    def from_pause(cls, duration: Fraction) -> "_Section":
        return cls(TimeMap(Interval(Fraction(0), duration), Fraction(0), Fraction(1)))

    def get_track(self, features: FeatureStore, span: Interval[Fraction]) -> AudioTrack:
        if self.source_clip:
            return features.get_source_audio(self.source_clip, span)
        return features.get_audio(self.track_path, span) if self.track_path else AudioTrack([])


@dataclass
class ConcatenatedAudio:
    """The layout of some audio ranges, end to end. It holds no features."""

    expects_full_text: bool  # the transcript is for exactly this audio
    frame_count: int = 0
    # Where the timeline plays it. Each map's source time is time in the concatenation.
    uses: list[tuple[TrackPath, TimeMap]] = field(default_factory=list)
    _start_frames: list[int] = field(default_factory=list)
    _sections: list[_Section] = field(default_factory=list)
    _cut_frames: list[int] = field(default_factory=list)
    _handle_frames: list[tuple[int, int]] = field(default_factory=list)

    @classmethod
    def from_source(cls, run: ClipRun) -> "ConcatenatedAudio":
        """Return the source range of `run`, which may extend beyond its clips."""
        audio = cls(expects_full_text=True)
        audio.add_use(run, start_frame=0)
        audio.add_section(_Section.from_source(run.clip, run.source_range))
        return audio

    def add_use(self, run: ClipRun, start_frame: int) -> None:
        """Record that `run` plays the concatenation from `start_frame`."""
        time_map = replace(run.time_map, source_start=Fraction(start_frame, FEATURE_RATE))
        self.uses.append((run.clip.track_path, time_map))

    def add_section(
        self, section: _Section, is_handle: bool = False, follows_cut: bool = True
    ) -> None:
        start_frame = self.frame_count
        self.frame_count += count_feature_frames(section.time_map)
        self._start_frames.append(start_frame)
        self._sections.append(section)
        if follows_cut and start_frame:
            self._cut_frames.append(start_frame)
        if is_handle:
            self._handle_frames.append((start_frame, self.frame_count))

    @property
    def cut_points(self) -> CutPoints:
        cut_frames = self._cut_frames
        if not self.expects_full_text:
            cut_frames = [0, *cut_frames, self.frame_count]
        return CutPoints(cut_frames, self._handle_frames)

    @property
    def source_ranges(self) -> list[tuple[MediaClip, Interval[Fraction]]]:
        """The ranges that are read in source time, which the timeline may not play."""
        return [
            (section.source_clip, section.time_map.span)
            for section in self._sections
            if section.source_clip
        ]

    def read_log_likelihood_ratios(
        self, features: FeatureStore, start_frame: int, end_frame: int
    ) -> np.ndarray:
        """Return an array of shape (`end_frame` - `start_frame`, classes)."""
        frames = np.zeros((end_frame - start_frame, COLUMN_COUNT - 1), np.float32)
        starts = self._start_frames
        for index in range(bisect(starts, start_frame) - 1, bisect(starts, end_frame - 1)):
            section, origin = self._sections[index], starts[index]
            low = max(start_frame, origin)
            high = min(end_frame, origin + count_feature_frames(section.time_map))
            if len(times := map_frame_times(section.time_map, low - origin, high - origin)):
                track = section.get_track(
                    features, Interval.from_seconds(times[0], times[-1] + 1e-6)
                )
                frames[low - start_frame : high - start_frame] = track.sample_log_likelihood_ratios(
                    times
                )
        frames[~frames.any(axis=1)] = _NO_AUDIO_LOG_LIKELIHOOD_RATIOS
        return frames


class AudioConcatenator:
    """Builds the concatenated audio for each transcript of one edit list."""

    def __init__(self, audio_tracks: Mapping[TrackPath, IntervalIndex[MediaClip]]) -> None:
        self.runs_by_track: dict[TrackPath, IntervalIndex[ClipRun]] = {
            track_path: IntervalIndex(
                (run.span, run) for run in merge_into_runs(clip for _, clip in track.entries)
            )
            for track_path, track in audio_tracks.items()
        }

    def concatenate(self, transcript: TranscriptSource) -> list[ConcatenatedAudio]:
        """Return one concatenation for each track or take in which `transcript` may be spoken."""
        expects_full_text, runs = not transcript.is_excerpt, merge_into_runs(transcript.audio_clips)
        if transcript.scope == "timeline":
            return _concatenate_tracks(runs, expects_full_text, _OPTIONS.handle_seconds)
        if transcript.scope == "clips":
            for video_run in merge_into_runs(transcript.video_clips, merge_across_gaps=True):
                runs += (run.trim(video_run.span) for run in self._find_runs(video_run.span))
            return _concatenate_tracks(runs, expects_full_text, Fraction(0))
        runs_by_recording = defaultdict(list)
        for run in runs:
            runs_by_recording[get_recording(run.clip.source)].append(run)
        dual_system_runs = self._find_dual_system_runs(transcript)
        return [
            *map(_concatenate_take, runs_by_recording.values()),
            *_concatenate_tracks(dual_system_runs, False, _OPTIONS.handle_seconds),
        ]

    def _find_runs(self, span: Interval[Fraction]) -> list[ClipRun]:
        return [run for track in self.runs_by_track.values() for _, run in track.clip_entries(span)]

    def _find_dual_system_runs(self, transcript: TranscriptSource) -> list[ClipRun]:
        """Return the audio of other files, such as a recorder's, that plays with a take's video."""
        take_clips, padding = set(transcript.audio_clips), _OPTIONS.max_split_edit_seconds
        intervals_by_run: dict[ClipRun, list[Interval[float]]] = defaultdict(list)
        for video_run in merge_into_runs(transcript.video_clips):
            padded = Interval(video_run.span.start - padding, video_run.span.end + padding)
            for run in self._find_runs(video_run.span):
                if run.clip not in take_clips:
                    intervals_by_run[run].append(padded.to_floats())
        return [
            run.trim(Interval.from_seconds(*interval))
            for run, intervals in intervals_by_run.items()
            for interval in merge_intervals(intervals, 0)
        ]


def _concatenate_tracks(
    runs: list[ClipRun], expects_full_text: bool, handle_seconds: Fraction
) -> list[ConcatenatedAudio]:
    runs_by_track = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.span.start):
        runs_by_track[run.clip.track_path].append(run)
    return [
        _concatenate_runs(track_runs, expects_full_text, handle_seconds)
        for track_runs in runs_by_track.values()
    ]


def _concatenate_runs(
    runs: list[ClipRun], expects_full_text: bool, handle_seconds: Fraction
) -> ConcatenatedAudio:
    """`runs` are those of one track, in timeline order."""
    audio = ConcatenatedAudio(expects_full_text)
    for previous, run in zip([None, *runs], [*runs, None], strict=True):
        for clip, source_range in _get_handles(previous, run, handle_seconds):
            audio.add_section(_Section.from_source(clip, source_range), is_handle=True)
        if previous and run and (pause := run.span.start - previous.span.end) > 0:
            audio.add_section(_Section.from_pause(min(pause, _OPTIONS.max_pause_seconds)))
        if run:
            audio.add_use(run, audio.frame_count)
            audio.add_section(_Section(run.time_map, run.clip.track_path))
    return audio


def _concatenate_take(runs: list[ClipRun]) -> ConcatenatedAudio:
    """Return the whole recording of which `runs` play parts."""
    first_run, audio = runs[0], ConcatenatedAudio(expects_full_text=True)
    duration = max(
        first_run.clip.media_duration or Fraction(0), *(run.source_range.end for run in runs)
    )
    if first_run.uses_full_media and all(
        run.source_range == first_run.source_range for run in runs
    ):
        audio.add_section(_Section(first_run.time_map, first_run.clip.track_path))
        for run in runs:
            audio.add_use(run, start_frame=0)
    elif duration > _OPTIONS.max_take_seconds:
        return _concatenate_runs(runs, False, _OPTIONS.handle_seconds)
    else:
        # In chunks, so that a corrupt range that the timeline does not play loses no words.
        for start in range(0, math.ceil(duration), _OPTIONS.chunk_seconds):
            end = min(Fraction(start + _OPTIONS.chunk_seconds), duration)
            section = _Section.from_source(first_run.clip, Interval(Fraction(start), end))
            audio.add_section(section, follows_cut=False)
        audio.uses += [(run.clip.track_path, run.time_map) for run in runs]
    return audio


def _get_handles(
    before: ClipRun | None, after: ClipRun | None, max_seconds: Fraction
) -> list[tuple[MediaClip, Interval[Fraction]]]:
    """Return the source ranges that were trimmed at the cut between `before` and `after`."""
    if before and after and get_recording(before.clip.source) == get_recording(after.clip.source):
        removed_range = Interval(before.source_range.end, after.source_range.start)
        if 0 < removed_range.duration <= 2 * max_seconds:
            return [(before.clip, removed_range)]
    handles = []
    if before:
        end = min(before.source_range.end + max_seconds, before.clip.media_duration or Fraction(0))
        handles.append((before.clip, Interval(before.source_range.end, end)))
    if after:
        start = max(after.source_range.start - max_seconds, Fraction(0))
        handles.append((after.clip, Interval(start, after.source_range.start)))
    return [(clip, span) for clip, span in handles if span.duration > _OPTIONS.min_handle_seconds]

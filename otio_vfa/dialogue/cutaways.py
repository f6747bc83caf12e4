"""Evidence that a speaking mouth is a bystander's, while the voice of another shot runs on."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf

import numpy as np

from otio_vfa.alignment.calibration import sigmoid
from otio_vfa.core.edit_list import MediaClip, TrackPath
from otio_vfa.core.interval import Interval, compute_extent, measure_overlap
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.dialogue.mouths import MouthBlock
from otio_vfa.dialogue.recordings import get_recording_intervals
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.dialogue.shots import Shot
from otio_vfa.dialogue.voice import compute_same_voice_log_odds
from otio_vfa.features.store import FeatureStore


@dataclass(frozen=True)
class CutawayOptions:
    """A neighbouring voice must be established, or it may be more of the same wrong audio.

    Attributes:
        search_seconds: The range around a run from which the neighbouring voice is taken.
        min_on_screen_log_odds: That the mouths of a shot follow its audio, to establish the voice.
        min_on_screen_seconds: Of speech in such a shot.
        min_off_screen_seconds: Of speech in shots where no mouth speaks, as a narrator's is.
        max_pause_seconds: Speech with a longer pause at a cut does not run on through it.
        running_log_odds: The prior of a cutaway, at a cut that speech runs through.
        pausing_log_odds: The same in a pause. Wrong audio begins at a cut, and a cutaway seldom does.
        max_cut_error_seconds: Between the ends of a recording and of the shot that it is cut to.
    """

    search_seconds: float = 10.0
    min_on_screen_log_odds: float = 5.0
    min_on_screen_seconds: float = 1.0
    min_off_screen_seconds: float = 3.0
    max_pause_seconds: float = 0.7
    running_log_odds: float = 1.0
    pausing_log_odds: float = -3.5
    max_cut_error_seconds: float = 0.1


_OPTIONS = CutawayOptions()


def is_edited_as_cutaway(features: FeatureStore, track_path: TrackPath, block: MouthBlock) -> bool:
    """Return whether the edit assigns the audio of `block` to other video than the visible clip.

    That is video from the audio's own file that overlaps the audio clip, or video that is covered.
    """
    visible_clip = block.shot.video_clip

    def find_video_clips(start: float, end: float) -> list[MediaClip]:
        tracks = features.video_tracks.values()
        return [clip for track in tracks for _, clip in track.find_overlapping(start, end)]

    is_covering = any(
        clip.track_path < visible_clip.track_path for clip in find_video_clips(*block.interval)
    )
    audio_entries = features.audio_tracks[track_path].find_overlapping(*block.audio_interval)
    return any(
        is_covering or path in (clip.source.path for clip in find_video_clips(*span.to_floats()))
        for span, audio_clip in audio_entries
        if (path := audio_clip.source.path) != visible_clip.source.path
    )


def is_cut_to_shot(features: FeatureStore, track_path: TrackPath, shot: Shot) -> bool:
    """Return whether a recording from another file starts and ends with `shot`, on `track_path`.

    The edit then pairs the two, so `shot` is no cutaway from that recording.
    """
    tolerance = _OPTIONS.max_cut_error_seconds
    track = features.audio_tracks[track_path]
    entries = track.find_overlapping(shot.start - 2 * tolerance, shot.end + 2 * tolerance)
    paths = {clip.source.path for _, clip in track.find_overlapping(shot.start, shot.end)}
    return shot.video_clip.source.path not in paths and any(
        max(abs(start - shot.start), abs(end - shot.end)) <= tolerance
        for start, end in get_recording_intervals(IntervalIndex(entries))
    )


def estimate_cutaway_probability(
    features: FeatureStore,
    track_path: TrackPath,
    run: Sequence[MouthBlock],
    blocks: Sequence[MouthBlock],
    segments: Sequence[SpeakerSegment],
) -> float:
    """Return the probability that the voice during `run` continues from, or into, another shot.

    `run` is part of `blocks`, and `segments` are those that it could be a cutaway from.
    """
    during = [block.audio_interval for block in run]
    start, end = extent = compute_extent(during)
    span = Interval.from_seconds(start - _OPTIONS.search_seconds, end + _OPTIONS.search_seconds)
    start_index, middle_index, end_index = (
        bisect(segments, time, key=lambda segment: (segment.start + segment.end) / 2)
        for time in (span.start, (start + end) / 2, span.end)
    )
    log_odds_by_shot: dict[Shot | None, float] = defaultdict(float)
    for block in blocks:
        log_odds_by_shot[block.shot] += block.log_odds
    log_odds_by_shot |= dict.fromkeys((block.shot for block in run), -inf)
    audio, log_odds = features.get_audio(track_path, span), []
    for outward in (segments[start_index:middle_index][::-1], segments[middle_index:end_index]):
        if voice := _find_established_voice(extent, outward, log_odds_by_shot):
            speech, pause_seconds = voice
            is_running = pause_seconds < _OPTIONS.max_pause_seconds
            prior = _OPTIONS.running_log_odds if is_running else _OPTIONS.pausing_log_odds
            log_odds.append(prior + compute_same_voice_log_odds(audio, during, speech))
    if not log_odds:
        return 0.0
    return float(sigmoid(np.logaddexp.reduce(log_odds) - np.log(len(log_odds))))


def _find_established_voice(
    extent: Interval[float],
    outward: Sequence[SpeakerSegment],
    log_odds_by_shot: Mapping[Shot | None, float],
) -> tuple[list[Interval[float]], float] | None:
    """Return the speech of the voice nearest to `extent`, and the pause at the cut that it ends at."""
    boundary, off_screen = extent, list[Interval[float]]()
    for shot, group in groupby(outward, lambda segment: segment.shot):
        shot_segments = list(group)
        speech = [segment.audio_interval for segment in shot_segments]
        seconds = sum(interval.duration for interval in speech)
        pause_seconds = max(speech[0].start - boundary.end, boundary.start - speech[0].end)
        boundary = compute_extent([boundary, *speech])
        is_inside = measure_overlap(extent, compute_extent(speech)) >= seconds / 2
        if is_inside or all(segment.is_mismatched for segment in shot_segments):
            continue
        if shot not in log_odds_by_shot:
            off_screen += speech
            if sum(part.duration for part in off_screen) >= _OPTIONS.min_off_screen_seconds:
                return off_screen, pause_seconds
        elif (
            log_odds_by_shot[shot] >= _OPTIONS.min_on_screen_log_odds
            and seconds >= _OPTIONS.min_on_screen_seconds
        ):
            return speech, pause_seconds
    return None

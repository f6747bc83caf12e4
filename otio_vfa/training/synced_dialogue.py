"""Selection of an analysed timeline's on-screen dialogue, as utterances with their offset removed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from statistics import fmean

from otio_vfa.core.edit_list import EditList, MediaClip, format_track_id
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import (
    IntervalIndex,
    build_audio_track_indexes,
    build_visible_video_index,
)
from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.core.rates import FEATURE_RATE, round_to_frame
from otio_vfa.core.results import ClipResult
from otio_vfa.core.sync_results import Offset, TrackSync
from otio_vfa.core.timings import TimedWord
from otio_vfa.training.corpus import Recording
from otio_vfa.training.recording_analysis import convert_to_label, get_video_range
from otio_vfa.training.sources import split_into_utterances

_MIN_TRUSTED_FRACTION = 0.5  # of an utterance's words


def collect_synced_utterances(
    edit_list: EditList, results: Mapping[int, ClipResult], tracks: Sequence[TrackSync]
) -> Iterator[Recording]:
    """Yield the original dialogue that follows visible lips at a confident offset.

    `results` and `tracks` are the analysis of `edit_list`. Each utterance's words and audio are
    shifted by the measured offset, so that a model cannot learn that offset as being in sync.
    """
    words, visible = _collect_words(edit_list, results), build_visible_video_index(edit_list)
    audio_tracks = {
        format_track_id(track_path): clips
        for track_path, clips in build_audio_track_indexes(edit_list).items()
    }
    for track in tracks:
        if track.is_original and track.track_id:
            yield from _iter_track_utterances(track, words, audio_tracks[track.track_id], visible)


def select_utterances(utterances: Iterable[Recording], max_duration: float) -> list[Recording]:
    """Return evenly spaced `utterances` of about `max_duration` seconds at most, without repeats.

    A range of video that two microphones cover, or that plays twice, could otherwise be in both
    the training set and the validation set.
    """
    distinct: list[Recording] = []
    for utterance in sorted(utterances, key=lambda item: (item.media, item.words[0].start)):
        is_same_media = distinct and distinct[-1].media == utterance.media
        if not (is_same_media and utterance.words[0].start < distinct[-1].words[-1].end):
            distinct.append(utterance)
    duration = sum(get_video_range(utterance).duration for utterance in distinct)
    count = int(len(distinct) * max_duration / max(duration, max_duration))
    return [distinct[index * len(distinct) // count] for index in range(count)]


def _collect_words(edit_list: EditList, results: Mapping[int, ClipResult]) -> list[TimedWord]:
    """Return the words that were timed from audio, in timeline time and in order."""
    words = (
        word.shift_times(float(clip.time_map.to_timeline_time(0)), float(1 / clip.time_map.speed))
        for clip in [*edit_list.video_clips, *edit_list.audio_clips]
        if clip.index in results and clip.time_map.speed > 0
        for word in results[clip.index].words
    )
    return sorted(words, key=lambda word: word.start)


def _iter_track_utterances(
    track: TrackSync,
    words: Sequence[TimedWord],
    audio_clips: IntervalIndex[MediaClip],
    video_clips: IntervalIndex[MediaClip],
) -> Iterator[Recording]:
    offsets = IntervalIndex(
        (Interval.from_seconds(offset.start, offset.end), offset)
        for offset in track.offsets
        if offset.is_confident
    )
    matched_lines = IntervalIndex(
        (Interval.from_seconds(line.start, line.end), line)
        for line in track.lines
        if line.view == "on screen" and line.score is not None
        if not any(finding.kind == "mismatch" for finding in line.findings)
    )

    def find_sources(word: TimedWord) -> tuple[Offset, MediaClip, MediaClip] | None:
        if not (offset := offsets.get_item_at(time := _get_midpoint(word))):
            return None
        audio_clip = audio_clips.get_item_at(time)
        video_clip = video_clips.get_item_at(time - offset.get_offset_at(time))
        return (offset, audio_clip, video_clip) if audio_clip and video_clip else None

    for sources, group in groupby(words, find_sources):
        labels = [
            convert_to_label(word)
            if matched_lines.get_item_at(_get_midpoint(word))
            else replace(word, confidence=0)
            for word in group
        ]
        if sources:
            yield from _build_utterances(labels, track.language, *sources)


def _build_utterances(
    words: Sequence[TimedWord],
    language: str | None,
    offset: Offset,
    audio_clip: MediaClip,
    video_clip: MediaClip,
) -> Iterator[Recording]:
    """Yield `words`, which are in timeline time, as utterances of the media of `video_clip`."""
    video, audio = video_clip.source, audio_clip.source
    assert isinstance(video, VideoRange) and isinstance(audio, AudioRange)
    if video.image_sequence or not video_clip.time_map.speed == audio_clip.time_map.speed == 1:
        return
    source_shift = video_clip.time_map.to_source_time(0)
    source_words = tuple(
        word.shift_times(source_shift - offset.get_offset_at(word.start)) for word in words
    )
    recording = Recording(
        video.path,
        video.path.stem,
        language=language,
        words=source_words,
        source_range=(video.start, video.duration),
    )
    for utterance in split_into_utterances(recording):
        if fmean(word.confidence for word in utterance.words) >= _MIN_TRUSTED_FRACTION:
            offset_seconds = offset.get_offset_at(utterance.words[0].start - source_shift)
            shift = Fraction(round_to_frame(offset_seconds, FEATURE_RATE), FEATURE_RATE)
            audio_start = audio_clip.time_map.to_source_time(shift - source_shift)
            yield replace(utterance, audio_source=replace(audio, start=audio_start))


def _get_midpoint(word: TimedWord) -> float:
    return (word.start + word.end) / 2

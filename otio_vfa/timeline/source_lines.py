"""The timed words of timelines, by the media file in which they are spoken and in its time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from otio_vfa.core.edit_list import TimeMap, format_track_id
from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.results import TimedLine
from otio_vfa.core.timings import TimedWord
from otio_vfa.timeline.flatten import FlatTimeline, TimelineClip
from otio_vfa.timeline.linker import get_media_url
from otio_vfa.timeline.metadata import read_media_time_map, read_timeline_results
from otio_vfa.timeline.results import ClipWithResult
from otio_vfa.timeline.urls import parse_media_url


@dataclass
class SourceLines:
    """Lines in source time, by the path that the timeline gives for their file."""

    lines_by_path: dict[str, list[TimedLine]] = field(default_factory=dict)
    omitted_word_count: int = 0  # of stale results, or whose audio clip is unknown


def collect_source_lines(flat_timelines: Iterable[FlatTimeline]) -> SourceLines:
    """Return the words that `flat_timelines` play, once for each file however often it is used.

    A word is stored on the video clip above it, which may be a cutaway, so it is traced to its
    audio clip. A dub's words are included only for a file that has none of the original's.
    """
    collected = SourceLines()
    # By whether it is a dub's, by path, and by a key that all the parts of one line share.
    words: dict[bool, dict[str, dict[tuple, list[TimedWord]]]] = {
        is_dub: defaultdict(lambda: defaultdict(list)) for is_dub in (True, False)
    }
    for timeline_index, flat in enumerate(flat_timelines):
        tracks = _index_audio_tracks(flat)
        for clip in read_timeline_results(flat).clips:
            owner = flat.clips[clip.index]
            for line, is_dub in _iter_lines(clip):
                key = line.language, line.speaker, line.line_id, timeline_index
                for word in line.words:
                    source = _find_source(word, line, owner, tracks)
                    if source is None or clip.result.stale:
                        collected.omitted_word_count += 1
                        continue
                    path, time_map = source
                    shift, scale = float(time_map.to_source_time(0)), float(time_map.speed)
                    words[is_dub][path][key].append(word.shift_times(shift, scale))
    for path, words_by_line in sorted((words[True] | words[False]).items()):
        collected.lines_by_path[path] = _build_lines(words_by_line)
    return collected


type _Source = tuple[str, TimeMap]  # a file's path, and the map from timeline time to its time


def _read_source(clip: TimelineClip) -> _Source:
    reference = clip.clip.media_reference
    path = parse_media_url(get_media_url(reference)) if reference else ""
    return path or clip.clip.name, read_media_time_map(clip)


def _index_audio_tracks(flat: FlatTimeline) -> dict[str, IntervalIndex[_Source]]:
    clips_by_track = defaultdict(list)
    for clip in flat.clips:
        if not clip.is_video and not clip.skip_reason:
            clips_by_track[format_track_id(clip.track_path)].append(clip)
    return {
        track_id: IntervalIndex((clip.time_map.span, _read_source(clip)) for clip in clips)
        for track_id, clips in clips_by_track.items()
    }


def _iter_lines(clip: ClipWithResult) -> Iterator[tuple[TimedLine, bool]]:
    """Yield each line that `clip` stores, and whether it is a dub's."""
    yield from ((line, False) for line in clip.result.lines)
    for track in clip.result.sync:
        for line in track.lines:
            if line.words:
                dub_line = TimedLine(line.words, track.language or "", line.speaker)
                yield replace(dub_line, line_id=line.line_id, track_id=track.track_id), True


def _find_source(
    word: TimedWord, line: TimedLine, owner: TimelineClip, tracks: dict[str, IntervalIndex[_Source]]
) -> _Source | None:
    """Return the file in which `word` is spoken. `owner` is the clip that stores it."""
    time = (word.start + word.end) / 2
    if line.track_id in tracks:
        return tracks[line.track_id].get_item_at(time)
    owner_source = _read_source(owner)
    if word.evidence == "lips" or not owner.is_video:
        return owner_source
    # Earlier releases stored no track, and a master's programmes are not tracks of its timeline.
    sources = [source for track in tracks.values() if (source := track.get_item_at(time))]
    candidates = [source for source in sources if source[0] == owner_source[0]] or sources
    if len({path for path, _ in candidates}) > 1:
        return None
    return next(iter(candidates), owner_source)


def _build_lines(words_by_line: dict[tuple, list[TimedWord]]) -> list[TimedLine]:
    """Return the lines in time order, without the words that another use of their range repeats."""
    lines: list[TimedLine] = []
    words_by_text: dict[str, list[TimedWord]] = defaultdict(list)
    for (language, speaker, *_), words in sorted(
        words_by_line.items(), key=lambda item: -len(item[1])
    ):
        runs: list[list[TimedWord]] = []
        for word in sorted(words, key=lambda word: word.start):
            midpoint = (word.start + word.end) / 2
            if any(other.start <= midpoint <= other.end for other in words_by_text[word.text]):
                continue
            words_by_text[word.text].append(word)
            # An editor may have assembled the line from distant parts of the file.
            if not runs or word.start - runs[-1][-1].end > CUE_OPTIONS.max_pause_seconds:
                runs.append([])
            runs[-1].append(word)
        lines += (TimedLine(tuple(run), language, speaker) for run in runs)
    return sorted(lines, key=lambda line: line.start)

"""Copying a recording's words to each of its uses, such as under a second camera."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from otio_vfa.core.edit_list import TimeMap, TrackPath
from otio_vfa.core.interval import Interval, measure_set_overlap, merge_intervals
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.media_ranges import MediaRange, get_recording
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.audio_alignment import AudioAlignment, map_to_timeline
from otio_vfa.words.clip_runs import ClipRun
from otio_vfa.words.unscripted import UnscriptedSpeech


@dataclass(frozen=True, eq=False)
class RecordedSpeech:
    """Untranscribed speech in one continuous range of a recording."""

    run: ClipRun  # the first use, extended to cover the source ranges of all of them
    phrases: list[Interval[float]]  # in the timeline time of `run`
    uses: Sequence[UnscriptedSpeech]

    @property
    def language(self) -> str | None:
        return self.run.clip.language or self.uses[0].language


def merge_repeats(unscripted: Sequence[UnscriptedSpeech]) -> list[RecordedSpeech]:
    """Merge the items of `unscripted` whose source ranges overlap, to transcribe each once."""
    groups: list[list[UnscriptedSpeech]] = []
    open_groups: dict[object, tuple[list[UnscriptedSpeech], Interval[Fraction]]] = {}
    for use in sorted(unscripted, key=lambda use: use.run.source_range.start):
        run = use.run
        key = get_recording(run.clip.source), run.time_map.speed, run.clip.language or use.language
        if key in open_groups and open_groups[key][1].overlaps(run.source_range):
            group, span = open_groups[key]
        else:
            group, span = [], run.source_range
            groups.append(group)
        group.append(use)
        open_groups[key] = group, Interval(span.start, max(span.end, run.source_range.end))
    return [_merge_uses(group) for group in groups]


def _merge_uses(uses: list[UnscriptedSpeech]) -> RecordedSpeech:
    first_run = uses[0].run
    end = first_run.time_map.to_timeline_time(max(use.run.source_range.end for use in uses))
    phrases = []
    for use in uses:
        shift = float(
            first_run.time_map.to_timeline_time(use.run.source_range.start) - use.run.span.start
        )
        phrases += [Interval(start + shift, stop + shift) for start, stop in use.phrases]
    run = replace(
        first_run, time_map=replace(first_run.time_map, span=Interval(first_run.span.start, end))
    )
    return RecordedSpeech(run, merge_intervals(phrases, 0), uses)


def copy_lines(lines: list[AlignedSpan], source: ClipRun, target: ClipRun) -> list[AlignedSpan]:
    """Return the words of `lines`, which are timed on `source`, that `target` also plays."""
    speed = target.time_map.speed / source.time_map.speed
    time_map = TimeMap(
        target.span, source.time_map.to_timeline_time(target.source_range.start), speed
    )
    return list(map_to_timeline(lines, target.clip.track_path, time_map))


def copy_to_repeats(
    alignments: Sequence[AudioAlignment], runs: Mapping[TrackPath, IntervalIndex[ClipRun]]
) -> list[AudioAlignment]:
    """Extend each alignment to the other uses of its audio that have no transcript."""
    targets = _find_runs_without_text(alignments, runs)
    copied_phrases: dict[ClipRun, list[Interval[float]]] = defaultdict(list)
    extended_alignments = []
    for alignment in alignments:
        lines, searched_ranges = list(alignment.lines), list(alignment.searched_ranges)
        indices_by_track = defaultdict(
            set,
            {
                track_path: set(indices)
                for track_path, indices in alignment.word_indices_by_track.items()
            },
        )
        for source, target in _iter_repeats(alignment, runs, targets):
            repeat = target.trim_to_source(source.source_range)
            source_lines = [
                line for line in alignment.lines if line.track_path == source.clip.track_path
            ]
            copies = copy_lines(source_lines, source, repeat)
            copies = [
                line
                for line in copies
                if not measure_set_overlap(line.phrases, copied_phrases[target])
            ]
            if copies:
                lines += copies
                searched_ranges.append((repeat.clip.track_path, repeat.span))
                indices_by_track[repeat.clip.track_path].update(
                    index for line in copies for index in line.word_indices
                )
                copied_phrases[target] += (phrase for line in copies for phrase in line.phrases)
        lines.sort(key=lambda line: line.start)
        extended_alignments.append(
            AudioAlignment(alignment.transcript, lines, dict(indices_by_track), searched_ranges)
        )
    return extended_alignments


def _find_runs_without_text(
    alignments: Sequence[AudioAlignment], runs: Mapping[TrackPath, IntervalIndex[ClipRun]]
) -> dict[MediaRange, list[ClipRun]]:
    runs_by_recording = defaultdict(list)
    for track_path, track in runs.items():
        searched_ranges = [
            span
            for alignment in alignments
            for searched_path, span in alignment.searched_ranges
            if searched_path == track_path
        ]
        track_range = Interval(track.entries[0][0].start, track.entries[-1][0].end)
        for gap in track_range.subtract(searched_ranges):
            for span, run in track.clip_entries(gap):
                runs_by_recording[get_recording(run.clip.source)].append(run.trim(span))
    return runs_by_recording


def _iter_repeats(
    alignment: AudioAlignment,
    runs: Mapping[TrackPath, IntervalIndex[ClipRun]],
    targets: Mapping[MediaRange, list[ClipRun]],
) -> Iterator[tuple[ClipRun, ClipRun]]:
    for track_path, searched_span in alignment.searched_ranges:
        for span, run in runs[track_path].clip_entries(searched_span):
            source = run.trim(span)
            repeats = targets.get(get_recording(run.clip.source), ())
            yield from (
                (source, target)
                for target in repeats
                if target.source_range.overlaps(source.source_range)
            )

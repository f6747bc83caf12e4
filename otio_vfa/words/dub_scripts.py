"""A dub's sentences as recorded, compared with the sentences of its script."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise, product

from otio_vfa.core.dub_text import DubSentence, DubText, UnalignedText
from otio_vfa.core.edit_list import MediaClip, TrackPath
from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval import Interval, measure_overlap, measure_set_overlap
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.dialogue.tracks import TrackInfo, Tracks, is_same_language
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.audio_alignment import AudioAlignment
from otio_vfa.words.transcript_sources import TranscriptSource


@dataclass(frozen=True)
class DubScriptOptions:
    """Parameters of the comparison with a script.

    Attributes:
        min_aligned_fraction: A text is a dub's script if the dub speaks this fraction of its words,
            or if its words are this fraction of the dub's speech.
        min_timecode_match_fraction: A script's timecodes are used if this fraction of its aligned sentences
            is spoken at them.
        timecode_tolerance_seconds: By which a sentence's midpoint may lie outside its cue.
        min_played_fraction: Of a cue's time, that a retake's file must cover to be expected to say it.
    """

    min_aligned_fraction: float = 1 / 3
    min_timecode_match_fraction: float = 0.6
    timecode_tolerance_seconds: float = 0.5
    min_played_fraction: float = 0.8


_OPTIONS = DubScriptOptions()


@dataclass(frozen=True, eq=False)
class _Occurrence:
    """One time that a sentence of a text is spoken, in whole or in part."""

    spans: list[AlignedSpan]

    @property
    def transcript(self) -> TranscriptSource:
        return self.spans[0].transcript

    @property
    def line_index(self) -> int:
        return self.transcript.get_line_index(self.spans[0].start_index)

    @property
    def interval(self) -> Interval[float]:
        return Interval(self.spans[0].start, self.spans[-1].end)

    @property
    def words(self) -> tuple[TimedWord, ...]:
        return tuple(word for span in self.spans for word in span.timed_line.words)


def build_dub_text(
    dub: TrackInfo,
    spans: Sequence[AlignedSpan],
    alignments: Iterable[AudioAlignment],
    tracks: Tracks,
) -> DubText:
    """Return the sentences of `dub`, which speaks `spans`. `alignments` are of the user's texts."""
    occurrences = _group_occurrences(spans)
    scripts = [
        script
        for alignment in alignments
        if (script := _Script(alignment, dub, occurrences)).is_dub_script(tracks)
    ]
    script_texts = {script.transcript for script in scripts}
    sentences = [sentence for script in scripts for sentence in script.list_sentences()]
    sentences += (
        DubSentence(occurrence.words)
        for occurrence in occurrences
        if occurrence.transcript not in script_texts
    )
    return DubText(
        sorted(sentences, key=lambda sentence: sentence.interval.start), dub.voice_activity
    )


def _group_occurrences(spans: Iterable[AlignedSpan]) -> list[_Occurrence]:
    """Join the parts of each sentence, which cuts and unaligned words divide."""
    occurrences: list[_Occurrence] = []
    latest: dict[tuple[TranscriptSource, int], _Occurrence] = {}
    for span in sorted(spans, key=lambda span: span.start):
        key = span.transcript, span.transcript.get_line_index(span.start_index)
        previous = latest[key].spans[-1] if key in latest else None
        if (
            previous
            and previous.word_indices.stop <= span.start_index
            and span.start - previous.end < CUE_OPTIONS.max_pause_seconds
        ):
            latest[key].spans.append(span)
        else:
            latest[key] = _Occurrence([span])
            occurrences.append(latest[key])
    return occurrences


class _Script:
    """One text, and the `occurrences` of any text on one dub."""

    def __init__(
        self, alignment: AudioAlignment, dub: TrackInfo, occurrences: Iterable[_Occurrence]
    ) -> None:
        self._alignment, self._dub, self.transcript = alignment, dub, alignment.transcript
        self._occurrences = [item for item in occurrences if item.transcript is self.transcript]
        self._clips = self._list_clips(dub.track_path)
        self._is_take = all(clip.is_excerpt for clip in self._clips)

    def is_dub_script(self, tracks: Tracks) -> bool:
        """A few words of any text match any speech, and the original's text matches a copy of it."""
        transcript, indices_by_track = self.transcript, self._alignment.word_indices_by_track
        if not self._clips:
            return False
        word_counts: Counter[bool] = Counter()
        for track_path, indices in indices_by_track.items():
            word_counts[tracks[track_path].is_dub] += len(indices)
        if word_counts[False] >= word_counts[True]:
            return False
        if self._is_take:
            return bool(
                self._occurrences or is_same_language(self._dub.language, transcript.language)
            )
        aligned_count = len(indices_by_track.get(self._dub.track_path, ()))
        aligned_seconds = sum(occurrence.interval.duration for occurrence in self._occurrences)
        return bool(self._occurrences) and (
            aligned_count >= _OPTIONS.min_aligned_fraction * len(transcript.index.words)
            or aligned_seconds >= _OPTIONS.min_aligned_fraction * self._dub.speech_seconds
        )

    def list_sentences(self) -> list[DubSentence]:
        """Return the sentences that are aligned, those that are not, and those in the wrong position."""
        misplaced = self._find_misplaced()
        aligned: dict[int, list[_Occurrence]] = defaultdict(list)
        for occurrence in self._occurrences:
            if occurrence not in misplaced:
                aligned[occurrence.line_index].append(occurrence)
        unaligned = list(self._iter_unaligned_sentences(dict(aligned), misplaced))
        windows = {sentence.interval for sentence in unaligned}
        # A repeat that plays in the position of an unaligned sentence is a copy that replaced it.
        misplaced |= {
            occurrence
            for repeats in aligned.values()
            if len(repeats) > 1
            for occurrence in repeats
            if any(start < sum(occurrence.interval) / 2 < end for start, end in windows)
        }
        return unaligned + [
            DubSentence(tuple(replace(word, speaker=None) for word in occurrence.words))
            if occurrence in misplaced
            else self._build_sentence(
                occurrence.line_index, occurrence.words, self._find_gaps(occurrence)
            )
            for occurrence in self._occurrences
        ]

    def _build_sentence(
        self, line_index: int, words: tuple[TimedWord, ...], unaligned: Iterable[UnalignedText]
    ) -> DubSentence:
        line = self.transcript.lines[line_index]
        return DubSentence(words, line.text, tuple(unaligned), line.cue.number, line.cue.speaker)

    @cached_property
    def _media_indices(self) -> set[int]:
        """The words that the dub's media has, including those that the edit does not play."""
        return self._alignment.word_indices_by_track.get(self._dub.track_path, set())

    def _get_word_indices(self, line_index: int) -> range:
        start = self.transcript.index.line_starts[line_index]
        return range(start, start + len(self.transcript.lines[line_index].words))

    def _find_gaps(self, occurrence: _Occurrence) -> Iterator[UnalignedText]:
        indices, spans = self._get_word_indices(occurrence.line_index), occurrence.spans
        for is_aligned, group in groupby(indices, self._media_indices.__contains__):
            if not is_aligned:
                run = list(group)
                starts = [span.start for span in spans if span.start_index > run[0]]
                ends = [span.end for span in spans if span.start_index < run[0]]
                window = Interval(max(ends, default=-math.inf), min(starts, default=math.inf))
                text = join_words(self.transcript.index.words[index] for index in run)
                yield UnalignedText(text, len(run), window)

    def _iter_unaligned_sentences(
        self, aligned: Mapping[int, list[_Occurrence]], misplaced: set[_Occurrence]
    ) -> Iterator[DubSentence]:
        lines = self.transcript.lines
        misplaced_indices = {occurrence.line_index for occurrence in misplaced}
        # Of a sentence that is spoken twice in succession, the copy next to a gap lies inside that gap.
        repeats = {
            first: second
            for first, second in pairwise(
                item for item in self._occurrences if item not in misplaced
            )
            if first.line_index == second.line_index
        }
        for is_aligned, group in groupby(range(len(lines)), aligned.__contains__):
            if is_aligned:
                continue
            run = list(group)
            gap = _find_gap(
                [item for item in aligned.get(run[0] - 1, ()) if item not in repeats.values()],
                [item for item in aligned.get(run[-1] + 1, ()) if item not in repeats],
            )
            for index in run:
                is_in_media = not self._media_indices.isdisjoint(self._get_word_indices(index))
                is_trimmed = is_in_media and index not in misplaced_indices
                if not is_trimmed and (window := self._find_window(index, gap)):
                    unaligned = UnalignedText(lines[index].text, len(lines[index].words), window)
                    yield self._build_sentence(index, (), [unaligned])

    def _find_window(self, line_index: int, gap: Interval[float]) -> Interval[float] | None:
        """Return where an unaligned sentence belongs, or None if it is outside a retake's file."""
        cue_time = next(iter(self._get_cue_times(line_index, self._clips)), None)
        if not (cue_time and self._has_valid_timecodes):
            return None if self._is_take and math.isinf(gap.duration) else gap
        played = measure_set_overlap([cue_time], (clip.span.to_floats() for clip in self._clips))
        if self._is_take and played < _OPTIONS.min_played_fraction * cue_time.duration:
            return None
        return cue_time & gap if measure_overlap(cue_time, gap) else cue_time

    def _find_misplaced(self) -> set[_Occurrence]:
        """Return the occurrences that are away from their timecodes, and out of script order.

        Without timecodes none is, because a script may list its lines by character.
        """
        if not self._has_valid_timecodes:
            return set()
        lines, misplaced = self.transcript.lines, set()
        runs: list[list[_Occurrence]] = []  # each is one reading of a cue
        for occurrence in self._occurrences:
            previous_index, line_index = (
                runs[-1][-1].line_index if runs else None,
                occurrence.line_index,
            )
            if (
                previous_index is None
                or previous_index >= line_index
                or lines[previous_index].cue is not lines[line_index].cue
            ):
                runs.append([])
            runs[-1].append(occurrence)
        for index, run in enumerate(runs):
            indices = [other[0].line_index for other in runs[max(index - 1, 0) : index + 2]]
            # An offset moves sentences from their timecodes too, but keeps their order.
            if indices != sorted(set(indices)) or (self._is_take and len(runs) == 1):
                misplaced |= {item for item in run if self._is_at_timecode(item.spans[0]) is False}
        return misplaced

    @cached_property
    def _has_valid_timecodes(self) -> bool:
        """Timecodes may be those of another cut, or count from another start."""
        match_count = sum(bool(self._is_at_timecode(span)) for span in self._alignment.lines)
        return match_count > _OPTIONS.min_timecode_match_fraction * len(self._alignment.lines)

    def _is_at_timecode(self, span: AlignedSpan) -> bool | None:
        """Return whether `span` is spoken at its cue's timecodes, or None if it has none."""
        line_index = self.transcript.get_line_index(span.start_index)
        if not (cue_times := self._get_cue_times(line_index, self._list_clips(span.track_path))):
            return None
        midpoint, tolerance = sum(span.interval) / 2, _OPTIONS.timecode_tolerance_seconds
        return any(start - tolerance <= midpoint <= end + tolerance for start, end in cue_times)

    def _get_cue_times(self, line_index: int, clips: Iterable[MediaClip]) -> list[Interval[float]]:
        """Return the timeline intervals at which `clips` play the timecodes of a sentence's cue."""
        if not (interval := self._cue_intervals.get(id(self.transcript.lines[line_index].cue))):
            return []
        if self.transcript.scope == "timeline":
            return [interval]
        intervals = (
            (clip, Interval(*(float(clip.time_map.to_timeline_time(time)) for time in interval)))
            for clip in clips
        )
        return [times for clip, times in intervals if times.overlaps(clip.span.to_floats())]

    @cached_property
    def _cue_intervals(self) -> dict[int, Interval[float]]:
        """By the `id` of each cue with timecodes. One with no end lasts until the next begins."""
        cues = {id(line.cue): line.cue for line in self.transcript.lines}
        starts = sorted({cue.start for cue in cues.values() if cue.start is not None})
        ends = dict(zip(starts, [*starts[1:], None], strict=False))
        return {
            key: Interval(
                cue.start,
                cue.end or ends[cue.start] or cue.start + CUE_OPTIONS.max_wordless_seconds,
            )
            for key, cue in cues.items()
            if cue.start is not None
        }

    def _list_clips(self, track_path: TrackPath | None) -> list[MediaClip]:
        return [clip for clip in self.transcript.audio_clips if clip.track_path == track_path]


def _find_gap(before: Sequence[_Occurrence], after: Sequence[_Occurrence]) -> Interval[float]:
    """Return the shortest interval from one of `before` to one of `after`. Either may be empty."""
    ends = [occurrence.interval.end for occurrence in before] or [-math.inf]
    starts = [occurrence.interval.start for occurrence in after] or [math.inf]
    gaps = (Interval(end, start) for end, start in product(ends, starts) if end <= start)
    # An edit may have put the following sentence first.
    return min(
        gaps,
        key=lambda gap: (gap.duration, -gap.start, gap.end),
        default=Interval(ends[0], ends[0]),
    )

"""A scored dub's lines, with the words and the script of their cues."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import mode

from otio_vfa.core.dub_text import DubSentence, DubText
from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval import Interval, compute_extent, measure_gap
from otio_vfa.core.results import TimedLine
from otio_vfa.core.sync_results import POOR_SCORE, Finding, SyncLine, TrackSync
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.sync.line_notes import build_shift_note
from otio_vfa.sync.script_faults import compare_with_script
from otio_vfa.sync.sentence_pairing import OriginalCue, pair_sentences
from otio_vfa.sync.tolerance import Tolerance
from otio_vfa.sync.track_results import MISSING_LINE


def add_dub_text(
    track: TrackSync,
    text: DubText,
    original_lines: Iterable[TimedLine],
    tolerance: Tolerance,
    frame_rate: Fraction,
) -> TrackSync:
    """Return the dub `track`, whose lines have cue IDs, with `text` paired with those cues.

    Timing scores are kept. A cue that says something other than its script fails the track.
    """
    if not (track.lines and text.sentences):
        return track
    cues = _build_cues(track, original_lines, tolerance)
    editor = _LineEditor(track.lines)
    sentences_by_cue = defaultdict(list)
    for sentence, cue in pair_sentences(text.sentences, cues):
        if cue_id := cue.cue_id if cue else editor.find_nearest_cue(sentence.interval):
            sentences_by_cue[cue_id].append(sentence)
    editor.set_sentences(sentences_by_cue)
    faults = []
    for cue in cues:
        sentences = sentences_by_cue.get(cue.cue_id, [])
        if any(sentence.unaligned for sentence in sentences):
            speech = _find_other_speech(editor.get_extent(cue.cue_id), text)
            fault, omitted = compare_with_script(sentences, speech)
            editor.add_omitted_texts(cue, [omitted_text.text for omitted_text in omitted])
            faults += [editor.add_fault(cue, fault)] if fault else []
        elif words := [word for sentence in sentences for word in sentence.words]:
            extent = Interval(words[0].start, words[-1].end)
            editor.add_timing_note(cue, build_shift_note(cue.interval, extent, frame_rate))
    track = replace(track, lines=tuple(sorted(editor.lines, key=lambda line: line.start)))
    if not faults:
        return track
    all_faults = sorted([*track.faults, *faults], key=lambda fault: fault.start)
    return replace(track, verdict="fail", faults=tuple(all_faults))


def _build_cues(
    track: TrackSync, original_lines: Iterable[TimedLine], tolerance: Tolerance
) -> list[OriginalCue]:
    """Return the original's cues for which `track` has a line, delayed by a noticeable offset."""
    references, parts = defaultdict(list), defaultdict(list)
    for line in track.lines:
        for cue_id in line.cue_ids if line.edges_late_ms else ():
            references[cue_id].append(line.reference_interval)
    for part in original_lines:
        parts[part.cue_id].append(part)
    offsets = [
        offset
        for offset in track.offsets
        if offset.is_likely and tolerance.has_noticeable_part(offset)
    ]
    cues = []
    for cue_id, intervals in references.items():
        start, end = compute_extent([(part.start, part.end) for part in parts[cue_id]] or intervals)
        midpoint = (start + end) / 2
        delays = ((offset, offset.get_offset_at_video_time(midpoint)) for offset in offsets)
        delay = next(
            (delay for offset, delay in delays if offset.start <= midpoint + delay < offset.end),
            0.0,
        )
        number = parts[cue_id][0].cue if parts[cue_id] else None
        cues.append(OriginalCue(cue_id, Interval(start + delay, end + delay), number))
    return sorted(cues, key=lambda cue: cue.interval)


def _find_other_speech(extent: Interval[float], text: DubText) -> list[Interval[float]]:
    """Return the speech of the dub within `extent` that has no word of the script."""
    scripted = [
        Interval(word.start, word.end)
        for sentence in text.sentences
        if sentence.script and sentence.words and sentence.interval.overlaps(extent)
        for word in sentence.words
    ]
    speech = (interval & extent for interval in text.voice_activity if interval.overlaps(extent))
    return [part for interval in speech for part in interval.subtract(scripted)]


class _LineEditor:
    """Edits a copy of one track's `lines`, cue by cue."""

    def __init__(self, lines: Iterable[SyncLine]) -> None:
        self.lines = list(lines)
        self._indices_by_cue: dict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self.lines):
            for cue_id in line.cue_ids if line.duration else ():
                self._indices_by_cue[cue_id].append(index)

    def get_extent(self, cue_id: str) -> Interval[float]:
        return compute_extent(map(self._get_interval, self._indices_by_cue[cue_id]))

    def find_nearest_cue(self, interval: Interval[float]) -> str | None:
        gaps = {
            cue_id: measure_gap(interval, self.get_extent(cue_id))
            for cue_id in self._indices_by_cue
        }
        cue_id = min(gaps, key=gaps.__getitem__, default=None)
        return cue_id if cue_id and gaps[cue_id] < CUE_OPTIONS.max_word_distance_seconds else None

    def set_sentences(self, sentences_by_cue: dict[str, list[DubSentence]]) -> None:
        """Put each word on the nearest line of its cue, and the cue's script on all of its lines."""
        self._assign_unpaired_lines(sentences_by_cue)
        words: dict[tuple[int, str], list[TimedWord]] = defaultdict(list)
        scripts: dict[str, str] = defaultdict(str)
        for cue_id, sentences in sentences_by_cue.items():
            scripts[cue_id] = " ".join(sentence.script for sentence in sentences if sentence.script)
            for word in (word for sentence in sentences for word in sentence.words):
                words[self._find_nearest_line(cue_id, (word.start, word.end)), cue_id].append(word)
        for index, line in enumerate(self.lines):
            if line.duration:
                groups = [words[index, cue_id] for cue_id in line.cue_ids]
                line_words = tuple(word for group in groups for word in group)
                speakers = [word.speaker for word in line_words] + [
                    sentence.speaker for sentence in sentences_by_cue.get(line.cue_ids[0], ())
                ]
                line_scripts = tuple(scripts[cue_id] for cue_id in line.cue_ids)
                self.lines[index] = replace(
                    line,
                    text=join_words(line_words),
                    words=line_words,
                    speaker=mode([*filter(None, speakers)] or [None]),
                    cue_word_counts=tuple(map(len, groups)) if len(groups) > 1 else (),
                    cue_scripts=line_scripts if any(line_scripts) else (),
                )

    def add_omitted_texts(self, cue: OriginalCue, texts: Sequence[str]) -> None:
        first_line = self.lines[self._indices_by_cue[cue.cue_id][0]]
        time = min(
            max(cue.interval.start, first_line.start), (first_line.start + first_line.end) / 2
        )
        self.lines += (
            SyncLine(
                text,
                time,
                time,
                None,
                MISSING_LINE,
                line_id=f"{first_line.line_id}.{cue.cue_id}.{number}",
                cue_ids=(cue.cue_id,),
            )
            for number, text in enumerate(texts, 1)
        )

    def add_fault(self, cue: OriginalCue, fault: Finding) -> Finding:
        """Copy `fault` to the line of `cue` that has most of it, and return it."""
        index = self._find_nearest_line(cue.cue_id, (fault.start, fault.end))
        line = self.lines[index]
        # Findings go to the cues that they overlap. Another cue of the line keeps the line's score.
        if len(line.cue_ids) > 1:
            start, end = cue.interval & Interval(fault.start, fault.end)
            fault = replace(fault, start=start, end=end) if end > start else fault
        elif line.score:
            line = replace(line, score=min(line.score, POOR_SCORE - 1), rank=None)
        self.lines[index] = replace(line, findings=(fault, *line.findings))
        return fault

    def add_timing_note(self, cue: OriginalCue, note: Finding | None) -> None:
        """Add `note` if `cue` is on screen, unless its phrases already have a note on their start."""
        indices = self._indices_by_cue[cue.cue_id]
        scored = [index for index in indices if self.lines[index].score]
        findings = (finding for index in indices for finding in self.lines[index].findings)
        if note and scored and not any(finding.needs_retake for finding in findings):
            line = self.lines[scored[0]]
            self.lines[scored[0]] = replace(line, findings=(note, *line.findings))

    def _assign_unpaired_lines(self, sentences_by_cue: dict[str, list[DubSentence]]) -> None:
        """A phrase that is paired with nothing joins the cue whose sentence it is part of."""
        for index, line in enumerate(self.lines):
            if line.edges_late_ms or not line.duration or line.cue_ids[0] in sentences_by_cue:
                continue
            for cue_id, sentences in sentences_by_cue.items():
                if any(
                    sentence.words and sentence.interval.overlaps(self._get_interval(index))
                    for sentence in sentences
                ):
                    self.lines[index] = replace(line, cue_ids=(cue_id,))
                    self._indices_by_cue[cue_id].append(index)
                    break

    def _find_nearest_line(self, cue_id: str, interval: tuple[float, float]) -> int:
        return min(
            self._indices_by_cue[cue_id],
            key=lambda index: measure_gap(interval, self._get_interval(index)),
        )

    def _get_interval(self, index: int) -> Interval[float]:
        return Interval(self.lines[index].start, self.lines[index].end)

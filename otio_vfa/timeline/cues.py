"""A timeline's cues, each with what every track has for it. Every export numbers cues by this."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from otio_vfa.core.decisions import ROUND_AUTHOR, Decision, RoundStatus
from otio_vfa.core.identity import CUE_OPTIONS
from otio_vfa.core.interval import Interval, compute_extent, measure_gap, measure_overlap
from otio_vfa.core.sync_results import (
    GOOD_SCORE,
    Finding,
    SyncLine,
    TrackSync,
    compute_mean_score,
)
from otio_vfa.core.timecode import Timebase
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sync_markers import SINGLE_FRAME_KINDS, describe_line


@dataclass
class TrackEntry:
    """One track's part in a cue.

    Attributes:
        lines: Its scored lines, one per phrase and shot, with this cue's findings, decision and status.
            A line may also belong to a neighbouring cue.
        words: The track's words in this cue, where their times are known.
    """

    lines: list[SyncLine] = field(default_factory=list)
    words: list[TimedWord] | None = None

    @property
    def interval(self) -> Interval[float]:
        return compute_extent((line.start, line.end) for line in self.lines)

    @property
    def speech_interval(self) -> Interval[float]:
        """The extent of its words, which excludes a neighbouring cue's part of a line."""
        if self.words:
            return compute_extent((word.start, word.end) for word in self.words)
        return self.interval

    @property
    def text(self) -> str:
        """What was recorded. Where no `script` is stored, it includes the text that is not heard."""
        if self.words is not None and any(len(line.cue_ids) > 1 for line in self.lines):
            return join_words(self.words)
        lines = (line for line in self.lines if line.duration or not self.script)
        return " ".join(line.text for line in lines if line.text)

    @property
    def script(self) -> str:
        """The sentences that a dub's script has for this cue, or "" if it has no script."""
        return " ".join(
            dict.fromkeys(text for line in self.lines for text in line.cue_scripts if text)
        )

    @property
    def score(self) -> int | None:
        return compute_mean_score(self.lines)

    @property
    def min_score(self) -> int | None:
        return min((line.score for line in self.lines if line.score is not None), default=None)

    @property
    def decision(self) -> Decision | None:
        return next((line.decision for line in self.lines if line.decision), None)

    @property
    def round_status(self) -> RoundStatus | None:
        """How it compares with the previous round of review. None if there is nothing to report."""
        statuses = (status for line in self.lines for status in line.round_statuses)
        return next((status for status in statuses if status and status != "replaced"), None)

    @property
    def is_replaced(self) -> bool:
        """True if a retake on another track stands for it."""
        return any("replaced" in line.round_statuses for line in self.lines)

    @property
    def is_missing(self) -> bool:
        return all(line.is_missing for line in self.lines)

    @property
    def is_fault(self) -> bool:
        """True if the track has a fault in this cue, and no speech."""
        return all(line.is_fault for line in self.lines)

    @property
    def has_signature(self) -> bool:
        return any(line.signature for line in self.lines)

    @property
    def has_fault(self) -> bool:
        """True if a line scores low, is not heard, or has a finding that needs a retake."""
        return any(
            not line.duration
            or (line.score is not None and line.score < GOOD_SCORE)
            or any(finding.needs_retake for finding in line.findings)
            for line in self.lines
        )

    @property
    def is_paired(self) -> bool:
        """True for a dub's speech that is paired with reference speech."""
        return any(line.edges_late_ms for line in self.lines)

    @property
    def is_poor(self) -> bool:
        """True if a retake is suggested, unless a reviewer accepts the line.

        A fault of the previous round counts while the audio is the same, and cannot be checked again.
        """
        entries = self.decision.get_entries() if self.decision else ()
        is_undecided = all(
            entry.field != "action" or entry.author == ROUND_AUTHOR for entry in entries
        )
        is_inherited = self.round_status == "open" and is_undecided
        return (self.has_fault or is_inherited) and not self.is_replaced

    @property
    def needs_review(self) -> bool:
        has_findings = any(line.findings for line in self.lines)
        return self.is_poor or (has_findings and not self.is_replaced)

    def list_notes(self, timebase: Timebase) -> list[tuple[float, str]]:
        """Return (time, text) for each distinct piece of advice, or for why there is no score."""
        times_by_text: dict[str, float] = {}
        longest_line = max(self.lines, key=lambda line: line.duration)
        for line in self.lines:
            if line.findings:
                texts = describe_line(replace(line, score=0), timebase)
                for finding, text in zip(line.findings, texts, strict=False):
                    times_by_text.setdefault(text, finding.start)
                continue
            if line.score is None:
                needs_note = not line.duration or (self.score is None and line is longest_line)
            else:
                needs_note = line.score < GOOD_SCORE
            if needs_note:
                times_by_text.setdefault(describe_line(line, timebase)[0], line.start)
        return [(time, text) for text, time in times_by_text.items()]


@dataclass(eq=False)
class ReviewCue:
    """A cue in timeline time.

    Attributes:
        number: Its number in the user's cue sheet, or else in playing order. It is empty for speech
            that only a dub has, and for text that is missing from the audio.
        words: The original's words.
        clip_track: The name of the track whose clip stores the first of `words`.
        entries: By track name, with the originals first.
    """

    cue_id: str
    start: float
    end: float
    number: str = ""
    speaker: str | None = None
    words: list[TimedWord] = field(default_factory=list)
    clip_track: str = ""
    entries: dict[str, TrackEntry] = field(default_factory=dict)

    @property
    def interval(self) -> Interval[float]:
        return Interval(self.start, self.end)

    @property
    def text(self) -> str:
        return join_words(self.words)

    @property
    def lines(self) -> list[SyncLine]:
        return [line for entry in self.entries.values() for line in entry.lines]

    @property
    def first_track_lines(self) -> list[SyncLine]:
        return next((entry.lines for entry in self.entries.values()), [])


def merge_tracks(results: TimelineResults) -> dict[str, TrackSync]:
    """Return each whole track under a unique name, with the originals first."""
    parts_by_track: dict[tuple[str, str | None], list[TrackSync]] = defaultdict(list)
    for part in (part for clip in results.clips for part in clip.result.sync):
        parts_by_track[part.track, part.track_id].append(part)
    name_counts = Counter(name for name, _ in parts_by_track)
    tracks = {
        name if name and name_counts[name] == 1 else f"{name} ({track_id})".strip(): replace(
            parts[0],
            lines=_sort_by_start(line for part in parts for line in part.lines),
            faults=_sort_by_start(fault for part in parts for fault in part.faults),
            notes=_sort_by_start(note for part in parts for note in part.notes),
        )
        for (name, track_id), parts in parts_by_track.items()
    }
    return dict(sorted(tracks.items(), key=lambda pair: not pair[1].is_original))


def build_cues(results: TimelineResults) -> list[ReviewCue]:
    """Group the timed and scored lines of `results` by cue ID. Return the cues in playing order."""
    cues, tracks = _build_text_cues(results), merge_tracks(results)
    lines = ((name, line) for name, track in tracks.items() for line in track.lines)
    # Faults come last, so that they change no cue's times or speaker.
    for name, line in sorted(lines, key=lambda pair: pair[1].is_fault):
        line_cues = [
            cues.setdefault(cue_id, ReviewCue(cue_id, *line.reference_interval))
            for cue_id in line.cue_ids
        ]
        _add_line(line, name, tracks[name].is_original, line_cues)
    sorted_cues = sorted(cues.values(), key=lambda cue: cue.start)
    if not any(cue.number for cue in sorted_cues):
        # Speech that only a dub has gets no number, so adding a dub changes no cue's number.
        original_cues = (cue for cue in sorted_cues if _is_in_original(cue, tracks))
        for number, cue in enumerate(original_cues, 1):
            cue.number = str(number)
    return sorted_cues


def get_cue_numbers(results: TimelineResults) -> dict[str, str]:
    """Return the number of each cue that has one, by cue ID."""
    return {cue.cue_id: cue.number for cue in build_cues(results) if cue.number}


def _build_text_cues(results: TimelineResults) -> dict[str, ReviewCue]:
    cues: dict[str, ReviewCue] = {}
    parts = ((line, clip.track) for clip in results.clips for line in clip.result.lines)
    for line, clip_track in sorted(parts, key=lambda part: part[0].start):
        for cue_id in line.cue_ids:
            new_cue = ReviewCue(cue_id, line.start, line.end, line.cue or "", line.speaker)
            cue = cues.setdefault(cue_id, new_cue)
            cue.words += line.words
            cue.speaker = cue.speaker or line.speaker
            cue.end, cue.clip_track = max(cue.end, line.end), cue.clip_track or clip_track
    return cues


def _add_line(line: SyncLine, track_name: str, is_original: bool, cues: list[ReviewCue]) -> None:
    """Add `line` to each of its `cues`, with the findings and words that fall in that cue.

    Advice about single frames is left off a line that scores well.
    """
    hidden_kinds = SINGLE_FRAME_KINDS if (line.score or 0) >= GOOD_SCORE else ()
    for cue_index, cue in enumerate(cues):
        entry = cue.entries.setdefault(track_name, TrackEntry())
        findings = tuple(
            finding
            for finding in line.findings
            if finding.kind not in hidden_kinds and cue in _select_cues(cues, finding)
        )
        entry.lines.append(
            replace(
                line,
                findings=findings,
                decision=line.get_decision(cue_index),
                round_statuses=line.round_statuses[cue_index : cue_index + 1],
                cue_scripts=line.cue_scripts[cue_index : cue_index + 1],
            )
        )
        if not cue.words or len(cues) == 1:  # a phrase with several cues may have several speakers
            cue.speaker = cue.speaker or line.speaker
        if line.is_fault:
            continue
        if not cue.words and track_name == next(iter(cue.entries)):
            cue.start, cue.end = compute_extent([cue.interval, line.reference_interval])
        if is_original:
            entry.words = cue.words or None
        elif line.words:
            entry.words = (entry.words or []) + _select_words(line, cues, cue_index)


def _select_words(line: SyncLine, cues: Sequence[ReviewCue], cue_index: int) -> list[TimedWord]:
    """Return the words of a dub's `line` in one of its `cues`. Earlier releases stored no counts."""
    if len(counts := line.cue_word_counts) == len(cues):
        return list(line.words[sum(counts[:cue_index]) : sum(counts[: cue_index + 1])])
    offset_seconds = line.start - line.reference_interval[0]
    return [
        word
        for word in line.words
        if cues[cue_index]
        is _find_nearest(cues, word.start - offset_seconds, word.end - offset_seconds)
    ]


def _select_cues(cues: Sequence[ReviewCue], finding: Finding) -> list[ReviewCue]:
    interval, min_overlap = (finding.start, finding.end), CUE_OPTIONS.min_overlap_seconds
    covered = [cue for cue in cues if measure_overlap(interval, cue.interval) >= min_overlap]
    return covered or [_find_nearest(cues, *interval)]


def _find_nearest(cues: Sequence[ReviewCue], start: float, end: float) -> ReviewCue:
    return min(cues, key=lambda cue: measure_gap(cue.interval, (start, end)))


def _is_in_original(cue: ReviewCue, tracks: dict[str, TrackSync]) -> bool:
    is_spoken = any(
        (tracks[name].is_original and not entry.is_fault) or entry.is_paired
        for name, entry in cue.entries.items()
    )
    return bool(cue.words) or (is_spoken and cue.end > cue.start)


def _sort_by_start[Item: (SyncLine, Finding)](items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(sorted(items, key=lambda item: item.start))

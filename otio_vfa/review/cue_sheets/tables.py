"""The cue sheet, the retake list and the round's changes, as rows of cells with a header row."""

from collections.abc import Iterator
from dataclasses import dataclass

from otio_vfa.core.decisions import STATUS_LABELS, Decision
from otio_vfa.core.reasons import ReasonCode
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.core.timecode import Timebase
from otio_vfa.review.cue_sheets.cues import compute_boundary_errors, describe_visibility
from otio_vfa.review.decision_log import describe_conflict
from otio_vfa.review.rounds.report import list_round_lines
from otio_vfa.timeline.cues import ReviewCue, TrackEntry
from otio_vfa.timeline.results import TimelineResults

type Cells = list[str | int | None]
type Table = list[Cells]

_CUE_HEADINGS = ("Cue", "Character", "In", "Out", "Screen", "Text")
_DUB_HEADINGS = ("text", "start error", "end error", "score", "decision", "note")
_ROUND_HEADINGS = ("Track", "Round", "Recorded", "Score", "Status", "Note")
_DEFAULT_CHARACTER = "Unnamed"


@dataclass(frozen=True)
class Retake:
    cue: ReviewCue
    track: str
    text: str  # to be recorded; empty for a dub with no script
    is_decided: bool  # by a supervisor; otherwise it is suggested by the score
    note: str

    @property
    def character(self) -> str:
        return self.cue.speaker or _DEFAULT_CHARACTER


def build_cue_table(
    results: TimelineResults, tracks: dict[str, TrackSync], cues: list[ReviewCue]
) -> Table:
    """Return the cue sheet, with untimed text last. Errors are in frames, and positive if late."""
    timebase = results.timebase
    dubs = [name for name, track in tracks.items() if not track.is_original]
    scripted = {name for cue in cues for name, entry in cue.entries.items() if entry.script}
    dub_headings = [
        f"{name} {heading}"
        for name in dubs
        for heading in (*["script"] * (name in scripted), *_DUB_HEADINGS)
    ]
    table: Table = [[*_CUE_HEADINGS, "Note", *dub_headings]]
    for cue in cues:
        if cue.start == cue.end and cue.entries.keys().isdisjoint(dubs):
            continue  # the original's missing text is listed last, with its reason
        notes = [
            _format_note(entry, timebase) for name, entry in cue.entries.items() if name not in dubs
        ]
        dub_cells = (
            cell
            for name in dubs
            for cell in _build_dub_cells(cue, name, name in scripted, timebase)
        )
        table.append([*_build_cue_cells(cue, timebase), " ".join(filter(None, notes)), *dub_cells])
    for line in (line for clip in results.clips for line in clip.result.untimed):
        if line.reason_code is not ReasonCode.TRIMMED:
            blanks = [None] * len(dub_headings)
            table.append([line.cue, *[None] * 4, line.text, f"This text {line.reason}.", *blanks])
    return table


def find_retakes(
    tracks: dict[str, TrackSync], cues: list[ReviewCue], timebase: Timebase
) -> Iterator[Retake]:
    """Yield the entries of `cues` that are marked for a retake, and the undecided poor ones of dubs."""
    for cue in cues:
        for name, entry in cue.entries.items():
            action = (entry.decision or Decision()).action
            is_suggested = not action and entry.is_poor and not tracks[name].is_original
            if action == "retake" or is_suggested:
                text = cue.text if tracks[name].is_original else entry.script
                yield Retake(cue, name, text, bool(action), _format_note(entry, timebase))


def build_retake_table(retakes: list[Retake], timebase: Timebase) -> Table:
    """Return the retake list in recording order: by character, then by track."""
    return [
        [*_CUE_HEADINGS, "Track", "To record", "Recorded", "Round", "Status", "Note"],
        *(
            [
                *_build_cue_cells(retake.cue, timebase),
                retake.track,
                retake.text,
                retake.cue.entries[retake.track].text,
                _get_round_label(retake.cue.entries[retake.track]),
                "retake" if retake.is_decided else "suggested",
                retake.note,
            ]
            for retake in sorted(
                retakes, key=lambda retake: (retake.character.casefold(), retake.track)
            )
        ),
    ]


def build_round_table(results: TimelineResults) -> Table:
    """Return the lines that are newly broken, still open, fixed or changed since the previous round."""
    return [
        [*_CUE_HEADINGS, *_ROUND_HEADINGS],
        *(
            [
                *_build_cue_cells(line.cue, results.timebase),
                line.track,
                _get_round_label(line.entry),
                line.entry.text,
                line.entry.score,
                line.decision.action,
                _format_note(line.entry, results.timebase),
            ]
            for lines in list_round_lines(results).values()
            for line in lines
        ),
    ]


def _get_round_label(entry: TrackEntry) -> str | None:
    return STATUS_LABELS[entry.round_status] if entry.round_status else None


def _build_cue_cells(cue: ReviewCue, timebase: Timebase) -> Cells:
    timecodes = (
        timebase.format_timecode(max(timebase.round_to_frame(time), 0)) for time in cue.interval
    )
    return [cue.number, cue.speaker, *timecodes, describe_visibility(cue), cue.text]


def _build_dub_cells(
    cue: ReviewCue, track_name: str, has_script: bool, timebase: Timebase
) -> Cells:
    if not (entry := cue.entries.get(track_name)):
        return [None] * (has_script + len(_DUB_HEADINGS))
    errors = compute_boundary_errors(cue, track_name)
    error_frames = (None if error is None else timebase.round_to_frame(error) for error in errors)
    action = (entry.decision or Decision()).action
    texts = [entry.script, entry.text] if has_script else [entry.text]
    return [*texts, *error_frames, entry.score, action, _format_note(entry, timebase)]


def _format_note(entry: TrackEntry, timebase: Timebase) -> str:
    """Return any conflict, the reviewers' notes and the advice."""
    advice = " ".join(text for _, text in entry.list_notes(timebase))
    if entry.is_replaced:
        advice = "A retake on another track stands for this line."
    notes = [describe_conflict(entry.decision), (entry.decision or Decision()).note, advice]
    return " / ".join(filter(None, notes))

"""The summary of an `annotate` run, in the terminal."""

from collections import Counter
from typing import TYPE_CHECKING

from otio_vfa.cli.check import print_lip_models, print_verdicts
from otio_vfa.cli.rounds import print_round
from otio_vfa.cli.terminal import (
    print_error,
    print_message,
    print_output_files,
    print_table,
    sanitize_text,
)
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.path_labels import label_paths

if TYPE_CHECKING:
    from otio_vfa.core.sync_results import TrackSync
    from otio_vfa.workflows.annotate import BatchResults
    from otio_vfa.workflows.annotated import Annotated
    from otio_vfa.workflows.clip_storage import ClipReport

_MAX_TABLE_ROWS = 40
_MAX_LISTED_CUES = 8
_STYLES = {"failed": "bold red", "skipped": "yellow", "ok": "green"}


def print_summary(results: "BatchResults") -> None:
    """Print the clips, verdicts, slips, output files and errors of `results`."""
    labels = label_paths(results)
    annotated_by_path = {
        path: result for path, result in results.items() if not isinstance(result, OtioVfaError)
    }
    listed_clips = clips = [
        (path, clip) for path, annotated in annotated_by_path.items() for clip in annotated.clips
    ]
    if len(clips) > _MAX_TABLE_ROWS:
        listed_clips = sorted(clips, key=lambda pair: list(_STYLES).index(pair[1].result.status))[
            :_MAX_TABLE_ROWS
        ]
    if listed_clips:
        first_column = 0 if len(results) > 1 else 1
        cue_numbers = {
            path: _get_cue_numbers(annotated) for path, annotated in annotated_by_path.items()
        }
        headings = ["Input", "Track", "Start", "Clip", "Status", "Words", "Sync", "Notes"]
        print_table(
            headings[first_column:],
            (
                [labels[path], *_build_row(clip, cue_numbers[path])][first_column:]
                for path, clip in listed_clips
            ),
        )
    if len(listed_clips) < len(clips):
        print_message(
            f"{len(clips) - len(listed_clips)} more clips are in the output's metadata, and in --json."
        )
    if timebases := {
        timeline.timebase: None
        for annotated in annotated_by_path.values()
        for timeline in annotated.timelines
    }:
        counts = Counter[str](clip.result.status for _, clip in clips)
        tally = ", ".join(f"{counts[status]} {status}" for status in reversed(_STYLES))
        starts = " and ".join(
            f"{timebase.format_timecode(0)} at {float(timebase.rate):.5g} fps"
            for timebase in timebases
        )
        print_message(f"Clips: {tally}. Timecode starts at {starts}.")
    checked = {
        path: result.checked
        for path, result in annotated_by_path.items()
        if result.checked.tracks or result.settings.fail_under is not None
    }
    if checked:
        print_verdicts(checked, labels)
    print_lip_models(clip.result.lip_model for _, clip in clips)
    for path, annotated in annotated_by_path.items():
        for slip in annotated.slips:
            location = f"{slip.track} {slip.clip} at {slip.timecode}"
            location += f" in {labels[path]}" * (len(results) > 1)
            print_message(
                f"Did not slip {location}: {slip.refusal}."
                if slip.refusal
                else f"Slipped {location}: {slip.move}. {' '.join(slip.notes)}".strip()
            )
        for report in annotated.rounds:
            print_round(report)
        print_output_files(annotated.written)
    for path, error in results.items():
        if isinstance(error, OtioVfaError):
            print_error(error if str(path) in str(error) else f"{path}: {error}")


def _get_cue_numbers(annotated: "Annotated") -> dict[str, str]:
    """Return nothing for a collection, whose timelines are numbered separately and may share IDs."""
    from otio_vfa.timeline.cues import get_cue_numbers

    return get_cue_numbers(annotated.timelines[0]) if len(annotated.timelines) == 1 else {}


def _describe_unjudged_cues(track: "TrackSync", cue_numbers: dict[str, str]) -> str | None:
    cue_ids = dict.fromkeys(cue_id for line in track.lines for cue_id in line.cue_ids)
    judged_ids = {
        cue_id for line in track.lines if line.score is not None for cue_id in line.cue_ids
    }
    if not (unjudged_ids := [cue_id for cue_id in cue_ids if cue_id not in judged_ids]):
        return None
    numbers = [cue_numbers[cue_id] for cue_id in unjudged_ids if cue_id in cue_numbers]
    if len(numbers) > _MAX_LISTED_CUES:
        numbers[_MAX_LISTED_CUES:] = ["..."]
    listing = f" (cue{'s' * (len(numbers) > 1)} {', '.join(numbers)})" if numbers else ""
    return f"{track.track}: {len(unjudged_ids)} of {len(cue_ids)} lines not judged{listing}."


def _build_row(clip: "ClipReport", cue_numbers: dict[str, str]) -> list[object]:
    from otio_vfa.cli.word_notes import describe_words

    result = clip.result
    notes = describe_words(result)
    for track in result.sync:
        if track.score is None:
            notes.append(f"{track.track}: {track.reason}")
        elif note := _describe_unjudged_cues(track, cue_numbers):
            notes.append(note)
    status = sanitize_text(result.status, _STYLES[result.status])
    return [
        clip.track,
        clip.timecode,
        clip.name,
        status,
        len(result.words),
        ", ".join(map(_format_score, result.sync)),
        " ".join(notes),
    ]


def _format_score(track: "TrackSync") -> str:
    return f"{track.track} {'n/a' if track.score is None else track.score}"

"""`otio-vfa audition`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import ExitStatus
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.cli.json_output import JsonOutput, make_json_option
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.input_protection import protect_inputs

if TYPE_CHECKING:
    from otio_vfa.audition.scoring import Audition
    from otio_vfa.core.timecode import Timebase
    from otio_vfa.workflows.audition import Auditions

_HEADINGS = ("Score", "Wording", "Length", "Pauses", "Closures")


@click.command(cls=SectionedCommand)
@click.argument(
    "video_path", metavar="PICTURE", type=options.InputPath(exists=True, path_type=Path)
)
@click.argument("text_path", metavar="LINES", type=options.EXISTING_FILE)
@options.combine(options.language, options.audio_tracks, options.linking, options.rate)
@options.combine(options.lip_model, options.acoustic_model, options.compute, options.config)
@make_json_option("every wording's metrics")
def audition(
    video_path: Path, text_path: Path, json_output: JsonOutput, **option_values: Any
) -> None:
    """Score wordings against a shot before anyone records them.

    To compare wordings of one line, give a shot as PICTURE, and a .txt file with a wording on each
    line as LINES. To list the lines that need adapting, give a timeline or a film, and a translated
    cue sheet or subtitles. --language is the language of LINES.
    """
    from otio_vfa.workflows import audition as api

    settings = options.build_settings(option_values)
    protect_inputs(settings.input_paths)
    require_writable(json_output.path)
    with terminal.draw_progress_bars() as progress:
        if (texts := _read_candidate_texts(text_path)) is None:
            auditions = api.audition_cues(video_path, text_path, settings, progress=progress)
        else:
            auditions = api.audition_wordings(video_path, texts, settings, progress=progress)
    (_print_cues if auditions.cues else _print_candidates)(auditions)
    json_output.write(auditions)
    if all(result.score is None for result in auditions.wordings):
        raise SystemExit(ExitStatus.INCOMPLETE)


def _read_candidate_texts(path: Path) -> list[str] | None:
    """Return the non-empty lines of `path`, or `None` if it is a cue sheet or subtitles."""
    from otio_vfa.core.text_files import read_text
    from otio_vfa.transcripts.cue_sheet import is_tab_separated_cue_sheet
    from otio_vfa.transcripts.subtitles import has_subtitle_timing

    if path.suffix.lower() not in (".txt", ""):
        return None
    text = read_text(path)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    return None if is_tab_separated_cue_sheet(text) or has_subtitle_timing(text) else lines


def _print_candidates(auditions: "Auditions") -> None:
    ranked = sorted(
        auditions.wordings,
        key=lambda result: -1 if result.score is None else result.score,
        reverse=True,
    )
    terminal.print_table(
        _HEADINGS, (_format_cells(result, auditions.timebase) for result in ranked)
    )


def _print_cues(auditions: "Auditions") -> None:
    rows = [
        (
            cue.number or "",
            auditions.timebase.format_time(cue.start or 0),
            cue.speaker or "",
            *_format_cells(result, auditions.timebase),
        )
        for cue, result in zip(auditions.cues, auditions.wordings, strict=True)
        if result.needs_adapting
    ]
    if rows:
        terminal.print_table(("Cue", "In", "Character", *_HEADINGS), rows)
    unscored_count = sum(result.score is None for result in auditions.wordings)
    suffix = f" Not judged: {unscored_count}." if unscored_count else ""
    terminal.print_message(
        f"Lines to adapt: {len(rows) - unscored_count} of {len(auditions.cues)}.{suffix}"
    )


def _format_cells(result: "Audition", timebase: "Timebase") -> tuple[object, ...]:
    if result.score is None:
        return "", result.text, result.reason, "", ""
    return (
        result.score,
        result.text,
        _describe_length(result),
        _describe_pauses(result, timebase),
        _describe_closures(result, timebase),
    )


def _describe_length(result: "Audition") -> str:
    count = abs(result.syllables_over)
    amount = f"{count} syllable{'s' * (count != 1)}"
    direction = "long" if result.syllables_over > 0 else "short"
    if result.is_right_length:
        return f"fits ({amount} {direction})" if count else "fits"
    return f"{amount} too {direction}"


def _describe_pauses(result: "Audition", timebase: "Timebase") -> str:
    descriptions = [
        f"rests after '{pause.after}'"
        if pause.after
        else f"needs one at {timebase.format_time(pause.start)}"
        for pause in result.rests
    ]
    descriptions += [f"no rest after '{word}'" for word in result.stray_pauses]
    return "; ".join(descriptions) or "none needed"


def _describe_closures(result: "Audition", timebase: "Timebase") -> str:
    closures = result.closures
    matched_words = [closure.word for closure in closures if closure.word]
    missed_timecodes = [
        timebase.format_time(closure.start) for closure in closures if not closure.word
    ]
    text = f"{len(matched_words)} of {len(closures)}" if closures else "none seen"
    if matched_words:
        text += f" ({' '.join(matched_words)})"
    if missed_timecodes:
        text += f"; misses {', '.join(missed_timecodes)}"
    return text

"""`otio-vfa match`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.cli.json_output import JsonOutput, make_json_option
from otio_vfa.core.atomic import require_writable

if TYPE_CHECKING:
    from otio_vfa.repair.match.results import Match

_MEDIA_PATH = options.InputPath(exists=True, path_type=Path)


@click.command(cls=SectionedCommand)
@click.argument("video_paths", metavar="PICTURE...", nargs=-1, required=True, type=_MEDIA_PATH)
@click.option(
    "--sound",
    "recordings",
    multiple=True,
    required=True,
    type=_MEDIA_PATH,
    metavar="RECORDING",
    help="A recording, or a directory of them. Give it once for each.",
)
@click.option(
    "-o", "--output", required=True, type=options.FILE, help="The .otio or .xml to write."
)
@click.option(
    "--cut-to-speaker",
    is_flag=True,
    help="Where cameras cover one take, show whoever speaks, and disable the other angles.",
)
@click.option(
    "--min-shot-length",
    "min_shot_seconds",
    type=click.FloatRange(0),
    default=1.5,
    metavar="SECONDS",
    help="The minimum length of a shot in that cut. Default: 1.5.",
)
@click.option(
    "--wide",
    "wide_paths",
    multiple=True,
    type=_MEDIA_PATH,
    metavar="PICTURE",
    help="A picture, or a directory of them, to cut to where people talk at once. "
    "Default: the angle with the most faces.",
)
@options.combine(options.lip_model, options.acoustic_model)
@options.combine(options.compute, options.cluster, options.config)
@make_json_option("each pair")
def match(
    video_paths: tuple[Path, ...],
    recordings: tuple[Path, ...],
    output: Path,
    cut_to_speaker: bool,
    min_shot_seconds: float,
    wide_paths: tuple[Path, ...],
    json_output: JsonOutput,
    **option_values: Any,
) -> None:
    """Sync videos, or directories of them, with separate recordings, and write a timeline.

    It uses timecode and the camera's audio where they exist, and the lips where they do not.
    A video with no confident match is left unsynced, and is listed with its best candidates.
    Videos of one take are stacked as angles, and unused recordings are listed.
    """
    from otio_vfa.workflows.match_recordings import match as match_files

    settings = options.build_settings(option_values)
    require_writable(json_output.path)
    with terminal.draw_progress_bars() as progress:
        result = match_files(
            video_paths,
            recordings,
            output,
            settings,
            cut_to_speaker=cut_to_speaker,
            min_shot_seconds=min_shot_seconds,
            wide=wide_paths,
            progress=progress,
        )
    rows = (_format_row(video_match, result.labels) for video_match in result.matches)
    terminal.print_table(["Picture", "Take", "Sound", "Start", "By", "Notes"], rows)
    for path in result.unread.keys() - {video_match.picture for video_match in result.matches}:
        terminal.print_error(result.unread[path])
    if result.unused:
        terminal.print_message(f"Unused recordings: {', '.join(map(str, result.unused))}.")
    for warning in result.warnings:
        terminal.print_message(warning)
    synced_count = sum(bool(video_match.sounds) for video_match in result.matches)
    terminal.print_message(
        f"Synced {synced_count} of {len(result.matches)} pictures. Wrote {output}."
    )
    json_output.write(result)
    sys.exit(bool(result.unread))


def _format_row(video_match: "Match", labels: dict[Path, str]) -> list[object]:
    names = ", ".join(labels[placement.sound] for placement in video_match.sounds)
    start = f"{video_match.sounds[0].start:.3f} s" if video_match.sounds else ""
    method = video_match.method or terminal.sanitize_text("unsynced", "yellow")
    drift_ppm = 1e6 * (video_match.sounds[0].speed - 1) if video_match.sounds else 0
    notes = [
        video_match.format_note(labels),
        f"Corrected a clock drift of {drift_ppm:+.0f} ppm." if drift_ppm else "",
        f"Shots in the cut: {len(video_match.shots)}." if video_match.shots else "",
    ]
    note = " ".join(filter(None, notes))
    return [labels[video_match.picture], video_match.take or "", names, start, method, note]

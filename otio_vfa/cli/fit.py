"""`otio-vfa fit`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.cli.json_output import JsonOutput, make_json_option
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.settings import Settings

if TYPE_CHECKING:
    from otio_vfa.workflows.fit_to_video import Fitted


@click.command(cls=SectionedCommand)
@click.argument(
    "video_path", metavar="PICTURE", type=options.InputPath(exists=True, path_type=Path)
)
@click.argument("take")
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.FILE,
    help="The WAV to write, or for a timeline, the .otio or .xml.",
)
@click.option(
    "--guide",
    metavar="FILE|TRACK|lips",
    help="The timing reference. Default: PICTURE's audio or the first audio track, or else the lips.",
)
@click.option(
    "--stretch-limit",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help=f"How much slower or faster speech may become. Default: {Settings.stretch_limit:g}.",
)
@click.option(
    "--translated",
    is_flag=True,
    default=None,
    help="The take has other words, so fit only its starts, ends and pauses. Default: detected.",
)
@options.combine(options.linking, options.rate, options.lip_model, options.acoustic_model)
@options.combine(options.compute, options.cluster, options.config)
@make_json_option("every line")
def fit(
    video_path: Path,
    take: str,
    output: Path,
    guide: str | None,
    json_output: JsonOutput,
    **option_values: Any,
) -> None:
    """Stretch a take so that it follows the lips or a guide track, at the same pitch.

    PICTURE and TAKE are media files. Or PICTURE is a timeline and TAKE names one of its audio
    tracks or clips, and the fitted clips go on a new track of a copy.
    """
    from otio_vfa.formats.timeline_files import TIMELINE_SUFFIXES
    from otio_vfa.workflows import fit_to_video as api

    settings = options.build_settings(option_values)
    is_timeline = video_path.suffix.lower() in TIMELINE_SUFFIXES
    require_writable(json_output.path)
    with terminal.draw_progress_bars() as progress:
        results = (
            api.fit_timeline(video_path, take, output, settings, guide=guide, progress=progress)
            if is_timeline
            else [api.fit(video_path, take, output, settings, guide=guide, progress=progress)]
        )
    rows = [row for result in results for row in _format_rows(result)]
    terminal.print_table(["Take", "Line at", "Follows", "Length", "Notes"], rows)
    if any(result.path for result in results):
        advice = " Its last track holds the fitted clips; mute the takes to hear them alone."
        terminal.print_message(f"Wrote {output}." + advice * is_timeline)
    json_output.write(results)
    sys.exit(not results or any(result.reason for result in results))


def _format_rows(result: "Fitted") -> Iterator[Sequence[object]]:
    if result.reason:
        yield [result.take, "", "", "", result.reason]
    reference = f"{result.followed}{', by phrases' * result.by_phrases}"
    for line in result.lines:
        timecode = result.timebase.format_time(line.start)
        yield [result.take, timecode, reference, f"{line.stretch - 1:+.0%}", line.problem or ""]

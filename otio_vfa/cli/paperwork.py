"""`otio-vfa paperwork`."""

from pathlib import Path
from typing import Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import exit_if_incomplete
from otio_vfa.cli.results import decisions_option


@click.command()
@click.argument("source", metavar="ANNOTATED", type=options.EXISTING_FILE)
@click.option(
    "-o", "--output", type=options.DIRECTORY, help="The output directory. Default: the input's."
)
@options.combine(decisions_option, options.speaker_name, options.timecode)
def paperwork(
    source: Path, output: Path | None, decisions: tuple[Path, ...], **option_values: Any
) -> None:
    """Write a dubbing cue sheet as CSV and Excel, each character's retakes, and markers for a DAW."""
    from otio_vfa.workflows.cue_sheets import write_cue_sheets

    settings = options.build_settings(option_values)
    files = write_cue_sheets(source, output, settings, decisions)
    terminal.print_output_files(files)
    exit_if_incomplete(files)

"""`otio-vfa watch`."""

from pathlib import Path
from typing import Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.help_sections import SectionedCommand


@click.command(cls=SectionedCommand)
@click.argument("directory", metavar="FOLDER", type=options.EXISTING_DIRECTORY)
@click.option(
    "--settle",
    "settle_seconds",
    type=click.FloatRange(0.1),
    default=5.0,
    metavar="SECONDS",
    help="How long a file must stay unchanged before it is read. Default: 5.",
)
@options.combine(
    options.evidence, options.language, options.whisper, options.vocabulary, options.linking
)
@options.combine(
    options.speaker_count,
    options.rate,
    options.output_style,
    options.lip_model,
    options.acoustic_model,
)
@options.combine(options.compute, options.config)
def watch(directory: Path, settle_seconds: float, **option_values: Any) -> None:
    """Annotate each timeline that is exported into FOLDER, until this is stopped.

    Its annotated copy, marker file and review page appear beside it, or a note with the error.
    --config takes any other setting of `annotate`.
    """
    from otio_vfa.workflows.watch import watch as watch_directory

    with terminal.draw_progress_bars() as progress:
        watch_directory(
            directory,
            options.build_settings(option_values),
            settle=settle_seconds,
            progress=progress,
        )

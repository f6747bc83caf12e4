"""The subcommands that use stored results, with no new analysis."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import exit_if_incomplete
from otio_vfa.cli.help_sections import SectionedCommand

decisions_option = click.option(
    "--decisions",
    multiple=True,
    type=options.EXISTING_FILE,
    help="A sheet that the review page downloads. Repeat it to merge several.",
)


@click.command(cls=SectionedCommand)
@click.argument("source", metavar="ANNOTATED", type=options.EXISTING_FILE)
@click.option(
    "-o", "--output", type=options.FILE, help="The file to write. Default: beside the input."
)
@click.option(
    "--format",
    "format_names",
    multiple=True,
    type=options.FORMAT,
    help="The format to write. Default: by the output's suffix, or what --for needs.",
)
@options.combine(decisions_option, options.output_style)
def export(
    source: Path,
    output: Path | None,
    format_names: tuple[str, ...],
    decisions: tuple[Path, ...],
    **option_values: Any,
) -> None:
    """Write the results in an annotated timeline in another format.

    With --decisions, only the decisions are marked, unless --markers asks for more.
    """
    from otio_vfa.workflows.export import export_file, plan_default_outputs

    if decisions and not option_values["markers"]:
        option_values["markers"] = ("decisions",)
    settings = options.build_settings(option_values)
    if output and len(format_names) > 1:
        raise click.UsageError("--output names one file, so it takes one --format.")
    if not (output or format_names or option_values["editor"] or decisions):
        raise click.UsageError("Specify the output with --format, --for or --output.")
    targets: Mapping[Path, str | None] = (
        {output: next(iter(format_names), None)}
        if output
        else plan_default_outputs(source, format_names, settings)
    )
    files = []
    for target, format_name in targets.items():
        files += export_file(source, target, settings, format_name, decisions=decisions)
    terminal.print_output_files(files)
    exit_if_incomplete(files)

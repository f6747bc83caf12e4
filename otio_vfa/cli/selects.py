"""The subcommands that make selects, from a search or from an edited transcript."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import ExitStatus, exit_if_incomplete
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.cli.json_output import JsonOutput, make_json_option
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.path_labels import label_paths

if TYPE_CHECKING:
    from otio_vfa.timeline.hits import Hit

MAX_TABLE_TEXT_CHARACTERS = 120

_handles_option = click.option(
    "--handles",
    type=click.FloatRange(0, 600),
    default=0.5,
    show_default=True,
    help="Seconds kept on each side of a select. One that is cut in pauses may keep less.",
)
_json_option = make_json_option("the list")


@click.command(cls=SectionedCommand)
@click.argument("phrase")
@options.annotated_sources
@click.option("--exact", is_flag=True, help="Omit words that are only spelled or said alike.")
@click.option(
    "--speaker",
    "speakers",
    metavar="NAME",
    multiple=True,
    help="Search only this person's words. May be repeated.",
)
@click.option(
    "--sentence", is_flag=True, help="Widen each hit to its sentence, and cut selects in pauses."
)
@click.option("-o", "--output", type=options.FILE, help="Write the hits as a timeline of selects.")
@options.combine(_handles_option, _json_option)
def find(
    phrase: str,
    sources: tuple[Path, ...],
    exact: bool,
    speakers: tuple[str, ...],
    sentence: bool,
    output: Path | None,
    handles: float,
    json_output: JsonOutput,
) -> None:
    """List where a phrase is said. Exits with status 1 if it never is."""
    from otio_vfa.workflows.find import find as find_phrase
    from otio_vfa.workflows.find import write_selects

    hits = find_phrase(phrase, sources, speakers=speakers, exact=exact, sentences=sentence)
    require_writable(json_output.path)
    if hits:
        _print_hits(hits, "Line", [hit.line for hit in hits], sources)
    files = (
        write_selects(phrase, hits, output, handles, in_pauses=sentence) if hits and output else []
    )
    terminal.print_output_files(files)
    json_output.write(hits)
    if not hits:
        terminal.print_message(f'"{phrase}" is not among the timed words of these timelines.')
        raise SystemExit(1)
    if any(hit.is_stale for hit in hits):
        raise SystemExit(ExitStatus.INCOMPLETE)
    exit_if_incomplete(files)


@click.command(cls=SectionedCommand)
@click.argument("document", metavar="TRANSCRIPT", type=options.EXISTING_FILE)
@options.annotated_sources
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    help="The timeline to write. Default: beside the transcript.",
)
@options.combine(_handles_option, _json_option, options.output_style)
def selects(
    document: Path,
    sources: tuple[Path, ...],
    output: Path | None,
    handles: float,
    json_output: JsonOutput,
    **option_values: Any,
) -> None:
    """Cut together the passages of an edited transcript.

    TRANSCRIPT is a .docx or .txt from `export`, in which passages have been highlighted, deleted or
    reordered. If any text is highlighted, only that is taken. Cuts fall in the pauses between words.
    """
    from otio_vfa.workflows.find import write_selects
    from otio_vfa.workflows.paper_edit import read_paper_edit

    settings, name = (
        options.build_settings(option_values),
        document.stem.removesuffix(".transcript"),
    )
    hits = read_paper_edit(document, sources, settings)
    require_writable(json_output.path)
    output = output or document.with_name(f"{name}.selects.otio")
    files = write_selects(name, hits, output, handles, settings, in_pauses=True)
    _print_hits(hits, "Passage", [_truncate_text(hit.text) for hit in hits], sources)
    terminal.print_output_files(files)
    json_output.write(hits)
    exit_if_incomplete(files)


def _truncate_text(text: str) -> str:
    half = MAX_TABLE_TEXT_CHARACTERS // 2
    return text if len(text) <= MAX_TABLE_TEXT_CHARACTERS else f"{text[:half]}…{text[-half:]}"


def _print_hits(
    hits: "list[Hit]", text_heading: str, texts: list[str], sources: tuple[Path, ...]
) -> None:
    labels = label_paths(sources)
    columns = {
        "Timeline": [labels[hit.source] for hit in hits],
        "In": [hit.format_time(hit.start) for hit in hits],
        "Out": [hit.format_time(hit.end) for hit in hits],
        "Clip": [hit.clip for hit in hits],
        "Source in": [hit.source_in for hit in hits],
        "Speaker": [hit.speaker or "" for hit in hits],
        "Near match": [f"{hit.similarity:.0%}" if hit.similarity < 1 else "" for hit in hits],
        text_heading: texts,
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    terminal.print_table(columns, zip(*columns.values(), strict=True))

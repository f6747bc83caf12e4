"""`otio-vfa annotate` and `otio-vfa demo`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import ExitStatus, exit_if_incomplete
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.cli.json_output import JsonOutput, make_json_option
from otio_vfa.cli.results import decisions_option
from otio_vfa.cli.summary import print_summary
from otio_vfa.cli.targets import plan_targets
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.settings import Settings

if TYPE_CHECKING:
    from otio_vfa.workflows.annotate import BatchResults


@click.command(cls=SectionedCommand)
@options.inputs
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="The file to write, in the format of its suffix, or a directory. "
    "Default: NAME.annotated.otio beside each input.",
)
@options.combine(
    options.evidence,
    options.transcript,
    options.language,
    options.whisper,
    options.vocabulary,
    options.speaker_count,
)
@options.combine(
    options.audio_tracks, options.aligner, options.linking, options.rate, options.output_style
)
@click.option(
    "--relink", is_flag=True, default=None, help="Write the resolved media paths to the output."
)
@click.option(
    "--export", "exports", multiple=True, type=options.FORMAT, help="Also write this format."
)
@click.option(
    "--report", type=options.HTML_FILE, help="Also write the review page, to this HTML file."
)
@click.option(
    "--previous",
    type=options.EXISTING_FILE,
    metavar="ANNOTATED",
    help="The previous round's annotated timeline. Its decisions are carried over, and the run "
    "reports what is fixed, still open and newly broken. Default: the input, if it was reviewed.",
)
@decisions_option
@click.option(
    "--fix-sync",
    is_flag=True,
    default=None,
    help="Repair the offsets, steps and drift of original audio, and list the moves.",
)
@click.option("--fix-dubs", is_flag=True, default=None, help="With --fix-sync, repair dubs too.")
@options.combine(options.limits, options.ratings_model)
@options.combine(
    options.phovis,
    options.lip_model,
    options.adapt,
    options.acoustic_model,
    options.compute,
    options.cluster,
    options.config,
)
@make_json_option("a summary of the run")
def annotate(
    inputs: tuple[Path, ...],
    output: Path | None,
    exports: tuple[str, ...],
    report: Path | None,
    previous: Path | None,
    decisions: tuple[Path, ...],
    json_output: JsonOutput,
    **option_values: Any,
) -> None:
    """Write a copy of each timeline or media file with its words and sync marked.

    If an INPUT is a directory, its timelines are annotated, or its media files if it has none.
    """
    settings = options.build_settings(option_values)
    protect_inputs(settings.input_paths)
    require_writable(json_output.path)
    targets = plan_targets(inputs, output)
    results = _run_batch(targets, settings, exports, report, json_output.path, previous, decisions)
    json_output.write(results)
    sys.exit(_get_exit_status(results, must_pass=settings.fail_under is not None))


@click.command(cls=SectionedCommand)
@options.annotated_sources
@click.option("-o", "--output", type=options.HTML_FILE, required=True, help="The page to write.")
@options.combine(
    options.speaker_name,
    options.linking,
    options.lip_model,
    options.acoustic_model,
    options.compute,
    options.config,
)
def report(sources: tuple[Path, ...], output: Path, **option_values: Any) -> None:
    """Write the review page for timelines that are annotated already."""
    from otio_vfa.workflows.report import write_report

    with terminal.draw_progress_bars() as progress:
        file = write_report(
            sources, output, options.build_settings(option_values), progress=progress
        )
    terminal.print_output_files([file])
    exit_if_incomplete([file])


@click.command(cls=SectionedCommand)
@click.argument("directory", metavar="[FOLDER]", type=options.DIRECTORY, default="otio-vfa-demo")
def demo(directory: Path) -> None:
    """Render synthetic footage into FOLDER and annotate it."""
    from otio_vfa.demo.timeline import build_demo

    timeline = build_demo(directory)
    terminal.print_message(
        "This footage is synthetic: a portrait whose mouth follows a speech synthesiser."
    )
    terminal.print_message(
        "The first shot has no audio, so its words come from the lips and A1 has a dropout."
    )
    results = _run_batch(plan_targets((timeline,), None), Settings(), (), directory / "demo.html")
    sys.exit(_get_exit_status(results))


def _run_batch(
    targets: dict[Path, Path],
    settings: Settings,
    exports: tuple[str, ...],
    report_path: Path | None,
    json_path: Path | None = None,
    previous: Path | None = None,
    decisions: tuple[Path, ...] = (),
) -> "BatchResults":
    from otio_vfa.workflows.annotate import annotate_batch
    from otio_vfa.workflows.rounds import PreviousRound

    with terminal.draw_progress_bars() as progress:
        previous_round = PreviousRound.load(previous, decisions, settings)
        results = annotate_batch(
            targets, settings, exports, report_path, progress, [json_path], previous_round
        )
    print_summary(results)
    if report_path and not all(isinstance(result, OtioVfaError) for result in results.values()):
        terminal.print_message(f"Wrote {report_path}.")
    return results


def _get_exit_status(results: "BatchResults", must_pass: bool = False) -> int:
    completed = [result for result in results.values() if not isinstance(result, OtioVfaError)]
    if len(completed) < len(results) or any(annotated.has_failures for annotated in completed):
        return ExitStatus.ERROR
    if must_pass and any(annotated.checked.verdict != "pass" for annotated in completed):
        return ExitStatus.NOT_PASSED
    # One file of B-roll in a batch is only skipped, but an input that is entirely offline is not.
    empty = [annotated for annotated in completed if not annotated.has_results]
    if len(empty) == len(completed) or any(annotated.offline for annotated in empty):
        terminal.print_error(
            f"No word was timed and no line was scored in {len(empty)} of {len(completed)} inputs. "
            "The clips' notes give the reasons."
        )
        return ExitStatus.INCOMPLETE
    has_empty_file = any(file.is_empty for annotated in completed for file in annotated.written)
    return ExitStatus.INCOMPLETE if has_empty_file else ExitStatus.OK

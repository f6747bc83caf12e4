"""`otio-vfa check`."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import ExitStatus
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.cli.json_output import JsonOutput, make_json_option
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.path_labels import label_paths
from otio_vfa.core.sync_results import SAMPLE_NOTE_KIND

if TYPE_CHECKING:
    from otio_vfa.core.results import LipModel
    from otio_vfa.workflows.check import Checked
    from otio_vfa.workflows.ranking import Ranking

_EXIT_STATUS_BY_VERDICT = {
    "pass": ExitStatus.OK,
    "fail": ExitStatus.NOT_PASSED,
    "unchecked": ExitStatus.INCOMPLETE,
}
_STYLE_BY_VERDICT = {"pass": "green", "fail": "bold red", "unchecked": "yellow"}
_FILE_NOTE_KINDS = ("programme", "not_checked")  # these need no timecodes
MAX_PRINTED_FINDING_COUNT = 10  # per track


@click.command(cls=SectionedCommand)
@options.inputs
@options.combine(options.language, options.audio_tracks, options.limits, options.ratings_model)
@options.combine(
    options.linking, options.rate, options.timecode, options.lip_model, options.acoustic_model
)
@options.combine(options.adapt, options.compute, options.cluster, options.config)
@click.option(
    "--sample",
    type=click.FloatRange(0.25),
    metavar="MINUTES",
    help="Analyse only this much of each input's video, spread over its speech. Default: all of it.",
)
@click.option("--rank", is_flag=True, help="Rank the inputs as versions of one shot, best first.")
@click.option(
    "--report", type=options.HTML_FILE, help="Also write the review page, to this HTML file."
)
@make_json_option("the verdicts and every line")
def check(
    inputs: tuple[Path, ...],
    rank: bool,
    report: Path | None,
    json_output: JsonOutput,
    **option_values: Any,
) -> None:
    """Check the sync of each timeline or media file, and the timing of its dubs.

    It needs no text, and writes nothing beside its inputs. The exit status is 0 if all pass,
    3 if any fails, and 4 if none fails but some could not be checked. It is 1 in place of 4 if
    the check could not run, as with a mistyped path, an unusable model or device, or a crash.
    """
    from otio_vfa.formats.timeline_files import find_input_files
    from otio_vfa.sync.verdict import combine_verdicts
    from otio_vfa.workflows.check import check_files
    from otio_vfa.workflows.ranking import rank_versions

    settings = options.build_settings(option_values)
    sources = [source for path in inputs for source in find_input_files(path)]
    protect_inputs(settings.input_paths)
    require_writable(json_output.path)
    with terminal.draw_progress_bars() as progress:
        results = check_files(sources, settings, report=report, progress=progress)
    ranking = rank_versions(results, settings) if rank else None
    if ranking:
        results = {version.source: results[version.source] for version in ranking.versions}
    print_verdicts(results, label_paths(results))
    if ranking:
        _print_ranking(ranking)
    print_lip_models(checked.lip_model for checked in results.values())
    json_output.write(ranking or results)
    verdict = combine_verdicts(checked.verdict for checked in results.values())
    could_not_run = any(checked.could_not_run for checked in results.values())
    sys.exit(
        ExitStatus.ERROR
        if could_not_run and verdict != "fail"
        else _EXIT_STATUS_BY_VERDICT[verdict]
    )


def _print_ranking(ranking: "Ranking") -> None:
    rows = (
        [
            version.rank or "none",
            version.source,
            "" if version.score is None else version.score,
            "" if version.agreement is None else f"{version.agreement:.3f}",
        ]
        for version in ranking.versions
    )
    terminal.print_message("")
    terminal.print_table(["Rank", "Input", "Score", "Agreement"], rows)
    if ranking.warning:
        terminal.print_message(ranking.warning)


def print_verdicts(results: Mapping[Path, "Checked"], labels: Mapping[Path, str]) -> None:
    rows = [row for path, checked in results.items() for row in _format_rows(labels[path], checked)]
    terminal.print_table(["Input", "Track", "Verdict", "Score", "Late", "Judged", "Notes"], rows)
    for source, checked in results.items():
        notes = (
            note.text
            for track in checked.tracks
            for note in track.notes
            if note.kind == SAMPLE_NOTE_KIND
        )
        for text in dict.fromkeys(notes):
            terminal.print_message(f"{labels[source]}: {text}")


def print_lip_models(models: Iterable["LipModel | None"]) -> None:
    for model in dict.fromkeys(filter(None, models)):
        terminal.print_message(f"Lip model: {model}.")


def _format_rows(label: str, checked: "Checked") -> Iterator[Sequence[object]]:
    if checked.reason:
        yield [
            label,
            "",
            terminal.sanitize_text("unchecked", _STYLE_BY_VERDICT["unchecked"]),
            "",
            "",
            "",
            checked.reason,
        ]
    for timeline in checked.timelines:
        for track in timeline.tracks:
            findings = *track.faults, *track.notes
            notes = [
                finding.text
                if finding.kind in _FILE_NOTE_KINDS
                else timeline.format_finding(finding)
                for finding in findings
                if finding.kind != SAMPLE_NOTE_KIND
            ]
            if len(notes) > MAX_PRINTED_FINDING_COUNT:
                notes[MAX_PRINTED_FINDING_COUNT:] = [
                    f"{len(notes) - MAX_PRINTED_FINDING_COUNT} more are in --json."
                ]
            if track.verdict == "unchecked":
                notes.insert(0, str(track.reason))
            yield [
                label,
                track.track + ("" if track.is_original else " (dub)"),
                terminal.sanitize_text(
                    f"{track.verdict}{' (sample)' * track.is_sampled}",
                    _STYLE_BY_VERDICT[str(track.verdict)],
                ),
                "" if track.score is None else track.score,
                "" if track.sound_late_ms is None else f"{track.sound_late_ms:+} ms",
                f"{track.judged_seconds:.1f} s",
                *(notes[:1] or [""]),
            ]
            yield from ([*[""] * 6, note] for note in notes[1:])

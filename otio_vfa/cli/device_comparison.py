"""`otio-vfa compare-devices`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import ExitStatus
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.core.rates import VIDEO_FRAME_RATE

if TYPE_CHECKING:
    from otio_vfa.core.sync_results import TrackSync
    from otio_vfa.workflows.device_comparison import DeviceComparison


@click.command(cls=SectionedCommand)
@options.inputs
@options.combine(options.evidence, options.transcript, options.language, options.whisper)
@options.combine(options.audio_tracks, options.linking, options.rate, options.lip_model)
@options.combine(options.device, options.workers, options.config)
@click.option(
    "--runs",
    "run_count",
    type=options.COUNT,
    default=1,
    help="Runs on each device. Only the first includes start-up. Default: 1.",
)
def compare_devices(inputs: tuple[Path, ...], run_count: int, **option_values: Any) -> None:
    """Annotate on the CPU and on a GPU, and compare times, words and verdicts.

    It writes nothing and uses no cache. Both devices run the same Whisper model. The exit status
    is 3 if a verdict differs, and 4 if there is neither a word nor a verdict to compare.
    """
    from otio_vfa.cli.stage_devices import describe_stage_devices
    from otio_vfa.formats.timeline_files import find_input_files
    from otio_vfa.workflows import device_comparison

    settings = options.build_settings(option_values)
    sources = [source for path in inputs for source in find_input_files(path)]
    with terminal.draw_progress_bars() as progress:
        comparison = device_comparison.compare_devices(sources, settings, run_count, progress)
    stages = describe_stage_devices(comparison.gpu.device, settings.faces)
    terminal.print_table(["Stage", "Runs on"], ((stage.name, stage.status) for stage in stages))
    terminal.print_message("")
    terminal.print_table(["Device", "Run", "Seconds", "Times real time"], _iter_times(comparison))
    terminal.print_message("")
    terminal.print_message(_describe_words(comparison))
    sys.exit(_print_verdicts(comparison))


def _iter_times(comparison: "DeviceComparison") -> Iterator[tuple[object, ...]]:
    for run in (comparison.cpu, comparison.gpu):
        for number, seconds in enumerate(run.elapsed_seconds, 1):
            yield run.device, number, f"{seconds:.1f}", f"{run.timeline_seconds / seconds:.1f}"


def _describe_words(comparison: "DeviceComparison") -> str:
    cpu_count, gpu_count = (
        sum(map(len, run.words_by_clip)) for run in (comparison.cpu, comparison.gpu)
    )
    pairs = comparison.word_pairs
    text = f"Words: {cpu_count} on the CPU, {gpu_count} on the GPU, {len(pairs)} in common."
    differences_ms = [
        1000 * abs(difference)
        for cpu_word, gpu_word in pairs
        for difference in (cpu_word.start - gpu_word.start, cpu_word.end - gpu_word.end)
    ]
    if not differences_ms:
        return text
    frame_ms = 1000 // VIDEO_FRAME_RATE
    return (
        f"{text} Their boundaries differ by {fmean(differences_ms):.1f} ms on average and "
        f"{max(differences_ms):.0f} ms at most; {sum(ms > frame_ms for ms in differences_ms)} "
        f"of {len(differences_ms)} differ by over {frame_ms} ms."
    )


def _print_verdicts(comparison: "DeviceComparison") -> ExitStatus:
    pairs = comparison.track_pairs
    same_count = sum(pair.has_same_verdict for pair in pairs)
    terminal.print_message(f"Verdicts: {same_count} of {len(pairs)} are the same.")
    if pairs:
        rows = (
            (pair.source, _describe_track(pair.cpu), _describe_track(pair.gpu)) for pair in pairs
        )
        terminal.print_message("")
        terminal.print_table(["Input", "CPU", "GPU"], rows)
    if same_count < len(pairs):
        return ExitStatus.NOT_PASSED
    is_judged = any(pair.cpu and pair.cpu.verdict != "unchecked" for pair in pairs)
    return ExitStatus.OK if is_judged or comparison.word_pairs else ExitStatus.INCOMPLETE


def _describe_track(track: "TrackSync | None") -> str:
    if not track:
        return "no such track"
    details = [f"{track.track}: {track.verdict}", *sorted({fault.kind for fault in track.faults})]
    if track.score is not None:
        details.append(f"score {track.score}")
    if track.sound_late_ms is not None:
        details.append(f"offset {track.sound_late_ms} ms")
    return ", ".join(details)

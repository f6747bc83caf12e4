"""The subcommands that train and evaluate models."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.cli.exit_status import ExitStatus
from otio_vfa.cli.help_sections import SectionedCommand
from otio_vfa.core.atomic import require_writable
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.schema import JsonKey
from otio_vfa.core.serialization import serialize
from otio_vfa.training.schedules import ACOUSTIC_DISTILLATION_SCHEDULE, SCHEDULES

if TYPE_CHECKING:
    from otio_vfa.training.calibrate import CalibrationSummary
    from otio_vfa.training.corpus import Recording

_sources_argument = click.argument(
    "sources",
    metavar="SOURCE...",
    nargs=-1,
    required=True,
    type=options.InputPath(exists=True, path_type=Path),
)
_output_option = click.option(
    "-o", "--output", type=options.FILE, required=True, help="The model file to write."
)
_collections_option = click.option(
    "--set", "collections", multiple=True, help="Use only this collection of a corpus."
)


@click.command(cls=SectionedCommand)
@click.argument("manifest", type=options.EXISTING_FILE)
@click.argument("directory", metavar="FOLDER", type=options.DIRECTORY)
def gather(manifest: Path, directory: Path) -> None:
    """Download the training files that a manifest lists, as a corpus in FOLDER."""
    from otio_vfa.training import manifest as manifests

    with terminal.draw_progress_bars() as progress:
        file_count = manifests.download_corpus(manifest, directory, progress)
    terminal.print_message(f"{directory} holds the {file_count} files of {manifest.name}.")


@click.command(cls=SectionedCommand)
@_sources_argument
@_output_option
@click.option(
    "--preset",
    type=click.Choice(list(SCHEDULES)),
    default="small",
    show_default=True,
    help="The configuration: sound trains an acoustic model, and the others a lip model.",
)
@_collections_option
@click.option("--steps", type=options.COUNT, help="Training steps. Default: the preset's.")
@click.option("--batch", type=options.COUNT, help="Windows per step. Default: the preset's.")
@click.option(
    "--seed",
    type=click.IntRange(0, 10**6),
    default=0,
    show_default=True,
    help="The random seed.",
)
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 0.9),
    default=0.1,
    show_default=True,
    help="The fraction of speakers held out, to calibrate and evaluate the model on.",
)
@click.option(
    "--in-sync",
    metavar="SET",
    multiple=True,
    help="A collection known to be in sync, to correct the others by.",
)
@click.option(
    "--output-delay",
    "output_delay_ms",
    metavar="MS",
    type=click.FloatRange(-100, 100),
    default=0.0,
    help="Delay the lip model's output, if the audio of --in-sync is known to be this early.",
)
@click.option("--listeners", metavar="SET", help="A collection in which nobody in view speaks.")
@click.option(
    "--splice",
    "splice_count",
    type=click.IntRange(0, 20),
    default=0,
    help="Also splice this many faces of --in-sync to say each recording that has no video.",
)
@click.option("--terms", help="The terms of use, which the model reports wherever it is used.")
@click.option(
    "--noise", type=options.EXISTING_DIRECTORY, help="Music and noise, for the sound preset."
)
@click.option(
    "--continue",
    "is_continuation",
    is_flag=True,
    help="Start from the weights of --model, or with the sound preset of --sound-model.",
)
@options.combine(
    options.language,
    options.whisper,
    options.aligner,
    options.lip_model,
    options.acoustic_model,
    options.linking,
    options.compute,
)
def train(
    sources: tuple[Path, ...],
    output: Path,
    preset: str,
    collections: tuple[str, ...],
    steps: int | None,
    batch: int | None,
    seed: int,
    hold_out: float,
    in_sync: tuple[str, ...],
    output_delay_ms: float,
    listeners: str | None,
    splice_count: int,
    terms: str | None,
    noise: Path | None,
    is_continuation: bool,
    **option_values: Any,
) -> None:
    """Train a model. Run the same command again to resume one that was stopped."""
    from otio_vfa.training import train as training
    from otio_vfa.training.sources import list_noise_files, select_recordings

    settings = options.build_settings(option_values)
    if is_continuation and output.resolve() == settings.sound_model.resolve():
        raise click.UsageError("The new model is compared with --sound-model, so give another -o.")
    default = (
        ACOUSTIC_DISTILLATION_SCHEDULE
        if is_continuation and preset == "sound"
        else SCHEDULES[preset]
    )
    schedule = replace(
        default, steps=steps or default.steps, batch=batch or default.batch, seed=seed
    )
    noise_paths = list_noise_files(noise) if noise else []
    config = training.TrainingConfig(
        preset,
        schedule,
        hold_out,
        terms or training.TrainingConfig.license,
        noise_paths,
        splice_count,
        is_continuation,
        output_delay_ms,
    )
    protect_inputs(noise_paths)
    _protect_sources(sources, output)
    with terminal.draw_progress_bars() as progress:
        recordings = [
            replace(
                recording,
                is_in_sync=recording.collection in in_sync,
                is_listening=recording.collection == listeners,
            )
            for recording in select_recordings(
                sources, settings, progress, ("train", "val"), collections
            )
        ]
        _protect_recordings(recordings, output)
        result = training.train(recordings, output, config, settings, progress)
    terminal.print_message(f"Wrote {output}.")
    _print_calibration(result.calibration_summary, "Give more speakers, or raise --hold-out.")
    if result.metrics:
        terminal.print_message(f"On the speakers held out: {json.dumps(serialize(result.metrics))}")


@click.command(cls=SectionedCommand)
@_sources_argument
@_collections_option
@click.option("--split", default="test", show_default=True, help="The split of a corpus to use.")
@click.option(
    "--remove-lag", is_flag=True, help="Subtract each clip's constant offset from its audio."
)
@click.option(
    "--evidence",
    type=options.EVIDENCE,
    default="lips",
    show_default=True,
    help="The source of the word times.",
)
@options.combine(options.lip_model, options.acoustic_model, options.aligner, options.compute)
def evaluate(
    sources: tuple[Path, ...],
    collections: tuple[str, ...],
    split: str,
    remove_lag: bool,
    **option_values: Any,
) -> None:
    """Print word and phone errors against reference times, as a line of JSON for each collection."""
    from otio_vfa.training.evaluate import evaluate_collections
    from otio_vfa.training.sources import select_recordings

    settings = options.build_settings(option_values)
    with terminal.draw_progress_bars() as progress:
        recordings = select_recordings(sources, settings, progress, (split,), collections)
        results = list(evaluate_collections(recordings, settings, progress, remove_lag))
    for name, metrics in results:
        if metrics:
            click.echo(json.dumps({JsonKey.SET: name, **serialize(metrics)}))
        else:
            terminal.print_error(f"{name} has no reference word times, so it cannot be scored.")
    if not any(metrics for _, metrics in results):
        raise SystemExit(ExitStatus.INCOMPLETE)


@click.command(cls=SectionedCommand)
@_sources_argument
@_output_option
@click.option(
    "--steps",
    type=options.COUNT,
    help="Training steps. Default: 75 per minute of footage, up to 3,000.",
)
@options.combine(
    options.lip_model,
    options.language,
    options.whisper,
    options.audio_tracks,
    options.linking,
    options.compute,
)
def adapt(sources: tuple[Path, ...], output: Path, steps: int | None, **option_values: Any) -> None:
    """Fine-tune the lip model on timelines or directories with sync sound.

    It exits with status 1 if that does not reduce the word error.
    """
    from otio_vfa.training import adapt as adaptation
    from otio_vfa.training.sources import select_recordings

    settings = options.build_settings(option_values)
    protect_inputs(settings.input_paths)
    _protect_sources(sources, output)
    with terminal.draw_progress_bars() as progress:
        recordings = select_recordings(sources, settings, progress)
        _protect_recordings(recordings, output)
        result = adaptation.adapt(recordings, output, settings, progress, steps)
    terminal.print_message(result.describe_errors())
    if not result.calibration_summary:
        terminal.print_message(
            f"The adapted model {result.rejection_reason}, so nothing was written."
        )
        raise SystemExit(1)
    terminal.print_message(f"Wrote {output}; use it with --model.")
    _print_calibration(result.calibration_summary, "Give more footage with sync sound.")


def _protect_sources(sources: tuple[Path, ...], output: Path) -> None:
    """Check `output` before the sources are read, since reading a timeline analyses it."""
    from otio_vfa.timeline.source_files import collect_media_paths
    from otio_vfa.training.corpus import LISTING_FILE_NAME

    protect_inputs(
        [*collect_media_paths(sources), *(source / LISTING_FILE_NAME for source in sources)]
    )
    require_writable(output)


def _protect_recordings(recordings: Iterable["Recording"], output: Path) -> None:
    from otio_vfa.transcripts.readers import find_sidecar_transcript

    media = {recording.media for recording in recordings if recording.media.is_file()}
    protect_inputs([*media, *map(find_sidecar_transcript, media)])
    require_writable(output)


def _print_calibration(calibration: "CalibrationSummary", advice: str) -> None:
    terminal.print_message(
        f"Stretches of held-out speech to calibrate it on: {calibration.utterance_count}."
    )
    if calibration.unfitted_names:
        terminal.print_message(
            f"These could not be fitted, and keep their starting values: "
            f"{', '.join(calibration.unfitted_names)}. "
            f"Its confidences and scores may therefore mislead. {advice}"
        )

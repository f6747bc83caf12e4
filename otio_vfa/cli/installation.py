"""The subcommands that inspect and maintain this installation."""

from pathlib import Path
from typing import Any

import click

from otio_vfa.cli import options, terminal


@click.command()
@options.combine(options.lip_model, options.acoustic_model, options.whisper)
@options.combine(options.faces, options.device)
def doctor(**option_values: Any) -> None:
    """Report plugins, models, engines, the device of each stage, and the cache.

    It exits with status 1 if `annotate` cannot run.
    """
    from otio_vfa.cli.diagnostics import run_diagnostics

    diagnostics = list(run_diagnostics(options.build_settings(option_values)))
    rows = ((result.name, result.status, result.remedy or "") for result in diagnostics)
    terminal.print_table(["Part", "Found", "Remedy"], rows)
    raise SystemExit(any(result.is_required and result.remedy for result in diagnostics))


@click.command()
@click.option("--clear", is_flag=True, help="Delete all cached analysis. Downloaded models stay.")
def cache(clear: bool) -> None:
    """Show the cache's directory and size."""
    from otio_vfa.features.cache import clear as clear_cache
    from otio_vfa.features.cache import describe_cache

    if clear:
        clear_cache()
    terminal.print_message(describe_cache())


@click.command()
@click.argument("directory", metavar="FOLDER", type=options.DIRECTORY)
@click.option(
    "--whisper",
    metavar="MODEL",
    help="Also download this Whisper model, such as openai/whisper-small.",
)
def fetch_models(directory: Path, whisper: str | None) -> None:
    """Download the face, voice and language models into FOLDER, for an offline machine."""
    from otio_vfa.core.wheel_files import DIRECTORY_VARIABLE
    from otio_vfa.engines.voice_encoder import VOICE_WEIGHTS
    from otio_vfa.engines.whisper import save_converted_model
    from otio_vfa.faces.weights import FACE_WEIGHTS
    from otio_vfa.features.language_models import save_language_models

    FACE_WEIGHTS.download(directory)
    VOICE_WEIGHTS.download(directory)
    save_language_models(directory)
    terminal.print_message(
        f"Copy {directory} to the other machine, and set {DIRECTORY_VARIABLE} to it there."
    )
    if whisper:
        save_converted_model(whisper, directory / "whisper")
        terminal.print_message(f"There, give --whisper the path of {directory / 'whisper'}.")

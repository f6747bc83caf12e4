"""The command `python -m benchmarks`."""

import traceback
from pathlib import Path

import click

from benchmarks.feature_commands import FEATURE_NAMES, INTERFACES
from benchmarks.parts import CORPUS_PARTS, EXTRA_PARTS, run_part, select_parts
from benchmarks.programmes import VIDEO_FORMATS
from otio_vfa import OtioVfaError, Settings
from otio_vfa.features.processes import keep_processes_alive


def resolve_model(_context: click.Context, _parameter: click.Parameter, name: str) -> Path:
    if not (path := Settings(model=Path(name)).model).is_file():
        raise click.BadParameter(f"{name} is not default, open or a file.")
    return path.absolute()


@click.command(
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog=f"Parts: {', '.join(CORPUS_PARTS)}.\n\nOnly if named: {', '.join(EXTRA_PARTS)}.",
)
@click.argument("names", nargs=-1)
@click.option("--again", "is_forced", is_flag=True, help="Ignore stored results.")
@click.option("--model", default="default", callback=resolve_model, help="The lip model.")
@click.option(
    "--seed", "seeds", multiple=True, default=[0], type=click.IntRange(0), help="A seed of faults."
)
@click.option(
    "--footage",
    "footage_paths",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A video file with in-sync audio, which faults.originals uses in place of the corpus.",
)
@click.option(
    "--split",
    default="test",
    type=click.Choice(["test", "train"]),
    help="The split that conversations and signatures use.",
)
@click.option("--minutes", default=2, type=click.IntRange(1), help="The duration that speed times.")
@click.option(
    "--period",
    "period_minutes",
    default=1,
    type=click.IntRange(1),
    help="The minutes from one scene of speed.programme to the next. The rest is black and silent.",
)
@click.option(
    "--format",
    "video_format",
    default="h264",
    type=click.Choice(list(VIDEO_FORMATS)),
    help="The video format that speed times.",
)
@click.option("--whisper", default="auto", help="The Whisper model that speed times.")
@click.option(
    "--feature",
    "features",
    multiple=True,
    default=FEATURE_NAMES,
    type=click.Choice(FEATURE_NAMES),
    show_default="all",
    help="A feature that speed.clip and speed.programme time.",
)
@click.option(
    "--interface",
    "interfaces",
    multiple=True,
    default=INTERFACES,
    type=click.Choice(INTERFACES),
    help="An interface that speed.clip and speed.programme time.",
)
def main(names: tuple[str, ...], is_forced: bool, **options: object) -> None:
    """Run the parts or modules NAMES, or every part that needs only the corpus.

    A part is not run again while the code, the models and its options are unchanged.
    """
    try:
        parts = select_parts(names)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    failed_parts = []
    with keep_processes_alive():
        for part in parts:
            try:
                run_part(part, options, is_forced)
            except OtioVfaError as error:
                click.echo(error, err=True)
                failed_parts.append(part)
            except Exception:  # the remaining parts may take hours, and still run
                traceback.print_exc()
                failed_parts.append(part)
    if failed_parts:
        raise click.ClickException(f"These parts failed: {', '.join(failed_parts)}.")


if __name__ == "__main__":
    main()

"""The `otio-vfa` command."""

import io
import os
import sys
from typing import Any

import click

from otio_vfa.cli import (
    annotate,
    audition,
    calibrate,
    check,
    fit,
    installation,
    match,
    paperwork,
    results,
    selects,
    terminal,
    training,
)
from otio_vfa.cli.device_comparison import compare_devices
from otio_vfa.cli.exit_status import ExitStatus
from otio_vfa.cli.help_sections import SectionedGroup
from otio_vfa.cli.log_output import log_to_stderr, verbose_option
from otio_vfa.cli.premiere import install_premiere
from otio_vfa.cli.resolve import install_resolve
from otio_vfa.cli.signals import handle_stop_signals
from otio_vfa.cli.watch import watch
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.input_protection import track_inputs
from otio_vfa.core.stage_timing import time_stage


class _RootGroup(SectionedGroup):
    """Sets up logging, and converts stop signals and `OtioVfaError` to an exit status."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(verbose_option(cmd), name)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with log_to_stderr():  # before the options are parsed, since `--verbose` sets its level
            return super().main(*args, **kwargs)

    def invoke(self, context: click.Context) -> Any:
        try:
            with handle_stop_signals(), track_inputs(), time_stage("command"):
                return super().invoke(context)
        except KeyboardInterrupt:
            terminal.print_error("Interrupted. Run the same command again to resume.")
            sys.exit(ExitStatus.INTERRUPTED)
        except OtioVfaError as error:
            terminal.print_error(error)
            sys.exit(ExitStatus.ERROR)


@click.group(cls=_RootGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="otio-vfa")
@verbose_option
def main() -> None:
    """Word and phoneme markers and lip-sync scores for editors' timelines."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # stops NumPy's idle threads spinning
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows cannot encode every clip name


main.add_section("Analysis", [annotate.annotate, check.check, watch, annotate.demo])
main.add_section(
    "Results", [annotate.report, results.export, selects.find, selects.selects, paperwork.paperwork]
)
main.add_section("Syncing and dubbing", [match.match, fit.fit, audition.audition])
main.add_section(
    "Training",
    [training.gather, training.train, training.evaluate, training.adapt, calibrate.calibrate],
)
main.add_section(
    "Installation",
    [
        installation.doctor,
        compare_devices,
        installation.cache,
        installation.fetch_models,
        install_resolve,
        install_premiere,
    ],
)

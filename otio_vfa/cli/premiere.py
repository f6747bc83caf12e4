"""`otio-vfa install-premiere`."""

import zipfile
from importlib import resources
from pathlib import Path

import click

from otio_vfa.cli import options, terminal
from otio_vfa.core.atomic import write_atomically

_INSTALLER_NAME = "otio-vfa.ccx"


@click.command()
@click.option(
    "--folder",
    "directory",
    type=options.DIRECTORY,
    default=".",
    help="The directory for the installer. Default: the current one.",
)
def install_premiere(directory: Path) -> None:
    """Write the installer of a Premiere panel, which marks the open sequence.

    The panel exchanges files with `otio-vfa watch`, so the editor's machine needs no otio-vfa.
    """
    panel_files = resources.files("otio_vfa.cli").joinpath("premiere_panel").iterdir()
    with (
        write_atomically(path := directory / _INSTALLER_NAME) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as installer,
    ):
        for file in sorted(panel_files, key=lambda file: file.name):
            installer.writestr(file.name, file.read_bytes())
    terminal.print_message(
        f"Wrote {path}. Double-click it on the editor's machine, "
        "and choose Window > UXP Plugins > otio-vfa in Premiere."
    )

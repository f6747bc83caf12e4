"""`otio-vfa install-resolve`, and the analysis that its menu script starts by running this module."""

import json
import os
import sys
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import click

from otio_vfa.cli import options, terminal
from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.input_protection import protect_inputs, track_inputs

_MENU_ITEM_NAME = "Mark words and sync"
_SCRIPT_DIRECTORY_BY_PLATFORM = {
    "darwin": "~/Library/Application Support/Blackmagic Design/DaVinci Resolve/Fusion/Scripts",
    "win32": "$APPDATA/Blackmagic Design/DaVinci Resolve/Support/Fusion/Scripts",
    "linux": "~/.local/share/DaVinciResolve/Fusion/Scripts",
}


@click.command()
@click.option(
    "--folder",
    "directory",
    type=options.DIRECTORY,
    help="The directory for the script. Default: Resolve's, for this user.",
)
@options.config
def install_resolve(directory: Path | None, config: Path | None) -> None:
    """Add a script to DaVinci Resolve Studio's menu, which marks the open timeline.

    The script uses this installation of otio-vfa, and reads the --config file whenever it runs.
    """
    options.build_settings({"config": config})
    default_directory = Path(
        os.path.expandvars(
            _SCRIPT_DIRECTORY_BY_PLATFORM.get(sys.platform, _SCRIPT_DIRECTORY_BY_PLATFORM["linux"])
        ),
        "Utility",
    )
    command = [sys.executable, "-m", "otio_vfa.cli.resolve"]
    command += ["--config", str(config.absolute())] if config else []
    script = resources.files("otio_vfa.cli").joinpath("resolve_menu.py").read_text("utf-8")
    with write_atomically(
        path := (directory or default_directory.expanduser()) / f"{_MENU_ITEM_NAME}.py"
    ) as temporary_path:
        # Resolve defines the global variable `resolve` for a menu script.
        temporary_path.write_text(
            f"{script}\n\nmark_open_timeline(resolve, {command!a})\n", "utf-8"
        )
    terminal.print_message(
        f"Wrote {path}. Restart Resolve, and choose Workspace > Scripts > {_MENU_ITEM_NAME}."
    )


@click.command()
@click.argument("timeline", type=options.EXISTING_FILE)
@click.argument("markers_path", type=options.JSON_FILE)
@options.config
@track_inputs()
def write_markers(timeline: Path, markers_path: Path, **option_values: Any) -> None:
    """Write the first five arguments of Resolve's `AddMarker` for each marker of TIMELINE, as JSON."""
    from otio_vfa.timeline.marker import merge_markers_by_frame
    from otio_vfa.timeline.marker_selection import build_ruler_markers
    from otio_vfa.workflows.annotate import annotate_file

    # The markers are added to the unmodified timeline, so they must not describe a repaired one.
    settings = replace(
        options.build_settings(option_values), fix_sync=False, fix_dubs=False, editor="resolve"
    )
    protect_inputs([option_values["config"]])
    try:
        annotated = annotate_file(timeline, None, settings)
    except OtioVfaError as error:
        raise click.ClickException(" ".join(str(error).split())) from error
    markers = build_ruler_markers(
        annotated.timelines[0], settings.markers, annotated.checked.reason
    )
    rows = [
        [marker.frame, marker.colour.title(), marker.name, marker.note, marker.length]
        for marker in merge_markers_by_frame(markers)
    ]
    with write_atomically(markers_path) as temporary_path:
        temporary_path.write_text(json.dumps(rows))


if __name__ == "__main__":
    write_markers()

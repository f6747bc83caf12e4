"""Marks the open timeline's lines and sync faults. `otio-vfa install-resolve` puts it in the menu.

Resolve runs this in whichever Python it finds, so it uses only the standard library of 3.6.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

SIGNATURE = "otio-vfa"
_CREATE_NO_WINDOW = 0x08000000  # `subprocess` has it only from Python 3.7


def mark_open_timeline(resolve: Any, command: "list[str]") -> None:
    project = resolve.GetProjectManager().GetCurrentProject()
    timeline = project and project.GetCurrentTimeline()
    if not timeline:
        print("otio-vfa: open a timeline first.")
        return
    try:
        markers = _run_analysis(resolve, timeline, command)
        _remove_markers(
            timeline,
            lambda marker: marker["customData"].startswith(SIGNATURE) or _has_signature(marker),
        )
        custom_data = SIGNATURE
    except (OSError, RuntimeError) as error:
        # The console is usually closed, so the reason goes on the ruler, beside the earlier markers.
        custom_data = f"{SIGNATURE} failure"
        _remove_markers(timeline, lambda marker: marker["customData"] == custom_data)
        markers = [[0, "Red", "otio-vfa failed", f"{error} [{SIGNATURE}]", 1]]
    occupied_frames, added_count = set(timeline.GetMarkers() or {}), 0
    for frame, *details in markers:
        while (
            frame in occupied_frames
        ):  # Resolve has one marker per frame, and the editor's have priority
            frame += 1
        occupied_frames.add(frame)
        added_count += bool(timeline.AddMarker(frame, *details, custom_data))
    print(f"otio-vfa: added {added_count} of {len(markers)} markers.")


def _run_analysis(resolve: Any, timeline: Any, command: "list[str]") -> "list[list]":
    # These variables configure Resolve's Python, not the one that otio-vfa is installed in.
    excluded_names = "PYTHONHOME", "PYTHONPATH"
    environment = {name: value for name, value in os.environ.items() if name not in excluded_names}
    with tempfile.TemporaryDirectory(prefix="otio-vfa-") as directory:
        timeline_path, markers_path = (
            Path(directory, "timeline.otio"),
            Path(directory, "markers.json"),
        )
        if not timeline.Export(str(timeline_path), resolve.EXPORT_OTIO, resolve.EXPORT_NONE):
            raise RuntimeError("Resolve could not export the timeline as OpenTimelineIO.")
        process = subprocess.run(
            [*command, str(timeline_path), str(markers_path)],
            input="",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            cwd=directory,
            env=dict(environment, PYTHONIOENCODING="utf-8"),
            creationflags=_CREATE_NO_WINDOW if os.name == "nt" else 0,
        )
        if process.returncode:
            error_lines = process.stderr.strip().splitlines()
            raise RuntimeError(error_lines[-1] if error_lines else "The analysis was stopped.")
        return json.loads(markers_path.read_text("utf-8"))


def _has_signature(marker: "dict[str, Any]") -> bool:
    """Return whether the note ends in our signature. Imported markers have no custom data."""
    return marker["note"].rstrip().endswith(f"[{SIGNATURE}]")


def _remove_markers(timeline: Any, predicate: Any) -> None:
    for frame, marker in list((timeline.GetMarkers() or {}).items()):
        if predicate(marker):
            timeline.DeleteMarkerAtFrame(int(frame))

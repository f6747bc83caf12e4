"""Exports a timeline from a real Kdenlive, annotates it and imports the markers, at 25 and 29.97 fps.

    python .ci/kdenlive.py DIRECTORY [PREFIX...]

It needs Kdenlive 26.08, Xvfb, Openbox, xdotool and dbus-run-session. PREFIX is a command that runs
them, such as one that enters a container, where DIRECTORY must have the same path.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import opentimelineio as otio

from otio_vfa import annotate_file
from otio_vfa.demo import voice
from otio_vfa.demo.timeline import render_shot

LINES = (
    "Maybe we should move the big farm away by Friday.",
    "My brother promised to bring a map from Palm Bay.",
    "Please put the blue book back before we move on.",
)
# Kdenlive's import loses the in-point of a track's last clip, so that clip is not trimmed.
TRIM_FRAMES = (12, 17, 0)
GAP_FRAMES = (10, 3600, 0)  # before each clip; over two minutes, 30 fps is 3.6 frames from 29.97
AUDIO_OFFSET_FRAMES = (0, 9, 0)  # to cause a sync fault
EDITOR_GUIDE_FRAME = 5
MAX_ALIGNMENT_ERROR_FRAMES = 2
UI_TIMEOUT_SECONDS = 180
DISPLAY = ":88"
# Screen positions of unnamed widgets, in a 1920x1050 window. The panel has two possible heights.
EMPTY_TIMELINE, MARKERS_MENUS = ("900", "950"), [("575", "541"), ("575", "568")]


class Kdenlive:
    def __init__(self, prefix: list[str]) -> None:
        self.prefix = prefix

    def run_xdotool(self, *arguments: str) -> str:
        process = subprocess.run(
            [*self.prefix, "xdotool", *arguments], capture_output=True, check=False
        )
        return process.stdout.decode()

    def wait_for_window(self, title: str) -> None:
        wait_until(
            lambda: re.search(
                title, self.run_xdotool("getactivewindow", "getwindowname"), re.IGNORECASE
            ),
            title,
        )

    def run_action(self, action: str) -> None:
        self.run_xdotool("key", "ctrl+alt+i", "sleep", "2", "type", action)
        self.run_xdotool("sleep", "2", "key", "Return", "sleep", "2")

    def select_file(self, dialog: str, path: Path) -> None:
        self.wait_for_window(dialog)
        self.run_xdotool("key", "ctrl+a", "type", str(path))
        self.run_xdotool("sleep", "1", "key", "Return")
        self.wait_for_window("fps")

    def save_project(self, path: Path) -> ElementTree.Element:
        self.run_xdotool("key", "ctrl+shift+s")
        self.select_file("Save As", path)
        wait_until(path.exists, path.name)
        return ElementTree.parse(path).getroot()

    def import_markers(self, path: Path) -> None:
        for menu in 2 * MARKERS_MENUS:
            self.run_xdotool(
                "key", "Escape", "mousemove", *EMPTY_TIMELINE, "click", "1", "sleep", "1"
            )
            self.run_action("Search Marker")
            self.run_xdotool("mousemove", *menu, "click", "1", "sleep", "2")
            self.run_xdotool("key", "Down", "Down", "Down", "Return", "sleep", "5")
            if "Load" in self.run_xdotool("getactivewindow", "getwindowname"):
                break
        self.select_file("Load", path)


def wait_until(condition: Callable[[], object], description: str) -> None:
    deadline = time.monotonic() + UI_TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Kdenlive never showed '{description}'.")
        time.sleep(1)
    time.sleep(3)


@contextmanager
def run_kdenlive(home: Path, prefix: list[str]) -> Iterator[Kdenlive]:
    """Run Kdenlive on a private X display, with its configuration under `home`."""
    prefix = [*prefix, "env", f"DISPLAY={DISPLAY}", f"HOME={home}"]
    programs = (
        f"Xvfb {DISPLAY} -screen 0 1920x1080x24 -nolisten tcp",
        "openbox",
        "dbus-run-session kdenlive --no-welcome",
    )
    editor = Kdenlive(prefix)
    with ExitStack() as stack, (home / "log.txt").open("w") as log:
        for program in programs:
            command = [*prefix, *program.split()]
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGTERM)
            wait_until(lambda: editor.run_xdotool("getdisplaygeometry"), "a screen")
        editor.wait_for_window("Untitled.*fps")
        editor.run_xdotool("getactivewindow", "windowsize", "1920", "1050", "sleep", "3")
        yield editor


def build_timeline(directory: Path, rate: Fraction) -> list[float]:
    """Write cut.otio and its media. Return the timeline frame at which each line's audio starts."""

    def make_range(start: int, length: int) -> otio.opentime.TimeRange:
        return otio.opentime.TimeRange(
            *(otio.opentime.RationalTime(frame, float(rate)) for frame in (start, length))
        )

    video_track, audio_track = (
        otio.schema.Track(),
        otio.schema.Track(kind=otio.schema.TrackKind.Audio),
    )
    line_start_frames, position = [], 0
    for index, (line, trim, gap_frames, offset_frames) in enumerate(
        zip(LINES, TRIM_FRAMES, GAP_FRAMES, AUDIO_OFFSET_FRAMES, strict=True)
    ):
        speech, path = (
            voice.synthesize_speech(line, padding_seconds=1),
            directory / f"shot{index}.mov",
        )
        frame_count = render_shot(path, speech, rate)
        path.with_suffix(".txt").write_text(line)
        for track, start_frame in ((video_track, trim), (audio_track, trim - offset_frames)):
            track.extend(
                [otio.schema.Gap(source_range=make_range(0, gap_frames))] if gap_frames else []
            )
            media = otio.schema.ExternalReference(str(path), make_range(0, frame_count))
            track.append(
                otio.schema.Clip(path.name, media, make_range(start_frame, frame_count - trim))
            )
        line_start_frames.append(
            position + gap_frames + speech.words[0].start * rate - trim + offset_frames
        )
        position += gap_frames + frame_count - trim
    timeline = otio.schema.Timeline("cut", [video_track, audio_track])
    timeline.tracks.markers.append(
        otio.schema.Marker("", make_range(EDITOR_GUIDE_FRAME, 1), comment="mine")
    )
    otio.adapters.write_to_file(timeline, str(directory / "cut.otio"))
    return line_start_frames


def read_edit_list(project: ElementTree.Element) -> list[dict[str, str]]:
    """Return the attributes of the profile, and of every clip and gap of every track."""
    tracks = (track for track in project.iter("playlist") if track.get("id") != "main_bin")
    items = (item for track in tracks for item in track if item.tag in ("entry", "blank"))
    return [element.attrib for element in (*project.iter("profile"), *items)]


def read_guides(project: ElementTree.Element) -> list[tuple]:
    stored = project.findtext(".//tractor/property[@name='kdenlive:sequenceproperties.guides']")
    return to_rows(json.loads(stored or "[]"))


def to_rows(guides: list[dict]) -> list[tuple]:
    return sorted(
        (guide["pos"], guide.get("duration", 0), guide["type"], guide["comment"])
        for guide in guides
    )


def check_round_trip(directory: Path, prefix: list[str], rate: Fraction) -> bool:
    line_start_frames = build_timeline(directory, rate)
    with run_kdenlive(directory, prefix) as editor:
        editor.run_action("OpenTimelineIO Import")
        editor.select_file("OpenTimelineIO Import", directory / "cut.otio")
        time.sleep(15)  # Kdenlive gives no signal when its clips have loaded
        before = editor.save_project(directory / "before.kdenlive")
        editor.run_action("OpenTimelineIO Export")
        editor.select_file("OpenTimelineIO Export", exported := directory / "exported.otio")
        wait_until(exported.exists, exported.name)
        markers = annotate_file(exported).written[-1].path
        editor.import_markers(markers)
        after = editor.save_project(directory / "after.kdenlive")
    exported_guides, imported_guides = (
        to_rows(json.loads(markers.read_text("utf-8"))),
        read_guides(after),
    )
    profile = read_edit_list(after)[0]
    errors = [
        min(
            (abs(row[0] - frame) for row in imported_guides if line[:12] in row[3]),
            default=float("inf"),
        )
        for line, frame in zip(LINES, line_start_frames, strict=True)
    ]
    checks = {
        "the project has this rate": rate
        == Fraction(int(profile["frame_rate_num"]), int(profile["frame_rate_den"])),
        "the cut is unchanged": read_edit_list(before) == read_edit_list(after)
        and len(read_edit_list(after)) > 2 * len(LINES),
        "the editor's guide is kept": [row[0] for row in read_guides(before)]
        == [EDITOR_GUIDE_FRAME],
        f"all {len(exported_guides)} markers arrive as written": imported_guides
        == sorted(read_guides(before) + exported_guides),
        f"lines start within {max(errors):.1f} frames of the speech": max(errors)
        <= MAX_ALIGNMENT_ERROR_FRAMES,
    }
    for name, has_passed in checks.items():
        print(f"{float(rate):.5g} fps: {'pass' if has_passed else 'FAIL'}: {name}", flush=True)
    return all(checks.values())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    results = [
        check_round_trip(Path(tempfile.mkdtemp(dir=sys.argv[1])).absolute(), sys.argv[2:], rate)
        for rate in (Fraction(25), Fraction(30000, 1001))
    ]
    sys.exit(not all(results))

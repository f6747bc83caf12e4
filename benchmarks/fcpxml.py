"""The FCPXML reader against the timecodes that Final Cut displays.

It needs SWIFT_FCPXML, a checkout of github.com/orchetect/swift-fcpxml. Its tests have real
exports, and the timecodes of their markers as read from Final Cut, in 80ths of a frame.
"""

import os
import re
from pathlib import Path

from otio_vfa import Settings
from otio_vfa.formats.fcpxml.reader import read_fcpxml
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.timeline.flatten import flatten_timeline

_EXPECTED_MARKER = re.compile(
    r'^\s*MarkerData\(absTC: "([\d:;]+)\.(\d+)", name: "([^"]+)".*occ: \.notOccluded', re.MULTILINE
)
_SUBFRAMES_PER_FRAME = 80
_MAX_ERROR_FRAMES = 0.03


def measure_timecodes() -> None:
    directory = Path(os.environ["SWIFT_FCPXML"], "Tests")
    matches, unchanged = [], []
    for path in sorted(directory.rglob("*.fcpxml")):
        root = read_fcpxml(text := path.read_text("utf-8"))
        unchanged.append(build_exports(root, "fcpxml", Settings())[0].text.strip() == text.strip())
        flat = next(flatten_timeline(root))
        for test_path in directory.rglob(f"FCPXML {path.stem}.swift"):
            for timecode, subframe, name in _EXPECTED_MARKER.findall(test_path.read_text("utf-8")):
                frame = flat.timebase.parse_timecode(timecode) - flat.timebase.start
                expected_frame = frame + int(subframe) / _SUBFRAMES_PER_FRAME
                matches.append(
                    any(
                        abs(marker.marked_range.start_time.value - expected_frame)
                        < _MAX_ERROR_FRAMES
                        for marker in flat.root_item.markers
                        if marker.name == name
                    )
                )
    print(f"{sum(matches)} of {len(matches)} markers are within {_MAX_ERROR_FRAMES} frames.")
    print(f"{sum(unchanged)} of {len(unchanged)} files come back unchanged.")

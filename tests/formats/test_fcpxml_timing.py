"""FCPXML's time arithmetic, on seeded random projects.

The reader composes maps from the outside in and flattens them. The model here evaluates one
instant at a time, by recursion over the same clips.
"""

import random
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count

import opentimelineio as otio
import pytest

from otio_vfa import Settings
from otio_vfa.formats.fcpxml import writer
from otio_vfa.formats.fcpxml.reader import read_fcpxml
from otio_vfa.formats.timeline_exports import build_exports
from otio_vfa.timeline.marker import Marker
from tests.helpers.fcpxml import flatten_fcpxml, make_fcpxml

# Media seconds per timeline second, by timeline rate and then by `srcFrameRate`.
CONFORM_SPEEDS = {
    Fraction(24000, 1001): {"24": Fraction(1000, 1001), "25": Fraction(960, 1001)},
    Fraction(24): {"23.98": Fraction(1001, 1000), "25": Fraction(24, 25)},
    Fraction(25): {"23.98": Fraction(1001, 960), "24": Fraction(25, 24)},
    Fraction(30000, 1001): {"30": Fraction(1000, 1001), "60": Fraction(1000, 1001)},
    Fraction(60): {"23.98": Fraction(1001, 1000), "59.94": Fraction(1001, 1000)},
}


@dataclass
class Clip:
    name: str
    offset: Fraction
    start: Fraction
    duration: Fraction
    conform_speed: Fraction = Fraction(1)
    retime_points: list = field(default_factory=list)  # (local time, content time)
    content: list | None = None  # None for media
    connected: list = field(default_factory=list)  # (offset, clips of a storyline)
    xml: str = ""

    def evaluate(self, parent_time):
        """Yield (name, media time) for each media clip that plays at `parent_time`."""
        if self.offset <= parent_time < self.offset + self.duration:
            time = self.start + (parent_time - self.offset) * self.conform_speed
            if points := self.retime_points:
                (x0, y0), (x1, y1) = points[:2] if time < points[1][0] else points[1:]
                time = y0 + (time - x0) * (y1 - y0) / (x1 - x0)
            if self.content is None:
                yield self.name, time
            for clip in self.content or ():
                yield from clip.evaluate(time)
        for offset, clips in self.connected:
            origin = self.offset + (offset - self.start) / self.conform_speed
            for clip in clips:
                yield from clip.evaluate(parent_time - origin)


class ProjectGenerator:
    def __init__(self, seed):
        self.random, self.numbers, self.resources = random.Random(seed), count(), ""
        self.rate = self.random.choice(list(CONFORM_SPEEDS))
        self.start = self.random.choice([0, 3600 * round(self.rate)]) / self.rate
        self.clips = self.generate_storyline(self.start, depth=0)
        self.arguments = join_xml(self.clips), self.resources, f"{1 / self.rate}s", f"{self.start}s"

    def generate_time(self, min_frames, max_frames):
        return self.random.randint(min_frames, max_frames) / self.rate

    def generate_storyline(self, offset, depth, can_connect=True):
        clips = []
        for _ in range(self.random.randint(1, 3)):
            clips.append(self.generate_clip(offset, depth, can_connect))
            offset += clips[-1].duration
        return clips

    def generate_clip(self, offset, depth, can_connect):
        name, origin = f"n{next(self.numbers)}", self.generate_time(0, 100_000)
        clip = Clip(name, offset, origin + self.generate_time(0, 40), self.generate_time(10, 90))
        tags = ["asset-clip", "gap", *(["ref-clip", "mc-clip", "sync-clip"] if depth < 2 else [])]
        tag = self.random.choice(tags)
        body = self.generate_timing(clip, origin) if tag != "gap" else ""
        reference = {"asset-clip": "mute", "ref-clip": name, "mc-clip": name}.get(tag)
        if tag != "asset-clip":
            clip.content = [] if tag == "gap" else self.generate_storyline(origin, depth + 1)
            content, attributes = join_xml(clip.content), f'format="project" tcStart="{origin}s"'
        if tag == "sync-clip":
            body += f"<spine>{content}</spine>"
        elif tag == "ref-clip":
            sequence = f"<sequence {attributes}><spine>{content}</spine></sequence>"
            self.resources += f'<media id="{name}">{sequence}</media>'
        elif tag == "mc-clip":
            multicam = (
                f'<multicam {attributes}><mc-angle angleID="x">{content}</mc-angle></multicam>'
            )
            self.resources += f'<media id="{name}">{multicam}</media>'
            body += '<mc-source angleID="x"/>'
        if can_connect and depth < 2 and self.random.random() < 0.5:
            anchor = clip.start + self.generate_time(-5, 30) * clip.conform_speed
            clips = self.generate_storyline(Fraction(0), depth + 1, can_connect=False)
            clip.connected.append((anchor, clips))
            lane = self.random.choice([-1, 1, 2])
            body += f'<spine lane="{lane}" offset="{anchor}s">{join_xml(clips)}</spine>'
        times = f'offset="{offset}s" start="{clip.start}s" duration="{clip.duration}s"'
        reference = f' ref="{reference}"' if reference else ""
        format_id = ' format="project"' * (tag == "sync-clip")
        clip.xml = f'<{tag} name="{name}"{reference}{format_id} {times}>{body}</{tag}>'
        return clip

    def generate_timing(self, clip, origin):
        kind = self.random.choice(["none", "conform", "retime"])
        if kind == "conform":
            source_rate, clip.conform_speed = self.random.choice(
                list(CONFORM_SPEEDS[self.rate].items())
            )
            return f'<conform-rate srcFrameRate="{source_rate}"/>'
        if kind == "retime":
            time, value = origin, origin
            for _ in range(3):
                clip.retime_points.append((time, value))
                time, value = time + self.generate_time(40, 80), value + self.generate_time(30, 120)
        points = "".join(
            f'<timept time="{time}s" value="{value}s"/>' for time, value in clip.retime_points
        )
        return points and f"<timeMap>{points}</timeMap>"


def join_xml(clips):
    return "".join(clip.xml for clip in clips)


@pytest.mark.parametrize("seed", range(40))
def test_every_instant_shows_the_same_media_times_as_the_model(seed):
    project = ProjectGenerator(seed)
    flat = flatten_fcpxml(*project.arguments)
    assert (flat.timebase.rate, flat.timebase.start) == (project.rate, project.start * project.rate)
    for _ in range(40):
        time = Fraction(project.random.uniform(0, 300)) / project.rate
        expected = dict(
            pair for clip in project.clips for pair in clip.evaluate(project.start + time)
        )
        actual = {
            clip.clip.name: clip.time_map.to_source_time(time)
            for clip in flat.clips
            if clip.time_map.span.start <= time < clip.time_map.span.end
        }
        assert actual == pytest.approx(expected, abs=1 / 48_000)


@pytest.mark.parametrize("seed", range(20))
def test_markers_that_are_written_are_read_back_on_their_frames(seed, monkeypatch):
    project = ProjectGenerator(seed)
    frame_count = int(sum(clip.duration for clip in project.clips) * project.rate)
    frames = sorted({0, frame_count - 1, *project.random.sample(range(frame_count), 8)})
    markers = [Marker(frame, 1, "name", "note", "BLUE", "words", None) for frame in frames]
    monkeypatch.setattr(writer, "build_markers", lambda *_: markers)
    stored = read_fcpxml(make_fcpxml(*project.arguments)).to_json_string()
    (export,) = build_exports(otio.core.deserialize_json_from_string(stored), "fcpxml", Settings())
    assert not export.notes
    returned_markers = read_fcpxml(export.text).tracks.markers
    assert [marker.marked_range.start_time.value for marker in returned_markers] == frames

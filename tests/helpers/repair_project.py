"""Real timelines with synthetic features, for tests of `--fix-sync`."""

from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import opentimelineio as otio

from otio_vfa import Settings
from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ignore_progress
from otio_vfa.media.container import MediaInfo
from otio_vfa.repair.slip.report import SlipReporter
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.workflows.analysis import check_edit_list
from otio_vfa.workflows.fix_sync import repair_timeline
from tests.helpers.builders import (
    make_time_range,
    make_timeline,
)
from tests.helpers.synthetic_dubs import ORIGINAL
from tests.helpers.synthetic_features import (
    FILE_DURATION_SECONDS,
    FakeFeatureExtractor,
)

HANDLE_FRAMES, CLIP_FRAMES = 400, 800  # before the source range of each file, and within it


def shift_words(words, offset=0.0, scale=1.0):
    return [word.shift_times(HANDLE_FRAMES / 25 + offset, scale) for word in words]


def make_clip(name, start=0, frames=None, **metadata):
    source_range = make_time_range(HANDLE_FRAMES + start, frames or CLIP_FRAMES - start)
    return otio.schema.Clip(name, otio.schema.ExternalReference(name), source_range, metadata)


class FakeRepairProject(FakeFeatureExtractor):
    """A fake extractor and linker. Each file has a distinct duration, unless `durations` sets it."""

    def __init__(self, durations=None, **files):
        super().__init__()
        self.durations = {
            name: FILE_DURATION_SECONDS - index for index, name in enumerate(["picture", *files])
        }
        self.durations |= durations or {}
        for name, words in {"picture": shift_words(ORIGINAL), **files}.items():
            self.record(name, words)

    def __call__(self, otio_clip):
        return Path(otio_clip.media_reference.target_url)

    def probe(self, path):
        seconds = Fraction(self.durations[path.name])
        return MediaInfo(Fraction(0), seconds, Fraction(25), (1,), None, Fraction(0), False)

    def find_info(self, otio_clip):
        return self.probe(self(otio_clip))

    def repair(self, root=None, video_clips=None, options=None, **tracks):
        """Repair a timeline, return its slips, and set `tracks` and `audio_clips` from the result."""
        self.root = root or make_timeline(V1=video_clips or [make_clip("picture")], **tracks)
        options = Settings(fix_sync=True, proxies=False, **options or {})
        durations = [track.duration() for track in self.root.tracks]
        flat, slips = repair_timeline(
            next(flatten_timeline(self.root)), self, options, self, ignore_progress
        )
        assert [track.duration() for track in self.root.tracks] == durations
        edit_list = build_edit_list(flat, self, options)[0]
        self.audio_clips, self.tracks = (
            edit_list.audio_clips,
            check_edit_list(edit_list, options, self, ignore_progress).tracks,
        )
        unrepaired = SlipReporter("", flat.timebase).iter_remaining_faults(
            edit_list, self.tracks, slips, options.fix_dubs
        )
        return [*slips, *unrepaired]

    @property
    def verdicts(self):
        return [track.verdict for track in self.tracks]

    def get_source_ranges(self, track):
        time_maps = (
            audio_clip.time_map for audio_clip in self.audio_clips if audio_clip.track_name == track
        )
        return [
            Interval(time_map.source_start, time_map.to_source_time(time_map.span.end))
            for time_map in time_maps
        ]

    def get_slip_frames(self, track):
        """Return the slip of each clip on `track`, in frames."""
        time_maps = (
            audio_clip.time_map for audio_clip in self.audio_clips if audio_clip.track_name == track
        )
        return [25 * time_map.to_source_time(0) - HANDLE_FRAMES for time_map in time_maps]


def make_split_clips(name, cuts):
    boundaries = [0, *sorted(cuts), CLIP_FRAMES]
    return [make_clip(name, start, end - start) for start, end in pairwise(boundaries)]

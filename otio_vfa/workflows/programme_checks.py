"""Checking some channel groups of a master, in a pass of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from sys import maxsize

from otio_vfa.core.edit_list import EditList, MediaClip
from otio_vfa.core.interval import Interval
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import TIMING_KINDS, TrackSync
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.workflows import analysis as analyse


@dataclass(frozen=True)
class GroupChecker:
    """Its passes share `extractor`, so the video of `edit_list` is decoded once."""

    edit_list: EditList
    settings: Settings
    extractor: FeatureExtractor
    progress: ProgressCallback

    def check_clips(
        self, clips: list[MediaClip], scope: Sequence[MediaClip], dub_names: tuple[str, ...] = ()
    ) -> dict[str | None, TrackSync]:
        """Return the results of `clips` by track ID, hiding the video outside `scope` if given."""
        end = max((clip.span.end for clip in self.edit_list.video_clips), default=Fraction(0))
        gaps = Interval(Fraction(0), end).subtract(clip.span for clip in scope) if scope else []
        overlays = [*self.edit_list.overlays, *(((maxsize,), gap) for gap in gaps)]
        edit_list = replace(self.edit_list, audio_clips=clips, overlays=overlays)
        settings = replace(self.settings, track=None, language=None, dub=dub_names)
        analysis = analyse.check_edit_list(
            edit_list, settings, self.extractor, self.progress, settings.sample
        )
        return {track.track_id: track for track in analysis.tracks}


def has_offset(track: TrackSync) -> bool:
    return any(offset.is_confident for offset in track.offsets)


def is_following_lips(track: TrackSync | None) -> bool:
    return track is not None and track.is_original and has_offset(track)


def has_timing_fault(track: TrackSync) -> bool:
    return any(fault.kind in TIMING_KINDS for fault in track.faults)

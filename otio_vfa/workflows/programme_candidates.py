"""The channel groups that the audio tracks of an edit list play, each as a track of its own."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import cast

from otio_vfa.core.edit_list import EditList, MediaClip, TrackPath
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.media.channel_groups import ChannelGroup, detect_channel_groups
from otio_vfa.media.container import MediaInfo
from otio_vfa.timeline.linker import Linker

# A file that supplies less of its track is a shot in a cut, and not a master or a reel of one.
_MIN_TRACK_FRACTION = Fraction(1, 10)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One channel group of one file, wherever a track plays that file."""

    group: ChannelGroup
    label: str  # such as "channels 7-8"
    parent_clips: list[MediaClip]  # as in the edit list
    clips: list[MediaClip]  # copies that play only `group`, on a track of their own

    @property
    def track_path(self) -> TrackPath:
        return self.clips[0].track_path

    @property
    def parent_path(self) -> TrackPath:
        return self.parent_clips[0].track_path

    @property
    def is_in_default_mix(self) -> bool:
        """Whether the parent clips play the group's stream."""
        return self.group.stream in _get_source(self.parent_clips[0]).streams

    def build_parent_clips(self) -> list[MediaClip]:
        """Return the parent clips, on their own track but playing only `group`."""
        return [
            replace(parent, source=clip.source)
            for parent, clip in zip(self.parent_clips, self.clips, strict=True)
        ]


@dataclass(frozen=True)
class Master:
    """A file with several channel groups, and the tracks that play it in step."""

    clips_by_track: list[list[MediaClip]]
    candidates: list[Candidate]
    undecodable_streams: list[int]


def find_masters(
    edit_list: EditList, linker: Linker, separate_tracks: Set[TrackPath]
) -> Iterator[Master]:
    """Yield the masters of `edit_list`. Each of `separate_tracks` is compared with no other track."""
    candidate_counts: dict[TrackPath, int] = defaultdict(int)
    for clips_by_track in _group_clips(edit_list, linker, separate_tracks):
        sources = [_get_source(clips[0]) for clips in clips_by_track]
        info = linker.probe(sources[0].path)
        try:
            groups = detect_channel_groups(sources[0].path, info)
        except OtioVfaError:  # the analysis reports it
            continue
        clips_by_stream = {
            stream: clips for clips in clips_by_track for stream in _get_source(clips[0]).streams
        }
        unmapped = next(
            (clips for clips in clips_by_track if _get_source(clips[0]).allows_any_stream), None
        )
        candidates = []
        for group in groups:
            if parents := clips_by_stream.get(group.stream, unmapped):
                parent_path = parents[0].track_path
                candidate_counts[parent_path] += 1
                # No nested track has a zero in its path.
                track_path = (*parent_path, 0, candidate_counts[parent_path])
                candidates.append(_build_candidate(group, info, parents, track_path))
        undecodable = [index for index, count in enumerate(info.channel_counts) if not count]
        if len(candidates) > 1 or undecodable:
            yield Master(clips_by_track, candidates, undecodable)


def _get_source(clip: MediaClip) -> AudioRange:
    return cast(AudioRange, clip.source)


def _group_clips(
    edit_list: EditList, linker: Linker, separate_tracks: Set[TrackPath]
) -> list[list[list[MediaClip]]]:
    """Return the clips that play whole streams of multichannel files, by file and then by track."""
    track_seconds: dict[TrackPath, Fraction] = defaultdict(Fraction)
    uses: dict[tuple[TrackPath, Path, int, bool], list[MediaClip]] = defaultdict(list)
    for clip in edit_list.audio_clips:
        track_seconds[clip.track_path] += clip.span.duration
        source = _get_source(clip)
        counts = linker.probe(source.path).channel_counts
        if source.stream >= len(counts) or (len(counts) == 1 and counts[0] <= 2):
            continue
        if len(source.channels) in (0, counts[source.stream]):
            uses[clip.track_path, source.path, source.stream, source.allows_any_stream].append(clip)
    masters: dict[tuple, list[list[MediaClip]]] = defaultdict(list)
    for (track_path, path, stream, _), clips in uses.items():
        fraction = sum(clip.span.duration for clip in clips) / track_seconds[track_path]
        if fraction < _MIN_TRACK_FRACTION:
            continue
        key: tuple = path, *(clip.time_map for clip in clips)
        is_repeat = any(_get_source(other[0]).stream == stream for other in masters.get(key, ()))
        if fraction < 1 or is_repeat or track_path in separate_tracks:
            key = track_path, stream, *key
        masters[key].append(clips)
    return list(masters.values())


def _build_candidate(
    group: ChannelGroup, info: MediaInfo, parents: list[MediaClip], track_path: TrackPath
) -> Candidate:
    parts = [f"stream {group.stream + 1}"] if len(info.channel_counts) > 1 else []
    if group.channels:
        first, last = group.channels[0] + 1, group.channels[-1] + 1
        parts += [f"channel {first}" if first == last else f"channels {first}-{last}"]
    label, clips = " ".join(parts), []
    for parent in parents:
        source = _get_source(parent)
        # An equal range shares its features with the parent's.
        if group.channels or source.allows_any_stream or source.extra_channels:
            source = source.select_channels(group.stream, group.channels)
            source = replace(source, allows_any_stream=False)
        track_name = f"{parent.track_name} {label}"
        clips.append(replace(parent, source=source, track_path=track_path, track_name=track_name))
    return Candidate(group, label, parents, clips)

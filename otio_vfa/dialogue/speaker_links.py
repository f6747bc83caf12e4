"""Evidence from face tracks and microphones that two windows of speech have the same speaker."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval, measure_overlap
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.core.media_ranges import get_recording
from otio_vfa.dialogue.map import DialogueMap
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.dialogue.shots import get_visibility_mask, is_moving
from otio_vfa.dialogue.speaker_clustering import Links
from otio_vfa.dialogue.tracks import TrackRole
from otio_vfa.dialogue.voice_windows import VoiceWindow
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import get_frame_times


@dataclass(frozen=True)
class LinkOptions:
    """A link's value is log odds for one speaker, which many such links approach together.

    Attributes:
        neighbour_count: Later windows that each window is compared with.
        min_face_fraction: Of a window, in which a face must speak it, or else be seen not to.
        same_face: The value if one tracked face speaks both windows.
        other_face: If it speaks one, and not the other.
        level_range_db: A microphone's level is limited to this far under the loudest one's.
        max_same_level_db: The difference in the microphones' balance up to which it is the same.
        min_other_level_db: The difference from which the speaker is in another position.
        same_microphone: The value if the balance is the same, and differs for some other window.
            It is small because two people may share a microphone.
        other_microphone: The value if the balance differs.
    """

    neighbour_count: int = 40
    min_face_fraction: float = 0.6
    same_face: float = 10.0
    other_face: float = -20.0
    level_range_db: float = 15.0
    max_same_level_db: float = 4.0
    min_other_level_db: float = 9.0
    same_microphone: float = 3.0
    other_microphone: float = -20.0


_OPTIONS = LinkOptions()


def find_links(
    dialogue: DialogueMap, features: FeatureStore, windows: Sequence[VoiceWindow]
) -> Links:
    """Return the links between `windows`, which are in playing order."""
    segments = {
        track_path: IntervalIndex(
            (Interval.from_seconds(*segment.audio_interval), segment)
            for segment in track_map.segments
        )
        for track_path, track_map in dialogue.originals.items()
    }
    faces = [_find_face_states(window, segments.get(window.track_path)) for window in windows]
    microphone_paths = [
        track_path
        for track_path, track in dialogue.tracks.items()
        if track.role in (TrackRole.ORIGINAL, TrackRole.MICROPHONE)
    ]
    overlapped = _find_overlapped(windows)
    levels = [
        {} if index in overlapped else _measure_levels_db(features, microphone_paths, window)
        for index, window in enumerate(windows)
    ]
    return Links.from_rows([*_link_faces(faces), *_link_microphones(levels)])


def _find_face_states(
    window: VoiceWindow, segments: IntervalIndex[SpeakerSegment] | None
) -> dict[Hashable, bool]:
    """Return whether each tracked face speaks `window`. A face with no evidence is omitted."""
    seconds: dict[tuple[Hashable, bool], float] = defaultdict(float)
    for span, segment in segments.find_overlapping(*window.interval) if segments else ():
        audio = span.to_floats() & window.interval
        video = Interval(audio.start - segment.offset_seconds, audio.end - segment.offset_seconds)
        for face in segment.shot.faces if segment.shot else ():
            # A `LipTrack` may hold several people in turn. Each of its entries is one person.
            for face_span, entry in face.find_overlapping(*video):
                times = get_frame_times(*(face_span.to_floats() & video))
                ratios = face.sample_log_likelihood_ratios(times)
                is_speaker = segment.follows_lips and face is segment.face
                if is_speaker or segment.follows_lips or not is_moving(ratios):
                    overlap = measure_overlap(face_span.to_floats(), video)
                    seconds[entry, is_speaker] += overlap * get_visibility_mask(ratios).mean()
    min_seconds = _OPTIONS.min_face_fraction * window.interval.duration
    return {face: state for (face, state), total in seconds.items() if total >= min_seconds}


def _link_faces(faces: Sequence[Mapping[Hashable, bool]]) -> Iterator[tuple[int, int, float]]:
    for left, right in _iter_neighbours(faces):
        shared_faces = faces[left].keys() & faces[right].keys()
        speaking_counts = {faces[left][face] + faces[right][face] for face in shared_faces}
        if speaking_counts & {1, 2}:
            yield left, right, _OPTIONS.same_face if 2 in speaking_counts else _OPTIONS.other_face


def _find_overlapped(windows: Sequence[VoiceWindow]) -> set[int]:
    """Return the indices of the windows during which someone speaks on another track."""
    return {
        index
        for left, right in _iter_neighbours(windows)
        if windows[left].track_path != windows[right].track_path
        and windows[left].interval.overlaps(windows[right].interval)
        for index in (left, right)
    }


def _measure_levels_db(
    features: FeatureStore, track_paths: Sequence[TrackPath], window: VoiceWindow
) -> dict[Hashable, float]:
    """Return the level of each recording that plays throughout `window`, if there are several.

    The keys are recordings because an editor may put anyone's microphone on any track.
    """
    span, levels_db = Interval.from_seconds(*window.interval), dict[Hashable, float]()
    for track_path in track_paths if len(track_paths) > 1 else ():
        entries = features.get_track_sources(track_path, span)
        recordings = {get_recording(source) for *_, source in entries}
        if len(recordings) == 1 and sum(part.duration for part, *_ in entries) == span.duration:
            audio = features.get_audio(track_path, span)
            frame_levels_db = audio.sample_levels_db(get_frame_times(*window.interval))
            levels_db[recordings.pop()] = float(np.percentile(frame_levels_db, 80))
    floor_db = max(levels_db.values(), default=0) - _OPTIONS.level_range_db
    return {recording: max(level_db, floor_db) for recording, level_db in levels_db.items()}


def _link_microphones(
    levels_db: Sequence[Mapping[Hashable, float]],
) -> Iterator[tuple[int, int, float]]:
    """Compare the balance between microphones, which is independent of gains and of loudness."""
    same_pairs, distinguished_indices = [], set[int]()
    for left, right in _iter_neighbours(levels_db):
        differences = [
            level_db - levels_db[right][recording]
            for recording, level_db in levels_db[left].items()
            if recording in levels_db[right]
        ]
        if len(differences) < 2:
            continue
        if (spread_db := max(differences) - min(differences)) >= _OPTIONS.min_other_level_db:
            distinguished_indices |= {left, right}
            yield left, right, _OPTIONS.other_microphone
        elif spread_db <= _OPTIONS.max_same_level_db:
            same_pairs.append((left, right))
    # The two channels of a stereo mix have the same balance for everyone.
    for left, right in same_pairs:
        if {left, right} <= distinguished_indices:
            yield left, right, _OPTIONS.same_microphone


def _iter_neighbours(items: Sequence[object]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of indices of the non-empty `items` that are near each other."""
    indices = [index for index, item in enumerate(items) if item]
    for position, left in enumerate(indices):
        for right in indices[position + 1 : position + 1 + _OPTIONS.neighbour_count]:
            yield left, right

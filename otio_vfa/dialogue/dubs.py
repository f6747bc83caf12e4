"""The reference speech of each dub, and the dub's offsets from it."""

from collections.abc import Mapping
from dataclasses import dataclass

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval_index import IntervalIndex
from otio_vfa.dialogue.dub_offsets import fit_dub_offset_map
from otio_vfa.dialogue.offsets import OffsetMap
from otio_vfa.dialogue.reference_speech import ReferenceSpeech
from otio_vfa.dialogue.segments import TrackMap
from otio_vfa.dialogue.shared_audio import fit_shared_audio_map
from otio_vfa.dialogue.shots import Shot
from otio_vfa.dialogue.tracks import TrackInfo, Tracks
from otio_vfa.features.store import FeatureStore


@dataclass(frozen=True)
class DubMap:
    reference: ReferenceSpeech
    offset_map: OffsetMap


def map_dubs(
    features: FeatureStore,
    shots: IntervalIndex[Shot],
    tracks: Tracks,
    originals: Mapping[TrackPath, TrackMap],
) -> dict[TrackPath, DubMap]:
    """Map each dub among `tracks` to the speech of `originals`, or to the lips if there are none."""
    original_tracks = [tracks[track_path] for track_path in originals]
    voice_activity = [interval for track in original_tracks for interval in track.voice_activity]
    original_speech = ReferenceSpeech.from_originals(shots, [*originals.values()], voice_activity)
    main_original = max(original_tracks, key=lambda track: track.speech_seconds, default=None)

    def get_reference(dub: TrackInfo) -> ReferenceSpeech:
        reference = (
            original_speech
            if originals
            else ReferenceSpeech.from_lips(shots, dub.get_phrases(), features.calibration.lips)
        )
        clips = features.audio_tracks[dub.track_path]
        # An undeclared dub may be a single replaced line.
        is_partial = not dub.is_declared_dub or all(clip.is_excerpt for _, clip in clips.entries)
        return reference.limit_to_clips(clips) if is_partial else reference

    return {
        track_path: _map_dub(features, track, get_reference(track), main_original)
        for track_path, track in tracks.items()
        if track.is_dub
    }


def _map_dub(
    features: FeatureStore, dub: TrackInfo, reference: ReferenceSpeech, original: TrackInfo | None
) -> DubMap:
    interval, shared_audio = dub.span.to_floats(), None
    if original and dub.get_phrases():
        shared_audio = fit_shared_audio_map(
            features.get_audio(original.track_path, original.span),
            features.get_audio(dub.track_path, dub.span),
            original.span.to_floats(),
            interval,
        )
    offset_map = fit_dub_offset_map(
        reference.anchors,
        dub.voice_activity,
        interval,
        reference.observed,
        shared_audio,
        reference.off_screen,
    )
    return DubMap(reference, offset_map)

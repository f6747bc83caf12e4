"""The video that scoring sync needs, planned from the audio."""

from collections.abc import Sequence
from fractions import Fraction

from otio_vfa.core.edit_list import ClipRange
from otio_vfa.core.interval import Interval
from otio_vfa.dialogue.picture_in_picture import iter_shared_frames
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.features.store import FeatureStore


def plan_sync_video(
    audio: FeatureStore, tracks: Tracks, sampled_spans: Sequence[Interval[Fraction]] | None = None
) -> list[ClipRange]:
    """Return the visible video within `sampled_spans`, or none if there is no audio.

    Only the lips can show where speech is missing, so video without speech is needed too.
    """
    if not tracks:
        return []
    if sampled_spans is not None:
        audio = audio.with_visible(audio.visible.select(sampled_spans))
    ranges = [ClipRange(clip, span) for span, clip in audio.visible.entries]
    for turn, clips in iter_shared_frames(audio, tracks):
        ranges += (ClipRange(clip, turn) for clip in clips)
    return ranges

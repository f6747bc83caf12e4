"""The words of one audio track, such as a dub, in place of the timeline's dialogue."""

from dataclasses import replace

from otio_vfa.core.edit_list import TrackPath, format_track_id
from otio_vfa.core.errors import InputError
from otio_vfa.dialogue.roles import find_tracks
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.results import TimelineResults


def require_audio_tracks(flat: FlatTimeline, name: str) -> tuple[TrackPath, ...]:
    """Return the audio tracks that `name` selects. Raises `InputError` if there are none."""
    names = {clip.track_path: clip.track_name for clip in flat.clips if not clip.is_video}
    if not (track_paths := find_tracks(name, names)):
        raise InputError(
            f"--subtitle-track: there is no audio track '{name}'. "
            f"The tracks are: {', '.join(dict.fromkeys(names.values())) or 'none'}."
        )
    return track_paths


def select_track_lines(results: TimelineResults, flat: FlatTimeline, name: str) -> TimelineResults:
    """Return `results`, which are those of `flat`, with only the lines that the track `name` speaks."""
    track_paths = require_audio_tracks(flat, name)
    track_ids = set(map(format_track_id, track_paths))
    # A track's clips store its lines only where they differ from its part of the dialogue.
    track_id_by_clip = {
        clip.index: format_track_id(flat.clips[clip.index].track_path)
        for clip in results.clips
        if clip.result.track_lines and flat.clips[clip.index].track_path in track_paths
    }
    dialogue_ids = track_ids - set(track_id_by_clip.values())
    clips = []
    for clip in results.clips:
        lines = [line for line in clip.result.lines if line.track_id in dialogue_ids]
        lines += clip.result.track_lines if clip.index in track_id_by_clip else ()
        clips.append(replace(clip, result=replace(clip.result, lines=tuple(lines))))
    return replace(results, clips=clips)

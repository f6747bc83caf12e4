"""Resolve's multicam clips, each of which is exported as a stack of all its angles."""

import opentimelineio as otio

from otio_vfa.timeline.values import get_metadata_value


def is_multicam(item: otio.core.Item) -> bool:
    """Return whether the metadata of `item` declares it a multicam clip."""
    return get_metadata_value(item.metadata, "Resolve_OTIO", "Sequence Type") == "Multicam Clip"


def find_active_angle(stack: otio.schema.Stack, is_video: bool) -> otio.schema.Track | None:
    """Return the video or audio track of `stack` that plays.

    The stack's name is `<multicam name> - <track name>`. The result is None if `stack` is not a
    multicam clip, or if its name identifies no single track.
    """
    if not is_multicam(stack):
        return None
    kind = otio.schema.TrackKind.Video if is_video else otio.schema.TrackKind.Audio
    tracks = [
        track
        for track in stack
        if getattr(track, "kind", None) == kind and stack.name.endswith(f" - {track.name}")
    ]
    return tracks[0] if len(tracks) == 1 else None


def remove_inactive_angles(root: otio.core.SerializableObject) -> None:
    """Reduce each multicam clip under `root` to its active angle, if that is known."""
    is_container = hasattr(root, "find_children")
    for stack in root.find_children(otio.schema.Stack) if is_container else ():
        is_audio = getattr(stack.parent(), "kind", None) == otio.schema.TrackKind.Audio
        if (angle := find_active_angle(stack, not is_audio)) is not None:
            for index in reversed(range(len(stack))):
                if stack[index] is not angle:
                    del stack[index]

"""Renaming the speakers in the results that timelines store."""

from collections.abc import Iterable, Sequence

from otio_vfa.core.speaker_names import SpeakerNames
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.metadata import read_result, write_result


def rename_stored_speakers(flat_timelines: Iterable[FlatTimeline], entries: Sequence[str]) -> None:
    """Apply the `LABEL=NAME` `entries` in place, and log a warning for a label that nobody has."""
    if not entries:
        return
    names = SpeakerNames(entries)
    for clip in (clip for flat in flat_timelines for clip in flat.clips):
        if stored := read_result(clip):
            write_result(clip, names.rename_result(stored[0]), None)
    names.warn_about_unused_labels()

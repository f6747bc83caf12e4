"""Loading the results that an annotated timeline stores, with no new analysis."""

from dataclasses import replace
from os import PathLike

from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.review.decision_storage import read_sheet_timeline, store_decisions
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.staleness import invalidate_stale_results
from otio_vfa.timeline.stored_speakers import rename_stored_speakers
from otio_vfa.workflows.inputs import OpenedInput, Paths, list_paths, open_input


def load_timeline_results(source: str | PathLike[str]) -> list[TimelineResults]:
    """Return the results of each timeline in the annotated file `source`, in timeline time."""
    opened = open_input(source, Settings(), is_annotated=True)
    return [read_sheet_timeline(flat, opened.source) for flat in opened.flat_timelines]


def load_current_results(
    source: str | PathLike[str], settings: Settings, decisions: Paths | None = None
) -> OpenedInput:
    """Open the annotated file `source`, merge the sheets `decisions`, and invalidate stale results."""
    protect_inputs(sheet_paths := list_paths(decisions or ()))
    opened = open_input(source, settings, is_annotated=True)
    rename_stored_speakers(opened.flat_timelines, settings.speaker_name)
    store_decisions(opened.root, sheet_paths, settings, opened.source)
    stale_flags = [invalidate_stale_results(flat, opened.linker) for flat in opened.flat_timelines]
    return replace(opened, is_stale=any(stale_flags))

"""Selection of the markers for a timeline's results."""

from collections.abc import Collection
from dataclasses import replace

from otio_vfa.timeline.cues import get_cue_numbers
from otio_vfa.timeline.decision_markers import build_decision_markers
from otio_vfa.timeline.marker import Marker, get_sort_key
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.sync_markers import build_sync_markers
from otio_vfa.timeline.word_markers import build_word_markers

_DEFAULT_RULER_KINDS = ("lines", "faults")  # a marker for every word would hide the clips


def build_markers(results: TimelineResults, kinds: Collection[str]) -> list[Marker]:
    """Return the markers of `kinds` in time order. The kind `auto` selects those for a ruler."""
    kinds = {*kinds, *(_DEFAULT_RULER_KINDS if "auto" in kinds else ())}
    markers = [*build_word_markers(results, "phones" in kinds), *build_sync_markers(results, kinds)]
    markers += build_decision_markers(results) if "decisions" in kinds else []
    cue_numbers = get_cue_numbers(results)
    numbered_markers = (
        replace(marker, cue_numbers=tuple(filter(None, map(cue_numbers.get, marker.cue_ids))))
        for marker in markers
        if marker.kind in kinds
    )
    return sorted(numbered_markers, key=get_sort_key)


def build_ruler_markers(
    results: TimelineResults, kinds: Collection[str], unchecked_reason: str | None
) -> list[Marker]:
    """Return the markers for a timeline that is open in an editor, where no report is seen."""
    markers = build_markers(results, kinds)
    if unchecked_reason:
        markers.insert(0, Marker(0, 1, "Not all checked", unchecked_reason, "RED", "faults", None))
    return markers

"""Searching annotated timelines for a phrase, and writing the hits as selects."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path

from otio_vfa.core.errors import ArgumentError
from otio_vfa.core.input_protection import protect_inputs, track_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.formats import output_files
from otio_vfa.formats.output_files import OutputFile
from otio_vfa.timeline import search, selects
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.hits import AnnotatedTimeline, Hit
from otio_vfa.timeline.references import protect_references
from otio_vfa.timeline.staleness import invalidate_stale_results, mark_stale_hits
from otio_vfa.workflows.export import write_stored_results
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, Paths, list_paths, open_input

DEFAULT_HANDLE_SECONDS = 0.5
MAX_HANDLE_SECONDS = 600


def open_annotated_timelines(sources: Paths, settings: Settings) -> list[AnnotatedTimeline]:
    """Return every timeline of the files `sources`. Raises `InputError` if one holds no results."""
    timelines = []
    for source in list_paths(sources):
        opened = open_input(source, settings, is_annotated=True)
        timelines += [
            AnnotatedTimeline(source, flat, opened.linker) for flat in opened.flat_timelines
        ]
    return timelines


@time_stage("find")
def find(
    phrase: str,
    sources: Paths,
    *,
    speakers: str | Collection[str] = (),
    exact: bool = False,
    sentences: bool = False,
) -> list[Hit]:
    """Return every occurrence of `phrase` among the timed words of the annotated files `sources`.

    Unless `exact`, words that are spelled or pronounced nearly alike match too. `speakers` limits
    the search to those people, and `sentences` widens each hit to its whole sentences.
    Raises `OtioVfaError` if `phrase` has no words, a speaker is unknown, or a file has no results.
    """
    indices = list(map(search.PhraseIndex, open_annotated_timelines(sources, DEFAULT_SETTINGS)))
    names = [speakers] if isinstance(speakers, str) else speakers
    return mark_stale_hits(search.find_hits(phrase, indices, names, exact, sentences))


@track_inputs()
def write_selects(
    name: str,
    hits: Sequence[Hit],
    output: str | PathLike[str],
    handles: float = DEFAULT_HANDLE_SECONDS,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    in_pauses: bool = False,
) -> list[OutputFile]:
    """Write `hits` end to end as the timeline `name`, and return the files written.

    Each hit is extended by `handles` seconds on both sides, or with `in_pauses` by as much of that
    as has no other speech. Raises `OtioVfaError` if `hits` is empty, `handles` is out of range, or
    `output` cannot be written.
    """
    if not hits:
        raise ArgumentError("hits is empty, so there are no selects to write.")
    if not 0 <= handles <= MAX_HANDLE_SECONDS:
        raise ArgumentError(f"handles must be from 0 to {MAX_HANDLE_SECONDS} s, not {handles}.")
    for hit in {id(hit.flat): hit for hit in hits}.values():
        protect_inputs([hit.source])
        protect_references([hit.flat], hit.linker)
    format_by_path = output_files.plan_outputs(Path(output), (), settings)
    compute_span = selects.cut_in_pauses if in_pauses else selects.add_handles
    timeline = selects.build_selects(name, [(hit, compute_span(hit, handles)) for hit in hits])
    is_logged = any(hit.is_stale for hit in hits)
    flat = next(flatten_timeline(timeline))
    is_stale = invalidate_stale_results(flat, hits[0].linker, should_log=not is_logged)
    return write_stored_results(timeline, format_by_path, settings, is_stale)

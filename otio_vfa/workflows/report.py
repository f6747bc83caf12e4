"""Writing the review page, from annotated timelines and their media."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path

from otio_vfa.core.atomic import require_writable
from otio_vfa.core.edit_list import ClipRange, EditList
from otio_vfa.core.input_protection import track_inputs
from otio_vfa.core.interval_index import list_visible_ranges
from otio_vfa.core.progress import ProgressCallback, ignore_progress
from otio_vfa.core.results import ClipResult
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats.output_files import OutputFile
from otio_vfa.review.timeline_names import make_unique_names
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.metadata import read_timeline_results
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.workflows.inputs import DEFAULT_SETTINGS, OpenedInput, Paths, list_paths
from otio_vfa.workflows.stored_results import load_current_results


@track_inputs()
def write_report(
    sources: Paths,
    output: str | PathLike[str],
    settings: Settings = DEFAULT_SETTINGS,
    *,
    progress: ProgressCallback = ignore_progress,
) -> OutputFile:
    """Write one review page for the annotated files `sources` to `output`, and return that file.

    A line whose media is offline is listed with nothing to play. Raises `OtioVfaError` if a file holds
    no results, or `output` cannot be written.
    """
    inputs = [load_current_results(source, settings) for source in list_paths(sources)]
    require_writable(Path(output))
    with closing(FeatureExtractor(settings, progress, with_previews=True)) as extractor:
        write_review_page(inputs, Path(output), settings, extractor, progress)
    return OutputFile(Path(output), None, is_stale=any(opened.is_stale for opened in inputs))


@time_stage("write_review_page")
def write_review_page(
    inputs: Iterable[OpenedInput],
    output: Path,
    settings: Settings,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
) -> None:
    """Write the page for the results that `inputs` store, extracting only the video that it plays."""
    from otio_vfa.review.page.page import write_page

    # Flattened again, since a repair may have moved clips.
    timelines = [
        (opened, flat) for opened in inputs for flat in flatten_timeline(opened.root, settings)
    ]
    names = make_unique_names([(flat.name, opened.source) for opened, flat in timelines])
    page_inputs = []
    for (opened, flat), name in zip(timelines, names, strict=True):
        results = replace(read_timeline_results(flat), name=name)
        edit_list = build_edit_list(flat, opened.linker, settings)[0]
        video_ranges = _plan_video(results, edit_list)
        features = extractor.extract(edit_list, [*edit_list.audio_clips, *video_ranges])
        page_inputs.append((results, features))
    write_page(page_inputs, output, progress)


def _plan_video(results: TimelineResults, edit_list: EditList) -> list[ClipRange]:
    from otio_vfa.review.page.page import get_video_spans

    if not any(_has_video_analysis(clip.result) for clip in results.clips):
        return []
    return list_visible_ranges(edit_list, get_video_spans(results))


def _has_video_analysis(result: ClipResult) -> bool:
    return bool(result.sync) or any(word.evidence == "lips" for word in result.words)

"""Analysing the timelines of one opened input, and writing the results into them."""

from dataclasses import dataclass, replace
from pathlib import Path

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.results import ClipResult
from otio_vfa.core.settings import Settings
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.repair.slip.report import SlipReporter, add_slip_notes
from otio_vfa.review.decision_storage import log_conflicts
from otio_vfa.timeline import metadata, otio_markers
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.media_properties import store_media_properties
from otio_vfa.timeline.provenance import Provenance
from otio_vfa.timeline.results import TimelineResults
from otio_vfa.timeline.staleness import invalidate_stale_results
from otio_vfa.workflows.analysis import analyse_edit_list
from otio_vfa.workflows.analysis_results import Analysis
from otio_vfa.workflows.annotated import Annotated
from otio_vfa.workflows.check import CheckedTimeline
from otio_vfa.workflows.clip_storage import store_results
from otio_vfa.workflows.fix_sync import repair_timeline
from otio_vfa.workflows.inputs import OpenedInput, relink_clips
from otio_vfa.workflows.programmes import Programmes
from otio_vfa.workflows.rounds import compare_round
from otio_vfa.workflows.speaker_stage import InputSpeakers
from otio_vfa.workflows.track_updates import add_placements


def annotate_input(
    opened: OpenedInput,
    previous_results: list[TimelineResults | None],
    settings: Settings,
    model_path: Path,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
) -> Annotated:
    """Analyse each timeline of `opened`, and store its results and markers in `opened.root`."""
    # An adapted model's file is temporary, so the settings in the result do not name it.
    annotated = Annotated.from_input(opened, settings)
    settings = replace(settings, model=model_path)
    annotator = _Annotator(opened.linker, settings, extractor, progress, InputSpeakers(settings))
    for flat, previous in zip(opened.flat_timelines, previous_results, strict=True):
        annotator.add_timeline(flat, previous, annotated)
    annotator.speakers.warn_about_unused_labels()
    return annotated


@dataclass(frozen=True)
class _Annotator:
    linker: Linker
    settings: Settings
    extractor: FeatureExtractor
    progress: ProgressCallback
    speakers: InputSpeakers

    def add_timeline(
        self, flat: FlatTimeline, previous: TimelineResults | None, annotated: Annotated
    ) -> None:
        """Annotate `flat` in place, and append its results to the lists of `annotated`."""
        linker, settings = self.linker, self.settings
        if settings.fix_sync:
            flat, slips = repair_timeline(flat, linker, settings, self.extractor, self.progress)
        provenance = Provenance(flat, linker, settings.cache)
        edit_list, errors = build_edit_list(flat, linker, settings)
        analysis, checked_edit_list = self._analyse_programmes(flat, edit_list)
        results = {index: ClipResult.from_error(error) for index, error in errors.items()}
        results |= analysis.clips
        if settings.fix_sync:
            results = add_slip_notes(results, edit_list, slips)
            unrepaired = SlipReporter(flat.name, flat.timebase).iter_remaining_faults(
                checked_edit_list, analysis.tracks, slips, settings.fix_dubs
            )
            annotated.slips.extend([*slips, *unrepaired])
        annotated.clips.extend(store_results(flat, edit_list, results, provenance))
        if any(result.is_offline for result in results.values()):  # earlier results were kept
            invalidate_stale_results(flat, linker)
        if previous:
            annotated.rounds.append(
                compare_round(previous, flat, checked_edit_list, self.extractor)
            )
        store_media_properties(flat, edit_list, linker)
        annotated.checked.timelines.append(
            CheckedTimeline.from_results(flat, results, analysis.tracks)
        )
        annotated.timelines.append(stored := metadata.read_timeline_results(flat))
        log_conflicts(stored)
        otio_markers.replace_markers(flat, stored, _add_decision_markers(settings))
        if settings.relink:
            relink_clips(flat, linker)

    def _analyse_programmes(
        self, flat: FlatTimeline, edit_list: EditList
    ) -> tuple[Analysis, EditList]:
        """Return the analysis, and `edit_list` with a track for each programme that was checked."""
        if not (edit_list.video_clips or edit_list.audio_clips):
            return Analysis({}, []), edit_list
        settings, extractor, progress = self.settings, self.extractor, self.progress
        # Here, `sample` would apply to the other programmes only.
        programmes = Programmes(
            edit_list, self.linker, replace(settings, sample=None), extractor, progress
        )
        analysis = analyse_edit_list(
            programmes.main, settings, extractor, progress, self.speakers.identifier
        )
        analysis = add_placements(programmes.add_other_programmes(analysis), flat, edit_list)
        return self.speakers.rename_speakers(analysis), programmes.all


def _add_decision_markers(settings: Settings) -> Settings:
    """With the default marker kinds, the decisions that a timeline stores keep their markers."""
    if "auto" not in settings.markers:
        return settings
    return replace(settings, markers=(*settings.markers, "decisions"))

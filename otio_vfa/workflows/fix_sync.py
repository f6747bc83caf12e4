"""`--fix-sync`: sync is measured with no text, and repaired before the words are aligned."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from otio_vfa.core.edit_list import ClipRange, EditList
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import list_visible_ranges
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.core.sync_results import TrackSync
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.formats.output_files import OutputFile, write_text
from otio_vfa.formats.slip_list import format_slip_list
from otio_vfa.repair.slip.plan import ClipConstraints, SlipPlanner
from otio_vfa.repair.slip.report import Slip, SlipReporter
from otio_vfa.repair.slip.shifts import CUT_SEARCH_RADIUS_SECONDS
from otio_vfa.repair.slip.takes import AnalysedAudio
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.timeline.slips import apply_moves, compute_move_limits, select_disabled_audio
from otio_vfa.workflows.analysis import check_edit_list
from otio_vfa.workflows.programmes import Programmes

_PROGRAMME_CONFLICT = ClipConstraints("has channel groups that are out by different amounts")


@time_stage("repair_sync")
def repair_timeline(
    flat: FlatTimeline,
    linker: Linker,
    settings: Settings,
    extractor: FeatureExtractor,
    progress: ProgressCallback,
) -> tuple[FlatTimeline, list[Slip]]:
    """Repair the timeline of `flat` in place, and return its new flattening and the slips.

    Dubs are measured against the original, so they are repaired in a second pass.
    """
    slips = []
    for is_dub_pass in (False, True) if settings.fix_dubs else (False,):
        edit_list = build_edit_list(flat, linker, settings)[0]
        if not (edit_list.video_clips and edit_list.audio_clips):
            break
        programmes = Programmes(
            edit_list, linker, replace(settings, sample=None), extractor, progress
        )
        edit_list = programmes.narrowed
        analysis = check_edit_list(edit_list, settings, extractor, progress)
        tracks = {track.track_id: track for track in analysis.tracks}
        disabled_clips = build_edit_list(select_disabled_audio(flat), linker, settings)[
            0
        ].audio_clips
        limits = {
            clip.index: compute_move_limits(flat.clips[clip.index])
            for clip in [*edit_list.audio_clips, *disabled_clips]
        }
        limits |= dict.fromkeys(programmes.find_conflicting_clips(analysis), _PROGRAMME_CONFLICT)
        video_ranges = _select_video_at_discontinuities(edit_list, tracks.values())
        audio = AnalysedAudio(
            extractor.extract(edit_list, [*edit_list.audio_clips, *video_ranges]), tracks
        )
        moves = SlipPlanner(audio, flat.timebase.rate, limits, disabled_clips).plan_repairs(
            is_dub_pass
        )
        reporter = SlipReporter(flat.name, flat.timebase)
        slips += [slip for move in moves for slip in reporter.describe_repair(move)]
        apply_moves(flat, moves)
        flat = flat.flatten_again()
    return flat, slips


def _select_video_at_discontinuities(
    edit_list: EditList, tracks: Iterable[TrackSync]
) -> list[ClipRange]:
    """Return the video around each jump in the offset, which is all that locating the cuts needs."""
    discontinuities = [offset for track in tracks for offset in track.offsets if offset.is_step]
    times = [offset.start - offset.get_offset_at(offset.start) for offset in discontinuities]
    spans = (
        Interval.from_seconds(time - CUT_SEARCH_RADIUS_SECONDS, time + CUT_SEARCH_RADIUS_SECONDS)
        for time in times
    )
    return list_visible_ranges(edit_list, spans)


def write_moves(slips: Sequence[Slip], path: Path) -> OutputFile:
    write_text(format_slip_list(slips), path)
    return OutputFile(path, None)

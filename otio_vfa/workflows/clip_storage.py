"""Storing the results of `annotate` in the metadata of the clips."""

from dataclasses import dataclass, replace

from otio_vfa.core.edit_list import EditList
from otio_vfa.core.media_ranges import AudioRange, VideoRange
from otio_vfa.core.results import ClipResult
from otio_vfa.timeline import metadata
from otio_vfa.timeline.flatten import FlatTimeline
from otio_vfa.timeline.provenance import Provenance


@dataclass(frozen=True)
class ClipReport:
    """The result of one clip, and its position on the timeline."""

    name: str
    track: str
    timecode: str  # of its first frame on the timeline
    result: ClipResult
    source: VideoRange | AudioRange | None  # the media that was read


def store_results(
    flat: FlatTimeline, edit_list: EditList, results: dict[int, ClipResult], provenance: Provenance
) -> list[ClipReport]:
    """Write `results`, which are by clip index, to the metadata of the clips of `flat`."""
    media_clips = {clip.index: clip for clip in [*edit_list.video_clips, *edit_list.audio_clips]}
    preserved_indices = _find_preserved_clips(flat, results)
    for index, timeline_clip in enumerate(flat.clips):
        if index not in preserved_indices:
            metadata.clear_result(timeline_clip.clip)
    # A clip outside a track is both video and audio, and keeps the more informative result.
    ranked_indices = sorted(
        results, key=lambda index: (bool(results[index].lines), index in media_clips, -index)
    )
    reports = []
    for index in sorted({id(flat.clips[index].clip): index for index in ranked_indices}.values()):
        timeline_clip, result, clip = flat.clips[index], results[index], media_clips.get(index)
        if index in preserved_indices:
            result = replace(result, reason=f"Its earlier results are kept. {result.reason or ''}")
        else:
            metadata.write_result(timeline_clip, result, clip.time_map if clip else None)
            if clip:
                provenance.store(timeline_clip, clip.time_map)
        timecode = flat.timebase.format_time(timeline_clip.time_map.span.start)
        source = clip.source if clip else None
        reports.append(
            ClipReport(timeline_clip.clip.name, timeline_clip.track_name, timecode, result, source)
        )
    return reports


def _find_preserved_clips(flat: FlatTimeline, results: dict[int, ClipResult]) -> set[int]:
    """Return the indices of clips whose stored results would be lost only to offline media."""
    offline_spans = [
        flat.clips[index].time_map.span for index, result in results.items() if result.is_offline
    ]
    return {
        index
        for index, timeline_clip in enumerate(flat.clips if offline_spans else ())
        if index in results and not results[index].lines
        if metadata.has_findings(timeline_clip.clip)
        if results[index].is_offline
        or any(map(timeline_clip.time_map.span.overlaps, offline_spans))
    }

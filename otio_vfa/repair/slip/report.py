"""Reports of repairs in timecodes and frames: slips, lost speech, and remaining faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from otio_vfa.core.edit_list import EditList, MediaClip, TimeMap, format_track_id
from otio_vfa.core.interval import Interval
from otio_vfa.core.interval_index import build_audio_track_indexes
from otio_vfa.core.reasons import ReasonCode, get_reason_code
from otio_vfa.core.results import ClipResult
from otio_vfa.core.sync_results import TIMING_KINDS, Finding, SyncLine, TrackSync
from otio_vfa.core.timecode import Timebase
from otio_vfa.repair.slip.plan import ClipRepair


@dataclass(frozen=True)
class Slip:
    """A slipped clip, one part of a clip that was cut, or a fault that was not repaired."""

    clip: str
    track: str
    timecode: str
    frames: int  # by which its start now plays earlier; negative for later
    refusal: str | None  # the reason that it was not repaired
    span: Interval[Fraction]
    track_id: str
    end_timecode: str
    timeline: str
    speed: float = 1.0  # relative to its previous speed
    notes: tuple[str, ...] = ()  # on cuts, trimmed ends and lost speech
    cut_off_seconds: float = 0.0  # the duration of lost speech

    @property
    def move(self) -> str:
        """The slip and the speed change as text, such as "3 frames earlier"."""
        count, direction = abs(self.frames), "earlier" if self.frames > 0 else "later"
        text = f"{count} frame{'s' * (count != 1)} {direction if count else ''}".strip()
        return text if self.speed == 1 else f"{text}, at {100 * self.speed:.3f} % speed"


@dataclass(frozen=True)
class SlipReporter:
    """Builds the `Slip` records of one timeline."""

    timeline_name: str
    timebase: Timebase

    def describe_repair(self, repair: ClipRepair) -> list[Slip]:
        """Return a record for each changed part of `repair`, or one for the whole clip."""
        clip = repair.clip
        if repair.skip_reason:
            frames = self.timebase.round_to_frame(repair.offset_seconds)
            return [self._make_slip(clip, clip.span, frames, repair.skip_reason)]
        slips = [
            self._describe_part(repair, part) for part in repair.parts if _is_changed(part, clip)
        ]
        notes = [
            f"It leaves a gap from {self.timebase.format_time(start)} to {self.timebase.format_time(end)}."
            for start, end in clip.span.subtract(part.span for part in repair.parts)
        ]
        notes += ["No media is left for it to play, so it is disabled."] * (not repair.parts)
        notes += [
            f"It cuts off {end - start:.2f} s of speech, which played at {self.timebase.format_time(start)}."
            for start, end in repair.lost_speech
        ]
        first, *remaining = slips or [self._make_slip(clip, clip.span, 0)]
        lost_seconds = round(sum(interval.duration for interval in repair.lost_speech), 2)
        first = replace(first, notes=(*first.notes, *notes), cut_off_seconds=lost_seconds)
        return [first, *remaining]

    def iter_remaining_faults(
        self,
        edit_list: EditList,
        tracks: Sequence[TrackSync],
        slips: Sequence[Slip],
        fix_dubs: bool,
    ) -> Iterator[Slip]:
        """Yield a record for each fault in the repaired `tracks` that `slips` do not yet report."""
        clips_by_track = {
            format_track_id(path): clips
            for path, clips in build_audio_track_indexes(edit_list).items()
        }
        for track in tracks:
            clips = clips_by_track[str(track.track_id)]
            skipped = [slip for slip in slips if slip.refusal and slip.track_id == track.track_id]
            for fault in track.faults:
                span = Interval.from_seconds(fault.start, fault.end)
                if any(slip.span.overlaps(span) and _is_cause(slip, fault) for slip in skipped):
                    continue
                _, clip = (clips.clip_entries(span) or clips.entries)[0]
                frames = self.timebase.round_to_frame((fault.late_ms or 0) / 1000)
                reason = _describe_remaining_fault(fault, track, fix_dubs)
                yield self._make_slip(clip, span, frames, reason)

    def _describe_part(self, repair: ClipRepair, part: TimeMap) -> Slip:
        clip = repair.clip
        frames = self.timebase.round_to_frame(
            clip.time_map.to_timeline_time(part.source_start) - part.span.start
        )
        notes = ("The clip is cut where its offset steps.",) * (len(repair.parts) > 1)
        slip = self._make_slip(clip, part.span, frames)
        return replace(slip, speed=float(part.speed / clip.time_map.speed), notes=notes)

    def _make_slip(
        self, clip: MediaClip, span: Interval[Fraction], frames: int, skip_reason: str | None = None
    ) -> Slip:
        return Slip(
            clip=clip.name,
            track=clip.track_name,
            timecode=self.timebase.format_time(span.start),
            frames=frames,
            refusal=skip_reason,
            span=span,
            track_id=format_track_id(clip.track_path),
            end_timecode=self.timebase.format_time(span.end),
            timeline=self.timeline_name,
        )


def _is_changed(part: TimeMap, clip: MediaClip) -> bool:
    return (part.source_start, part.speed) != (
        clip.time_map.to_source_time(part.span.start),
        clip.time_map.speed,
    )


def _is_cause(skipped_slip: Slip, fault: Finding) -> bool:
    is_lip_mismatch = get_reason_code(skipped_slip.refusal) is ReasonCode.LIP_MISMATCH
    return fault.kind in TIMING_KINDS or (is_lip_mismatch and fault.kind == "other_picture")


def _describe_remaining_fault(fault: Finding, track: TrackSync, fix_dubs: bool) -> str:
    if fault.kind not in TIMING_KINDS:
        cause = "no slip or speed change repairs this"
    elif not (track.is_original or fix_dubs):
        cause = "it is a dub, and dubs move only with --fix-dubs"
    else:
        cause = "the repair did not remove this, so look at it"
    return f"{cause}. {fault.text.rstrip('.')}"


def add_slip_notes(
    results: dict[int, ClipResult], edit_list: EditList, slips: Sequence[Slip]
) -> dict[int, ClipResult]:
    """Return `results`, by clip index, with a note on each line that was scored after a slip.

    The notes are needed because markers may be imported into a sequence that was not slipped.
    """
    updated_results = {}
    for video_clip in (clip for clip in edit_list.video_clips if clip.index in results):
        result = results[video_clip.index]
        applied = [
            slip for slip in slips if not slip.refusal and slip.span.overlaps(video_clip.span)
        ]
        tracks = (
            _add_track_notes(
                track, video_clip, [slip for slip in applied if slip.track_id == track.track_id]
            )
            for track in result.sync
        )
        updated_results[video_clip.index] = replace(result, sync=tuple(tracks))
    return results | updated_results


def _add_track_notes(track: TrackSync, video_clip: MediaClip, slips: Sequence[Slip]) -> TrackSync:
    def add_line_notes(line: SyncLine) -> SyncLine:
        time = video_clip.time_map.to_timeline_time((line.start + line.end) / 2)
        notes = (
            Finding("slipped", line.start, line.end, f"Scored with the sound slipped {slip.move}.")
            for slip in slips
            if slip.span.start <= time < slip.span.end
        )
        return replace(line, findings=(*notes, *line.findings))

    cut_off_notes = []
    for slip in slips:
        if slip.cut_off_seconds and slip.span.start >= video_clip.span.start:
            start = float(video_clip.time_map.to_source_time(slip.span.start))
            text = " ".join([f"The sound was slipped {slip.move}.", *slip.notes])
            cut_off_notes.append(Finding("cut_off", start, start, text))
    lines = tuple(map(add_line_notes, track.lines))
    return replace(track, lines=lines, notes=(*track.notes, *cut_off_notes))

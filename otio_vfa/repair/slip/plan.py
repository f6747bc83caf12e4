"""The `--fix-sync` plan for each audio clip, as plain values. No clip moves on its track."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise

from otio_vfa.core.edit_list import MediaClip, TimeMap
from otio_vfa.core.interval import Interval, measure_overlap, merge_intervals
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.sync_results import Finding, Offset, SyncLine, TrackSync
from otio_vfa.repair.slip.shifts import compute_shifts, needs_repair, slice_time_map
from otio_vfa.repair.slip.takes import (
    MAX_OFFSET_DIFFERENCE_SECONDS,
    AnalysedAudio,
    group_takes,
    has_conflicting_offsets,
    is_multitrack_pair,
)


@dataclass(frozen=True)
class SlipOptions:
    """Thresholds of slip planning.

    Attributes:
        min_reported_confidence: From this confidence, an unrepaired offset gets a skip reason.
        min_matching_seconds: The duration of speech that must match the lips at an offset.
        min_section_seconds: The shortest section that is measured only by a second microphone.
        max_lost_dub_fraction: The fraction of a dub's speech that a slip may cut off.
        min_lost_speech_seconds: Less is only the rounding of a slip to whole frames.
    """

    min_reported_confidence: float = 0.5
    min_matching_seconds: float = 1.0
    min_section_seconds: Fraction = Fraction(3)
    max_lost_dub_fraction: float = 0.1
    min_lost_speech_seconds: float = 0.025


_OPTIONS = SlipOptions()
_LIP_MISMATCH = Reason(
    ReasonCode.LIP_MISMATCH,
    "most of its speech does not follow the lips at any one offset. "
    "If it was recorded apart from the picture, use `otio-vfa fit`",
)


@dataclass(frozen=True)
class ClipConstraints:
    """The timeline's constraints on changing a clip."""

    locked_reason: str | None = None  # set if the clip cannot be changed at all
    # The handles that a transition or a nest needs before the clip's start, and after its end.
    head_seconds: Fraction = Fraction(0)
    tail_seconds: Fraction = Fraction(0)


@dataclass(frozen=True)
class ClipRepair:
    """The repair of one clip, or the reason that it is skipped."""

    clip: MediaClip
    parts: tuple[TimeMap, ...]  # the source ranges that play within its span after the repair
    skip_reason: str | None = None
    offset_seconds: float = 0.0  # set only with `skip_reason`
    lost_speech: tuple[Interval[float], ...] = ()  # in timeline time before the repair

    @property
    def changes_clip(self) -> bool:
        return self.parts != (self.clip.time_map,)


@dataclass(frozen=True)
class SlipPlanner:
    """Plans the slips and speed changes that cancel the measured offsets of `audio`."""

    audio: AnalysedAudio
    frame_rate: Fraction
    constraints: Mapping[int, ClipConstraints] = field(default_factory=dict)  # by clip index
    disabled_clips: Sequence[MediaClip] = ()  # repaired too, to be in sync when they are enabled

    def plan_repairs(self, is_dub_pass: bool = False) -> list[ClipRepair]:
        """Return the repairs of the originals, or of the dubs, omitting clips that need none."""
        takes = group_takes(self.audio, self.disabled_clips, is_dub_pass)
        repairs = {repair.clip: repair for take in takes for repair in self._plan_take(take)}
        self._trim_repeats(repairs)
        if not is_dub_pass:
            repairs |= {repair.clip: repair for repair in self._report_silent_microphones(repairs)}
        results = []
        for take in takes:
            take_repairs = [repairs[clip] for clip in take if clip in repairs]
            results += [
                replace(repair, lost_speech=self._find_lost_speech(repair, take_repairs))
                for repair in take_repairs
            ]
        return sorted(
            (repair for repair in results if repair.changes_clip or repair.skip_reason),
            key=lambda repair: (repair.clip.span.start, repair.clip.track_path),
        )

    def _plan_take(self, take: list[MediaClip]) -> list[ClipRepair]:
        skip_reasons = {
            offset: self._check_offset(offset, clip)
            for clip in take
            for offset in self._get_reported_offsets(clip)
        }
        if not (faulty_offsets := [offset for offset in skip_reasons if needs_repair(offset)]):
            return []
        dominant = max(
            faulty_offsets, key=lambda offset: (not skip_reasons[offset], offset.end - offset.start)
        )
        if not (skip_reason := skip_reasons[dominant]):
            take_span = Interval(
                min(clip.span.start for clip in take), max(clip.span.end for clip in take)
            )
            speech = merge_intervals(
                (interval for clip in take for interval in self.audio.get_speech(clip)), 0
            )
            score_shift = partial(self.audio.score_shift, take)
            offsets = _resolve_overlaps(skip_reasons)
            shifts = compute_shifts(offsets, speech, score_shift, take_span, self.frame_rate)
            repairs = [ClipRepair(clip, tuple(self._apply_shifts(clip, shifts))) for clip in take]
            accepted_offsets = [offset for offset, reason in skip_reasons.items() if not reason]
            if not (skip_reason := self._check_take(repairs, accepted_offsets)):
                return repairs
        return [
            ClipRepair(clip, (clip.time_map,), skip_reason, dominant.late_ms / 1000)
            for clip in take
        ]

    def _get_reported_offsets(self, clip: MediaClip) -> list[Offset]:
        offsets, min_confidence = self.audio.get_offsets(clip), _OPTIONS.min_reported_confidence
        return [offset for offset in offsets if offset.confidence >= min_confidence]

    def _check_offset(self, offset: Offset, clip: MediaClip) -> str | None:
        """Return the reason not to repair `offset`, if there is one."""
        track = self.audio.get_track_sync(clip)
        # ADR yields discontinuities too, so every offset of a clip must be valid before it is cut.
        if (
            track
            and track.is_original
            and any(_is_contradicted(part, track) for part in self._get_reported_offsets(clip))
        ):
            return _LIP_MISMATCH
        if not offset.is_confident:
            message = f"its offset is only {math.floor(100 * offset.confidence)} % certain"
            return Reason(ReasonCode.OFFSET_UNCERTAIN, message)
        return None

    def _apply_shifts(self, clip: MediaClip, shifts: Sequence[TimeMap]) -> Iterator[TimeMap]:
        """Yield the parts of `clip` after `shifts`, trimmed to the available media."""
        available_range = _get_available_range(clip)
        for shift in (shift for shift in shifts if shift.span.overlaps(clip.span)):
            source_start = clip.time_map.to_source_time(shift.source_start)
            time_map = TimeMap(shift.span, source_start, clip.time_map.speed * shift.speed)
            untrimmed = slice_time_map(time_map, shift.span & clip.span)
            if part := self._trim_part(untrimmed, available_range):
                yield part

    def _trim_part(self, part: TimeMap, source_range: Interval[Fraction]) -> TimeMap | None:
        """Trim `part` by whole frames to lie within `source_range`. Return None if that is empty."""
        overruns = (
            part.to_timeline_time(source_range.start) - part.span.start,
            part.span.end - part.to_timeline_time(source_range.end),
        )
        head, tail = (
            max(math.ceil(overrun * self.frame_rate), 0) / self.frame_rate for overrun in overruns
        )
        span = Interval(part.span.start + head, part.span.end - tail)
        return slice_time_map(part, span) if span.duration > 0 else None

    def _check_take(self, repairs: list[ClipRepair], offsets: list[Offset]) -> str | None:
        """Return the reason to skip all the `repairs` of a take, if any one of them has one."""
        if has_conflicting_offsets(offsets):
            return "channels or microphones that belong together are out by different amounts"
        for repair in (repair for repair in repairs if repair.changes_clip):
            constraints = self.constraints.get(repair.clip.index, ClipConstraints())
            if reason := constraints.locked_reason or _check_handles(repair, constraints):
                return f"'{repair.clip.name}' on {repair.clip.track_name} {reason}"
        if self.audio.is_dub(repairs[0].clip):
            lost_seconds = sum(
                interval.duration
                for repair in repairs
                for interval in self._find_lost_speech(repair, repairs)
            )
            speech_seconds = sum(
                interval.duration
                for repair in repairs
                for interval in self.audio.get_speech(repair.clip)
            )
            if lost_seconds > _OPTIONS.max_lost_dub_fraction * speech_seconds:
                return "it is cut so close to its words that a slip would lose them. Move the clip"
        return None

    def _trim_repeats(self, repairs: dict[MediaClip, ClipRepair]) -> None:
        """Trim `repairs` in place so that, at a jump cut, no clip repeats its neighbour's audio."""
        for track in self.audio.features.audio_tracks.values():
            for (_, left_clip), (_, right_clip) in pairwise(track.entries):
                old_left_end = _get_source_range(left_clip.time_map).end
                is_forward_jump = old_left_end <= right_clip.time_map.source_start
                if left_clip.source.path != right_clip.source.path or not is_forward_jump:
                    continue
                left, right = (
                    repairs.get(clip, ClipRepair(clip, (clip.time_map,)))
                    for clip in (left_clip, right_clip)
                )
                if not (left.parts and right.parts):
                    continue
                left_end = _get_source_range(left.parts[-1]).end
                right_start = right.parts[0].source_start
                if left_end > right_start:
                    repair, allowed_range = (
                        (left, Interval(_get_available_range(left_clip).start, right_start))
                        if left_end > old_left_end
                        else (right, Interval(left_end, _get_available_range(right_clip).end))
                    )
                    parts = (self._trim_part(part, allowed_range) for part in repair.parts)
                    repairs[repair.clip] = replace(repair, parts=tuple(filter(None, parts)))

    def _report_silent_microphones(
        self, repairs: Mapping[MediaClip, ClipRepair]
    ) -> Iterator[ClipRepair]:
        """Yield a skipped repair for each clip without speech that may belong to a slipped take."""
        slipped_clips = [repair.clip for repair in repairs.values() if repair.changes_clip]
        for clip in [*self.audio.clips, *self.disabled_clips]:
            if clip in repairs or self.audio.is_dub(clip):
                continue
            siblings = (slipped for slipped in slipped_clips if is_multitrack_pair(clip, slipped))
            if (sibling := next(siblings, None)) and not self.audio.get_speech(clip):
                message = (
                    f"no speech is heard in it. If it is a microphone of '{sibling.name}', "
                    "and not music or effects, slip it the same"
                )
                yield ClipRepair(clip, (clip.time_map,), Reason(ReasonCode.NO_SPEECH, message))

    def _find_lost_speech(
        self, repair: ClipRepair, take_repairs: Sequence[ClipRepair]
    ) -> tuple[Interval[float], ...]:
        """Return the speech that `repair` cuts off, unless it plays beyond a razor cut instead."""
        clip = repair.clip
        retained_ranges = [
            _get_source_range(part)
            for sibling in take_repairs
            if (sibling.clip.track_path, sibling.clip.source.path)
            == (clip.track_path, clip.source.path)
            for part in sibling.parts
        ]
        removed_spans = [
            Interval(clip.time_map.to_timeline_time(start), clip.time_map.to_timeline_time(end))
            for start, end in _get_source_range(clip.time_map).subtract(retained_ranges)
        ]
        if not removed_spans:
            return ()
        phrases = [Interval.from_seconds(*interval) for interval in self.audio.get_speech(clip)]
        return tuple(
            (span & phrase).to_floats()
            for span in removed_spans
            for phrase in phrases
            if (span & phrase).duration >= _OPTIONS.min_lost_speech_seconds
        )


def _get_source_range(time_map: TimeMap) -> Interval[Fraction]:
    return Interval(time_map.source_start, time_map.to_source_time(time_map.span.end))


def _get_available_range(clip: MediaClip) -> Interval[Fraction]:
    """Return the range of the media of `clip` in source time, extended to what it already plays."""
    start, end = _get_source_range(clip.time_map)
    return Interval(min(start, Fraction(0)), max(end, clip.media_duration or end))


def _is_contradicted(offset: Offset, track: TrackSync) -> bool:
    """Return whether too little of the speech during `offset` matches the lips.

    A line with variable timing, such as ADR, can yield a confident offset from a small part.
    """

    def compute_overlap(items: Sequence[SyncLine | Finding]) -> float:
        interval = Interval(offset.start, offset.end)
        return sum(measure_overlap(interval, (item.start, item.end)) for item in items)

    scored_seconds = compute_overlap([line for line in track.lines if line.score is not None])
    mismatched_seconds = compute_overlap(
        [fault for fault in track.faults if fault.kind == "other_picture"]
    )
    # An unscored line has an agreement only where a visible mouth speaks something else.
    ambiguous_seconds = compute_overlap(
        [line for line in track.lines if line.score is None and line.agreement is not None]
    )
    required_seconds = max(
        mismatched_seconds + ambiguous_seconds, _OPTIONS.min_matching_seconds * offset.is_confident
    )
    return scored_seconds - mismatched_seconds < required_seconds


def _resolve_overlaps(skip_reasons: Mapping[Offset, str | None]) -> list[Offset]:
    """Return disjoint offsets, preferring those with no skip reason, then longer, more confident.

    A skipped offset that differs from all the selected ones becomes zero, so its audio is not moved.
    """

    def get_priority(offset: Offset) -> tuple[bool, float, float]:
        return bool(skip_reasons[offset]), offset.start - offset.end, -offset.confidence

    selected: list[Offset] = []
    for offset in sorted(skip_reasons, key=get_priority):
        span = Interval.from_seconds(offset.start, offset.end)
        for free_span in span.subtract(
            Interval.from_seconds(taken.start, taken.end) for taken in selected
        ):
            if free_span != span and free_span.duration < _OPTIONS.min_section_seconds:
                continue
            section = offset.clip_to(*free_span.to_floats())
            if not skip_reasons[offset]:
                selected.append(section)
            elif all(
                abs(section.get_offset_at(section.start) - taken.get_offset_at(section.start))
                > MAX_OFFSET_DIFFERENCE_SECONDS
                for taken in selected
            ):
                selected.append(Offset(section.start, section.end, 0, section.confidence))
    return sorted(selected, key=lambda offset: offset.start)


def _check_handles(repair: ClipRepair, constraints: ClipConstraints) -> str | None:
    """Return a skip reason if `repair` moves a boundary that has a handle, or leaves it no media."""
    clip, available_range = repair.clip, _get_available_range(repair.clip)
    for handle, boundary, parts in (
        (-constraints.head_seconds, clip.span.start, repair.parts[:1]),
        (constraints.tail_seconds, clip.span.end, repair.parts[-1:]),
    ):
        # The handle may have exceeded the media before the repair too.
        old_time = clip.time_map.to_source_time(boundary + handle)
        min_time, max_time = (
            min(available_range.start, old_time),
            max(available_range.end, old_time),
        )
        if handle and not any(
            boundary in (part.span.start, part.span.end)
            and part.span.duration >= min(abs(handle), clip.span.duration)
            and min_time <= part.to_source_time(boundary + handle) <= max_time
            for part in parts
        ):
            return "has too little spare media for its transition or its nest"
    return None

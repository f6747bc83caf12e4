"""Grouping the shots that cover the same audio into takes, each with one clock."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from otio_vfa.core.edit_list import TimeMap
from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import round_to_frame
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.results import Match
from otio_vfa.repair.match.source_file import Recording, SourceFile, iter_file_origins

_TIME_DENOMINATOR = 48_000  # the usual sample rate
_SPEED_DENOMINATOR = 10**9

type _Links = Mapping[SourceFile, dict[Recording, ClockMap]]  # from each shot to its recordings


@dataclass(frozen=True, eq=False)
class TakeSource:
    """A whole file, in the time of a take. A recorder's file may extend beyond the take."""

    file: SourceFile
    time_map: TimeMap


@dataclass(frozen=True, eq=False)
class Take:
    """Simultaneous shots and their audio. Its time starts with the first of the shots."""

    angles: list[TakeSource]  # in input order, each from one frame boundary to another
    recordings: list[list[TakeSource]]  # the consecutive files of each, the best first

    @property
    def span(self) -> Interval[Fraction]:
        return Interval(Fraction(0), max(angle.time_map.span.end for angle in self.angles))


def group_takes(
    matches: Mapping[SourceFile, Match],
    recordings: Sequence[Recording],
    rate: Fraction,
    options: MatchOptions,
) -> list[Take]:
    """Return the takes of the shots in `matches`, in order, for a timeline at `rate`.

    An unsynced shot is a take without recordings.
    """
    origins = {
        file.path: (recording, float(origin))
        for recording in recordings
        for file, origin in iter_file_origins(recording)
    }
    links: dict[SourceFile, dict[Recording, ClockMap]] = {shot: {} for shot in matches}
    for shot, match in matches.items():
        for placement in match.sounds:
            recording, origin = origins[placement.sound]
            links[shot].setdefault(recording, ClockMap(placement.start + origin, placement.speed))
    return [
        _build_take({shot: links[shot] for shot in shots}, rate, options)
        for shots in _group_overlapping_shots(links, options.min_angle_overlap_seconds)
    ]


def _group_overlapping_shots(links: _Links, min_overlap_seconds: float) -> list[list[SourceFile]]:
    intervals_by_recording = defaultdict(list)
    for shot, clock_maps in links.items():
        for recording, clock_map in clock_maps.items():
            interval = clock_map.map_interval(shot.span.to_floats())
            intervals_by_recording[recording].append((interval, shot))
    groups = {shot: {shot} for shot in links}
    for entries in intervals_by_recording.values():
        (latest_interval, latest_shot), *remaining = sorted(entries, key=lambda entry: entry[0])
        for interval, shot in remaining:
            if (interval & latest_interval).duration > min_overlap_seconds:
                merged = groups[shot] | groups[latest_shot]
                groups |= dict.fromkeys(merged, merged)
            if interval.end > latest_interval.end:
                latest_interval, latest_shot = interval, shot
    members = defaultdict(list)
    for shot, group in groups.items():
        members[id(group)].append(shot)
    return list(members.values())


def _build_take(links: _Links, rate: Fraction, options: MatchOptions) -> Take:
    shot_maps, recording_maps = _compute_take_maps(links)
    min_drift_seconds = options.waveform.drift.min_corrected_seconds
    angles = [
        _build_angle(
            shot, _drop_small_drift(shot_maps[shot], shot.span.to_floats(), min_drift_seconds), rate
        )
        for shot in links
    ]
    origin = min(angle.time_map.span.start for angle in angles)
    interval = Interval(origin, max(angle.time_map.span.end for angle in angles)).to_floats()
    recordings = []
    for recording, clock_map in recording_maps.items():
        duration = sum(file.duration for file in recording)
        played = clock_map.invert().map_interval(interval) & Interval(0.0, duration)
        exact_map = _drop_small_drift(clock_map, played, min_drift_seconds)
        recordings.append(list(_iter_recording_sources(recording, exact_map)))
    return Take(
        [shift_source(angle, -origin) for angle in angles],
        [[shift_source(source, -origin) for source in sources] for sources in recordings],
    )


def shift_source(source: TakeSource, seconds: Fraction) -> TakeSource:
    """Return `source`, `seconds` later."""
    (start, end), speed = source.time_map.span, source.time_map.speed
    return TakeSource(
        source.file, TimeMap(Interval(start + seconds, end + seconds), Fraction(0), speed)
    )


def _compute_take_maps(
    links: _Links,
) -> tuple[dict[SourceFile, ClockMap], dict[Recording, ClockMap]]:
    """Return the map from each shot and recording to the longest shot, which is never retimed."""
    pending = sorted(links, key=lambda shot: -shot.duration)
    shot_maps, recording_maps = {}, dict[Recording, ClockMap]()
    shot, shot_map = pending[0], ClockMap(0.0)
    while True:
        pending.remove(shot)
        shot_maps[shot] = shot_map
        for recording, clock_map in links[shot].items():
            recording_maps.setdefault(recording, clock_map.invert().compose(shot_map))
        if not pending:
            return shot_maps, recording_maps
        shot, shot_map = next(
            (other, clock_map.compose(recording_maps[recording]))
            for other in pending
            for recording, clock_map in links[other].items()
            if recording in recording_maps
        )


def _drop_small_drift(
    clock_map: ClockMap, interval: Interval[float], min_drift_seconds: float
) -> ClockMap:
    is_small = abs(clock_map.speed - 1) * interval.duration < min_drift_seconds
    return clock_map.with_speed(1.0, sum(interval) / 2) if is_small else clock_map


def _build_angle(shot: SourceFile, clock_map: ClockMap, rate: Fraction) -> TakeSource:
    timebase, speed = shot.edit.timebase, _to_exact_speed(clock_map)
    duration = timebase.round_to_frame(shot.span.duration) / timebase.rate / speed
    start_frame = round_to_frame(clock_map.start, rate)
    end_frame = start_frame + max(math.floor(duration * rate), 1)
    span = Interval(start_frame / rate, end_frame / rate)
    return TakeSource(shot, TimeMap(span, Fraction(0), speed))


def _iter_recording_sources(recording: Recording, clock_map: ClockMap) -> Iterator[TakeSource]:
    start = Fraction(round_to_frame(clock_map.start, _TIME_DENOMINATOR), _TIME_DENOMINATOR)
    speed = _to_exact_speed(clock_map)
    for file, origin in iter_file_origins(recording):
        span = Interval(start + origin / speed, start + (origin + file.span.duration) / speed)
        yield TakeSource(file, TimeMap(span, Fraction(0), speed))


def _to_exact_speed(clock_map: ClockMap) -> Fraction:
    """Return source seconds per take second, for a `clock_map` from the source to the take."""
    return Fraction(round(_SPEED_DENOMINATOR / clock_map.speed), _SPEED_DENOMINATOR)

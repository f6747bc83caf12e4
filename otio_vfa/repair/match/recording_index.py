"""Proposing candidates for a shot by timecode, by waveform and by lips."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from otio_vfa.core.interval import Interval
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.repair.features import apply_high_pass, compute_posterior_features
from otio_vfa.repair.frames import to_frame_slice
from otio_vfa.repair.match.audio import RecordingFeatures, compare_waveforms
from otio_vfa.repair.match.candidates import Candidate
from otio_vfa.repair.match.clock import ClockMap
from otio_vfa.repair.match.excerpts import split_into_sections
from otio_vfa.repair.match.lips import LipQuery
from otio_vfa.repair.match.options import MatchOptions
from otio_vfa.repair.match.search import CorrelationIndex, Position
from otio_vfa.repair.match.source_file import SourceFile


class RecordingIndex:
    """All recordings, indexed for search.

    A long shot is searched for in sections, within which clock drift is negligible. Each position
    is that of the shot's first frame, as one section gives it.
    """

    def __init__(
        self,
        recordings: Sequence[RecordingFeatures],
        max_shot_seconds: float,
        options: MatchOptions,
    ) -> None:
        """Index `recordings` for shots that last at most `max_shot_seconds`."""
        self.recordings, self._options = recordings, options
        durations = (recording.file.duration for recording in recordings)
        self._origins = list(accumulate(durations, initial=0.0))
        self._index = CorrelationIndex(
            map(self._build_search_features, recordings),
            int(min(max_shot_seconds, options.search.max_section_seconds) * FEATURE_RATE),
            options.search,
        )

    def count_placements(self, shot: SourceFile) -> float:
        """Return the number of distinct placements at which `shot` overlaps a recording."""
        seconds = self._origins[-1] + shot.duration
        return seconds * FEATURE_RATE / self._options.search.resolution_frames

    def find_by_timecode(self, shot: SourceFile) -> list[Candidate]:
        """Return a candidate for each recording whose timecode range overlaps that of `shot`."""
        return [
            Candidate(self.recordings[index], start, origin=self._origins[index])
            for index, start in self._get_timecode_starts(shot).items()
        ]

    def find_by_waveform(self, camera_audio: RecordingFeatures) -> list[Candidate]:
        """Return the placements at which a recording contains the same audio as `camera_audio`."""
        search, shot = self._options.search, camera_audio.file
        timecode_positions = self._get_timecode_positions(shot)
        features, candidates = self._build_search_features(camera_audio), list[Candidate]()
        for section in split_into_sections(shot.duration, search.max_section_seconds):
            peak_positions = self._search(features, section, search.waveform_peak_count)
            failure_count = 0
            for position in self._deduplicate([*timecode_positions, *peak_positions]):
                if self._is_proposed(position, section, candidates):
                    failure_count = 0
                elif candidate := self._compare_waveforms(camera_audio, position, section):
                    candidates.append(candidate)
                    failure_count = 0
                elif position not in timecode_positions:
                    failure_count += 1
                if failure_count >= (
                    search.max_failures_after_match
                    if candidates
                    else search.max_failures_before_match
                ):
                    break
        return candidates

    def find_by_lips(self, shot: SourceFile, query: LipQuery) -> list[Candidate]:
        """Return the placements that agree best with `query`, and those of `shot`'s timecode."""
        search = self._options.search
        features = np.pad(query.features, ((0, 0), (0, 1)))  # lips have no level feature
        sections = query.list_sections(search.max_section_seconds)
        peak_count = max(search.lip_peak_count // max(len(sections), 1), search.min_lip_peak_count)
        peaks = sorted(
            (
                peak
                for section in sections
                for peak in self._refine(
                    query, self._search(features, section, peak_count), section
                )
            ),
            reverse=True,
        )
        candidates: list[Candidate] = []

        def add_candidate(position: Position, section: Interval[float]) -> None:
            if not self._is_proposed(position, section, candidates):
                index = position.recording_index
                recording = self.recordings[index]
                clock_map, lips = query.compare(recording.posteriors, position.frame, section)
                candidates.append(
                    Candidate(
                        recording,
                        clock_map.start,
                        None,
                        lips,
                        clock_map.speed,
                        self._origins[index],
                    )
                )

        for agreement, position, section in peaks:
            # A long shot is slow to compare, and a whole section that disagrees is conclusive.
            is_refuted = len(sections) > 1 and agreement < 0
            if len(candidates) < (1 if is_refuted else search.lip_candidate_count):
                add_candidate(position, section)
        for section in sections[:1]:
            for _, position, _ in self._refine(query, self._get_timecode_positions(shot), section):
                add_candidate(position, section)
        return candidates

    def _search(
        self, features: np.ndarray, section: Interval[float], peak_count: int
    ) -> list[Position]:
        frames = to_frame_slice(section)
        return [
            position._replace(frame=position.frame - frames.start)
            for position in self._index.find_positions(features[frames], peak_count)
        ]

    def _compare_waveforms(
        self, camera_audio: RecordingFeatures, position: Position, section: Interval[float]
    ) -> Candidate | None:
        index, initial = position.recording_index, ClockMap(position.frame / FEATURE_RATE)
        recording, interval = self.recordings[index], camera_audio.file.span.to_floats()
        peak = compare_waveforms(
            camera_audio, recording, initial, interval, section, self._options.waveform
        )
        if not peak:
            return None
        start, speed = peak.clock_map
        return Candidate(recording, start, peak.height_sigmas, None, speed, self._origins[index])

    def _refine(
        self, query: LipQuery, positions: Iterable[Position], section: Interval[float]
    ) -> Iterator[tuple[float, Position, Interval[float]]]:
        """Yield the agreement of `section` at the best position near each of `positions`."""
        for position in positions:
            posteriors = self.recordings[position.recording_index].posteriors
            frame, agreement = query.refine_frame(posteriors, position.frame, section)
            yield agreement, position._replace(frame=frame), section

    def _is_proposed(
        self, position: Position, section: Interval[float], candidates: Sequence[Candidate]
    ) -> bool:
        """Return whether one of `candidates` puts `section` where `position` does."""
        midpoint = sum(section) / 2
        return any(
            candidate.recording is self.recordings[position.recording_index]
            and abs(
                FEATURE_RATE * (candidate.clock_map.map_time(midpoint) - midpoint) - position.frame
            )
            <= self._options.search.resolution_frames
            + FEATURE_RATE * self._options.waveform.max_lag_seconds * (candidate.lips is None)
            for candidate in candidates
        )

    def _build_search_features(self, recording: RecordingFeatures) -> np.ndarray:
        search = self._options.search
        levels_db = np.maximum(
            recording.levels_db, recording.levels_db.max() - search.level_range_db
        )
        level_feature = search.level_weight_per_db * apply_high_pass(levels_db)
        return np.column_stack([compute_posterior_features(recording.posteriors), level_feature])

    def _get_timecode_starts(self, shot: SourceFile) -> dict[int, float]:
        starts, half_day = {}, shot.day_seconds / 2
        for index, file in enumerate(recording.file for recording in self.recordings):
            # Either file may pass midnight. The offset is the one nearest the recording's middle.
            middle = file.span.duration / 2
            offset = (shot.timecode - file.timecode - middle + half_day) % shot.day_seconds
            start = offset + middle - half_day
            if shot.timecode and file.timecode and -shot.span.duration < start < file.span.end:
                starts[index] = float(start)
        return starts

    def _get_timecode_positions(self, shot: SourceFile) -> list[Position]:
        starts = self._get_timecode_starts(shot)
        return [Position(index, round(start * FEATURE_RATE)) for index, start in starts.items()]

    def _deduplicate(self, positions: Sequence[Position]) -> list[Position]:
        """Drop each position that is within the search resolution of an earlier one."""
        distinct: list[Position] = []
        for position in positions:
            if all(
                index != position.recording_index
                or abs(frame - position.frame) > self._options.search.resolution_frames
                for index, frame in distinct
            ):
                distinct.append(position)
        return distinct

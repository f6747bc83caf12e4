"""The words, metrics and PhoVis distances that are added to each scored line."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import mode

import numpy as np

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.interval import Interval
from otio_vfa.core.results import TimedLine
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.dialogue.agreement import compute_agreement, compute_posteriors
from otio_vfa.dialogue.segments import SpeakerSegment
from otio_vfa.faces.landmarks import SCALE, X, Y
from otio_vfa.features.store import FeatureStore
from otio_vfa.features.tracks import LipTrack, get_frame_times
from otio_vfa.sync.line_view import LineView, sample_usable_landmarks
from otio_vfa.sync.phovis.distances import DISTANCE_VERSION, DistanceScorer
from otio_vfa.sync.phovis.legacy import LegacyDistanceScorer
from otio_vfa.sync.phovis.lip_shapes import SpokenLine
from otio_vfa.sync.shape import compute_shape_correlation, find_closure_errors
from otio_vfa.sync.signatures import compute_signature
from otio_vfa.sync.tolerance import ORIGINAL_TOLERANCE

# Each result other than None is stored in the line's `figures`, under its key here.
MEASURES: dict[str, Callable[[LineView], float | None]] = {"shape": compute_shape_correlation}

_MAX_WORD_DISTANCE_SECONDS = 0.5  # from a word's midpoint to the line that it is assigned to


class LineAnnotator:
    """Adds details to lines. Annotate the originals first: they supply the PhoVis references."""

    def __init__(self, features: FeatureStore, settings: Settings) -> None:
        self._features, self._settings = features, settings
        self._scorer = DistanceScorer(settings.visemes, settings.metric)
        self._legacy_scorer = LegacyDistanceScorer(settings.visemes, settings.metric)

    def annotate_lines(
        self,
        lines: Sequence[tuple[SyncLine, SpeakerSegment | None]],
        track_path: TrackPath,
        aligned_lines: Sequence[TimedLine],
        language: str,
        is_original: bool,
    ) -> list[SyncLine]:
        """Return one track's `lines` with metrics, distances, and the words of `aligned_lines`."""
        words_by_line = _group_words_by_line([line for line, _ in lines], aligned_lines)
        annotated_lines: list[SyncLine] = []
        spoken_lines: dict[int, SpokenLine] = {}
        legacy_lines: dict[int, SpokenLine] = {}
        for index, (line, segment) in enumerate(lines):
            words = tuple(word for word, _ in words_by_line[index])
            speaker = mode([speaker for _, speaker in words_by_line[index]] or [None])
            line = replace(line, text=join_words(words), speaker=speaker)
            if not line.is_missing:
                interval = Interval(line.start, line.end)
                line = replace(
                    line, signature=compute_signature(self._features, track_path, interval)
                )
            if not is_original:
                offsets_ms = _compute_boundary_offsets_ms(line, segment)
                line = replace(line, words=words, edges_late_ms=offsets_ms)
            if segment is None or segment.face is None:
                annotated_lines.append(line)
                continue
            view = self._build_view(line, track_path, segment.face, words)
            # A dub's segment is the original's, so the dub keeps its timing against the original.
            spoken_lines[index] = SpokenLine(
                view.phones,
                language,
                segment.face,
                partial(sample_usable_landmarks, segment.face),
                segment.offset_seconds,
            )
            if self._settings.ratings_model:
                legacy_lines[index] = replace(
                    spoken_lines[index], sample_landmarks=view.sample_landmarks
                )
            # An offset or mismatched audio already accounts for every closure error.
            skip_closures = (
                segment.is_mismatched
                or ORIGINAL_TOLERANCE.is_noticeable(segment.offset_seconds)
                or not line.score
            )
            annotated_lines.append(self._add_metrics(line, view, skip_closures))
        distances = _compute_distances(self._scorer, spoken_lines, is_original)
        legacy_distances = _compute_distances(self._legacy_scorer, legacy_lines, is_original)
        return [
            replace(
                line,
                distances=distances.get(index, ()),
                distance_version=DISTANCE_VERSION if distances.get(index) else None,
                legacy_distances=legacy_distances.get(index, ()),
            )
            for index, line in enumerate(annotated_lines)
        ]

    def _build_view(
        self, line: SyncLine, track_path: TrackPath, face: LipTrack, words: tuple[TimedWord, ...]
    ) -> LineView:
        times = get_frame_times(line.start, line.end)
        audio = self._features.get_audio(track_path, Interval.from_seconds(line.start, line.end))
        audio_posteriors = compute_posteriors(
            audio.sample_log_likelihood_ratios(times), self._features.calibration.acoustic
        )
        return LineView.from_face(times, audio_posteriors, face, words)

    def _add_metrics(self, line: SyncLine, view: LineView, skip_closures: bool) -> SyncLine:
        metrics = {
            name: value
            for name, measure in MEASURES.items()
            if (value := measure(view)) is not None
        }
        notes = () if skip_closures else find_closure_errors(view, self._features.calibration.lips)
        if len(poses := view.poses[view.poses[:, SCALE] > 0]):
            mouth = round(np.median(poses[:, X])), round(np.median(poses[:, Y]))
            line = replace(line, mouth=mouth)
        if line.agreement is None:
            frame_agreements = compute_agreement(
                view.audio_posteriors, view.lip_log_likelihood_ratios
            )
            line = replace(line, agreement=float(frame_agreements.mean()))
        findings = (*line.findings, *sorted(notes, key=lambda note: note.start))
        return replace(line, figures=line.figures | metrics, findings=findings)


def _compute_distances(
    scorer: DistanceScorer | LegacyDistanceScorer, lines: dict[int, SpokenLine], is_original: bool
) -> dict[int, tuple[float, ...]]:
    return dict(zip(lines, scorer.compute_distances([*lines.values()], is_original), strict=True))


def _compute_boundary_offsets_ms(
    line: SyncLine, reference: SpeakerSegment | None
) -> tuple[int, int] | None:
    if reference is None:
        return None
    return round(1000 * (line.start - reference.start)), round(1000 * (line.end - reference.end))


def _group_words_by_line(
    lines: Sequence[SyncLine], aligned_lines: Sequence[TimedLine]
) -> dict[int, list[tuple[TimedWord, str | None]]]:
    """Return the (word, speaker) pairs of `aligned_lines`, by the index of the nearest of `lines`."""
    words_by_line = defaultdict(list)
    for aligned_line in aligned_lines:
        for word in aligned_line.words:
            midpoint = (word.start + word.end) / 2
            next_index = bisect(lines, midpoint, key=lambda line: line.start)
            distances = {
                index: max(lines[index].start - midpoint, midpoint - lines[index].end)
                for index in range(max(next_index - 1, 0), min(next_index + 1, len(lines)))
            }
            if distances and min(distances.values()) < _MAX_WORD_DISTANCE_SECONDS:
                nearest_index = min(distances, key=distances.__getitem__)
                words_by_line[nearest_index].append((word, aligned_line.speaker))
    return words_by_line

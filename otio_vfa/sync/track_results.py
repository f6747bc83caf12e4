"""Completing scored tracks with their words, per-line measures, ratings, ranks and verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import mode
from typing import Protocol

from otio_vfa.core.edit_list import TrackPath
from otio_vfa.core.reasons import Reason, ReasonCode
from otio_vfa.core.results import TimedLine
from otio_vfa.core.settings import Settings
from otio_vfa.core.sync_results import SyncLine, TrackSync
from otio_vfa.features.store import FeatureStore
from otio_vfa.sync.line_details import LineAnnotator
from otio_vfa.sync.offset_notes import add_offset_metrics
from otio_vfa.sync.ranking import rank_lines
from otio_vfa.sync.sample import VideoSample
from otio_vfa.sync.score import TrackScore
from otio_vfa.sync.verdict import add_verdict

MISSING_LINE = Reason(
    ReasonCode.NOT_IN_AUDIO,
    "This line of the text is not heard: it was reworded, or never recorded.",
)
_NOT_IN_SAMPLE = Reason(ReasonCode.NOT_IN_SAMPLE, "None of its speech is in the sample.")


class Rater(Protocol):
    def predict_ratings(self, lines: Sequence[SyncLine]) -> list[SyncLine]: ...


@dataclass(frozen=True)
class SyncCriteria:
    """The limits and measures in `settings`, and the studio's ratings model if there is one."""

    settings: Settings
    rater: Rater | None = None

    @classmethod
    def load(cls, settings: Settings) -> "SyncCriteria":
        """Raises `ModelError` if `settings.ratings_model` is invalid."""
        if not settings.ratings_model:
            return cls(settings)
        from otio_vfa.sync.phovis.perceptual import PerceptualModel  # imports scikit-learn

        model = PerceptualModel.load(settings.ratings_model)
        return cls(replace(settings, visemes=model.visemes, metric=model.metric), model)


@dataclass(frozen=True)
class TrackResultBuilder:
    features: FeatureStore
    criteria: SyncCriteria
    frame_rate: Fraction
    sample: VideoSample | None

    def build(
        self,
        scores: Sequence[TrackScore],
        aligned_lines: Mapping[TrackPath, Sequence[TimedLine]],
        missing_lines: Mapping[TrackPath, Sequence[tuple[float, str]]],
    ) -> list[TrackSync]:
        """Return the results in track order. `scores` must list the originals first."""
        annotator = LineAnnotator(self.features, self.criteria.settings)
        has_original_speech = any(score.sync.is_original and score.lines for score in scores)
        tracks = {}
        for score in scores:
            track = self._add_lines(score, annotator, aligned_lines.get(score.track_path, ()))
            track = self._add_verdict(track, score)
            if self.sample:
                track = self.sample.annotate_track(
                    track, track.is_original or not has_original_speech
                )
            tracks[score.track_path] = track
        return [
            _add_missing_lines(track, missing_lines.get(track_path, ()))
            for track_path, track in sorted(rank_lines(tracks).items())
        ]

    def _add_lines(
        self, score: TrackScore, annotator: LineAnnotator, aligned_lines: Sequence[TimedLine]
    ) -> TrackSync:
        sync, rater = score.sync, self.criteria.rater
        language = mode(
            [line.language for line in aligned_lines for _ in line.words] or [sync.language]
        )
        sampled = [
            pair for pair in score.lines if not self.sample or self.sample.contains_line(*pair)
        ]
        lines = annotator.annotate_lines(
            sampled, score.track_path, aligned_lines, language or "", sync.is_original
        )
        return replace(
            sync,
            language=language,
            lines=tuple(rater.predict_ratings(lines) if rater else lines),
            reason=_NOT_IN_SAMPLE if score.lines and not sampled else None,
        )

    def _add_verdict(self, track: TrackSync, score: TrackScore) -> TrackSync:
        clips = self.features.audio_tracks[score.track_path].entries
        if error := next(filter(None, (self.features.get_error(clip) for _, clip in clips)), None):
            message = f"Some of its sound could not be read. {error}"
            track = replace(track, reason=Reason(ReasonCode.MEDIA_UNREADABLE, message))
        track = add_verdict(track, score, self.criteria.settings.fail_under)
        return add_offset_metrics(track, self.frame_rate)


def _add_missing_lines(track: TrackSync, missing_lines: Sequence[tuple[float, str]]) -> TrackSync:
    unscored = (SyncLine(text, time, time, None, MISSING_LINE) for time, text in missing_lines)
    return replace(
        track, lines=tuple(sorted([*track.lines, *unscored], key=lambda line: line.start))
    )

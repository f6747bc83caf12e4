"""PhoVis references and distances (the paper's sections 3.5 and 3.6)."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from otio_vfa.language.visemes import VISEME_SETS
from otio_vfa.sync.phovis.lip_shapes import LipMotion, LipShape, SpokenLine, extract_lip_shapes
from otio_vfa.sync.phovis.metrics import METRICS
from otio_vfa.sync.phovis.prior import VisemePrior, load_viseme_prior

# Ratings models are fitted to the distances, so a change to them or to the prior needs a new version.
DISTANCE_VERSION = 2


@dataclass(frozen=True)
class DistanceOptions:
    """Tunables of the distance.

    Attributes:
        lip_lead_seconds: How long before a phone's midpoint its lip shape is sampled.
        prior_weight: The number of a speaker's phones that weigh as much as the prior.
    """

    lip_lead_seconds: float = 0.03
    prior_weight: float = 20.0


DEFAULT_DISTANCE_OPTIONS = DistanceOptions()


class VisemeReference:
    """The expected lip shapes of one face in one shot: the prior, adapted to the original's `shapes`.

    A short shot has only a few phones of each viseme, which alone give a noisy reference.
    """

    def __init__(
        self, shapes: Sequence[LipShape], motion: LipMotion, prior: VisemePrior, prior_weight: float
    ) -> None:
        self.motion, self._prior, self._prior_weight = motion, prior, prior_weight
        self._residuals: dict[str, dict[LipShape, np.ndarray]] = defaultdict(dict)
        for shape in shapes:
            observed = motion.normalize_landmarks(shape.landmarks)
            self._residuals[shape.viseme][shape] = observed - prior.predict_landmarks(shape)
        self._totals = {
            viseme: sum(residuals.values()) for viseme, residuals in self._residuals.items()
        }

    def predict_landmarks(self, shape: LipShape) -> np.ndarray:
        """Return the normalized landmarks expected for `shape`, which is itself left out."""
        residuals = self._residuals[shape.viseme]
        total = self._totals.get(shape.viseme, 0) - residuals.get(shape, 0)
        count = len(residuals) - (shape in residuals)
        return self._prior.predict_landmarks(shape) + total / (count + self._prior_weight)


class DistanceScorer:
    """Measures one track at a time. Score the originals first: they supply the references."""

    def __init__(
        self,
        viseme_set: str,
        metric: str,
        options: DistanceOptions = DEFAULT_DISTANCE_OPTIONS,
        prior: VisemePrior | None = None,
    ) -> None:
        self._visemes, self._metric = VISEME_SETS[viseme_set], METRICS[metric]
        self._options, self._prior = options, prior or load_viseme_prior()
        self.references: dict[Hashable, VisemeReference] = {}

    def compute_distances(
        self, lines: Sequence[SpokenLine], is_original: bool
    ) -> list[tuple[float, ...]]:
        """Return the distances of each line's phones; none if its face has no reference."""
        shapes_by_line = {line: self._extract_shapes(line) for line in lines}
        if is_original:
            self._add_references(shapes_by_line)
        return [self._measure_shapes(shapes_by_line[line], line.face) for line in lines]

    def _extract_shapes(self, line: SpokenLine) -> list[LipShape]:
        shapes = extract_lip_shapes(line, self._options.lip_lead_seconds)
        return [shape for shape in shapes if shape.viseme in self._visemes]

    def _add_references(self, shapes_by_line: dict[SpokenLine, list[LipShape]]) -> None:
        lines_by_face = defaultdict(list)
        for line in shapes_by_line:
            lines_by_face[line.face].append(line)
        for face, lines in lines_by_face.items():
            if motion := LipMotion.from_lines(lines):
                shapes = [shape for line in lines for shape in shapes_by_line[line]]
                self.references[face] = VisemeReference(
                    shapes, motion, self._prior, self._options.prior_weight
                )

    def _measure_shapes(self, shapes: Sequence[LipShape], face: Hashable) -> tuple[float, ...]:
        if not (reference := self.references.get(face)):
            return ()
        return tuple(
            self._metric(
                reference.motion.normalize_landmarks(shape.landmarks),
                reference.predict_landmarks(shape),
            )
            for shape in shapes
        )

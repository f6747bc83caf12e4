"""The typical lip shape of each viseme, relative to a speaker's `LipMotion`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from otio_vfa.core.atomic import write_atomically
from otio_vfa.sync.phovis.lip_shapes import LipMotion, LipShape

PRIOR_PATH = Path(__file__).with_name("viseme_prior.json")
_RIDGE_PENALTY = 3.0  # in phones; it shrinks rare visemes toward the mean shape


@dataclass(frozen=True)
class VisemePrior:
    """Normalized landmarks (20, 2) by viseme. An absent viseme has the speaker's mean shape.

    Attributes:
        neighbour_weight: Coarticulation: the weight of each adjacent viseme's landmarks.
    """

    landmarks: Mapping[str, np.ndarray]
    neighbour_weight: float = 0.25

    @classmethod
    def fit(cls, samples: Sequence[tuple[LipShape, LipMotion]]) -> Self:
        """Fit the prior by ridge regression to shapes, each with the motion of its face."""
        visemes = sorted(
            {name for shape, _ in samples for name in (shape.viseme, *shape.neighbours)}
        )
        identity = np.eye(len(visemes))
        # The prediction is linear, so a prior of one-hot vectors gives the design matrix.
        one_hot_prior = cls(dict(zip(visemes, identity, strict=True)))
        design = np.array([one_hot_prior.predict_landmarks(shape) for shape, _ in samples])
        targets = np.array(
            [motion.normalize_landmarks(shape.landmarks) for shape, motion in samples]
        )
        solution = np.linalg.solve(
            design.T @ design + _RIDGE_PENALTY * identity,
            design.T @ targets.reshape(len(targets), -1),
        )
        return cls(dict(zip(visemes, solution.reshape(len(visemes), -1, 2), strict=True)))

    def predict_landmarks(self, shape: LipShape) -> np.ndarray:
        """Return the normalized landmarks expected from the viseme and neighbours of `shape`."""
        absent = np.zeros_like(next(iter(self.landmarks.values())))
        previous, following = (self.landmarks.get(name, absent) for name in shape.neighbours)
        return self.landmarks.get(shape.viseme, absent) + self.neighbour_weight * (
            previous + following
        )

    def save(self, path: Path) -> None:
        rows = (
            f"{json.dumps(viseme)}: {json.dumps(landmarks.round(2).tolist())}"
            for viseme, landmarks in self.landmarks.items()
        )
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")


@cache
def load_viseme_prior(path: Path = PRIOR_PATH) -> VisemePrior:
    """Return the prior at `path`. `training/viseme_prior.py` writes the default one."""
    landmarks = json.loads(path.read_text("utf-8"))
    return VisemePrior({viseme: np.array(points) for viseme, points in landmarks.items()})

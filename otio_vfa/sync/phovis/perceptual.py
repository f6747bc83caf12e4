"""The PhoVis perceptual model: a random forest that predicts a studio's rating of a line."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import RandomizedSearchCV, train_test_split

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import InputError, ModelError
from otio_vfa.core.schema import JsonKey, RatingsModelKey
from otio_vfa.core.serialization import serialize, to_field_names
from otio_vfa.core.settings import Metric, VisemeSet
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.sync.phovis.distances import DISTANCE_VERSION
from otio_vfa.sync.phovis.legacy import LEGACY_DISTANCE_VERSION

FORMAT_VERSION = 3
MAX_DISTANCE_COUNT = 64  # a line of 24 words has about 45 phones of the six visemes
_FOLD_COUNT = 5
_MIN_LINES_PER_CLASS = 8  # leaves one in each fold, after the 30 % test split
# The lowest rating of each class after the first (section 4.3.5).
_CLASS_THRESHOLDS = {2: (3.5,), 3: (3.0, 4.0), 5: (1.5, 2.5, 3.5, 4.5)}
_CLASS_NAMES = {2: ("bad", "good"), 3: ("poor", "neutral", "good"), 5: ("1", "2", "3", "4", "5")}
_SEARCH_SPACE = {
    "n_estimators": [30, 60, 120],
    "max_depth": [3, 5, 8, 12, None],
    "min_samples_leaf": [1, 2, 4, 8],
    "max_features": ["sqrt", 0.3, 0.8],
    "class_weight": [None, "balanced"],
}
_TREE_TYPE = "sklearn.tree._tree.Tree"


@dataclass(frozen=True)
class RatingMetrics:
    """Metrics on the 30 % test split. The `error_` fields are those of the lowest class."""

    precision: Annotated[float, JsonKey.PRECISION]
    recall: Annotated[float, JsonKey.RECALL]
    f1: Annotated[float, JsonKey.F1]
    error_precision: Annotated[float, JsonKey.ERROR_PRECISION]
    error_recall: Annotated[float, JsonKey.ERROR_RECALL]
    error_f1: Annotated[float, JsonKey.ERROR_F1]


@dataclass(frozen=True)
class PerceptualModel:
    """A fitted forest, with the settings that its features were computed with."""

    forest: Annotated[RandomForestClassifier, RatingsModelKey.FOREST]
    classes: Annotated[int, RatingsModelKey.CLASSES]
    # features besides the distances; the paper has none
    measures: Annotated[list[str], RatingsModelKey.MEASURES]
    visemes: Annotated[VisemeSet, RatingsModelKey.VISEMES]
    metric: Annotated[Metric, RatingsModelKey.METRIC]
    distance_version: Annotated[int, RatingsModelKey.DISTANCE_VERSION] = DISTANCE_VERSION

    def predict_ratings(self, lines: Sequence[SyncLine]) -> list[SyncLine]:
        """Return `lines` with the most probable rating, and a score from 0 (lowest class) to 100."""
        is_legacy = self.distance_version == LEGACY_DISTANCE_VERSION
        inputs = [
            replace(line, distances=line.legacy_distances) if is_legacy else line for line in lines
        ]
        indices = [
            index for index, line in enumerate(inputs) if is_ratable(line, not self.measures)
        ]
        features = _build_features([inputs[index] for index in indices], self.measures)
        probabilities = self.forest.predict_proba(features) if indices else []
        rated_lines = list(lines)
        for index, row in zip(indices, probabilities, strict=True):
            rated_lines[index] = replace(
                lines[index],
                score=round(100 * float(row @ self.forest.classes_) / (self.classes - 1)),
                rating=_CLASS_NAMES[self.classes][self.forest.classes_[row.argmax()]],
            )
        return rated_lines

    def save(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            skops.io.dump(
                {RatingsModelKey.FORMAT.value: FORMAT_VERSION, **serialize(self)},
                temporary_path,
                compression=zipfile.ZIP_DEFLATED,
            )

    @classmethod
    def load(cls, path: Path) -> "PerceptualModel":
        """Load the model at `path`. Raises `ModelError` if it is invalid or of a newer format.

        Only scikit-learn types are deserialized, so a model file cannot run code.
        """
        try:
            fields = skops.io.load(path, trusted=[_TREE_TYPE])
            version = fields.pop(RatingsModelKey.FORMAT)
            distance_version = fields.setdefault(
                RatingsModelKey.DISTANCE_VERSION, LEGACY_DISTANCE_VERSION
            )
            if version > FORMAT_VERSION or distance_version > DISTANCE_VERSION:
                raise ModelError(f"{path} was made by a newer otio-vfa. Upgrade to use it.")
            if version == 1:
                distances_only = fields.pop(RatingsModelKey.DISTANCES_ONLY)
                fields[RatingsModelKey.MEASURES] = [] if distances_only else ["agreement"]
            model = cls(**to_field_names(fields, cls))
            if not isinstance(model.forest, RandomForestClassifier):
                raise TypeError("its `forest` is not a RandomForestClassifier")
        except (
            OSError,
            zipfile.BadZipFile,
            KeyError,
            TypeError,
            ValueError,
            AttributeError,
        ) as error:
            raise ModelError(
                f"{path} is not a model that `otio-vfa calibrate` wrote: {error}"
            ) from error
        return model


def is_ratable(line: SyncLine, distances_only: bool) -> bool:
    return line.score is not None and bool(line.distances or not distances_only)


def get_distance_version(lines: Sequence[SyncLine]) -> int:
    """Return the version of the distances of `lines`. Raises `InputError` if they have several."""
    versions = {
        line.distance_version or LEGACY_DISTANCE_VERSION for line in lines if line.distances
    }
    if len(versions) > 1:
        raise InputError(
            "The rated lines have PhoVis distances of different versions, which cannot be compared. "
            "Annotate the older timelines again."
        )
    return min(versions, default=DISTANCE_VERSION)


def fit_forest(
    lines: Sequence[SyncLine],
    ratings: Sequence[float],
    classes: int,
    measures: Sequence[str],
    search_count: int,
) -> tuple[RandomForestClassifier, RatingMetrics]:
    """Fit a forest that predicts `ratings` (1 to 5), binned into `classes`, from `lines`.

    As in section 4.1, `search_count` random hyperparameter sets are cross-validated on 70 % of the
    lines. Return the best forest, refitted to all the lines, and its metrics on the other 30 %.
    `measures` names the features besides the distances. Raises `InputError` if a class is too small.
    """
    labels = np.digitize(ratings, _CLASS_THRESHOLDS[classes])
    counts = np.bincount(labels, minlength=classes)
    if counts.min() < _MIN_LINES_PER_CLASS:
        summary = ", ".join(
            f"{count} {name}" for count, name in zip(counts, _CLASS_NAMES[classes], strict=True)
        )
        raise InputError(
            f"Each class needs {_MIN_LINES_PER_CLASS} rated lines, but there are: {summary}. "
            "Rate more lines, or use fewer --classes."
        )
    features = _build_features(lines, measures)
    train_indices, test_indices = train_test_split(
        np.arange(len(labels)), test_size=0.3, stratify=labels, random_state=0
    )
    search = RandomizedSearchCV(
        RandomForestClassifier(random_state=0),
        _SEARCH_SPACE,
        n_iter=search_count,
        scoring="f1_weighted",
        cv=_FOLD_COUNT,
        random_state=0,
    ).fit(features[train_indices], labels[train_indices])
    labels_and_predictions = labels[test_indices], search.predict(features[test_indices])
    weighted_scores = precision_recall_fscore_support(
        *labels_and_predictions, average="weighted", zero_division=0
    )
    error_class_scores = precision_recall_fscore_support(
        *labels_and_predictions, labels=[0], average="macro", zero_division=0
    )
    metrics = RatingMetrics(
        *(round(float(value), 3) for value in (*weighted_scores[:3], *error_class_scores[:3]))
    )
    return search.best_estimator_.fit(features, labels), metrics


def list_measures(lines: Sequence[SyncLine]) -> list[str]:
    """Return the name of every measure that any of `lines` has."""
    return ["agreement", *sorted({name for line in lines for name in line.figures})]


def _build_features(lines: Sequence[SyncLine], measures: Sequence[str]) -> np.ndarray:
    """Return a (lines, features) matrix. An absent measure is NaN, the forest's missing value."""
    rows = np.zeros((len(lines), MAX_DISTANCE_COUNT + len(measures)))
    for row, line in zip(rows, lines, strict=True):
        distances = line.distances[:MAX_DISTANCE_COUNT]
        metrics = {"agreement": line.agreement or 0, **line.figures}
        row[: len(distances)] = distances
        row[MAX_DISTANCE_COUNT:] = [metrics.get(name, np.nan) for name in measures]
    return rows

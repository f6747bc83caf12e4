"""Short labels that distinguish files with the same name, such as `de/mix.wav` and `fr/mix.wav`."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path


def normalize_path(path: Path) -> Path:
    """Return `path` as absolute and without `..`. Links stay, since they have names of their own."""
    return Path(os.path.normpath(path.absolute()))


def list_labels(path: Path) -> list[str]:
    """Return each label that `path` can get: its name, then with one more directory at a time."""
    parts = normalize_path(path).parts
    return [Path(*parts[index:]).as_posix() for index in reversed(range(len(parts)))]


def label_paths(paths: Iterable[Path]) -> dict[Path, str]:
    """Return the shortest label of each of `paths` that is no label of another, ignoring case."""
    labels_by_path = {path: list_labels(path) for path in paths}
    distinct_labels = set(map(tuple, labels_by_path.values()))  # one file may have two spellings
    counts = Counter(label.casefold() for labels in distinct_labels for label in labels)
    return {
        path: min(labels, key=lambda label: counts[label.casefold()])
        for path, labels in labels_by_path.items()
    }

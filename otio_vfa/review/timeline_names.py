"""The names of timelines on a page and in its sheets. Equal names get their file's label."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from otio_vfa.core.path_labels import label_paths, list_labels
from otio_vfa.timeline.references import format_path
from otio_vfa.timeline.results import TimelineResults


def make_unique_names(timelines: Sequence[tuple[str, Path | None]]) -> list[str]:
    """Return the name to show for each (name, file) of `timelines`."""
    labels = label_paths(path for _, path in timelines if path)
    file_counts = Counter(name.casefold() for name, _ in set(timelines))
    return [
        _format_name(name, labels[path]) if path and file_counts[name.casefold()] > 1 else name
        for name, path in timelines
    ]


def list_names(results: TimelineResults) -> list[str]:
    """Return every name that `make_unique_names` can give `results`, in any batch."""
    labels = (label for path in results.source_paths for label in list_labels(path))
    return [results.name, *(_format_name(results.name, label) for label in labels)]


def _format_name(name: str, label: str) -> str:
    return f"{name} ({format_path(label)})".strip()

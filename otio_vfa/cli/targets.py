"""The output path of each input of `annotate`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import click

from otio_vfa.core.path_labels import label_paths, normalize_path
from otio_vfa.formats.registry import detect_format


def plan_targets(inputs: Iterable[Path], output: Path | None) -> dict[Path, Path]:
    """Return the output path of each file in or under `inputs`.

    Raises `click.UsageError` if `output` cannot hold them all, or an output would replace an input.
    """
    roots = _find_sources(inputs)
    if output and len(roots) == 1 and output.suffix and not output.is_dir():
        return dict.fromkeys(roots, output)
    if output and not output.is_dir() and (output.exists() or detect_format(output.name)):
        raise click.UsageError(f"With several inputs, --output must be a directory, not {output}.")
    paths = _map_sources(roots, output) if output else {source: source for source in roots}
    stem_counts = Counter(_get_stem_key(path) for path in paths.values())
    targets = {}
    for source, path in paths.items():
        name = path.stem if stem_counts[_get_stem_key(path)] == 1 else path.name
        targets[source] = path.with_name(f"{name}.annotated.otio")
    path_counts = Counter(target.resolve() for target in targets.values())
    path_counts.update({source.resolve() for source in targets})
    if duplicate := next((path for path, count in path_counts.items() if count > 1), None):
        raise click.UsageError(f"{duplicate} would be written twice, or over an input. Rename one.")
    return targets


def _find_sources(inputs: Iterable[Path]) -> dict[Path, Path]:
    """Return each distinct file, with the input directory that holds it or else its own directory."""
    from otio_vfa.formats.timeline_files import find_input_files

    entries: dict[Path, tuple[Path, Path]] = {}
    for path in inputs:
        for source in find_input_files(path):
            root = source.parent if source == path else path
            entries.setdefault(normalize_path(source), (source, root))
    return dict(entries.values())


def _map_sources(roots: dict[Path, Path], output: Path) -> dict[Path, Path]:
    """Return each source's path below its root, moved to `output`. Episodes reuse file names.

    Roots whose files would collide get a subdirectory each.
    """
    subdirectories: dict[Path, str] = {}
    while True:
        paths = {
            source: output / subdirectories.get(root, "") / source.relative_to(root)
            for source, root in roots.items()
        }
        roots_by_path = defaultdict(set)
        for source, path in paths.items():
            roots_by_path[str(path).casefold()].add(roots[source])
        colliding = {root for group in roots_by_path.values() if len(group) > 1 for root in group}
        if colliding <= subdirectories.keys():
            return paths
        labels = label_paths({*colliding, *subdirectories})
        # A label that starts at the file system's root must become a relative path.
        subdirectories = {root: re.sub(r"^/+|:", "", label) for root, label in labels.items()}


def _get_stem_key(path: Path) -> tuple[Path, str]:
    return normalize_path(path.parent), path.stem.casefold()

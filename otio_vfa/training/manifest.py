"""Manifests, which list training files in public repositories, and their download as a corpus."""

import csv
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.text_files import read_text
from otio_vfa.training.corpus import LISTING_FILE_NAME

_REPOSITORY_PATTERN = re.compile(r"\w[\w-]*/\w[\w.-]*")
_COMMIT_PATTERN = re.compile(r"[0-9a-f]{40}")
_REQUIRED_COLUMNS = ("set", "terms", "repository", "commit", "path", "speaker")


@dataclass(frozen=True)
class ManifestEntry:
    collection: str
    repository: str  # on GitHub, as owner/name
    commit: str
    path: str
    speaker: str
    split: str
    language: str | None
    text: str | None

    @property
    def media(self) -> str:
        """The file's path relative to the corpus directory."""
        return f"{self.repository}/{self.path}"


def read_manifest(manifest_path: Path) -> list[ManifestEntry]:
    """Return the rows of the tab-separated file `manifest_path`.

    Raises:
        InputError: A row is invalid. The message has its line number.
    """
    rows = csv.DictReader(read_text(manifest_path).splitlines(), dialect="excel-tab")
    entries = []
    for row in rows:
        cells = {name.strip(): (cell or "").strip() for name, cell in row.items() if name}
        if not any(cells.values()):
            continue
        if error_message := _find_row_error(cells):
            raise InputError(f"{manifest_path}, line {rows.line_num}, {error_message}.")
        entries.append(
            ManifestEntry(
                collection=cells["set"],
                repository=cells["repository"],
                commit=cells["commit"],
                path=cells["path"],
                speaker=cells["speaker"],
                split=cells.get("split") or "train",
                language=cells.get("language") or None,
                text=cells.get("text") or None,
            )
        )
    return entries


def download_corpus(manifest_path: Path, corpus_directory: Path, progress: ProgressCallback) -> int:
    """Download the files of `manifest_path` that `corpus_directory` lacks, and write its listing.

    Returns:
        The number of files in the manifest.

    Raises:
        InputError: The manifest is invalid, git is not installed, or a download failed.
    """
    entries = read_manifest(manifest_path)
    missing_paths: dict[tuple[str, str], list[str]] = defaultdict(list)
    for entry in entries:
        if not (corpus_directory / entry.media).is_file():
            missing_paths[entry.repository, entry.commit].append(entry.path)
    for completed_count, ((repository, commit), paths) in enumerate(missing_paths.items(), 1):
        _download_files(repository, commit, paths, corpus_directory.absolute() / repository)
        progress("Downloading", completed_count, len(missing_paths))
    corpus_directory.mkdir(parents=True, exist_ok=True)
    with write_atomically(corpus_directory / LISTING_FILE_NAME) as temporary_path:
        temporary_path.write_text(
            "".join(json.dumps(_serialize_entry(entry)) + "\n" for entry in entries)
        )
    return len(entries)


def _find_row_error(cells: dict[str, str]) -> str | None:
    if missing_columns := [name for name in _REQUIRED_COLUMNS if not cells.get(name)]:
        return f"has no {', '.join(missing_columns)}. A manifest has a header, and tabs between its columns"
    if not _REPOSITORY_PATTERN.fullmatch(cells["repository"]):
        return "does not name its repository as owner/name"
    if not _COMMIT_PATTERN.fullmatch(cells["commit"]):
        return "does not give all 40 digits of its commit"
    path = PurePosixPath(cells["path"])
    if path.is_absolute() or ".." in path.parts:
        return "has a path that leads outside its repository"
    return None


def _download_files(repository: str, commit: str, paths: list[str], output_directory: Path) -> None:
    """Download `paths` with a partial clone, which transfers no other file of `repository`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory) as clone_directory:
        for arguments in (
            ["init"],
            ["remote", "add", "origin", f"https://github.com/{repository}"],
            ["fetch", "--depth=1", "--filter=blob:none", "origin", commit],
            ["--literal-pathspecs", "checkout", commit, "--pathspec-from-file=-"],
        ):
            try:
                subprocess.run(
                    ["git", "-C", clone_directory, *arguments],
                    input="\n".join(paths),
                    capture_output=True,
                    encoding="utf-8",
                    check=True,
                )
            except FileNotFoundError as error:
                raise InputError("`gather` requires git. Install it, and try again.") from error
            except subprocess.CalledProcessError as error:
                raise InputError(
                    f"{repository} could not be downloaded: {error.stderr.strip()} "
                    "If it no longer exists, remove its rows from the manifest."
                ) from error
        for path in dict.fromkeys(paths):
            (output_directory / path).parent.mkdir(parents=True, exist_ok=True)
            Path(clone_directory, path).replace(output_directory / path)


def _serialize_entry(entry: ManifestEntry) -> dict[str, str | None]:
    return {
        "media": entry.media,
        "set": entry.collection,
        "split": entry.split,
        "speaker": entry.speaker,
        "language": entry.language,
        "text": entry.text,
    }

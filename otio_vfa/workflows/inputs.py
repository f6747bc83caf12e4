"""Opening the input of a workflow."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.core.input_protection import protect_inputs
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.formats import timeline_files
from otio_vfa.formats.timeline_exports import require_results
from otio_vfa.formats.timeline_files import TimelineRoot
from otio_vfa.timeline.drop_frame import resolve_drop_frame, store_drop_frame
from otio_vfa.timeline.editors import is_premiere_otio
from otio_vfa.timeline.flatten import FlatTimeline, flatten_timeline
from otio_vfa.timeline.linker import Linker, relink_reference
from otio_vfa.timeline.references import list_all_clips, protect_references
from otio_vfa.timeline.single_file import add_dub_tracks

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

DEFAULT_SETTINGS = Settings()


@dataclass(frozen=True)
class OpenedInput:
    """An OTIO object, with what every workflow needs to read it and its media."""

    root: TimelineRoot
    flat_timelines: list[FlatTimeline]  # as when it was opened, before any edit to `root`
    base_directory: Path  # of its relative URLs
    linker: Linker
    source: Path | None = None  # the file that `root` was read from
    is_stale: bool = False  # some of its stored results were found to be stale

    @property
    def name(self) -> str:
        return str(self.source) if self.source else getattr(self.root, "name", "")

    @classmethod
    def from_root(
        cls, root: TimelineRoot, base_directory: Path, settings: Settings
    ) -> "OpenedInput":
        """Flatten `root`, and protect the files that it refers to from overwriting."""
        linker = create_linker(base_directory, settings)
        flat_timelines = [
            resolve_drop_frame(flat, linker) for flat in flatten_timeline(root, settings)
        ]
        protect_references(flat_timelines, linker)
        return cls(root, flat_timelines, base_directory, linker)

    @classmethod
    def from_own_root(
        cls, root: TimelineRoot, base_directory: Path, settings: Settings
    ) -> "OpenedInput":
        """Like `from_root`, for a `root` that may be modified. It gets its timecode's counting."""
        opened = cls.from_root(root, base_directory, settings)
        for flat in opened.flat_timelines:
            store_drop_frame(flat, settings)
        return opened


def open_input(
    source: str | PathLike[str],
    settings: Settings,
    *,
    unpack_directory: Path | None = None,
    is_annotated: bool = False,
) -> OpenedInput:
    """Open a timeline, a bundle, or a media file with the dub files that `settings.dub` names.

    The media of an .otioz is unpacked into `unpack_directory`, and is offline without one.
    Raises `InputError` if `source` cannot be read, or if `is_annotated` and it holds no results.
    """
    path = Path(source)
    protect_inputs(settings.input_paths)
    base_directory = timeline_files.get_base_directory(path)
    with time_stage("read_input", path):
        linker = create_linker(base_directory, settings)
        root = timeline_files.read_timeline(path, linker, settings.rate)
    if is_annotated:
        require_results(root, str(source))
    if path.suffix.lower() not in timeline_files.TIMELINE_SUFFIXES:
        add_dub_tracks(root, settings)
    if unpack_directory and _is_zipped_bundle(path):
        timeline_files.unpack_media(path, base_directory := unpack_directory)
    return replace(OpenedInput.from_own_root(root, base_directory, settings), source=path)


@contextmanager
def create_unpack_directory(source: Path) -> Iterator[Path | None]:
    """Yield a temporary `unpack_directory` for `open_input`, or `None` if `source` needs none."""
    if not _is_zipped_bundle(source):
        yield None
        return
    with TemporaryDirectory(prefix="otio-vfa-") as directory:
        yield Path(directory, "bundle")


def _is_zipped_bundle(path: Path) -> bool:
    return path.suffix.lower() == ".otioz"


def list_paths(paths: Paths) -> list[Path]:
    """Return `paths` as a list. One path is accepted too, since a string would iterate as characters."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))


def create_linker(base_directory: Path, settings: Settings) -> Linker:
    return Linker(base_directory, settings.search, settings.path_map)


def relink_clips(flat: FlatTimeline, linker: Linker) -> None:
    """Point each clip of `flat` at the file that `linker` finds. Offline clips are unchanged."""
    for clip in list_all_clips(flat):
        with suppress(NoEvidenceError):
            clip.media_reference = relink_reference(clip.media_reference, path := linker(clip))
            if is_premiere_otio(flat.root_item) and hasattr(clip.media_reference, "target_url"):
                clip.media_reference.target_url = path.as_uri()  # as in Premiere's own exports

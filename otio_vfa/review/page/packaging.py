"""Where the page's media goes: into the page as far as it fits, and otherwise whole beside it."""

import base64
import hashlib
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from otio_vfa.core.atomic import write_atomically
from otio_vfa.core.rates import VIDEO_FRAME_RATE
from otio_vfa.review.page.encoding import copy_blocks
from otio_vfa.review.page.rendering import Rendering, iter_frame_ranges

MAX_EMBEDDED_BYTES = 24_000_000  # keeps the page quick to open, and small enough to send

# A file is named for its content, so that a page never plays the media of another run.
_FILE_NAME = re.compile(r"otio-vfa-[0-9a-f]{16}\.mp4")

type Excerpt = tuple[int, Iterable[int]]  # the index of a rendering, and some of its blocks


class MediaPackager:
    """Builds the `sources` that playback.js tries in order.

    Attributes:
        embedded_files: In base 64. A source refers to one by its index, and to any other by URL.
    """

    def __init__(self, page_path: Path, temporary_directory: Path) -> None:
        self.embedded_files: list[str] = []
        self._directory = page_path.with_suffix(".media")
        self._temporary_path = temporary_directory / "copy.mp4"
        self._file_names: set[str] = set()

    def build_sources(
        self, renderings: Sequence[Rendering], excerpts: Iterable[Excerpt]
    ) -> list[list[dict[str, Any]]]:
        """Return the sources of each of `renderings`. `excerpts` are in order of priority."""
        sources = []
        for rendering, blocks in zip(renderings, _select_blocks(renderings, excerpts), strict=True):
            stores = [(blocks, self._embed_file)] if blocks else []
            if len(blocks) < len(rendering.blocks):
                stores.insert(0, (set(rendering.blocks), self._save_file))
            sources.append([self._build_source(rendering, *store) for store in stores])
        return sources

    def remove_outdated_files(self) -> None:
        """Delete the media of the page that this one has replaced, and nothing else."""
        with suppress(OSError):
            for path in self._directory.iterdir():
                if _FILE_NAME.fullmatch(path.name) and path.name not in self._file_names:
                    path.unlink()
            self._directory.rmdir()  # fails unless it is empty

    def _build_source(
        self, rendering: Rendering, blocks: set[int], store_file: Callable[[Path], int | str]
    ) -> dict[str, Any]:
        indices = [index for index, block in enumerate(rendering.blocks) if block in blocks]

        def store_copy(paths: Sequence[Path]) -> int | str:
            copy_blocks(paths, indices, self._temporary_path)
            return store_file(self._temporary_path)

        return {
            "ranges": [
                [frames.start / VIDEO_FRAME_RATE, frames.stop / VIDEO_FRAME_RATE]
                for frames in iter_frame_ranges(sorted(blocks))
            ],
            "video": store_copy(rendering.video_parts) if rendering.video_parts else None,
            "audio": [[name, store_copy([path])] for name, path in rendering.audio.items()],
        }

    def _embed_file(self, path: Path) -> int | str:
        self.embedded_files.append(base64.b64encode(path.read_bytes()).decode())
        return len(self.embedded_files) - 1

    def _save_file(self, path: Path) -> int | str:
        with path.open("rb") as file:
            name = f"otio-vfa-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.mp4"
        with write_atomically(self._directory / name) as temporary_path:
            shutil.copyfile(path, temporary_path)
        self._file_names.add(name)
        return quote(f"./{self._directory.name}/{name}")


def _select_blocks(renderings: Sequence[Rendering], excerpts: Iterable[Excerpt]) -> list[set[int]]:
    """Return the blocks to embed: all of them if they fit, and otherwise the first `excerpts`."""
    byte_counts = [rendering.byte_count for rendering in renderings]
    if sum(byte_counts) <= MAX_EMBEDDED_BYTES:
        return [set(rendering.blocks) for rendering in renderings]
    selections, total_bytes = [set[int]() for _ in renderings], 0.0
    for index, blocks in excerpts:
        new_blocks = set(blocks) - selections[index]
        total_bytes += len(new_blocks) * byte_counts[index] / len(renderings[index].blocks)
        if total_bytes > MAX_EMBEDDED_BYTES:
            break
        selections[index] |= new_blocks
    return selections

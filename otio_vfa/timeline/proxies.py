"""Finding the proxy of a video clip. Its content is verified later, during decoding."""

from contextlib import suppress
from pathlib import Path

import opentimelineio as otio

from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.media_ranges import Proxy
from otio_vfa.timeline.linker import Linker
from otio_vfa.timeline.options import MEDIA_OPTIONS

_PROXY_DIRECTORY_NAMES = ("Proxy", "Proxies", "proxy", "proxies")  # beside the media


def find_proxy(clip: otio.schema.Clip, path: Path, linker: Linker) -> Proxy | None:
    """Return the lowest-resolution proxy with the frame rate and duration of `path`, or None.

    Editors export one reference per clip, so their proxy directories are searched too.
    """
    original, proxies = linker.probe(path), []
    for file in find_proxy_candidates(clip, path, linker):
        with suppress(OtioVfaError):
            info, rate = linker.probe(file), original.frame_rate
            difference_frames = abs(float((info.duration or 0) - (original.duration or 0))) * (
                rate or 0
            )
            has_same_duration = difference_frames <= MEDIA_OPTIONS.max_proxy_difference_frames
            if (
                info.frame_rate == rate
                and has_same_duration
                and 0 < info.pixel_count < original.pixel_count
            ):
                proxies.append((info.pixel_count, file, info.origin))
    return Proxy(*min(proxies)[1:]) if proxies else None


def find_proxy_candidates(clip: otio.schema.Clip, path: Path, linker: Linker) -> list[Path]:
    """Return the files of the clip's references, and those named like `path` in proxy directories."""
    referenced_paths = (
        linker.find_referenced_file(reference)
        for reference in clip.media_references().values()
        if isinstance(reference, otio.schema.ExternalReference)
    )
    proxy_paths = (
        file
        for directory_name in _PROXY_DIRECTORY_NAMES
        for stem in (path.stem, f"{path.stem}_proxy")
        for file in linker.find_media_by_stem(stem, path.parent / directory_name)
    )
    return list(filter(None, [*referenced_paths, *proxy_paths]))

"""Video decoding on NVIDIA's hardware decoder, with software for what that cannot decode."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import torch
from av.codec.hwaccel import HWAccel, hwdevices_available

from otio_vfa.core.errors import MediaError
from otio_vfa.core.media_ranges import VideoRange
from otio_vfa.core.nvidia_libraries import has_video_decoder
from otio_vfa.media.frame import Frame
from otio_vfa.media.video import decode_frames


def create_hardware_decoder(device: torch.device) -> HWAccel | None:
    """Return the decoder settings for `device`, or None if it cannot decode video."""
    if device.type != "cuda" or "cuda" not in hwdevices_available() or not has_video_decoder():
        return None
    # FFmpeg refuses the primary context once torch has initialized it, unless it is the current one.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", str(device.index), options=options, is_hw_owned=True)


def decode_with_fallback(
    source: VideoRange, hwaccel: HWAccel | None, thread_count: int
) -> Iterator[Frame]:
    """Yield `decode_frames(source)`, and continue in software if decoding with `hwaccel` fails."""
    frame_count = 0
    if hwaccel:
        with suppress(MediaError):  # the software decoder reports it again if the file is damaged
            for frame in decode_frames(source, hwaccel, thread_count):
                yield frame
                frame_count += 1
            return
    yield from islice(decode_frames(source, thread_count=thread_count), frame_count, None)

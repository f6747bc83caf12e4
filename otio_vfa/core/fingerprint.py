"""Content fingerprints of media files, which are equal for a file and any copy of it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

_BLOCK_BYTES, _BLOCK_COUNT = 2**16, 256
_MAX_FULLY_HASHED_BYTES = 2**26
# A retake that is punched into uncompressed audio changes few bytes, and never the file size.
_MAX_FULLY_HASHED_PCM_BYTES = 2**31
_PCM_SUFFIXES = (".wav", ".bwf", ".aif", ".aiff", ".caf")
_SAMPLED_IMAGE_COUNT = 8
_DIGEST_LENGTH = 32


def compute_fingerprint(path: Path) -> str:
    """Return the file's size and a hash of its content, or of evenly spaced blocks if it is large."""
    size = path.stat().st_size
    is_pcm = path.suffix.lower() in _PCM_SUFFIXES
    with path.open("rb") as content:
        if size <= (_MAX_FULLY_HASHED_PCM_BYTES if is_pcm else _MAX_FULLY_HASHED_BYTES):
            digest = hashlib.file_digest(content, "sha256")
        else:
            digest = hashlib.sha256()
            for index in range(_BLOCK_COUNT):
                content.seek(index * (size - _BLOCK_BYTES) // (_BLOCK_COUNT - 1))
                digest.update(content.read(_BLOCK_BYTES))
    return f"{size}-{digest.hexdigest()[:_DIGEST_LENGTH]}"


def compute_sequence_fingerprint(images: Sequence[Path]) -> str:
    """Return the total size of `images`, and a hash of every size and of evenly spaced images."""
    sizes = [image.stat().st_size for image in images]
    stride = max(len(images) // _SAMPLED_IMAGE_COUNT, 1)
    parts = [*map(str, sizes), *map(compute_fingerprint, [*images[::stride], *images[-1:]])]
    return f"{sum(sizes)}-{hashlib.sha256(' '.join(parts).encode()).hexdigest()[:_DIGEST_LENGTH]}"

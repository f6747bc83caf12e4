"""Locates a published Whisper model in the Hugging Face cache, and downloads it when absent."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import huggingface_hub  # loads its submodules, which are slow to import, on first access
from huggingface_hub import constants

from otio_vfa.core.error_summary import summarize_error

_FILE_PATTERNS = [
    *("*config.json", "tokenizer.json", "vocab.json", "added_tokens.json"),
    *("model.safetensors", "model-*.safetensors"),
]
_SHARD_NAME = re.compile(r"model-\d+-of-(\d+)\.safetensors")
# The HTTP client passes its connect timeout to epoll, which takes a C int of milliseconds.
MAX_TIMEOUT_SECONDS = (2**31 - 1) // 1000


def is_model_id(name: str) -> bool:
    """Return whether `name` has the syntax of a Hugging Face model ID."""
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return True


def find_cached_snapshot(name: str) -> Path | None:
    """Return the cached directory of model `name`, or None if it lacks a required file.

    Other programs share this cache, and may have downloaded only some of the files.
    """
    if not is_model_id(name):
        return None
    config_path = huggingface_hub.try_to_load_from_cache(name, "config.json")
    if not isinstance(config_path, str):
        return None
    directory = Path(config_path).parent
    return None if _find_missing_file(directory) else directory


def download_snapshot(name: str) -> Path:
    """Download model `name` into the Hugging Face cache, and return its directory.

    Raises `OSError` with a one-line reason for any failure.
    """
    from huggingface_hub import errors

    if not is_model_id(name):
        raise OSError("It is neither a directory nor a Hugging Face model ID.")
    _clamp_timeouts()
    try:
        with _suppress_client_output():
            # This request is not retried, so an unreachable hub is reported at once.
            huggingface_hub.get_hf_file_metadata(
                huggingface_hub.hf_hub_url(name, "config.json"),
                timeout=constants.HF_HUB_ETAG_TIMEOUT,
            )
            snapshot = huggingface_hub.snapshot_download(name, allow_patterns=_FILE_PATTERNS)
    except errors.GatedRepoError as error:
        raise OSError("It is a gated model, so HF_TOKEN must grant access to it.") from error
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
        raise OSError("It is neither a directory nor a model on Hugging Face.") from error
    except Exception as error:  # the errors of the client's HTTP library are not OSErrors
        reason = summarize_error(error)
        raise OSError(f"It is not cached, and the download failed ({reason}).") from error
    if missing_file := _find_missing_file(Path(snapshot)):
        raise OSError(f"Its repository has no {missing_file}.")
    return Path(snapshot)


def _find_missing_file(directory: Path) -> str | None:
    """Return the name of a file that conversion requires and `directory` lacks."""
    names = {path.name for path in directory.glob("*") if path.is_file()}
    shard_counts = [int(match[1]) for name in names if (match := _SHARD_NAME.fullmatch(name))]
    is_present = {
        "config.json": "config.json" in names,
        "tokenizer.json": "tokenizer.json" in names or {"vocab.json", "added_tokens.json"} <= names,
        "model.safetensors": "model.safetensors" in names or len(shard_counts) in shard_counts,
    }
    return next((name for name in is_present if not is_present[name]), None)


def _clamp_timeouts() -> None:
    """Limit the client's timeouts, because a larger value raises `OverflowError` on connect.

    The `etag_timeout` parameter cannot do this: the environment variable overrides it.
    """
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)


@contextmanager
def _suppress_client_output() -> Iterator[None]:
    """Hide the client's progress bars and retry warnings, unless its own variables request them."""
    from huggingface_hub.utils import disable_progress_bars

    logger = logging.getLogger("huggingface_hub")
    original_level = logger.level
    if original_level == logging.WARNING:  # its default; HF_HUB_VERBOSITY sets another
        logger.setLevel(logging.CRITICAL)
    are_bars_requested = constants.HF_HUB_DISABLE_PROGRESS_BARS is False
    try:
        with nullcontext() if are_bars_requested else disable_progress_bars():
            yield
    finally:
        logger.setLevel(original_level)

"""The Whisper models that identify languages, and their copies for a machine with no network."""

import logging
import shutil
from pathlib import Path

from otio_vfa.core.error_summary import summarize_error
from otio_vfa.core.wheel_files import get_weights_directory
from otio_vfa.engines.whisper_weights import open_converted_model

LANGUAGE_MODEL_IDS = ("openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small")
PADDING_POSITIONS = (5, 50, 50)  # the silence that each one receives after the speech

log = logging.getLogger(__name__)


def find_language_models() -> tuple[str, ...]:
    """Return each model's directory if it was saved beside the face networks, and else its ID."""
    directory, _ = get_weights_directory()
    return tuple(
        str(path) if (path := _get_saved_path(directory, model_id)).is_dir() else model_id
        for model_id in LANGUAGE_MODEL_IDS
    )


def save_language_models(directory: Path) -> None:
    """Copy the converted models into `directory`. A failure is a warning: only dubs need them."""
    for model_id in LANGUAGE_MODEL_IDS:
        target = _get_saved_path(directory, model_id)
        temporary_path = target.with_suffix(".part")
        try:
            with open_converted_model(model_id) as source:
                shutil.copytree(source, temporary_path, dirs_exist_ok=True)
            shutil.rmtree(target, ignore_errors=True)
            temporary_path.rename(target)
        except Exception as error:  # a damaged model makes its parsers raise any type
            log.warning(
                "Whisper (%s) was not saved, so the language of dubs cannot be checked offline: %s.",
                model_id,
                summarize_error(error),
            )
            return


def _get_saved_path(directory: Path, model_id: str) -> Path:
    return directory / "language" / model_id.rpartition("/")[2]

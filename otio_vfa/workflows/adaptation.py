"""`--adapt`: the lip model is fine-tuned on the inputs' own dialogue before they are analysed."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from otio_vfa.core.errors import InputError, MediaError, NoEvidenceError
from otio_vfa.core.progress import ProgressCallback
from otio_vfa.core.settings import Settings
from otio_vfa.core.stage_timing import time_stage
from otio_vfa.features.extractor import FeatureExtractor
from otio_vfa.networks.header import describe_lip_model
from otio_vfa.timeline.media_clips import build_edit_list
from otio_vfa.workflows.analysis import analyse_edit_list
from otio_vfa.workflows.inputs import OpenedInput

if TYPE_CHECKING:
    from otio_vfa.training.corpus import Recording

_MAX_DIALOGUE_SECONDS = 600  # training time is proportional to it

log = logging.getLogger(__name__)


@contextmanager
def adapt_lip_model(
    inputs: Iterable[OpenedInput], settings: Settings, progress: ProgressCallback
) -> Iterator[Path]:
    """Yield the path of the lip model for analysing `inputs`, which is valid within the context.

    It is `settings.model`, unless `settings.adapt` is set and adaptation gives a significant gain.
    """
    if not settings.adapt:
        yield settings.model
        return
    # Deferred, so that other runs do not load the face tracker in the main process.
    from otio_vfa.training.adaptation_cache import write_adapted_model
    from otio_vfa.training.synced_dialogue import select_utterances

    utterances = select_utterances(
        _collect_utterances(inputs, settings, progress), _MAX_DIALOGUE_SECONDS
    )
    name = Path(describe_lip_model(settings.model).name).stem
    with TemporaryDirectory(prefix="otio-vfa-") as directory:
        model_path = Path(directory, f"{name}-adapted")  # results store the file name
        try:
            with time_stage("adapt_lip_model"):
                summary = write_adapted_model(utterances, model_path, settings, progress)
        except (InputError, MediaError, NoEvidenceError) as error:
            summary = str(error)
        if model_path.exists():
            log.info("The lip model is adapted to this dialogue. %s", summary)
        else:
            log.warning("The lip model is used without adaptation. %s", summary)
        yield model_path if model_path.exists() else settings.model


def _collect_utterances(
    inputs: Iterable[OpenedInput], settings: Settings, progress: ProgressCallback
) -> Iterator["Recording"]:
    from otio_vfa.training.synced_dialogue import collect_synced_utterances

    settings = replace(settings, evidence="audio")  # labels must not come from the lip model
    with closing(FeatureExtractor(settings, progress)) as extractor:
        for opened in inputs:
            for flat in opened.flat_timelines:
                # The main analysis reports such an error, for its own input only.
                with suppress(InputError):
                    edit_list, _ = build_edit_list(flat, opened.linker, settings)
                    if edit_list.video_clips and edit_list.audio_clips:
                        analysis = analyse_edit_list(edit_list, settings, extractor, progress)
                        yield from collect_synced_utterances(
                            edit_list, analysis.clips, analysis.tracks
                        )

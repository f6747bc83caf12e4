"""Diagnostics of this installation, with a remedy for each failure. Nothing is downloaded."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec

from otio_vfa.core.atomic import get_cache_directory, write_atomically
from otio_vfa.core.errors import OtioVfaError
from otio_vfa.core.settings import Settings
from otio_vfa.core.wheel_files import DIRECTORY_VARIABLE, WheelFiles, get_weights_directory
from otio_vfa.engines import mfa, whisper_weights
from otio_vfa.engines.voice_encoder import VOICE_WEIGHTS
from otio_vfa.faces import fan, weights
from otio_vfa.features import cache
from otio_vfa.features.language_models import find_language_models
from otio_vfa.features.models import Models
from otio_vfa.features.transcriber import Transcriber
from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.language.voices import list_derived_languages
from otio_vfa.networks.header import describe_lip_model


@dataclass(frozen=True)
class Diagnostic:
    name: str
    status: str
    remedy: str | None = None
    is_required: bool = False  # `annotate` cannot run without it


def run_diagnostics(settings: Settings) -> Iterator[Diagnostic]:
    yield _check_plugins()
    yield from _check_models(settings)
    yield _check_optional_package("face-alignment", "face_alignment", fan.INSTALL_COMMAND)
    yield _check_optional_package("PocketSphinx", "pocketsphinx", "pip install pocketsphinx")
    yield _check_optional_package("Dask", "distributed", "pip install distributed")
    mfa_path = shutil.which(os.environ.get(mfa.EXECUTABLE_VARIABLE) or "mfa")
    yield Diagnostic(
        "Montreal Forced Aligner",
        mfa_path or "not installed",
        None if mfa_path else mfa.INSTALL_INSTRUCTIONS,
    )
    yield from _check_devices(settings)
    yield _check_cache()


def _check_plugins() -> Diagnostic:
    import opentimelineio as otio

    manifest = otio.plugins.ActiveManifest()
    plugin_lists = manifest.adapters, manifest.hook_scripts, manifest.media_linkers
    counts = [sum("vfa" in plugin.name for plugin in plugins) for plugins in plugin_lists]
    remedy = "Install otio-vfa with pip, and unset OTIO_DISABLE_ENTRYPOINTS_PLUGINS."
    status = "{} adapters, {} hook scripts, {} media linker".format(*counts)
    return Diagnostic(f"OpenTimelineIO {otio.__version__}", status, None if all(counts) else remedy)


def _check_models(settings: Settings) -> Iterator[Diagnostic]:
    try:
        models = Models.from_settings(replace(settings, device="cpu"))
        weight_counts = (
            sum(tensor.numel() for tensor in model.network.parameters())
            for model in (models.lip_reader, models.acoustic_model)
        )
        yield Diagnostic("Lip and acoustic models", "{:,} and {:,} weights".format(*weight_counts))
        yield Diagnostic("Lip model in use", str(describe_lip_model(settings.model)))
        languages = [language for language in LANGUAGES if pronounce(["7"], language)[0]]
        languages += [code for code in list_derived_languages() if code not in LANGUAGES]
        yield Diagnostic("Pronunciation", ", ".join(languages))
    except OtioVfaError as error:
        yield Diagnostic("Models", str(error), "Reinstall otio-vfa.", is_required=True)
    yield _check_wheel_files(weights.FACE_WEIGHTS, is_required=True)
    yield _check_wheel_files(VOICE_WEIGHTS, is_required=False)
    with closing(Transcriber(settings)) as transcriber:
        whisper_name = transcriber.model_name
    is_downloaded = whisper_weights.is_available_offline(whisper_name)
    remedy = "It downloads when speech has no transcript; see also fetch-models --whisper."
    yield Diagnostic(
        "Whisper",
        whisper_name + ("" if is_downloaded else " is not downloaded"),
        None if is_downloaded else remedy,
    )
    yield _check_language_models()


def _check_wheel_files(files: WheelFiles, is_required: bool) -> Diagnostic:
    name, (directory, is_configured) = files.description.capitalize(), get_weights_directory()
    if not files.find_invalid_files(directory):
        return Diagnostic(name, str(directory))
    if is_configured or _check_cache().remedy:
        remedy = f"Run `otio-vfa fetch-models FOLDER`, and set {DIRECTORY_VARIABLE} to it."
        return Diagnostic(name, f"missing or damaged in {directory}", remedy, is_required)
    return Diagnostic(name, "not downloaded yet", "They download on first use.")


def _check_language_models() -> Diagnostic:
    names = find_language_models()
    if missing := [name for name in names if not whisper_weights.is_available_offline(name)]:
        remedy = "They download when a dub is checked; see also fetch-models."
        return Diagnostic("Language models", f"not downloaded: {', '.join(missing)}", remedy)
    return Diagnostic("Language models", ", ".join(names))


def _check_optional_package(name: str, module: str, remedy: str) -> Diagnostic:
    return (
        Diagnostic(name, "installed")
        if find_spec(module)
        else Diagnostic(name, "not installed", remedy)
    )


def _check_devices(settings: Settings) -> Iterator[Diagnostic]:
    import torch

    from otio_vfa.cli.stage_devices import describe_stage_devices, find_gpu_remedy

    remedy = find_gpu_remedy()
    gpu_names = map(torch.cuda.get_device_name, range(0 if remedy else torch.cuda.device_count()))
    status = ", ".join([f"{os.cpu_count()} cores", *gpu_names])
    yield Diagnostic(f"Devices (torch {torch.__version__})", status, remedy)
    try:
        for stage in describe_stage_devices(settings.device, settings.faces):
            yield Diagnostic(stage.name, f"runs on {stage.status}", stage.remedy)
    except OtioVfaError as error:
        yield Diagnostic("Device", str(error), "Use another --device.", is_required=True)


def _check_cache() -> Diagnostic:
    try:
        with write_atomically(get_cache_directory() / ".writable") as temporary_path:
            temporary_path.touch()
    except OtioVfaError as error:
        return Diagnostic("Cache", str(error), "Set OTIO_VFA_CACHE to a writable directory.")
    return Diagnostic("Cache", cache.describe_cache())

"""The metadata of a model file, which is read without importing torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration
from otio_vfa.alignment.durations import DurationModel
from otio_vfa.core.errors import ModelError
from otio_vfa.core.results import LipModel
from otio_vfa.core.schema import CalibrationKey, HeaderKey
from otio_vfa.core.serialization import deserialize, serialize
from otio_vfa.core.settings import LIP_MODEL_PATHS
from otio_vfa.networks import format_1

FORMAT_VERSION = 2
MODEL_KINDS = {LipCalibration: "lip", AcousticCalibration: "sound"}
_DEFAULT_LICENSES = {
    "lip": "terms not recorded; non-commercial if it was adapted from the default model",
    "sound": "terms not recorded",
}


@dataclass(frozen=True)
class ModelHeader[T: (LipCalibration, AcousticCalibration)]:
    """The metadata of one model.

    Attributes:
        config: The fields of the network's `LipConfig` or `AcousticConfig`.
        calibration: Parameters fitted to the network's outputs.
        license: The conditions under which the model may be used.
    """

    config: dict[str, Any]
    calibration: T
    license: str


def read_header[T: (LipCalibration, AcousticCalibration)](
    path: Path, calibration_type: type[T]
) -> ModelHeader[T]:
    """Return the header of the model file `path`, whose calibration must be a `calibration_type`.

    Raises:
        ModelError: The file is unreadable or corrupt, or has another kind or a newer format.
    """
    kind = MODEL_KINDS[calibration_type]
    try:
        with safetensors.safe_open(path, "np") as file:
            fields = json.loads(file.metadata()["otio_vfa"])
            priors = file.get_tensor("priors.shares")[:-1].tolist()
        if fields[HeaderKey.FORMAT] > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format {fields['format']}, from a newer otio-vfa. Upgrade to use it."
            )
        if fields[HeaderKey.KIND] != kind:
            raise ModelError(f"{path} is a {fields['kind']} model, but a {kind} model is required.")
        if fields[HeaderKey.FORMAT] == 1:
            fields[HeaderKey.CALIBRATION] = format_1.CALIBRATIONS[kind] | {
                CalibrationKey.DURATIONS: fields[CalibrationKey.DURATIONS]
            }
        calibration = deserialize(
            fields[HeaderKey.CALIBRATION] | {CalibrationKey.PRIORS: priors}, calibration_type
        )
        license_text = str(fields.get(HeaderKey.LICENSE, _DEFAULT_LICENSES[kind]))
        return ModelHeader(fields[HeaderKey.CONFIG], calibration, license_text)
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise make_invalid_model_error(path, error) from error


def serialize_header(header: ModelHeader) -> dict[str, str]:
    """Return the safetensors metadata from which `read_header` restores `header`."""
    calibration = serialize(header.calibration)
    calibration.pop(CalibrationKey.PRIORS, None)  # stored as a tensor
    fields = {
        HeaderKey.FORMAT: FORMAT_VERSION,
        HeaderKey.KIND: MODEL_KINDS[type(header.calibration)],
        HeaderKey.CONFIG: header.config,
        HeaderKey.CALIBRATION: calibration,
        HeaderKey.LICENSE: header.license,
    }
    return {"otio_vfa": json.dumps(fields)}


def make_default_lip_calibration(durations: DurationModel) -> LipCalibration:
    """Return an approximate calibration with `durations`, the initial value for fitting any lip model."""
    fields = format_1.CALIBRATIONS["lip"] | {CalibrationKey.DURATIONS: serialize(durations)}
    return deserialize(fields, LipCalibration)


def describe_lip_model(path: Path) -> LipModel:
    """Return the name and license of the lip model `path`. Raises `ModelError` if it is invalid."""
    bundled_names = {bundled_path: name for name, bundled_path in LIP_MODEL_PATHS.items()}
    return LipModel(bundled_names.get(path, path.name), read_header(path, LipCalibration).license)


def make_invalid_model_error(path: Path, cause: Exception) -> ModelError:
    """Return the error for the model file `path`, whose parsing raised `cause`."""
    return ModelError(f"{path} is not a model that `otio-vfa train` wrote, or is damaged: {cause}")

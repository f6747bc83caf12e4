"""Reading and writing the weights, configuration and calibration of model files."""

import json
from dataclasses import replace

import pytest
import safetensors
import safetensors.torch
import torch

from otio_vfa import Settings
from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration, Logistic
from otio_vfa.alignment.scores import Weighting
from otio_vfa.core.errors import ModelError
from otio_vfa.features.models import Models
from otio_vfa.networks.acoustic.model import AcousticModel
from otio_vfa.networks.header import read_header
from otio_vfa.networks.model_file import replace_calibration
from otio_vfa.networks.vfa.reader import LipReader

LIP_MODEL_PATH, ACOUSTIC_MODEL_PATH = Settings().model, Settings().sound_model


def copy_model(source_path, target_path, format_version):
    """Copy a model with another format version. Format 1 stores durations and no calibration."""
    with safetensors.safe_open(source_path, "pt") as file:
        fields = json.loads(file.metadata()["otio_vfa"]) | {"format": format_version}
    if format_version == 1:
        fields["durations"] = fields.pop("calibration")["durations"]
    tensors = safetensors.torch.load_file(source_path)
    safetensors.torch.save_file(tensors, target_path, {"otio_vfa": json.dumps(fields)})
    return target_path


def test_format_1_files_load_with_their_original_calibration(tmp_path):
    lip_path = copy_model(LIP_MODEL_PATH, tmp_path / "lip.safetensors", 1)
    acoustic_path = copy_model(ACOUSTIC_MODEL_PATH, tmp_path / "acoustic.safetensors", 1)
    calibration = Models.from_settings(
        Settings(model=lip_path, sound_model=acoustic_path)
    ).calibration
    lips, acoustic = calibration.lips, calibration.acoustic
    assert lips.weighting == Weighting(0.18, 0.3, -0.5, -0.2)
    assert (lips.match, lips.sync) == (Logistic((10.0,), -2.5), Logistic((9.3,), -0.34))
    assert acoustic.weighting == Weighting(0.12, 0.35, 0.0, -1.5)
    assert (acoustic.min_clean_peak, acoustic.word) == (3.25, Logistic((-3.2, 2.0), -8.3))
    assert lips.durations == read_header(LIP_MODEL_PATH, LipCalibration).calibration.durations
    for model_type, paths in (
        (LipReader, (lip_path, LIP_MODEL_PATH)),
        (AcousticModel, (acoustic_path, ACOUSTIC_MODEL_PATH)),
    ):
        torch.testing.assert_close(*(model_type.load(path).network.state_dict() for path in paths))


def test_new_calibration_is_stored_without_changing_the_weights(tmp_path):
    path = copy_model(LIP_MODEL_PATH, tmp_path / "custom.safetensors", 1)
    expected = replace(read_header(path, LipCalibration).calibration, min_rest_silence_ratio=1.25)
    replace_calibration(path, expected)
    assert Models.from_settings(Settings(model=path)).calibration.lips == expected
    weights, original_weights = map(safetensors.torch.load_file, (path, LIP_MODEL_PATH))
    torch.testing.assert_close(weights, original_weights, rtol=0, atol=0)


def test_model_path_may_be_a_string():
    settings = Settings(model=str(LIP_MODEL_PATH), sound_model=str(ACOUSTIC_MODEL_PATH))
    assert (
        Models.from_settings(settings).calibration == Models.from_settings(Settings()).calibration
    )
    with pytest.raises(ModelError, match="a string"):
        Models.from_settings(Settings(model="a string"))


def test_invalid_file_raises_an_error_that_names_the_cause(tmp_path):
    (tmp_path / "truncated").write_bytes(LIP_MODEL_PATH.read_bytes()[:5000])
    for path, calibration_type, expected_message in (
        (ACOUSTIC_MODEL_PATH, LipCalibration, "is a sound model"),
        (LIP_MODEL_PATH, AcousticCalibration, "is a lip model"),
        (copy_model(LIP_MODEL_PATH, tmp_path / "new", 99), LipCalibration, "newer otio-vfa"),
        (tmp_path / "truncated", LipCalibration, "damaged"),
    ):
        with pytest.raises(ModelError, match=expected_message):
            read_header(path, calibration_type)

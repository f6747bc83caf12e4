"""The selection of a device, its report in `doctor`, and `compare-devices`."""

import re
from fractions import Fraction
from types import SimpleNamespace

import pytest
import torch

from otio_vfa import Settings
from otio_vfa.cli.stage_devices import describe_stage_devices
from otio_vfa.core import nvidia_libraries
from otio_vfa.core.errors import ModelError
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.features import extract
from otio_vfa.features.models import Models
from otio_vfa.features.processes import ProcessRunner
from otio_vfa.networks import device as devices
from otio_vfa.workflows.device_comparison import TrackPair
from tests.helpers.builders import invoke_cli, make_timeline, save_otio


@pytest.fixture
def unsupported_card(monkeypatch):
    make_ones = torch.ones

    def fail_on_gpu(*size, device):
        if device.startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available")
        return make_ones(*size, device=device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_on_gpu)
    devices.get_device_name.cache_clear()
    yield
    devices.get_device_name.cache_clear()


def test_auto_falls_back_on_an_unsupported_card(unsupported_card, caplog):
    assert devices.resolve_device("auto") == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(ModelError, match="no kernel image"):
        devices.resolve_device("cuda")


@pytest.mark.parametrize("missing_name", ["cublas", "none"])
def test_stages_name_their_devices(unsupported_card, missing_name, monkeypatch):
    monkeypatch.setattr(nvidia_libraries, "_load_library", lambda name: missing_name not in name)
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    *torch_stages, whisper = describe_stage_devices("auto", "mediapipe")
    assert [stage.status for stage in torch_stages] == ["CPU"] * 3
    assert whisper.status == ("CPU" if missing_name == "cublas" else "GPU")
    assert ("nvidia-cublas-cu12" in (whisper.remedy or "")) == (missing_name == "cublas")


def test_comparison_refuses_an_unusable_gpu(unsupported_card, tmp_path):
    result = invoke_cli("compare-devices", save_otio(make_timeline(), tmp_path / "cut.otio"))
    assert (result.exit_code, "no usable GPU" in result.output) == (1, True)


def test_verdicts_differ_by_the_kinds_of_their_faults():
    offset, drift = (
        SimpleNamespace(verdict="fail", faults=[SimpleNamespace(kind=kind)])
        for kind in ("offset", "drift")
    )
    pairs = [TrackPair(None, offset, other) for other in (offset, drift, None)]
    assert [pair.has_same_verdict for pair in pairs] == [True, False, False]


def test_batched_run_gets_the_words_and_verdict_of_the_cpu(
    device, shot, tmp_path, monkeypatch, caplog
):
    if device == "cpu:0":  # each worker process would spend longer on importing torch
        monkeypatch.setattr(ProcessRunner, "call", lambda self, function: function())
    root = make_timeline(V1=[shot.clip()], A1=[shot.clip(transcript=shot.text)])
    path = save_otio(root, tmp_path / "cut.otio")
    result = invoke_cli("compare-devices", path, "--device", device, "--evidence", "lips")
    assert result.exit_code == 0, result.output
    assert "failed on the GPU" not in caplog.text + result.output
    assert "Words: 10 on the CPU, 10 on the GPU, 10 in common." in result.output
    assert int(re.search(r"(\d+) ms at most", result.output)[1]) <= 10
    assert "Verdicts: 1 of 1 are the same." in result.output
    assert list(tmp_path.iterdir()) == [path]


def test_audio_batch_gets_the_features_of_single_ranges(device, shot):
    sources = [AudioRange(shot.path, Fraction(0), Fraction(0), Fraction(end)) for end in (3, 1)]
    cpu_models, models = (Models.from_settings(Settings(device=name)) for name in ("cpu", device))
    batch = [extract.decode_source(source, models) for source in sources]
    for audio, actual in zip(batch, extract.run_inference(batch, models), strict=True):
        (expected,) = extract.run_inference([audio], cpu_models)
        assert abs(actual.log_likelihood_ratios - expected.log_likelihood_ratios).mean() < 0.05

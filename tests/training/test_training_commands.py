"""The `train`, `evaluate` and `adapt` commands, on rendered footage with exact word times."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch

from otio_vfa import Settings
from otio_vfa.core.errors import InputError
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.settings import LIP_MODEL_PATHS
from otio_vfa.demo import voice
from otio_vfa.features.models import Models
from otio_vfa.networks.acoustic.network import AcousticConfig
from otio_vfa.networks.header import describe_lip_model, make_default_lip_calibration
from otio_vfa.networks.vfa.config import PRESETS
from otio_vfa.networks.vfa.reader import LipReader
from otio_vfa.training import adapt as adaptation
from otio_vfa.training.calibrate import CalibrationSummary, calibrate_lip_model
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.schedules import Schedule
from otio_vfa.training.sources import load_recordings
from otio_vfa.training.train import TrainingConfig, get_checkpoint_path, train_lip_model
from tests.helpers.builders import (
    Shot,
    annotate_to_metadata,
    decode_rgb_frames,
    invoke_cli,
    make_timeline,
    save_otio,
    write_video,
)

TINY_LIP_CONFIG = {
    "stages": (8, 16),
    "blocks_per_stage": 1,
    "width": 32,
    "layers": 1,
    "heads": 2,
    "window_frames": 40,
}
MAX_AUDIO_ERROR_MS = 40  # one video frame
MAX_LIP_ERROR_MS = 100  # the tolerance that a word's confidence refers to


def write_corpus(directory, *rows):
    """Write a corpus listing. Each row is (shot, whether to include word times, extra fields)."""

    def serialize_row(shot, with_words, extra_fields):
        words = [
            {
                "text": word.text,
                "phones": [[phone.ipa, phone.start, phone.end] for phone in word.phones],
            }
            for word in shot.words * with_words
        ]
        fields = {"media": str(shot.path), "set": "portrait", "text": shot.text, "language": "en"}
        return json.dumps(fields | {"speaker": "taught", "words": words} | extra_fields)

    (directory / "clips.jsonl").write_text("\n".join(serialize_row(*row) for row in rows))
    return directory


@pytest.fixture(scope="module")
def corpus(shot, other_shot, tmp_path_factory):
    """One recording with word times, one with text only, and one in the test split."""
    rows = (shot, True, {}), (other_shot, False, {}), (other_shot, True, {"split": "test"})
    return write_corpus(tmp_path_factory.mktemp("corpus"), *rows)


@pytest.fixture(scope="module")
def validation_corpus(shot, other_shot, tmp_path_factory):
    """A speaker whose name hashes to the validation set with --hold-out 0.5."""
    rows = [(source, True, {"speaker": "visitor"}) for source in (shot, other_shot) * 5]
    return write_corpus(tmp_path_factory.mktemp("validation"), *rows)


@pytest.fixture(scope="module")
def baseline_error_ms(other_shot):
    """The test split's word error without a model: words spaced evenly over the clip."""
    boundaries = np.linspace(0, other_shot.speech.duration, len(other_shot.words) + 1)
    expected = [(word.start, word.end) for word in other_shot.words]
    return 1000 * np.abs(np.column_stack([boundaries[:-1], boundaries[1:]]) - expected).mean()


@pytest.fixture
def list_cache_files(tmp_path, monkeypatch):
    """A function that lists the files of an initially empty cache."""
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    return lambda: [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def load_calibration(**settings):
    return Models.from_settings(Settings(**settings)).calibration


def load_lip_weights(model_path):
    return torch.nn.utils.parameters_to_vector(LipReader.load(model_path).network.parameters())


def list_equal_fields(calibration, reference):
    return [name for name, value in vars(reference).items() if getattr(calibration, name) == value]


def run_evaluate(corpus, *options):
    result = invoke_cli("evaluate", corpus, *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_evaluate_scores_the_shipped_models(corpus):
    lip_metrics, audio_metrics = run_evaluate(corpus), run_evaluate(corpus, "--evidence", "audio")
    assert (lip_metrics["set"], lip_metrics["clips"]) == ("portrait", 1)
    assert audio_metrics["word_mae_ms"] < MAX_AUDIO_ERROR_MS
    assert lip_metrics["word_mae_ms"] < MAX_LIP_ERROR_MS


def test_train_learns_its_corpus_and_calibrates_on_other_speakers(
    corpus, validation_corpus, baseline_error_ms, tmp_path, monkeypatch
):
    monkeypatch.setitem(PRESETS, "small", replace(PRESETS["small"], **TINY_LIP_CONFIG))
    model_path = tmp_path / "lips.safetensors"
    options = ("--steps", 80, "--batch", 2, "--hold-out", 0.5)
    result = invoke_cli("train", corpus, validation_corpus, "-o", model_path, *options)
    assert "to calibrate it on: 10." in result.output
    assert run_evaluate(corpus, "--model", model_path)["word_mae_ms"] < baseline_error_ms / 2
    assert list_equal_fields(load_calibration(model=model_path).lips, load_calibration().lips) == []


@pytest.mark.parametrize("initial_model", ["default", "open"])
def test_a_continued_model_keeps_its_weights_license_and_delay(corpus, tmp_path, initial_model):
    model_path, initial_path = tmp_path / "continued.safetensors", LIP_MODEL_PATHS[initial_model]
    options = ("--steps", 2, "--batch", 1, "--hold-out", 0, "--model", initial_model)
    options += ("--output-delay", 5)
    result = invoke_cli(
        "train", corpus, "-o", model_path, "--continue", "--terms", "free", *options
    )
    assert result.exit_code == 0, result.output
    weights, initial_weights = load_lip_weights(model_path), load_lip_weights(initial_path)
    # A random initialization would be at a relative distance of about 1.
    assert 0 < (weights - initial_weights).norm() / initial_weights.norm() < 0.1
    assert describe_lip_model(model_path).terms == describe_lip_model(initial_path).terms
    delay_ms, initial_delay_ms = (
        load_calibration(model=path).lips.output_delay_ms for path in (model_path, initial_path)
    )
    assert delay_ms == initial_delay_ms + 5


def test_train_learns_and_calibrates_an_acoustic_model(
    corpus, validation_corpus, baseline_error_ms, tmp_path, monkeypatch
):
    monkeypatch.setattr("otio_vfa.training.train.AcousticConfig", lambda: AcousticConfig(width=64))
    model_path = tmp_path / "sound.safetensors"
    options = ("--preset", "sound", "--steps", 50, "--batch", 8, "--hold-out", 0.5)
    result = invoke_cli("train", corpus, validation_corpus, "-o", model_path, *options)
    assert "to calibrate it on: 10." in result.output
    metrics = run_evaluate(corpus, "--evidence", "audio", "--sound-model", model_path)
    assert metrics["word_mae_ms"] < baseline_error_ms / 2
    trained, shipped = (
        load_calibration(sound_model=model_path).acoustic,
        load_calibration().acoustic,
    )
    assert list_equal_fields(trained, shipped) == [
        "phone_frequencies"
    ]  # needs a minute per language


def test_footage_without_audio_calibrates_all_but_sync(shot, other_shot, tmp_path):
    silent_shots = [
        replace(source, path=write_video(tmp_path / f"{index}.mp4", decode_rgb_frames(source.path)))
        for index, source in enumerate((shot, other_shot))
    ]
    rows = [(source, True, {}) for source in silent_shots * 3]
    recordings = read_corpus(write_corpus(tmp_path, *rows))
    model_path = Path(shutil.copy(Settings().model, tmp_path))
    assert calibrate_lip_model(
        model_path, recordings, Settings(), ignore_progress
    ) == CalibrationSummary(6, ("sync",))


def test_the_published_method_trains_and_aligns(corpus, shot, tmp_path):
    model_path = tmp_path / "paper.safetensors"
    sizes = TINY_LIP_CONFIG | {
        "window_frames": 100,
        "crop_size": 48,
        "input_size": 40,
        "text_fraction": 0.5,
    }
    train_lip_model(
        read_corpus(corpus)[:1],
        model_path,
        replace(PRESETS["paper"], **sizes),
        TrainingConfig("paper", Schedule(250, 2, 5e-3)),
        Settings(),
        ignore_progress,
    )
    (result,) = annotate_to_metadata(
        make_timeline(V1=[shot.clip(transcript=shot.text)]), model=model_path
    )
    starts = [word["start"] for word in result["words"]]
    assert starts == pytest.approx([word.start for word in shot.words], abs=0.3)
    assert all(round(start * 100) % 4 == 0 for start in starts)  # Algorithm 1 uses video frames


def test_an_interrupted_run_resumes_to_the_same_weights(corpus, tmp_path):
    def train_weights(name, progress=ignore_progress, step_count=12):
        train_lip_model(
            read_corpus(corpus),
            tmp_path / name,
            replace(PRESETS["small"], **TINY_LIP_CONFIG),
            TrainingConfig("small", Schedule(step_count, 2, uses_muon=True)),
            Settings(device="cpu"),
            progress,
        )
        return safetensors.torch.load_file(tmp_path / name)

    def stop_at_step_9(stage, completed_count, total_count):
        if stage == "Training" and completed_count == 9:
            raise KeyboardInterrupt

    def record_step(stage, completed_count, total_count):
        if stage == "Training":
            resumed_steps.append(completed_count)

    with pytest.raises(KeyboardInterrupt):
        train_weights("interrupted", stop_at_step_9)
    with pytest.raises(InputError, match="other data or settings"):
        train_weights("interrupted", step_count=13)
    resumed_steps = []
    resumed_weights = train_weights("interrupted", record_step)
    assert resumed_steps == list(range(8, 13))
    assert not get_checkpoint_path(tmp_path / "interrupted").exists()
    torch.testing.assert_close(resumed_weights, train_weights("uninterrupted"), atol=2e-3, rtol=0)


def test_an_invalid_listing_reports_its_line_number(tmp_path):
    (tmp_path / "clips.jsonl").write_text('{"media": "a.mov"}\n{"text": "no media"}')
    assert "line 2" in invoke_cli("evaluate", tmp_path).output


def test_train_from_a_timeline_and_a_directory_with_no_cache(
    shot, other_shot, tmp_path, list_cache_files
):
    (media_directory := tmp_path / "media").mkdir()
    (media_directory / "take.mov").write_bytes(other_shot.path.read_bytes())
    (media_directory / "take.txt").write_text(other_shot.text)
    timeline_path = save_otio(
        make_timeline(V1=[shot.clip(start=4)], A1=[shot.clip(start=4, transcript=shot.text)]),
        tmp_path / "cut.otio",
    )
    (recording,) = load_recordings(timeline_path, Settings(cache=False), ignore_progress)
    assert [word.start for word in recording.words] == pytest.approx(
        [word.start for word in shot.words], abs=0.06
    )
    model_path = tmp_path / "a.safetensors"
    options = ("--steps", 2, "--batch", 1, "--hold-out", 0, "--no-cache")
    result = invoke_cli("train", timeline_path, media_directory, "-o", model_path, *options)
    assert (result.exit_code, "from 2 speakers" in result.output) == (0, True)
    assert not list_cache_files()
    assert "keep their starting values: weighting, match" in " ".join(result.output.split())
    calibration = load_calibration(model=model_path).lips
    assert calibration == make_default_lip_calibration(calibration.durations)


@pytest.mark.parametrize("subsets", [("trainval", "test"), ("main", "main")], ids=["LRS3", "LRS2"])
def test_lrs_is_read_as_distributed(shot, tmp_path, subsets):
    for subset, video_id, split in zip(subsets, ("aaa", "bbb"), ("train", "test"), strict=True):
        (directory := tmp_path / subset / video_id).mkdir(parents=True)
        (directory / "00001.mp4").write_bytes(shot.path.read_bytes())
        (directory / "00001.txt").write_text(f"Text:  {shot.text.upper()[:-1]}\nConf:  4\n")
        if subset == "main":
            (tmp_path / f"{split}.txt").write_text(f"{video_id}/00001 NF\n")
    recordings = load_recordings(tmp_path, Settings(), ignore_progress)
    splits = [(recording.speaker, recording.split) for recording in recordings]
    assert splits == [("aaa", "train"), ("bbb", "test")]
    assert run_evaluate(tmp_path)["word_mae_ms"] < MAX_LIP_ERROR_MS


@pytest.fixture(scope="module")
def adaptation_directory(footage):
    """Five utterances, the minimum for `adapt`, whose audio is 120 ms late."""
    lines = [
        "Seven quick zebras crossed a frozen creek.",
        "Please leave your jacket outside tonight.",
        "Victor loves these shiny yellow scooters.",
        "Those children usually choose orange juice.",
        "Nobody knows where Sheila keeps her keys.",
    ]
    (directory := footage / "adaptation").mkdir()
    for index, line in enumerate(lines):
        speech = voice.synthesize_speech(line)
        delayed_speech = replace(speech, samples=np.roll(speech.samples, 2646))
        Shot.from_speech(directory / f"{index}.mov", delayed_speech)
        (directory / f"{index}.txt").write_text(line)
    return directory


def run_adapt(source_path, output_path, *options):
    options = ("--steps", 4, "--language", "en", *options)
    return invoke_cli("adapt", source_path, "-o", output_path, *options)


def set_validation_errors(monkeypatch, before_ms, after_ms):
    """Make `adapt` measure `before_ms` for the default model, and `after_ms` for any other."""

    def evaluate_recordings(recordings, settings, *args, **kwargs):
        is_initial = settings.model == LIP_MODEL_PATHS["default"]
        return SimpleNamespace(word_mae_ms=before_ms if is_initial else after_ms)

    monkeypatch.setattr(adaptation, "evaluate_recordings", evaluate_recordings)


def test_adapt_writes_a_model_if_and_only_if_the_measured_error_fell(
    adaptation_directory, tmp_path, list_cache_files
):
    """Either outcome is valid here. The benchmark `lips.learning_curve` measures the gain."""
    initial_path = Path(shutil.copy(LIP_MODEL_PATHS["default"], tmp_path))
    output_path = tmp_path / "adapted.safetensors"
    settings = Settings(model=initial_path, language="en", cache=False)
    recordings = load_recordings(adaptation_directory, settings, ignore_progress)
    result = adaptation.adapt(recordings, output_path, settings, ignore_progress, 4)
    assert output_path.exists() == (result.after_ms < result.before_ms)
    # Four steps leave the model usable, and the audio's delay is not counted as error.
    assert max(result.before_ms, result.after_ms) < MAX_LIP_ERROR_MS
    assert initial_path.read_bytes() == LIP_MODEL_PATHS["default"].read_bytes()
    assert not get_checkpoint_path(output_path).exists()
    assert not list_cache_files()


def test_an_adapted_model_has_new_weights_and_keeps_the_license(
    adaptation_directory, tmp_path, monkeypatch
):
    set_validation_errors(monkeypatch, before_ms=50, after_ms=49)
    output_path, initial_path = tmp_path / "adapted.safetensors", LIP_MODEL_PATHS["default"]
    result = run_adapt(adaptation_directory, output_path)
    message = " ".join(result.output.split())
    assert (result.exit_code, "50 ms before, 49 ms after" in message) == (0, True)
    assert not torch.equal(load_lip_weights(output_path), load_lip_weights(initial_path))
    expected_prefix = f"{describe_lip_model(initial_path).terms}; the terms of the footage"
    assert describe_lip_model(output_path).terms.startswith(expected_prefix)
    assert "to calibrate it on: 1. These could not be fitted" in message
    assert load_calibration(model=output_path).lips.match == load_calibration().lips.match


def test_adapt_keeps_an_existing_output_if_the_error_is_unchanged(
    adaptation_directory, tmp_path, monkeypatch
):
    set_validation_errors(monkeypatch, before_ms=50, after_ms=50)
    (output_path := tmp_path / "adapted.safetensors").write_text("existing")
    result = run_adapt(adaptation_directory, output_path)
    assert (result.exit_code, output_path.read_text()) == (1, "existing")


def test_adapt_rejects_a_model_that_learned_the_offset_of_its_footage(
    adaptation_directory, tmp_path, monkeypatch
):
    set_validation_errors(monkeypatch, before_ms=50, after_ms=40)
    results = iter([0, 12])  # lags in feature frames, before and after
    monkeypatch.setattr(
        adaptation, "compute_lag_scores", lambda *_: np.eye(41)[None, 20 + next(results)]
    )
    result = run_adapt(adaptation_directory, output_path := tmp_path / "adapted.safetensors")
    assert "changes the measured offsets by 120 ms" in " ".join(result.output.split())
    assert (result.exit_code, output_path.exists()) == (1, False)


def test_adapt_detects_a_failed_training_run_and_keeps_an_existing_output(
    adaptation_directory, tmp_path, monkeypatch
):
    def reset_front_end(task, *_):
        for weight in task.network.front_end.parameters():
            weight.detach().mul_(-2 / 3)  # zero after interpolation with 40 % of the initial weight

    monkeypatch.setattr("otio_vfa.training.adapt.optimize_task", reset_front_end)
    (output_path := tmp_path / "adapted.safetensors").write_text("existing")
    result = run_adapt(adaptation_directory, output_path)
    assert "nothing was written" in result.output
    assert (result.exit_code, output_path.read_text()) == (1, "existing")


def test_adapt_requires_more_than_one_utterance(adaptation_directory, tmp_path):
    result = run_adapt(adaptation_directory / "0.mov", tmp_path / "adapted.safetensors")
    assert "a minute or more" in " ".join(result.output.split())

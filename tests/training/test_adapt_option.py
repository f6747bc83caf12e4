"""`--adapt` of `annotate` and `check`, with fine-tuning replaced by a fake."""

import shutil

import pytest

from otio_vfa import Settings, annotate
from otio_vfa.core.errors import ArgumentError
from otio_vfa.training import adapt as adaptation
from tests.helpers.builders import invoke_cli, make_timeline, save_otio


@pytest.fixture
def timeline(shot):
    return make_timeline(V1=[shot.clip()], A1=[shot.clip(transcript=shot.text)])


def fake_adaptation(monkeypatch, rejection_reason=None):
    """Make adaptation copy the model, and return a list of the utterances of each call."""
    calls = []

    def adapt(utterances, output_path, settings, progress, requires_significant_gain):
        assert requires_significant_gain
        calls.append(utterances)
        if not rejection_reason:
            shutil.copy(settings.model, output_path)
        return adaptation.AdaptationResult(80, 60, 4, rejection_reason=rejection_reason)

    monkeypatch.setattr(adaptation, "adapt", adapt)
    return calls


def test_annotate_and_check_use_one_cached_model(timeline, shot, tmp_path, monkeypatch):
    monkeypatch.setenv("OTIO_VFA_CACHE", str(tmp_path / "cache"))
    calls = fake_adaptation(monkeypatch)
    annotated = annotate(timeline, Settings(adapt=True))
    assert annotated.clips[0].result.lip_model.name == "default-adapted"
    assert annotated.settings.model.is_file()
    path = save_otio(timeline, tmp_path / "cut.otio")
    (unreadable_path := tmp_path / "damaged.otio").write_text("{")
    output = " ".join(invoke_cli("check", path, unreadable_path, "--adapt").output.split())
    assert "80 ms before, 60 ms after" in output
    assert "default-adapted" in output
    assert "damaged.otio" in output
    ((utterance,),) = calls
    assert (utterance.media, len(utterance.words)) == (shot.path, len(shot.words))


@pytest.mark.parametrize("is_rejected", [True, False], ids=["rejected", "too little speech"])
def test_the_initial_model_is_used_with_a_warning(timeline, monkeypatch, caplog, is_rejected):
    if is_rejected:
        monkeypatch.setattr("otio_vfa.training.adaptation_cache._CACHE_VERSION", "rejected")
        fake_adaptation(monkeypatch, "is no better")
    result = annotate(timeline, Settings(adapt=True)).clips[0].result
    assert (result.lip_model.name, bool(result.words)) == ("default", True)
    assert ("is no better" if is_rejected else "a minute or more") in caplog.text


def test_adapt_cannot_be_used_with_a_scheduler():
    with pytest.raises(ArgumentError, match="--scheduler"):
        Settings(adapt=True, scheduler="unused")

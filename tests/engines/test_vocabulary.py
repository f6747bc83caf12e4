"""The vocabulary, its prompt and the default model, with no model loaded."""

import json

import pytest

from otio_vfa import Settings
from otio_vfa.core import nvidia_libraries
from otio_vfa.core.errors import InputError
from otio_vfa.engines import whisper_device
from otio_vfa.engines.whisper_tokens import MAX_PROMPT_TOKENS, Tokenizer, decode_tokens
from otio_vfa.language.vocabulary import MAX_TERM_COUNT, find_similar_terms, load_vocabulary


@pytest.fixture
def tokenizer(tmp_path):
    (tmp_path / "vocabulary.json").write_text(json.dumps(["an", "ĠA", "na", "ĠAn", "<|en|>"]))
    return Tokenizer(tmp_path)


def test_terms_come_from_the_setting_and_the_file(tmp_path):
    (path := tmp_path / "terms.txt").write_text("Siobhán\r\n\r\n  Palm   Bay,R2-D2\r\n", "utf-16")
    settings = Settings.from_mapping({"vocabulary": "Kdenlive, Siobhán", "vocabulary-file": path})
    assert load_vocabulary(settings) == ("Kdenlive", "Siobhán", "Palm Bay", "R2-D2")
    assert path in settings.input_paths


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["word " * 20], "more than 80"),
        (list(map(str, range(MAX_TERM_COUNT + 1))), "at most 5,000"),
    ],
)
def test_vocabulary_past_a_limit_is_refused(terms, message):
    with pytest.raises(InputError, match=message):
        load_vocabulary(Settings(vocabulary=terms))


def test_pairs_merge_in_the_order_of_their_ids(tokenizer):
    assert tokenizer.encode_text(" Anna") == ["ĠAn", "na"]
    assert tokenizer.encode_text("nan") == ["n", "an"]


def test_prompt_keeps_any_term_as_text(tokenizer):
    start_token, *tokens = tokenizer.build_prompt(["東京", "<|en|>", "O'Neill"])
    assert (start_token, decode_tokens(tokens)) == ("<|startofprev|>", "東京, <|en|>, O'Neill.")


def test_prompt_holds_only_whole_terms(tokenizer):
    _, *tokens = tokenizer.build_prompt(["Kdenlive"] * 100)
    assert len(tokens) <= MAX_PROMPT_TOKENS
    assert decode_tokens(tokens) == ", ".join(["Kdenlive"] * 20) + "."


def test_misspelled_terms_are_selected_from_a_long_list():
    terms = [*(f"Quux {index}" for index in range(500)), "Kdenlive", "Nkemelu"]
    assert find_similar_terms(terms, "Ask Kemaloo about K-den Live.") == ["Kdenlive", "Nkemelu"]


@pytest.mark.parametrize(
    ("device", "missing_library", "expected"),
    [
        ("auto", "none", whisper_device.GPU_MODEL_ID),
        ("cuda:1", "none", whisper_device.GPU_MODEL_ID),
        ("cpu", "none", whisper_device.CPU_MODEL_ID),
        ("auto", "cuda", whisper_device.CPU_MODEL_ID),
        ("cuda", "cublas", whisper_device.CPU_MODEL_ID),
    ],
)
def test_larger_model_is_the_default_only_on_a_usable_gpu(
    monkeypatch, device, missing_library, expected
):
    monkeypatch.setattr(nvidia_libraries, "_load_library", lambda name: missing_library not in name)
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    assert whisper_device.select_default_model(device) == expected

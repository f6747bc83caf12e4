"""Words in languages that the networks were not trained on, and in recordings that mix languages.

OTIO_VFA_COMMON_VOICE is a directory of Mozilla Common Voice, with LANGUAGE/validated.tsv and
LANGUAGE/clips/. The figures are from the first rows of the GitHub repository
omnilingo/rsample-100-cv-corpus-6.1-2020-12-11.
"""

import csv
import json
import os
import shutil
import time
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import ctranslate2
import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.common import (
    WORK_DIRECTORY,
    annotate_first_track,
    count_word_errors,
    load_test_recordings,
    make_clip,
    make_timeline,
    write_wav,
)
from otio_vfa import Settings, annotate
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.results import MIN_WORD_CONFIDENCE, TimedLine
from otio_vfa.core.timings import TimedWord, join_words
from otio_vfa.engines.whisper import transcribe
from otio_vfa.engines.whisper_device import CPU_MODEL_ID, GPU_MODEL_ID
from otio_vfa.engines.whisper_download import download_snapshot, find_cached_snapshot
from otio_vfa.engines.whisper_mel import SAMPLES_PER_POSITION, compute_log_mel
from otio_vfa.engines.whisper_requests import WhisperRequest
from otio_vfa.engines.whisper_tokens import Tokenizer
from otio_vfa.engines.whisper_weights import open_converted_model
from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.media.audio import read_audio
from otio_vfa.timeline.source_files import read_source_file

NEW_LANGUAGES = ("ar", "fa", "hi", "ja", "pl", "ru", "ta", "th", "tr", "vi", "zh-CN")
SENTENCE_COUNT = 8  # of each language
SETTINGS = Settings(device="cpu", workers=1, cache=False)


@dataclass(frozen=True)
class Sentence:
    path: Path
    text: str
    language: str

    def read_speech(self) -> np.ndarray:
        """Return the waveform at one level, with 0.3 s on each side of its loud part."""
        waveform = read_audio(read_source_file(self.path).edit.audio_clips[0].source)
        levels = np.convolve(np.abs(waveform), np.ones(800), "same")
        loud, margin = np.flatnonzero(levels > 0.1 * levels.max()), int(0.3 * SAMPLE_RATE)
        speech = waveform[max(loud[0] - margin, 0) : loud[-1] + margin]
        return 0.05 * speech / speech.std()


def load_sentences(language: str) -> list[Sentence]:
    """A language that the networks were trained on comes from the corpus's test split."""
    if language in LANGUAGES:
        return [
            Sentence(recording.media, recording.text or "", language)
            for recording in load_test_recordings("common-voice")
            if get_base_language(recording.language) == language
        ]
    return read_common_voice(language, slice(SENTENCE_COUNT))


def read_common_voice(language: str, row_range: slice) -> list[Sentence]:
    directory = Path(os.environ["OTIO_VFA_COMMON_VOICE"], language)
    with (directory / "validated.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[row_range]
        return [
            Sentence(directory / "clips" / row["path"], row["sentence"], language) for row in rows
        ]


def join_sentences(name: str, sentences: list[Sentence]) -> tuple[Path, np.ndarray]:
    """Return one file of `sentences`, and their boundaries in seconds."""
    waveforms = [sentence.read_speech() for sentence in sentences]
    boundaries = np.cumsum([0, *map(len, waveforms)]) / SAMPLE_RATE
    return write_wav(name, np.concatenate(waveforms)), boundaries


def count_character_errors(reference: str, hypothesis: str) -> tuple[int, int]:
    letters = normalize_word(reference)
    return Levenshtein.distance(letters, normalize_word(hypothesis)), len(letters)


def format_error_rate(counts: list[tuple[int, int]]) -> str:
    error_count, total_count = np.sum(counts, axis=0)
    return f"{100 * error_count / total_count:.0f} % of {total_count}"


class AttentionAligner:
    """Word starts from Whisper's cross-attention: independent of ours, but less precise."""

    def __init__(self) -> None:
        directory = WORK_DIRECTORY / "attention-aligner"
        with open_converted_model(CPU_MODEL_ID) as source:
            shutil.copytree(source, directory, dirs_exist_ok=True)
        snapshot = find_cached_snapshot(CPU_MODEL_ID) or download_snapshot(CPU_MODEL_ID)
        heads = json.loads((snapshot / "generation_config.json").read_bytes())["alignment_heads"]
        config = json.loads((directory / "config.json").read_bytes()) | {"alignment_heads": heads}
        (directory / "config.json").write_text(json.dumps(config))
        self._model = ctranslate2.models.Whisper(
            str(directory), compute_type="auto", intra_threads=1
        )
        self._tokenizer = Tokenizer(directory)

    def find_starts(
        self, waveform: np.ndarray, words: list[TimedWord], language: str
    ) -> np.ndarray:
        spaces = [" ", *(" " * (not word.is_joined) for word in words)]
        tokens = [
            self._tokenizer.encode_text(space + word.text)
            for space, word in zip(spaces, words, strict=False)
        ]
        prompt = ["<|startoftranscript|>", f"<|{language}|>", "<|transcribe|>"]
        token_ids = self._tokenizer.token_ids
        features = compute_log_mel(np.pad(waveform, (0, SAMPLE_RATE)), self._model.n_mels)
        (result,) = self._model.align(
            self._model.encode(ctranslate2.StorageView.from_array(features[None])),
            [token_ids[token] for token in prompt],
            [[token_ids[token] for word_tokens in tokens for token in word_tokens]],
            2 * len(waveform) // SAMPLES_PER_POSITION,
        )
        token_indices, positions = np.array(result.alignments).T
        first_indices = np.cumsum([0, *map(len, tokens[:-1])])
        return (
            positions[token_indices.searchsorted(first_indices)]
            * SAMPLES_PER_POSITION
            / SAMPLE_RATE
        )


def measure_scripted() -> None:
    """Each sentence is a clip with its text. English shows how far the reference itself agrees."""
    aligner = AttentionAligner()
    for language in ("en", *NEW_LANGUAGES):
        sentences = load_sentences(language)[:SENTENCE_COUNT]
        waveforms = [sentence.read_speech() for sentence in sentences]
        clips = [
            make_clip(write_wav(sentence.path.stem, waveform), sentence.text, language)
            for sentence, waveform in zip(sentences, waveforms, strict=True)
        ]
        results = annotate_first_track(make_timeline(A1=clips), SETTINGS)
        timed_count, differences = 0, []
        for waveform, result in zip(waveforms, results, strict=True):
            words = [word for word in result.words if not word.is_transcribed]
            timed_count += len(normalize_word(join_words(words)))
            if words and not result.untimed:
                starts = aligner.find_starts(waveform, words, get_base_language(language))
                # Attention gives a pause to the next word, so only adjacent words are compared.
                differences += [
                    abs(word.start - start)
                    for (before, word), start in zip(pairwise(words), starts[1:], strict=True)
                    if word.start - before.end < 0.05
                ]
        letter_count = sum(len(normalize_word(sentence.text)) for sentence in sentences)
        print(
            f"{language}: {100 * timed_count / letter_count:.0f} % of the text is timed; "
            f"{100 * np.mean(np.less(differences, 0.2)):.0f} % of {len(differences)} boundaries are "
            f"within 200 ms, median {1000 * np.median(differences):.0f} ms",
            flush=True,
        )


def transcribe_file(path: Path, language: str | None = None) -> list[TimedLine]:
    (result,) = annotate_first_track(
        make_timeline(A1=[make_clip(path, language=language)]), SETTINGS
    )
    return list(result.lines)


def measure_unscripted() -> None:
    """Four sentences of each language are one recording, with no text and no language."""
    for language in ("ar", "hi", "ja", "ru", "th", "zh-CN"):
        sentences = load_sentences(language)[:4]
        path, boundaries = join_sentences(language, sentences)
        lines = transcribe_file(path)
        words = [word for line in lines for word in line.words]
        is_right = [
            line.language == get_base_language(language) for line in lines for _ in line.words
        ]
        is_doubtful = [word.confidence < MIN_WORD_CONFIDENCE for word in words]
        counts = count_character_errors("".join(item.text for item in sentences), join_words(words))
        print(
            f"{language}, {boundaries[-1]:.0f} s: {format_error_rate([counts])} characters wrong; of "
            f"{len(words)} words, {100 * np.mean(is_right):.0f} % are in the right language and "
            f"{100 * np.mean(is_doubtful):.0f} % are doubtful",
            flush=True,
        )


def count_correct_sentences(
    sentences: list[Sentence], boundaries: np.ndarray, lines: list[TimedLine]
) -> int:
    """A sentence is correct if under 40 % of its characters are wrong, which no translation is."""
    correct_count = 0
    for sentence, (start, end) in zip(sentences, pairwise(boundaries), strict=True):
        words = (word for line in lines for word in line.words if start <= word.start < end)
        error_count, letter_count = count_character_errors(sentence.text, text := join_words(words))
        correct_count += (is_correct := error_count < 0.4 * letter_count)
        if not is_correct:
            print(f'  {sentence.language}: "{sentence.text}" became "{text}"')
    return correct_count


def measure_mixed() -> None:
    """Six sentences in a random order of two languages, with about 0.6 s between them."""
    rng = np.random.default_rng(0)
    for pair in [
        ("en", "de"),
        ("fr", "en"),
        ("es", "it"),
        ("pt", "es"),
        ("ru", "en"),
        ("ja", "fr"),
    ]:
        pool = [*load_sentences(pair[0])[-4:], *load_sentences(pair[1])[:2]]
        sentences = [pool[index] for index in rng.permutation(len(pool))]
        path, boundaries = join_sentences("-".join(pair), sentences)
        correct_count = count_correct_sentences(sentences, boundaries, transcribe_file(path))
        print(f"{' and '.join(pair)}: {correct_count} of {len(sentences)} sentences", flush=True)


def measure_dub() -> None:
    """A track that is declared a German dub, in which every third sentence is French."""
    german, french = iter(load_sentences("de")), iter(load_sentences("fr"))
    sentences = [next(french if index % 3 == 1 else german) for index in range(9)]
    path, boundaries = join_sentences("dub", sentences)
    timeline = make_timeline(A1=[make_clip(path, language=None)])
    (clip,) = annotate(timeline, replace(SETTINGS, dub=("A1=de",))).clips
    correct_count = count_correct_sentences(sentences, boundaries, list(clip.result.track_lines))
    print(f"{correct_count} of {len(sentences)} sentences")


def measure_vocabulary() -> None:
    """The terms are the capitalized words inside sentences. The long list exceeds one prompt."""
    candidates = (item for code in ("en", "fr", "es", "it") for item in load_sentences(code))
    terms_by_sentence = {
        sentence: terms
        for sentence in candidates
        if (
            terms := [
                word.strip('.,"?!')
                for word in sentence.text.split()[1:]
                if word.istitle() and len(word) > 4
            ]
        )
    }
    sentences = list(terms_by_sentence)[::2][:6]
    terms = [term for sentence in sentences for term in terms_by_sentence[sentence]]
    nouns = [word for item in load_sentences("de") for word in item.text.split() if word.istitle()]
    requests = [WhisperRequest(item.read_speech(), (item.language,)) for item in sentences]
    for name, term_list in {"none": [], "short": terms, "long": [*nouns, *terms]}.items():
        start_time = time.process_time()
        results = transcribe(requests, CPU_MODEL_ID, "cpu", vocabulary=term_list)
        pairs = list(zip(sentences, results, strict=True))
        correct_count = sum(
            term in result.text for item, result in pairs for term in terms_by_sentence[item]
        )
        counts = [count_word_errors(item.text, result.text) for item, result in pairs]
        print(
            f"{name}, {len(term_list)} terms: {correct_count} of {len(terms)} names are spelled right, "
            f"{format_error_rate(counts)} words wrong, {time.process_time() - start_time:.0f} CPU s",
            flush=True,
        )


def measure_models() -> None:
    """Two sentences of each language are one waveform. Both models are given the language."""
    groups = [load_sentences(code)[:2] for code in ("de", "ar", "hi", "pl")]
    requests = [
        WhisperRequest(np.concatenate([item.read_speech() for item in group]), (group[0].language,))
        for group in groups
    ]
    for model_id in (CPU_MODEL_ID, GPU_MODEL_ID):
        start_time = time.process_time()
        results = transcribe(requests, model_id, "cpu")
        counts = [
            count_word_errors(" ".join(item.text for item in group), result.text)
            for group, result in zip(groups, results, strict=True)
        ]
        seconds = time.process_time() - start_time
        print(f"{model_id}: {format_error_rate(counts)} words wrong, {seconds:.0f} CPU s")
        for group, result, (error_count, _) in zip(groups, results, counts, strict=True):
            print(f"  {group[0].language}, {error_count} wrong: {result.text}", flush=True)

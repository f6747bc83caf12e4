"""The duration of speech in each language, relative to the acoustic model's phone durations.

It needs OTIO_VFA_COMMON_VOICE, as `multilingual` does.
"""

from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import numpy as np

from benchmarks.common import CORPUS_DIRECTORY
from benchmarks.multilingual import SENTENCE_COUNT, load_sentences, read_common_voice
from otio_vfa import Settings
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.dialogue.speech import compute_speech_mask, group_phrases, mask_to_intervals
from otio_vfa.features.models import Models
from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from otio_vfa.training.corpus import Recording, read_corpus
from otio_vfa.training.recording_analysis import read_waveform

OTHER_LANGUAGES = "ar cs cy el fa fi hi id ja ka mn nl pl ru sv-SE ta th tr vi zh-CN"
OTHER_TRAINING_ROWS = slice(SENTENCE_COUNT, SENTENCE_COUNT + 80, 4)
PRIOR_WEIGHT_SENTENCES = 5  # with which a language's ratio is shrunk towards that of all languages
MIN_WORD_COUNT = 3
FILE_HEADER = """\
# The duration of read speech over that which the acoustic model's phone durations predict.
# A language that is not listed gets the default, which is the mean of these.
# `python -m benchmarks speech_rates.ratios` fits this file to Mozilla Common Voice (CC0).
"""


def fit_duration_ratios() -> None:
    """Write the ratios that `audition` uses, and print their error on test sentences."""
    models, training_ratios, test_ratios = Models.from_settings(Settings()), {}, {}
    corpus = [item for item in read_corpus(CORPUS_DIRECTORY) if item.collection == "common-voice"]
    for tag in (*LANGUAGES, *OTHER_LANGUAGES.split()):
        if (language := get_base_language(tag)) in LANGUAGES:
            recordings = (item for item in corpus if (item.split, item.language) == ("train", tag))
            sentences = [(recording.media, recording.text or "") for recording in recordings]
        else:
            sentences = [
                (item.path, item.text) for item in read_common_voice(tag, OTHER_TRAINING_ROWS)
            ]
        training_ratios[language] = measure_log_ratios(sentences, tag, models)
        test_sentences = ((item.path, item.text) for item in load_sentences(tag))
        test_ratios[language] = measure_log_ratios(test_sentences, tag, models)
    default = np.mean([np.median(ratios) for ratios in training_ratios.values()])
    fitted = {
        language: np.average(
            [np.median(ratios), default], weights=[len(ratios), PRIOR_WEIGHT_SENTENCES]
        )
        for language, ratios in sorted(training_ratios.items())
    }
    rows = (
        f"{key} = {np.exp(value):.2f}\n" for key, value in {"default": default, **fitted}.items()
    )
    path = Path(str(resources.files("otio_vfa.audition")), "duration_ratios.toml")
    path.write_text(FILE_HEADER + "".join(rows), "utf-8")
    for name, predictions in {
        "English": dict.fromkeys(fitted, fitted["en"]),
        "the default": dict.fromkeys(fitted, default),
        "its own": fitted,
    }.items():
        errors = [ratios - predictions[language] for language, ratios in test_ratios.items()]
        print(
            f"With {name} ratio, the median sentence of a language is out by "
            f"{np.mean([abs(np.median(error)) for error in errors]):.1%} on average, and a sentence "
            f"by {np.median(np.abs(np.concatenate(errors))):.1%} ({sum(map(len, errors))} sentences)"
        )


def measure_log_ratios(
    sentences: Iterable[tuple[Path, str]], language: str, models: Models
) -> np.ndarray:
    """Return log(spoken / predicted duration) for each of `sentences`: a recording and its text."""
    calibration, log_ratios = models.calibration.acoustic, []
    for path, text in sentences:
        words = [
            word for line in build_pronounced_lines([Cue(text)], language) for word in line.words
        ]
        (ratios,) = models.acoustic_model.compute_log_likelihood_ratios(
            [read_waveform(Recording(path, ""))]
        )
        phrases = group_phrases(mask_to_intervals(compute_speech_mask(ratios, calibration), 0))
        if phrases and len(words) >= MIN_WORD_COUNT:
            spoken_frames = FEATURE_RATE * sum(phrase.duration for phrase in phrases)
            predicted_frames = sum(map(calibration.durations.predict_mean_frames, words))
            log_ratios.append(np.log(spoken_frames / predicted_frames))
    return np.array(log_ratios)

"""Timing from audio: languages, wrong transcripts, mixes, and error against another aligner."""

import os
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import mixing
from benchmarks.common import (
    annotate_first_track,
    find_distractor,
    get_scripted_words,
    load_test_recordings,
    make_clip,
    make_timeline,
    probe_duration,
    write_wav,
)
from otio_vfa import Settings
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.core.results import MIN_WORD_CONFIDENCE, ClipResult
from otio_vfa.demo import voice
from otio_vfa.dialogue.speech import (
    MIN_PAUSE_SECONDS,
    compute_speech_mask,
    convert_intervals_to_mask,
)
from otio_vfa.features.models import Models
from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.normalization import normalize_word
from otio_vfa.training.corpus import Recording
from otio_vfa.training.evaluate import compute_metrics, evaluate_recordings
from otio_vfa.training.recording_analysis import analyse_recordings, read_waveform

SETTINGS = Settings(whisper="openai/whisper-tiny")  # Whisper's words are never counted


def compute_flag_rate(results: list[ClipResult]) -> float:
    """Return the fraction of `results` that have an untimed line or an improbable text."""
    return np.mean(
        [
            bool(result.untimed) or min((line.match for line in result.lines), default=0) < 0.5
            for result in results
        ]
    )


def evaluate_languages() -> None:
    """Align Common Voice to its true text and to a distractor, and to the same text synthesized."""
    print(
        "language, sentences, aligned %, right flagged %, wrong flagged %, synthetic word error ms"
    )
    for language in LANGUAGES:
        recordings = [
            recording
            for recording in load_test_recordings("common-voice")
            if recording.language == language
        ]
        matched_results = annotate_first_track(
            make_timeline(
                A1=[
                    make_clip(recording.media, recording.text, language) for recording in recordings
                ]
            ),
            SETTINGS,
        )
        mismatched_results = annotate_first_track(
            make_timeline(
                A1=[
                    make_clip(
                        recording.media, find_distractor(recording, recordings).text, language
                    )
                    for recording in recordings
                ]
            ),
            SETTINGS,
        )
        synthetic_recordings = []
        for index, recording in enumerate(recordings):
            speech = voice.synthesize_speech(recording.text, language)
            path = write_wav(f"{language}{index}", speech.samples, voice.SAMPLE_RATE)
            # The synthesiser merges some pairs of words, whose boundary is then unknown.
            if [word.text for word in speech.words] == recording.text.split():
                synthetic_recordings.append(
                    Recording(
                        path, "", language=language, text=recording.text, words=tuple(speech.words)
                    )
                )
        error = evaluate_recordings(
            synthetic_recordings, Settings(evidence="audio"), ignore_progress
        ).word_mae_ms
        aligned_fraction = np.mean(
            [bool(result.lines) and not result.untimed for result in matched_results]
        )
        percentages = (
            f"{100 * fraction:.1f}"
            for fraction in (
                aligned_fraction,
                compute_flag_rate(matched_results),
                compute_flag_rate(mismatched_results),
            )
        )
        print(language, len(recordings), *percentages, error, sep=", ", flush=True)


def evaluate_babble(model: Path) -> None:
    """Print the word error on ted with six Common Voice speakers mixed in."""
    recordings, rng = load_test_recordings("ted"), np.random.default_rng(0)
    voices = [
        read_waveform(recording)[8000:-8000] for recording in load_test_recordings("common-voice")
    ]
    babble_source = np.concatenate(
        [samples / samples.std() for samples in voices if len(samples) > 16_000]
    )
    print("speech over babble dB, audio ms, lips ms, auto ms")
    for snr_db in (None, 10, 5, 0, -5, -10):
        mix_paths = []
        for index, recording in enumerate(recordings):
            speech = read_waveform(recording)
            noise = sum(
                babble_source[start:][: len(speech)]
                for start in rng.integers(0, len(babble_source) - len(speech), 6)
            )
            gain = 0 if snr_db is None else speech.std() / noise.std() * 10 ** (-snr_db / 20)
            mix_paths.append(write_wav(f"babble{snr_db}-{index}", speech + gain * noise))
        errors = []
        for evidence in ("audio", "lips", "auto"):
            video_clips = [make_clip(recording.media, recording.text) for recording in recordings]
            audio_clips = [
                make_clip(path, duration=probe_duration(recording.media))
                for path, recording in zip(mix_paths, recordings, strict=True)
            ]
            results = annotate_first_track(
                make_timeline(V1=video_clips, A1=audio_clips),
                replace(SETTINGS, evidence=evidence, model=model),
            )
            errors.append(
                compute_metrics(recordings, list(map(get_scripted_words, results))).word_mae_ms
            )
        print("clean" if snr_db is None else snr_db, *errors, sep=", ", flush=True)


def evaluate_mixes() -> None:
    """Evaluate validation speakers in each of `mixing.CONDITIONS`. SOUND_MODEL overrides the model."""
    model = Path(os.environ.get("SOUND_MODEL", SETTINGS.sound_model))
    settings = replace(SETTINGS, evidence="audio", sound_model=model)
    models = Models.from_settings(settings)
    print("condition | word error ms | speech detected % | non-speech detected as speech %")
    for condition in mixing.CONDITIONS:
        utterances = list(mixing.generate_mixes(condition, settings))
        predictions = list(
            map(get_scripted_words, analyse_recordings(utterances, settings, ignore_progress))
        )
        speech_decisions, pause_decisions = [], []
        for utterance in utterances:
            (ratios,) = models.acoustic_model.compute_log_likelihood_ratios(
                [read_waveform(utterance)]
            )
            is_speech = compute_speech_mask(ratios, models.calibration.acoustic)
            words = [(word.start, word.end) for word in utterance.words]
            times = np.arange(len(ratios)) / FEATURE_RATE
            speech_decisions += is_speech[convert_intervals_to_mask(words, times)].tolist()
            pause_decisions += is_speech[
                ~convert_intervals_to_mask(words, times, MIN_PAUSE_SECONDS)
            ].tolist()
        percentages = (f"{100 * np.mean(mask):.1f}" for mask in (speech_decisions, pause_decisions))
        print(
            condition,
            compute_metrics(utterances, predictions).word_mae_ms,
            *percentages,
            sep=" | ",
            flush=True,
        )


def measure_substitution_detection() -> None:
    """In each text of Common Voice and ted, substitute one word by another of similar length."""
    rng, recordings, clips = random.Random(0), load_test_recordings("common-voice", "ted"), []
    for recording in recordings:
        words = (recording.text or "").split()
        word_index = rng.randrange(len(words))
        vocabulary = {
            normalize_word(token)
            for source in recordings
            if source.language == recording.language
            for token in (source.text or "").split()
        }
        substitutes = sorted(
            token for token in vocabulary - {normalize_word(words[word_index])} if token.isalpha()
        )
        length = len(words[word_index])
        words[word_index] = (
            min(rng.sample(substitutes, 20), key=lambda token: abs(len(token) - length)) + "*"
        )
        clips.append(make_clip(recording.media, " ".join(words), recording.language))
    timed_words = [
        word
        for result in annotate_first_track(make_timeline(A1=clips), SETTINGS)
        for word in get_scripted_words(result)
    ]
    missed_count = sum(
        word.text.endswith("*") and word.confidence >= MIN_WORD_CONFIDENCE for word in timed_words
    )
    false_alarm_rate = np.mean(
        [
            word.confidence < MIN_WORD_CONFIDENCE
            for word in timed_words
            if not word.text.endswith("*")
        ]
    )
    print(
        f"{1 - missed_count / len(recordings):.0%} of {len(recordings)}",
        "changed words are doubtful or untimed",
    )
    print(f"{false_alarm_rate:.1%} of the other words are doubtful")


def compare_aligners() -> None:
    print("aligner | word error ms | phone error ms")
    for aligner in ("built-in", "pocketsphinx"):
        settings = replace(SETTINGS, evidence="audio", aligner=aligner)
        metrics = evaluate_recordings(load_test_recordings("timit"), settings, ignore_progress)
        print(aligner, metrics.word_mae_ms, metrics.phone_mae_ms, sep=" | ")

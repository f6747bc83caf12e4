"""Words of a text that the speaker omits."""

import random
from dataclasses import replace
from pathlib import Path

from benchmarks.common import get_scripted_words, load_test_recordings
from otio_vfa import Settings
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.results import MIN_WORD_CONFIDENCE
from otio_vfa.training.corpus import Recording
from otio_vfa.training.recording_analysis import analyse_recordings

MARK = "*"  # follows an inserted word, and is not pronounced


def measure_audio_omissions() -> None:
    settings = Settings(evidence="audio", whisper="openai/whisper-tiny")
    print_omission_rates(load_test_recordings("common-voice", "ted"), settings)


def measure_lip_omissions(model: Path) -> None:
    print_omission_rates(load_test_recordings("ted"), Settings(evidence="lips", model=model))


def print_omission_rates(recordings: list[Recording], settings: Settings) -> None:
    """Insert into each text one word that is drawn from the texts in its language."""
    rng, changed_recordings, spoken_count = random.Random(0), [], 0
    for recording in recordings:
        vocabulary = [
            token.lower()
            for source in recordings
            if source.language == recording.language
            for token in (source.text or "").split()
            if token.isalpha()
        ]
        tokens = (recording.text or "").split()
        spoken_count += sum(any(map(str.isalnum, token)) for token in tokens)
        tokens.insert(rng.randrange(len(tokens)), rng.choice(vocabulary) + MARK)
        changed_recordings.append(replace(recording, text=" ".join(tokens)))
    results = analyse_recordings(changed_recordings, settings, ignore_progress)
    words = [word for result in results for word in get_scripted_words(result)]
    inserted_words = [word for word in words if word.text.endswith(MARK)]
    doubtful_count = sum(word.confidence < MIN_WORD_CONFIDENCE for word in inserted_words)
    print(
        f"Of {len(recordings)} unspoken words, {1 - len(inserted_words) / len(recordings):.0%} are "
        f"untimed, and {doubtful_count / len(recordings):.0%} more are doubtful. Of {spoken_count} "
        f"spoken words, {1 - (len(words) - len(inserted_words)) / spoken_count:.1%} are untimed"
    )

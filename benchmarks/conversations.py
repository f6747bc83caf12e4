"""The share of words that get the right speaker, in conversations of three to six people.

Labels are paired with people one to one, so a person who is divided between two labels counts as
partly wrong.
"""

from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.common import CORPUS_DIRECTORY, FRAME_RATE
from benchmarks.conversation_media import (
    FRAME_SAMPLES,
    Turn,
    plan_conversation,
    write_conversation,
)
from otio_vfa import Settings, annotate_file
from otio_vfa.core.media_ranges import AudioRange
from otio_vfa.core.timings import TimedWord
from otio_vfa.features.spectrum import compute_spectral_features
from otio_vfa.media.audio import read_audio
from otio_vfa.training.corpus import read_corpus

SPEAKER_COUNTS = (3, 4, 5, 6)
MIN_RECORDED_SECONDS = 10  # of a person
STREAM_NAMES = ("recorded", "disguised")


def count_words(turns: list[Turn], words: list[TimedWord]) -> Counter[str]:
    """Count the right, wrong and empty words. A word that got no time counts as empty."""
    ends = np.cumsum([len(turn.frames) for turn in turns])[:-1] / FRAME_RATE
    pairs = Counter(
        (turns[np.searchsorted(ends, (word.start + word.end) / 2)].speaker, word.speaker)
        for word in words
        if word.speaker
    )
    people, labels = ({pair[side] for pair in pairs} for side in (0, 1))
    matrix = np.array([[pairs[person, label] for label in labels] for person in people], ndmin=2)
    right_count = int(matrix[linear_sum_assignment(-matrix)].sum())
    word_count = max(sum(len(turn.tokens) for turn in turns), len(words))
    return Counter(
        words=word_count,
        right=right_count,
        wrong=pairs.total() - right_count,
        empty=word_count - pairs.total(),
        right_speaker_counts=len(labels) == len({turn.speaker for turn in turns}),
    )


def count_turns_named_by_background(turns: list[Turn], waveform: np.ndarray) -> int:
    """Count the turns whose quietest tenth sounds most like that of another by the same person."""
    spectra = []
    for part in np.split(waveform, FRAME_SAMPLES * np.cumsum([len(t.frames) for t in turns[:-1]])):
        levels_db = compute_spectral_features(part, slice(0, len(part) // 160))[1].astype(float)
        quiet_indices = levels_db.mean(axis=1).argsort()[: len(levels_db) // 10 + 1]
        spectra.append(levels_db[quiet_indices].mean(axis=0))
    differences = np.array(spectra)[:, None] - np.array(spectra)
    distances = differences.var(axis=2) + np.diag([np.inf] * len(turns))
    nearest_turns = (turns[index] for index in distances.argmin(axis=1))
    return sum(a.speaker == b.speaker for a, b in zip(turns, nearest_turns, strict=True))


def measure_conversations(
    name: str, collections: tuple[str, ...], streams: tuple[int, ...], split: str, model: Path
) -> None:
    recordings = [
        recording
        for recording in read_corpus(CORPUS_DIRECTORY)
        if recording.split == split and recording.collection in collections and recording.words
    ]
    seconds: Counter[str] = Counter()
    for recording in recordings:
        seconds[recording.speaker] += recording.words[-1].end
    recordings = [item for item in recordings if seconds[item.speaker] >= MIN_RECORDED_SECONDS]
    conversations = {}
    for seed, speaker_count in enumerate(SPEAKER_COUNTS):
        turns = plan_conversation(recordings, speaker_count, np.random.default_rng(seed))
        conversations[write_conversation(f"conversation-{split}-{name}-{seed}", turns, seed)] = (
            turns
        )
    totals_by_stream = {stream: Counter[str]() for stream in streams}
    for path, turns in conversations.items():
        for stream in streams:
            totals_by_stream[stream] += (counts := measure_conversation(path, turns, stream, model))
            print(path.stem, STREAM_NAMES[stream], dict(counts), flush=True)
    for stream, totals in totals_by_stream.items():
        print(
            f"audio={STREAM_NAMES[stream]} people={len({item.speaker for item in recordings})}",
            f"words={totals['words']}",
            *(f"{key}={totals[key] / totals['words']:.1%}" for key in ("right", "wrong", "empty")),
            f"right_speaker_counts={totals['right_speaker_counts']}/{len(conversations)}",
            *(f"{key}={totals[key] / totals['turns']:.0%}" for key in ("background", "chance")),
            flush=True,
        )


def measure_conversation(path: Path, turns: list[Turn], stream: int, model: Path) -> Counter[str]:
    # Whisper only fills gaps in the text.
    settings = Settings(
        language="en", whisper="openai/whisper-tiny", stream=stream + 1, model=model
    )
    output_path = path.with_name(f"{path.stem}-{stream}.otio")
    lines = annotate_file(path, output_path, settings).timelines[0].lines
    duration = Fraction(sum(len(turn.frames) for turn in turns), FRAME_RATE)
    waveform = read_audio(AudioRange(path, Fraction(0), Fraction(0), duration, stream))
    turn_counts = Counter(turn.speaker for turn in turns)
    return count_words(turns, [word for line in lines for word in line.words]) + Counter(
        turns=len(turns),
        background=count_turns_named_by_background(turns, waveform),
        chance=sum(count * (count - 1) for count in turn_counts.values()) / (len(turns) - 1),
    )


def measure_video_conversations(split: str, model: Path) -> None:
    measure_conversations("video", ("vlog", "grid"), (0, 1), split, model)


def measure_studio_conversations(model: Path) -> None:
    """TIMIT has one studio and one microphone, no video and no training split."""
    measure_conversations("studio", ("timit",), (0,), "test", model)

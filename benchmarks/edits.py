"""Word loss under razor cuts, L-cuts, J-cuts and cutaways, and in a recut with a shuffled script."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import opentimelineio as otio

from benchmarks.common import (
    CORPUS_DIRECTORY,
    FRAME_RATE,
    WORK_DIRECTORY,
    annotate_first_track,
    get_scripted_words,
    load_test_recordings,
    make_clip,
    make_gap,
    make_timeline,
    probe_duration,
)
from otio_vfa import Settings, annotate
from otio_vfa.core.timings import TimedWord
from otio_vfa.language.normalization import normalize_word
from otio_vfa.training.corpus import Recording, read_corpus

SETTINGS = Settings(language="en", whisper="openai/whisper-tiny")
type Tracks = dict[str, list[otio.core.Item]]


def copy_with_sidecar(recording: Recording) -> Path:
    """Return a copy of the media of `recording` that has its text in a sidecar file."""
    (directory := WORK_DIRECTORY / "takes").mkdir(exist_ok=True)
    if not (path := directory / recording.media.name).exists():
        shutil.copy(recording.media, path)
        path.with_suffix(".txt").write_text(recording.text or "")
    return path


def make_subclip(path: Path, start_frame: int, end_frame: int) -> otio.schema.Clip:
    duration = (end_frame - start_frame + 0.01) / FRAME_RATE
    return make_clip(path, None, "en", duration, (start_frame + 0.01) / FRAME_RATE)


def generate_edits(take: Path, cutaway: Path, rng: random.Random) -> Iterator[tuple[str, Tracks]]:
    """Yield named edits that all play the full audio of `take`. `cutaway` supplies other video."""
    end, max_cutaway_length = (int(FRAME_RATE * probe_duration(path)) for path in (take, cutaway))
    segments = list(pairwise([0, *sorted(rng.sample(range(5, end - 5), 2)), end]))
    cutaway_length = min(rng.randrange(end // 4, end // 2), max_cutaway_length)
    cutaway_start = rng.randrange(1, end - cutaway_length)

    def make_take(start_frame: int = 0, end_frame: int = end) -> otio.schema.Clip:
        return make_subclip(take, start_frame, end_frame)

    def make_cutaway() -> otio.schema.Clip:
        return make_subclip(cutaway, 0, cutaway_length)

    yield "uncut", {"V1": [make_take()], "A1": [make_take()]}
    yield "razor cuts", {name: [make_take(*frames) for frames in segments] for name in ("V1", "A1")}
    yield "L-cut", {"V1": [make_take(0, end - cutaway_length), make_cutaway()], "A1": [make_take()]}
    yield "J-cut", {"V1": [make_cutaway(), make_take(cutaway_length)], "A1": [make_take()]}
    upper_track = [make_gap(cutaway_start), make_cutaway()]
    yield "cutaway on V2", {"V1": [make_take()], "V2": upper_track, "A1": [make_take()]}
    items = [make_take(0, cutaway_start), make_cutaway(), make_take(cutaway_start + cutaway_length)]
    yield "cutaway on V1", {"V1": items, "A1": [make_take()]}


def annotate_words(tracks: Tracks) -> list[TimedWord]:
    (results,) = annotate(make_timeline(**tracks), SETTINGS).timelines
    return [word for line in results.lines for word in line.words]


def count_unmatched_words(words: list[TimedWord], candidates: list[TimedWord]) -> int:
    return sum(
        not any(
            normalize_word(candidate.text) == normalize_word(word.text)
            and abs(candidate.start - word.start) < 0.15
            for candidate in candidates
        )
        for word in words
    )


def measure_word_loss() -> None:
    """Compare edits of each vlog and every third ted clip with the same take uncut."""
    rng = random.Random(0)
    takes = [
        copy_with_sidecar(recording)
        for recording in [*load_test_recordings("vlog"), *load_test_recordings("ted")[::3]]
    ]
    edits: dict[str, Tracks] = {}
    for take, cutaway in zip(takes, [*takes[1:], takes[0]], strict=True):
        for name, tracks in generate_edits(take, cutaway, rng):
            frame_count = int(FRAME_RATE * probe_duration(take)) + FRAME_RATE
            for track, items in tracks.items():
                padding = make_gap(frame_count - sum(int(item.duration().value) for item in items))
                edits.setdefault(name, {}).setdefault(track, []).extend([*items, padding])
    uncut_words = annotate_words(edits.pop("uncut"))
    print(f"edit, lost % of {len(uncut_words)} words in {len(takes)} takes, added %")
    for name, tracks in edits.items():
        words = annotate_words(tracks)
        counts = (
            count_unmatched_words(uncut_words, words),
            count_unmatched_words(words, uncut_words),
        )
        percentages = (f"{100 * count / len(uncut_words):.1f}" for count in counts)
        print(name, *percentages, sep=", ", flush=True)


def evaluate_recut() -> None:
    """Align random runs of words from the test clips to one long script in another order."""
    rng = random.Random(0)
    recordings = [
        recording for recording in load_test_recordings("ted", "vlog") if len(recording.words) > 7
    ]
    texts = [
        recording.text
        for recording in read_corpus(CORPUS_DIRECTORY)
        if recording.text and recording.language == "en"
    ]
    (script_path := WORK_DIRECTORY / "script.txt").write_text(
        "\n\n".join(rng.sample(texts, len(texts)))
    )
    full_results = annotate_first_track(
        make_timeline(A1=[make_clip(recording.media, recording.text) for recording in recordings]),
        SETTINGS,
    )
    clips, reference, uncut = [], [], []
    for recording in rng.choices(recordings, k=120):
        start_index = rng.randrange(len(recording.words) - 6)
        words = recording.words[start_index : start_index + rng.randrange(5, 25)]
        start = round(25 * words[0].start) / 25 + 0.001
        clips.append(make_clip(recording.media, None, "en", words[-1].end + 0.02 - start, start))
        source_range = clips[-1].source_range
        range_start = source_range.start_time.to_seconds()
        range_end = source_range.end_time_exclusive().to_seconds()
        take_words = get_scripted_words(full_results[recordings.index(recording)])
        reference.append(words)
        uncut.append(
            [word for word in take_words if range_start <= (word.start + word.end) / 2 < range_end]
        )
    results = annotate_first_track(
        make_timeline(A1=clips), replace(SETTINGS, transcript=(str(script_path),))
    )
    recut_words = [get_scripted_words(result) for result in results]
    print(f"{len(' '.join(texts).split())} words of script. Words, reference, recall %, wrong %")
    for name, predictions, references in [
        ("recut, the reference", recut_words, reference),
        ("uncut takes with their own text, the reference", uncut, reference),
        ("recut, the uncut takes", recut_words, uncut),
    ]:
        is_correct = [
            any(
                abs(predicted.start - word.start) < 0.15
                and normalize_word(predicted.text) == normalize_word(word.text)
                for word in expected_words
            )
            for predicted_words, expected_words in zip(predictions, references, strict=True)
            for predicted in predicted_words
        ]
        fractions = sum(is_correct) / sum(map(len, references)), 1 - np.mean(is_correct)
        print(name, *(f"{100 * fraction:.1f}" for fraction in fractions), sep=", ")

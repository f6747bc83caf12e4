"""Random texts, and noisy decoder scores that contain a known path."""

from collections.abc import Sequence

import numpy as np

from otio_vfa.alignment.durations import fit_durations
from otio_vfa.alignment.scores import COLUMN_COUNT, UNSCRIPTED
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE, Phone
from otio_vfa.language.segmentation import Cue, Line, Word

WORDS_PER_LINE = 6


def make_random_lines(rng: np.random.Generator, line_count: int) -> list[Line]:
    """Return lines of `WORDS_PER_LINE` words, each of two to four distinct phones."""

    def make_word(is_last: bool) -> Word:
        class_ids = rng.choice(np.arange(1, len(PHONE_CLASSES)), rng.integers(2, 5), replace=False)
        phones = tuple(Phone(PHONE_CLASSES[class_id], int(class_id)) for class_id in class_ids)
        return Word("word", phones, is_last)

    return [
        Line(tuple(make_word(i == WORDS_PER_LINE - 1) for i in range(WORDS_PER_LINE)), Cue(""))
        for _ in range(line_count)
    ]


def make_scores(
    rng: np.random.Generator, lines: Sequence[Line], pause_frames: int = 40
) -> tuple[np.ndarray, np.ndarray]:
    """Return scores (frames, COLUMNS) for `lines`, and each word's frame range (words, 2)."""
    class_ids, spans = [SILENCE] * pause_frames, []
    for line in lines:
        for word in line.words:
            start_frame = len(class_ids)
            class_ids += [
                phone.class_id for phone in word.phones for _ in range(rng.integers(4, 13))
            ]
            spans.append((start_frame, len(class_ids)))
        class_ids += [SILENCE] * pause_frames
    scores = np.zeros((len(class_ids), COLUMN_COUNT), np.float32)
    scores[:, :UNSCRIPTED] = rng.normal(-1, 0.3, (len(class_ids), UNSCRIPTED))
    scores[np.arange(len(class_ids)), class_ids] += 2
    return scores, np.array(spans)


DURATIONS = fit_durations(
    [(word, [8] * len(word.phones)) for word in line.words]
    for line in make_random_lines(np.random.default_rng(0), 40)
)

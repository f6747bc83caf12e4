"""Concatenative synthesis of lip examples: a speaker's frames, reordered to match new labels.

Footage that allows commercial use consists mostly of a few scripted sentences, which a network
memorizes. Unit selection gives the same faces the phone sequences and timing of natural speech.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Self

import numpy as np

from otio_vfa.alignment.labels import Labels
from otio_vfa.alignment.states import find_runs
from otio_vfa.core.rates import FEATURE_FRAMES_PER_VIDEO_FRAME, VIDEO_FRAME_RATE
from otio_vfa.language.phones import PHONE_CLASSES, SILENCE, VISEME_ID_BY_CLASS, VISEMES
from otio_vfa.training.lip_task import LipExample


@dataclass(frozen=True)
class SpliceOptions:
    """Tunables of unit selection. Frames are video frames.

    Attributes:
        min_speaker_frames: Speakers with fewer frames are not used.
        max_speaker_frames: A speaker's further frames are ignored.
        join_cost: Cost of a jump to any frame.
        rate_change_cost: Cost of repeating or skipping one frame.
        context_weights: Weights of the frames in a context vector, centred on its own frame.
        crossfade_weights: Weights of the frames in a crossfade, centred likewise.
        feature_weights: Visemes and weight of each articulatory feature: lips at rest, bilabial,
            labiodental, rounded, open, and vowel.
    """

    min_speaker_frames: int = 20 * VIDEO_FRAME_RATE
    max_speaker_frames: int = 240 * VIDEO_FRAME_RATE
    join_cost: float = 1.2
    rate_change_cost: float = 0.3
    context_weights: tuple[float, ...] = (0.25, 0.4, 0.7, 1.0, 0.7, 0.45, 0.3)
    crossfade_weights: tuple[float, ...] = (0.27, 0.46, 0.27)
    feature_weights: tuple[tuple[str, float], ...] = (
        ("-", 2.0),
        ("p", 1.6),
        ("f", 1.3),
        ("uoOrS", 1.0),
        ("aEeO", 0.8),
        ("uiaeE@oO", 0.5),
    )


_OPTIONS = SpliceOptions()


@dataclass(frozen=True)
class _UnitDatabase:
    """The concatenated video frames of one speaker."""

    speaker: str
    crops: np.ndarray
    geometry: np.ndarray
    context_vectors: np.ndarray

    @classmethod
    def from_examples(cls, examples: Sequence[LipExample]) -> Self:
        rows = [
            (example.crops, example.geometry, _compute_context_vectors(example.labels))
            for example in examples
        ]
        columns = (
            np.concatenate(arrays)[: _OPTIONS.max_speaker_frames]
            for arrays in zip(*rows, strict=True)
        )
        return cls(examples[0].speaker, *columns)


def splice_examples(
    examples: Sequence[LipExample], target_labels: Sequence[Labels]
) -> Iterator[LipExample]:
    """Yield a synthetic example for each of `target_labels`, cycling through the speakers.

    Only `examples` that are known to be in sync supply frames. Without any, nothing is yielded.
    """
    examples_by_speaker: dict[str, list[LipExample]] = {}
    for example in examples:
        if example.is_in_sync:
            examples_by_speaker.setdefault(example.speaker, []).append(example)
    databases = [
        database
        for database in map(_UnitDatabase.from_examples, examples_by_speaker.values())
        if len(database.crops) >= _OPTIONS.min_speaker_frames
    ]
    rng = np.random.default_rng(0)
    for labels, database in zip(target_labels, cycle(databases)):
        target_vectors = _compute_context_vectors(_augment_pauses(labels, rng))
        frame_indices = _select_frames(target_vectors, database.context_vectors)
        yield LipExample(
            f"{database.speaker}, spliced",
            _blend_frames(database.crops, frame_indices).round().astype(np.uint8),
            _blend_frames(database.geometry, frame_indices),
            labels[: FEATURE_FRAMES_PER_VIDEO_FRAME * len(frame_indices)],
            is_in_sync=True,
        )


def _augment_pauses(labels: Labels, rng: np.random.Generator) -> Labels:
    """Label each pause at random as silence, a schwa or the preceding phone.

    Studio speakers pause with closed lips. Other speakers as often breathe or hold the last shape.
    """
    class_ids = labels.class_ids.copy()
    for run in find_runs(class_ids == SILENCE):
        if class_ids[run.start] == SILENCE:
            candidate_ids = [SILENCE, PHONE_CLASSES.index("ə"), class_ids[max(run.start - 1, 0)]]
            class_ids[run] = rng.choice(candidate_ids)
    return replace(labels, class_ids=class_ids)


def _compute_context_vectors(labels: Labels) -> np.ndarray:
    """Return one vector per video frame. Close vectors predict similar mouth shapes."""
    viseme_features = [
        [weight * (viseme in members) for members, weight in _OPTIONS.feature_weights]
        for viseme in VISEMES
    ]
    class_vectors = np.hstack([viseme_features, 0.5 * np.eye(len(VISEMES))])[
        list(VISEME_ID_BY_CLASS)
    ]
    frame_count = len(labels.class_ids) // FEATURE_FRAMES_PER_VIDEO_FRAME
    label_vectors = class_vectors[labels.class_ids[: frame_count * FEATURE_FRAMES_PER_VIDEO_FRAME]]
    frame_vectors = label_vectors.reshape(frame_count, FEATURE_FRAMES_PER_VIDEO_FRAME, -1).mean(
        axis=1
    )
    context = [
        weight * frame_vectors[(np.arange(frame_count) + offset).clip(0, frame_count - 1)]
        for offset, weight in _pair_with_offsets(_OPTIONS.context_weights)
    ]
    return np.hstack(context).astype(np.float32)


def _select_frames(target_vectors: np.ndarray, source_vectors: np.ndarray) -> np.ndarray:
    """Return a source index for each target, by a Viterbi search over target and join costs."""
    target_costs = np.square(source_vectors).sum(axis=1) - 2 * target_vectors @ source_vectors.T
    indices, path_costs, backpointers = np.arange(len(source_vectors)), target_costs[0], []
    local_predecessors = np.array([indices - 1, indices, indices - 2]) % len(source_vectors)
    transition_costs = np.array(
        [0, _OPTIONS.rate_change_cost, _OPTIONS.rate_change_cost, _OPTIONS.join_cost], np.float32
    )[:, None]
    for frame_costs in target_costs[1:]:
        predecessors = np.vstack([local_predecessors, np.full_like(indices, path_costs.argmin())])
        candidate_costs = path_costs[predecessors] + transition_costs
        backpointers.append(predecessors[candidate_costs.argmin(axis=0), indices])
        path_costs = candidate_costs.min(axis=0) + frame_costs
    path = [path_costs.argmin()]
    for frame_backpointers in reversed(backpointers):
        path.append(frame_backpointers[path[-1]])
    return np.array(path[::-1])


def _blend_frames(frames: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `frames[indices]` with a crossfade at each join. Consecutive runs are unchanged."""
    positions = np.arange(len(indices))
    weighted_frames = []
    for offset, weight in _pair_with_offsets(_OPTIONS.crossfade_weights):
        extended_indices = indices[(positions - offset).clip(0, len(indices) - 1)] + offset
        weighted_frames.append(
            np.float32(weight) * frames[extended_indices.clip(0, len(frames) - 1)]
        )
    return np.sum(weighted_frames, axis=0)


def _pair_with_offsets(weights: Sequence[float]) -> Iterator[tuple[int, float]]:
    """Yield each of `weights` with its offset from the centre."""
    return enumerate(weights, -(len(weights) // 2))

"""Agglomerative clustering of windows of speech into speakers, by one log odds of voice and links.

Lines are first split where the speaker changes. The resulting turns are merged into clusters, and
each turn is then compared with every cluster, without itself, to get a probability.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from otio_vfa.alignment.states import find_runs

UNKNOWN = -1


@dataclass(frozen=True)
class ClusteringOptions:
    """Variances are summed over an embedding's dimensions. Tuned on training speakers.

    Attributes:
        noise_variance: Of the embedding of one second of speech.
        session_variance: Of one speaker's embeddings, however long the speech is.
        speaker_variance: Between the speakers of one conversation.
        effective_dimension_count: Independent dimensions, which scale the log odds.
        linear_log_odds: Beyond this, a voice's log odds grow logarithmically: some people sound
            alike, and links must be able to overrule that.
        link_prior_count: The number of links at which their mean value counts half.
        change_context_count: Windows on each side that show whether the speaker changes.
        change_log_odds: The log odds against one speaker from which a line is split.
        merge_log_odds: The log odds for one speaker from which clusters are merged.
        min_speaker_seconds: A cluster with less speech is too doubtful to be another speaker.
        min_clustered_fraction: Of all speech, that a given number of speakers must cover.
        new_speaker_turns: The prior weight of a speaker who has no cluster, in turns.
        min_probability: A turn whose best cluster has less gets no speaker.
        block_turn_count: Turns that are added to the clusters at a time, which bounds memory.
    """

    noise_variance: float = 0.41
    session_variance: float = 0.04
    speaker_variance: float = 0.15
    effective_dimension_count: float = 120.0
    linear_log_odds: float = 3.0
    link_prior_count: float = 2.0
    change_context_count: int = 3
    change_log_odds: float = 1.0
    merge_log_odds: float = -2.0
    min_speaker_seconds: float = 3.0
    min_clustered_fraction: float = 0.8
    new_speaker_turns: float = 0.05
    min_probability: float = 0.6
    block_turn_count: int = 300


_DEFAULT_OPTIONS = ClusteringOptions()


class Links(NamedTuple):
    """Log odds that pairs of windows have one speaker, from evidence other than the voice."""

    left: np.ndarray
    right: np.ndarray
    values: np.ndarray

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[int, int, float]]) -> "Links":
        left, right, values = np.array(rows, float).reshape(-1, 3).T
        return cls(left.astype(int), right.astype(int), values)


@dataclass(frozen=True)
class SpeakerEvidence:
    """Each array has one row per window. The windows of a line are consecutive."""

    embeddings: np.ndarray
    seconds: np.ndarray
    line_indices: np.ndarray
    is_divisible: np.ndarray  # its line may have several speakers
    known_speakers: np.ndarray  # an index from 0 if a script names its speaker, or else UNKNOWN
    links: Links


def cluster_speakers(
    evidence: SpeakerEvidence,
    speaker_count: int | None = None,
    options: ClusteringOptions = _DEFAULT_OPTIONS,
) -> np.ndarray:
    """Return the speaker of each window, or UNKNOWN. The known speakers keep their indices."""
    turns = _split_turns(evidence, options)
    clusters = np.full(len(turns), UNKNOWN)
    is_known = evidence.known_speakers != UNKNOWN
    clusters[is_known] = evidence.known_speakers[is_known]
    known_count = clusters.max() + 1
    for start in range(0, turns.max() + 1, options.block_turn_count):
        end = start + options.block_turn_count
        is_added = ~is_known & (start <= turns) & (turns < end)
        clusters[is_added] = clusters.max() + 1 + _make_consecutive(turns[is_added])
        final_count = speaker_count if end > turns.max() else None
        clusters = _merge_clusters(evidence, clusters, known_count, final_count, options)
    seconds = np.bincount(clusters, evidence.seconds)
    is_kept = seconds >= min(options.min_speaker_seconds, seconds.max())
    is_kept[:known_count] = True
    speakers = np.where(is_kept[clusters], clusters, UNKNOWN)
    speakers = _assign_turns(evidence, turns, speakers, bool(speaker_count), options)
    return np.where(is_known, evidence.known_speakers, speakers)


def _make_consecutive(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


class _Voices(NamedTuple):
    """The additive statistics of groups of windows."""

    seconds: np.ndarray  # (...,)
    sums: np.ndarray  # (..., dimensions), of embeddings weighted by seconds

    @classmethod
    def from_labels(cls, evidence: SpeakerEvidence, labels: np.ndarray) -> "_Voices":
        is_labelled = labels != UNKNOWN
        labels, seconds = labels[is_labelled], evidence.seconds[is_labelled]
        sums = np.zeros((labels.max() + 1, evidence.embeddings.shape[1]))
        np.add.at(sums, labels, seconds[:, None] * evidence.embeddings[is_labelled])
        return cls(np.bincount(labels, seconds), sums)

    def select(self, index: int) -> "_Voices":
        return _Voices(self.seconds[index], self.sums[index])


def _compare_voices(left: _Voices, right: _Voices, options: ClusteringOptions) -> np.ndarray:
    """Return the log odds of one speaker, from the distance between the mean embeddings.

    A distance is independent of the room and microphone that a whole conversation shares.
    """
    left_seconds, right_seconds = (np.maximum(side.seconds, 1e-6) for side in (left, right))
    difference = left.sums / left_seconds[..., None] - right.sums / right_seconds[..., None]
    same = options.noise_variance * (1 / left_seconds + 1 / right_seconds)
    same += 2 * options.session_variance
    other = same + 2 * options.speaker_variance
    log_ratio = np.log(other / same) - np.square(difference).sum(axis=-1) * (1 / same - 1 / other)
    log_odds = options.effective_dimension_count / 2 * log_ratio
    return options.linear_log_odds * np.arcsinh(log_odds / options.linear_log_odds)


def _sum_links(links: Links, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the sum and the count (2, rows, columns) of the links between two labellings."""
    totals = np.zeros((2, rows.max() + 1, columns.max() + 1))
    for first, second in (links.left, links.right), (links.right, links.left):
        mask = (rows[first] != UNKNOWN) & (columns[second] != UNKNOWN)
        cells = rows[first[mask]], columns[second[mask]]
        np.add.at(totals[0], cells, links.values[mask])
        np.add.at(totals[1], cells, 1)
    return totals


def _average_links(totals: np.ndarray, options: ClusteringOptions) -> np.ndarray:
    """Links that share a face or a microphone are not independent, so they are averaged."""
    return totals[0] / (totals[1] + options.link_prior_count)


def _split_turns(evidence: SpeakerEvidence, options: ClusteringOptions) -> np.ndarray:
    """Return the index of each window's turn: a run of one line that has one speaker."""
    links, lines = evidence.links, evidence.line_indices
    is_inner = lines[links.left] == lines[links.right]
    left, right, values = (array[is_inner] for array in links)
    weighted = evidence.seconds[:, None] * evidence.embeddings
    cumulative = [
        np.insert(array.cumsum(axis=0), 0, 0, 0) for array in (evidence.seconds, weighted)
    ]

    def sum_windows(starts: np.ndarray, ends: np.ndarray) -> _Voices:
        return _Voices(*(array[ends] - array[starts] for array in cumulative))

    def find_changes(start: int, end: int) -> Iterator[int]:
        if end - start < 2:
            return
        splits, context = np.arange(start + 1, end), options.change_context_count
        before = sum_windows(np.maximum(splits - context, start), splits)
        after = sum_windows(splits, np.minimum(splits + context, end))
        inside = (start <= left) & (right < end) & (right - left < 2 * context)
        is_cut = (left[inside] < splits[:, None]) & (splits[:, None] <= right[inside])
        totals = np.array([is_cut @ values[inside], is_cut.sum(axis=1)])
        log_odds = _compare_voices(before, after, options) + _average_links(totals, options)
        if log_odds.min() < -options.change_log_odds:
            yield (index := start + 1 + int(log_odds.argmin()))
            yield from find_changes(start, index)
            yield from find_changes(index, end)

    is_start = np.zeros(len(lines), bool)
    for run in find_runs(lines):
        is_start[run.start] = True
        if evidence.is_divisible[run.start]:
            is_start[list(find_changes(run.start, run.stop))] = True
    return is_start.cumsum() - 1


def _merge_clusters(
    evidence: SpeakerEvidence,
    clusters: np.ndarray,
    known_count: int,
    speaker_count: int | None,
    options: ClusteringOptions,
) -> np.ndarray:
    """Merge the likeliest pair until none is likely, or until `speaker_count` speakers are left.

    The first `known_count` clusters are never merged with each other.
    """
    voices = _Voices.from_labels(evidence, clusters)
    link_totals = _sum_links(evidence.links, clusters, clusters)
    indices = np.arange(len(voices.seconds))
    targets = indices.copy()

    def score_cluster(index: int) -> np.ndarray:
        log_odds = _compare_voices(voices.select(index), voices, options)
        log_odds += _average_links(link_totals[:, index], options)
        is_allowed = (targets == indices) & (np.maximum(indices, index) >= known_count)
        return np.where(is_allowed & (indices != index), log_odds, -np.inf)

    scores = np.array(list(map(score_cluster, indices.tolist())))
    while np.isfinite(best_score := scores.max()):
        kept, removed = sorted(divmod(int(scores.argmax()), len(scores)))
        is_speaker = (targets == indices) & (voices.seconds >= options.min_speaker_seconds)
        if speaker_count and is_speaker[kept] and is_speaker[removed]:
            fraction = voices.seconds[is_speaker].sum() / voices.seconds[targets == indices].sum()
            if is_speaker.sum() <= speaker_count and fraction >= options.min_clustered_fraction:
                break
        elif not speaker_count and best_score < options.merge_log_odds:
            break
        for array in *voices, link_totals.swapaxes(0, 1), link_totals.T:
            array[kept] += array[removed]
        targets[targets == removed] = kept
        scores[removed] = scores[:, removed] = -np.inf
        scores[kept] = scores[:, kept] = score_cluster(kept)
    return np.where(clusters == UNKNOWN, UNKNOWN, _make_consecutive(targets)[clusters])


def _assign_turns(
    evidence: SpeakerEvidence,
    turns: np.ndarray,
    speakers: np.ndarray,
    is_complete: bool,
    options: ClusteringOptions,
) -> np.ndarray:
    """Return the probable speaker of each window. `is_complete` means that nobody else speaks."""
    turn_voices, voices = (_Voices.from_labels(evidence, labels) for labels in (turns, speakers))
    is_outer = turns[evidence.links.left] != turns[evidence.links.right]
    links = Links(*(array[is_outer] for array in evidence.links))
    link_log_odds = _average_links(_sum_links(links, turns, speakers), options)
    turn_speakers = speakers[np.unique(turns, return_index=True)[1]]
    turn_counts = np.bincount(turn_speakers[turn_speakers != UNKNOWN])
    for turn, speaker in enumerate(turn_speakers.tolist()):
        is_current = np.arange(len(turn_counts)) == speaker
        other_counts = turn_counts - is_current
        if other_counts[is_current].tolist() == [0]:  # this turn alone is a speaker
            continue
        voice = turn_voices.select(turn)
        others = _Voices(
            voices.seconds - is_current * voice.seconds,
            voices.sums - is_current[:, None] * voice.sums,
        )
        log_odds = _compare_voices(voice, others, options) + link_log_odds[turn]
        weights = other_counts * np.exp(log_odds.clip(-100, 100))
        total = weights.sum() + (not is_complete) * options.new_speaker_turns
        is_probable = weights.max() >= options.min_probability * total
        turn_speakers[turn] = weights.argmax() if is_probable else UNKNOWN
    return turn_speakers[turns]

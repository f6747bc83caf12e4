"""Who speaks each word: a script's name, or a label that is the same throughout an input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from otio_vfa.core.results import TimedLine
from otio_vfa.core.speaker_names import format_speaker_label
from otio_vfa.dialogue.speaker_clustering import UNKNOWN, Links, SpeakerEvidence, cluster_speakers
from otio_vfa.dialogue.voice_windows import VoiceWindow


@dataclass(frozen=True)
class _Sample:
    """A window of an earlier timeline, whose speaker is settled."""

    speaker: str
    embedding: np.ndarray
    seconds: float


class SpeakerIdentifier:
    """It remembers voices, so one instance serves all timelines of an input, in their order."""

    _MAX_SAMPLE_COUNT = 40  # of each speaker

    def __init__(self, speaker_count: int | None = None) -> None:
        """`speaker_count` is the number of people who speak, if the user knows it."""
        self._speaker_count = speaker_count
        self._samples: dict[str, list[_Sample]] = {}

    def identify_speakers(
        self,
        lines: Sequence[TimedLine],
        windows: Sequence[VoiceWindow],
        embeddings: np.ndarray,
        links: Links,
    ) -> list[list[str | None]]:
        """Return the speaker of each word of each of `lines`, or None where it is doubtful."""
        samples = [sample for group in self._samples.values() for sample in group]
        known_names = [lines[window.line_index].speaker for window in windows]
        known_names += [sample.speaker for sample in samples]
        indices = dict(zip(dict.fromkeys(filter(None, known_names)), count()))
        evidence = SpeakerEvidence(
            np.vstack([embeddings, *(sample.embedding for sample in samples)]),
            np.array(
                [window.interval.duration for window in windows]
                + [sample.seconds for sample in samples]
            ),
            np.array(
                [window.line_index for window in windows]
                + [len(lines) + index for index in range(len(samples))]
            ),
            # A numbered cue has one speaker.
            np.array(
                [not lines[window.line_index].cue for window in windows] + [False] * len(samples)
            ),
            np.array([indices[name] if name else UNKNOWN for name in known_names]),
            links,
        )
        clusters = cluster_speakers(evidence, self._speaker_count)[: len(windows)].tolist()
        names = _label_clusters(clusters, indices, (line.speaker for line in lines))
        speakers = [[line.speaker] * len(line.words) for line in lines]
        for window, embedding, cluster in zip(windows, embeddings, clusters, strict=True):
            if name := names.get(cluster):
                for word_index in window.word_indices:
                    speakers[window.line_index][word_index] = name
                if len(group := self._samples.setdefault(name, [])) < self._MAX_SAMPLE_COUNT:
                    group.append(_Sample(name, embedding, window.interval.duration))
        return speakers


def _label_clusters(
    clusters: list[int], index_by_name: dict[str, int], reserved_names: Iterable[str | None]
) -> dict[int, str]:
    """Number the clusters that have no name in the order in which they first speak."""
    names = {index: name for name, index in index_by_name.items()}
    used_names = {name.casefold() for name in (*index_by_name, *reserved_names) if name}
    labels = (
        label for label in map(format_speaker_label, count(1)) if label.casefold() not in used_names
    )
    unnamed = (cluster for cluster in dict.fromkeys(clusters) if cluster not in (*names, UNKNOWN))
    return names | dict(zip(unnamed, labels, strict=False))

"""How well the PhoVis distance tells a clip's own audio from another line of the same length."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest import mock

import numpy as np
from opentimelineio.schema import Clip

from benchmarks.common import (
    WORK_DIRECTORY,
    annotate_first_track,
    compute_auc,
    load_test_recordings,
    make_clip,
    make_timeline,
    probe_duration,
    run_ffmpeg,
)
from otio_vfa import Settings
from otio_vfa.core.results import ClipResult
from otio_vfa.sync.phovis.distances import DistanceOptions, DistanceScorer
from otio_vfa.sync.phovis.legacy import LegacyDistanceScorer
from otio_vfa.sync.phovis.lip_shapes import SpokenLine
from otio_vfa.sync.phovis.metrics import METRICS
from otio_vfa.sync.phovis.prior import VisemePrior, load_viseme_prior
from otio_vfa.training.corpus import Recording

# The directory holds no Whisper model, so only the given texts supply words.
_SETTINGS = Settings(whisper=str(WORK_DIRECTORY), speaker_count=0)
_BOOTSTRAP_COUNT = 1000

Distances = list[tuple[float, ...]]


class UncorrectedOffsetScorer(DistanceScorer):
    def compute_distances(self, lines: Sequence[SpokenLine], is_original: bool) -> Distances:
        lines = [replace(line, offset_seconds=0) for line in lines]
        return super().compute_distances(lines, is_original)


class MouthWidthScorer(DistanceScorer):
    """Normalizes by the mouth's bounding box, in place of its motion."""

    def compute_distances(self, lines: Sequence[SpokenLine], is_original: bool) -> Distances:
        line_distances = super().compute_distances(lines, is_original)
        for index, line in enumerate(lines):
            if reference := self.references.get(line.face):
                factor = reference.motion.spread / np.ptp(reference.motion.mean_shape, axis=0).max()
                line_distances[index] = tuple(factor * value for value in line_distances[index])
        return line_distances


def build_variants() -> dict[str, Callable[[Sequence[SpokenLine], bool], Distances]]:
    """Return scoring functions, which each differ from the default in one respect."""
    make_scorer, empty_prior = partial(DistanceScorer, "6", "l2"), {"-": np.zeros((20, 2))}
    scorers = {
        "version 1": LegacyDistanceScorer("6", "l2"),
        "r is the mouth's width": MouthWidthScorer("6", "l2"),
        "no prior": make_scorer(DistanceOptions(prior_weight=1e-6), VisemePrior(empty_prior)),
        "only the prior": make_scorer(DistanceOptions(prior_weight=np.inf)),
        "no neighbours": make_scorer(prior=replace(load_viseme_prior(), neighbour_weight=0)),
        "no offset correction": UncorrectedOffsetScorer("6", "l2"),
        "no lip lead": make_scorer(DistanceOptions(lip_lead_seconds=0)),
        **{f"--visemes {name}": DistanceScorer(name, "l2") for name in ("8", "all")},
        **{f"--metric {name}": DistanceScorer("6", name) for name in METRICS if name != "l2"},
    }
    return {name: scorer.compute_distances for name, scorer in scorers.items()}


def measure_distances(model: Path) -> None:
    for collection in ("ted", "other-languages"):
        print(collection)
        _measure_collection(collection, replace(_SETTINGS, model=model))


def _measure_collection(collection: str, settings: Settings) -> None:
    """Print the AUC with the other line as a dub, and then as the only audio track."""
    recordings = load_test_recordings(collection)

    def annotate_separately(settings: Settings, **audio: list[Clip]) -> list[ClipResult]:
        """In one timeline, the unrelated lines would share an arbitrary offset map."""
        return [
            result
            for index, recording in enumerate(recordings)
            for tracks in [{name: [clips[index]] for name, clips in audio.items()}]
            for result in annotate_first_track(
                make_timeline(V1=[make_clip(recording.media)], **tracks), settings
            )
        ]

    # For each variant, and then for the original and the dub, the distances of each video clip.
    variant_distances = defaultdict(lambda: {True: defaultdict(list), False: defaultdict(list)})
    variants = build_variants()

    class RecordingScorer(DistanceScorer):
        """Also gives the product's lines to every variant."""

        def compute_distances(self, lines: Sequence[SpokenLine], is_original: bool) -> Distances:
            for name, compute in variants.items():
                for line, distances in zip(lines, compute(lines, is_original), strict=True):
                    variant_distances[name][is_original][line.face.entries[0][1].clip] += distances
            return super().compute_distances(lines, is_original)

    with mock.patch("otio_vfa.sync.line_details.DistanceScorer", RecordingScorer):
        results = annotate_separately(
            replace(settings, dub=("A2",)),
            A1=[make_clip(item.media, item.text, item.language) for item in recordings],
            A2=_make_mismatched_clips(recordings),
        )
    matched_distances = _get_clip_distances(results, "A1")
    _print_auc("As a dub", matched_distances, _get_clip_distances(results, "A2"))
    for name, by_role in variant_distances.items():
        means = ([fmean(row) for row in by_clip.values() if row] for by_clip in by_role.values())
        _print_auc(f"  {name}", *means)
    results = annotate_separately(settings, A1=_make_mismatched_clips(recordings))
    mismatched_distances = _get_clip_distances(results, "A1")
    _print_auc("As the only track", matched_distances, mismatched_distances)


def _make_mismatched_clips(recordings: list[Recording]) -> list[Clip]:
    """Return for each recording the other line that is closest in length, stretched to fit."""
    durations = {recording.media: probe_duration(recording.media) for recording in recordings}
    clips = []
    for index, recording in enumerate(recordings):
        duration = durations[recording.media]
        distractor = min(
            (candidate for candidate in recordings if candidate.text != recording.text),
            key=lambda candidate: abs(durations[candidate.media] - duration),
        )
        tempo = "-af", f"atempo={durations[distractor.media] / duration},apad", "-t", duration + 0.1
        path = run_ffmpeg(f"swap-{recording.collection}{index}.wav", "-i", distractor.media, *tempo)
        clips.append(make_clip(path, distractor.text, distractor.language, duration))
    return clips


def _get_clip_distances(results: list[ClipResult], track_name: str) -> list[float]:
    return [
        entry.phovis_distance
        for result in results
        for entry in result.sync
        if entry.track == track_name and entry.phovis_distance is not None
    ]


def _print_auc(label: str, matched: list[float], mismatched: list[float]) -> None:
    if not (matched and mismatched):
        print(f"{label}: no AUC on {len(matched)} and {len(mismatched)} clips")
        return
    rng = np.random.default_rng(0)
    resampled_aucs = [
        np.less.outer(*(rng.choice(row, len(row)) for row in (matched, mismatched))).mean()
        for _ in range(_BOOTSTRAP_COUNT)
    ]
    low, high = np.percentile(resampled_aucs, [2.5, 97.5])
    print(
        f"{label}: AUC {compute_auc(mismatched, matched)} (95 %: {low:.2f} to {high:.2f}) on "
        f"{len(matched)} and {len(mismatched)} clips, "
        f"medians {np.median(matched):.3f} and {np.median(mismatched):.3f}",
        flush=True,
    )

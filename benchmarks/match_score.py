"""Fitting the weights of the match score, on the training split alone.

It prints weights for `otio_vfa/repair/match/options.py`, their results on those scenes, and the
results of the shipped weights, with and without the order of the files.
Both shipped lip models are pooled: the default one was trained on these clips, and the open one
saw no natural speech, so together they span the quality of the lip evidence.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax

from benchmarks.match_scenes import (
    MISSING_AUDIO_PROBABILITY,
    Clip,
    Scene,
    Shot,
    load_clips,
    simulate_scene,
)
from otio_vfa.alignment.calibration import LipCalibration, Logistic
from otio_vfa.repair.match.candidates import Candidate, MatchCandidates
from otio_vfa.repair.match.decision import build_context
from otio_vfa.repair.match.lips import LipQuery
from otio_vfa.repair.match.options import MatchOptions, OrderOptions, ScoreWeights
from otio_vfa.repair.match.recording_index import RecordingIndex
from otio_vfa.repair.match.score import (
    Alternative,
    ScoredTake,
    compute_length_penalty,
    compute_lip_features,
    score_shot,
)

MODELS = "default", "open"
SEED = 0
MISSING_AUDIO_PRIOR = 0.02  # the fraction of real shots whose audio is assumed to be missing
SCENES_PER_GROUP = {"grid": 2, "natural": 4}
MAX_START_ERROR_SECONDS = 0.35  # some natural clips are up to 0.3 s out of sync
ROUND_COUNT = 4  # the context of a shot depends on the weights
WEIGHT_PRIOR_SIGMA = 20.0
# The layout of the weight vector. Each group ends with its bias.
WEIGHT_COUNT, LIP_INDICES = 9, slice(0, 3)
ALTERNATIVE_INDICES = {Alternative.OTHER_TAKE: slice(3, 7), Alternative.OTHER_SHOT: slice(7, 9)}


@dataclass(frozen=True)
class Example:
    shot: Shot
    candidates: MatchCandidates

    @property
    def weight(self) -> float:
        """The importance weight that corrects for the oversampling of missing audio."""
        if self.shot.recording is None:
            return MISSING_AUDIO_PRIOR / MISSING_AUDIO_PROBABILITY
        return (1 - MISSING_AUDIO_PRIOR) / (1 - MISSING_AUDIO_PROBABILITY)

    def is_correct(self, candidate: Candidate) -> bool:
        is_near = abs(candidate.start - self.shot.start) <= MAX_START_ERROR_SECONDS
        return candidate.recording is self.shot.recording and is_near


def simulate_scenes(groups: dict[str, list[Clip]], model: str) -> Iterator[Scene]:
    generator = np.random.default_rng([SEED, MODELS.index(model)])
    for name, clips in groups.items():
        unrelated = [clip for key, group in groups.items() if key != name for clip in group]
        for _ in range(SCENES_PER_GROUP["grid" if name.startswith("grid") else "natural"]):
            indices = generator.permutation(len(unrelated))[: generator.integers(len(unrelated))]
            yield simulate_scene(clips, [unrelated[index] for index in indices], model, generator)


def search_scene(scene: Scene, calibration: LipCalibration, options: MatchOptions) -> list[Example]:
    max_duration = max(shot.file.duration for shot in scene.shots)
    index, examples = RecordingIndex(scene.recordings, max_duration, options), []
    for shot in scene.shots:
        lips = index.find_by_lips(shot.file, LipQuery(shot.speech, calibration, options.lips))
        candidates = MatchCandidates(
            shot.file, index.count_placements(shot.file), [], None, lips, shot.speech.phrases
        )
        examples.append(Example(shot, candidates))
    return examples


def score_scenes(
    scenes: Sequence[list[Example]], options: MatchOptions
) -> list[tuple[Example, ScoredTake]]:
    # No simulated recordings share audio, so comparing them would only cost time.
    options = replace(options, waveform=replace(options.waveform, min_posterior_similarity=1.0))
    scored = []
    for examples in scenes:
        context = build_context([example.candidates for example in examples], options)
        takes = (score_shot(example.candidates, context, options) for example in examples)
        scored += [(example, take) for example, take in zip(examples, takes, strict=True) if take]
    return scored


def fit_weights(
    scored: Sequence[tuple[Example, ScoredTake]], options: MatchOptions
) -> ScoreWeights:
    """Maximize the likelihood of each shot's outcome: its correct candidate, or none of them."""
    width = max(len(example.candidates.active) for example, _ in scored)
    # A column for each candidate, then for NO_CANDIDATE, OTHER_TAKE and OTHER_SHOT.
    features = np.zeros((len(scored), width + 3, WEIGHT_COUNT))
    log_priors = np.full(features.shape[:2], -np.inf)
    is_outcome = np.zeros(features.shape[:2], bool)
    for row, (example, take) in enumerate(scored):
        log_prior = -math.log(example.candidates.placement_count)
        for column, candidate in enumerate(example.candidates.active):
            features[row, column, LIP_INDICES] = *compute_lip_features(candidate.lips), 1
            log_priors[row, column] = log_prior
            is_outcome[row, column] = example.is_correct(candidate)
        log_priors[row, width] = 0
        for column, (alternative, indices) in enumerate(ALTERNATIVE_INDICES.items(), width + 1):
            if values := take.alternative_features.get(alternative):
                features[row, column, LIP_INDICES] = *compute_lip_features(take.members[0].lips), 1
                features[row, column, indices] = *values, 1
                log_priors[row, column] = log_prior - compute_length_penalty(
                    take.members[0], options
                )
        is_outcome[row, width:] = not is_outcome[row].any()
    example_weights = np.array([example.weight for example, _ in scored])

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(features @ weights + log_priors, axis=1)
        outcomes = np.where(is_outcome, log_probabilities, -np.inf)
        residuals = np.exp(log_probabilities) - softmax(outcomes, axis=1)
        penalty_gradient = weights / WEIGHT_PRIOR_SIGMA**2
        loss = weights @ penalty_gradient / 2 - example_weights @ logsumexp(outcomes, axis=1)
        return loss, penalty_gradient + np.einsum(
            "s,sc,scw->w", example_weights, residuals, features
        )

    return unpack_weights(minimize(compute_loss, np.zeros(WEIGHT_COUNT), jac=True).x)


def unpack_weights(weights: np.ndarray) -> ScoreWeights:
    groups = (
        weights[indices].round(2).tolist()
        for indices in (LIP_INDICES, *ALTERNATIVE_INDICES.values())
    )
    return ScoreWeights(*(Logistic(tuple(slopes), bias) for *slopes, bias in groups))


def print_results(scored: Sequence[tuple[Example, ScoredTake]], options: MatchOptions) -> None:
    log_odds = np.array([take.log_odds for _, take in scored])
    is_correct = np.array([example.is_correct(take.members[0]) for example, take in scored])
    is_synced = log_odds >= options.min_log_odds
    present_count = sum(example.shot.recording is not None for example, _ in scored)
    print(
        f"{len(scored)} shots: {(is_synced & is_correct).sum()} of {present_count} found, "
        f"{(is_synced & ~is_correct).sum()} wrong"
    )
    weights = np.array([example.weight for example, _ in scored])
    for low, high in pairwise((-np.inf, -3, 0, 3, 5, np.inf)):
        if (in_bin := (low <= log_odds) & (log_odds < high)).any():
            predicted = np.average(expit(log_odds[in_bin]), weights=weights[in_bin])
            observed = np.average(is_correct[in_bin], weights=weights[in_bin])
            print(
                f"  log odds {low} to {high}: {in_bin.sum()} shots, "
                f"{predicted:.1%} predicted, {observed:.1%} correct"
            )


def fit_match_weights() -> None:
    groups, calibrations = load_clips(MODELS)
    # Starting from zero makes the result independent of the shipped weights.
    unordered = MatchOptions(order=OrderOptions(max_in_order_probability=0))
    options = replace(unordered, weights=unpack_weights(np.zeros(WEIGHT_COUNT)))
    scenes = {
        model: [
            search_scene(scene, calibrations[model], options)
            for scene in simulate_scenes(groups, model)
        ]
        for model in MODELS
    }
    all_scenes = [scene for model in MODELS for scene in scenes[model]]
    for _ in range(ROUND_COUNT):
        weights = fit_weights(score_scenes(all_scenes, options), options)
        options = replace(options, weights=weights)
    print(f"_LIP_WEIGHTS = {options.weights.lips}")
    print(f"_OTHER_TAKE_WEIGHTS = {options.weights.other_take}")
    print(f"_OTHER_SHOT_WEIGHTS = {options.weights.other_shot}")
    variants = {"new": options, "shipped": unordered, "shipped, in order": MatchOptions()}
    for label, variant in variants.items():
        print(f"## {label}")
        print_results(score_scenes(all_scenes, variant), variant)

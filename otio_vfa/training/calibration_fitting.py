"""Fitting of a calibration to held-out samples.

Each value is shrunk towards its initial value, more strongly with less data. Below a minimum amount
of data, the initial object itself is kept.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from otio_vfa.alignment.calibration import AcousticCalibration, LipCalibration, Logistic, sigmoid
from otio_vfa.alignment.lines import AlignedLine
from otio_vfa.alignment.scores import Weighting
from otio_vfa.dialogue.agreement import compute_agreement_by_lag, compute_posteriors
from otio_vfa.language.phones import BILABIAL_CLASS_IDS, SILENCE
from otio_vfa.training.calibration_options import CALIBRATION_OPTIONS
from otio_vfa.training.calibration_samples import CalibrationSample
from otio_vfa.training.corpus import Recording
from otio_vfa.words import confidence


def fit_lip_calibration(
    samples: Sequence[CalibrationSample],
    initial: LipCalibration,
    acoustic_calibration: AcousticCalibration,
) -> LipCalibration:
    """Return `initial` fitted to `samples`, whose audio ratios have `acoustic_calibration`.

    No other lip model is used, so a studio's model does not derive from the shipped weights.
    """
    options = CALIBRATION_OPTIONS
    ratios, class_ids, is_boundary = _collect_frames(samples, lambda sample: sample.model_ratios)
    if len(ratios) < options.min_frame_count:
        return initial
    phone_factor, boundary_factor = _fit_inverse_temperatures(ratios, class_ids, is_boundary)
    target_weights = np.array(
        [
            phone_factor * options.phone_decoding_weight,
            boundary_factor * options.boundary_decoding_weight,
            phone_factor * options.offset_estimation_weight,
        ]
    )
    initial_weights = initial.weighting.phones, initial.weighting.change, initial.frame_weight
    # Each scale converts this network's ratios to the units that `initial` was fitted in.
    scales = (target_weights / initial_weights) ** _compute_data_weight(ratios)
    phone_scale, boundary_scale, offset_scale = scales.tolist()
    calibration = replace(
        initial,
        weighting=_scale_weighting(initial.weighting, phone_scale, boundary_scale),
        frame_weight=initial.frame_weight * offset_scale,
        min_rest_silence_ratio=initial.min_rest_silence_ratio / phone_scale,
        max_speaking_silence_ratio=initial.max_speaking_silence_ratio / phone_scale,
        max_open_bilabial_ratio=initial.max_open_bilabial_ratio / phone_scale,
        min_closed_bilabial_ratio=_fit_closure_threshold(
            ratios, class_ids, initial.min_closed_bilabial_ratio / phone_scale
        ),
    )
    matched_scores, mismatched_scores = (
        [
            _compute_agreement(lip_sample, audio_sample, acoustic_calibration)
            for lip_sample, audio_sample in pairs
            if audio_sample.audio_ratios.any()
        ]
        for pairs in (zip(samples, samples, strict=True), _pair_mismatched(samples))
    )
    sync = _fit_classifier(initial.sync, matched_scores, mismatched_scores, phone_scale)
    calibration = replace(calibration, sync=sync)
    return _fit_confidences(
        calibration,
        samples,
        confidence.compute_lip_score,
        confidence.compute_lip_features,
        phone_scale,
    )


def fit_acoustic_calibration(
    samples: Sequence[CalibrationSample], initial: AcousticCalibration
) -> AcousticCalibration:
    """Return `initial` fitted to `samples`, whose audio ratios are from the model of `initial`.

    The thresholds separate clean from noisy audio, and the samples may be either. Each value is
    therefore the initial one, scaled by the ratio between the two models on the same frames.
    """
    new_ratios, class_ids, is_boundary = _collect_frames(
        samples, lambda sample: sample.model_ratios
    )
    if len(new_ratios) < CALIBRATION_OPTIONS.min_frame_count:
        return initial
    old_ratios, _, _ = _collect_frames(samples, lambda sample: sample.audio_ratios)
    data_weight = _compute_data_weight(new_ratios)
    speech_frames = np.flatnonzero(class_ids != SILENCE)

    def compute_scale(statistic: Callable[[np.ndarray], float]) -> float:
        scale = np.clip(statistic(new_ratios) / statistic(old_ratios), 1 / 8, 8)
        return float(scale**data_weight)

    match_scale = compute_scale(
        lambda ratios: ratios[speech_frames, class_ids[speech_frames]].clip(0).mean() + 0.01
    )
    peak_scale = compute_scale(lambda ratios: ratios[speech_frames, 1:-1].max(axis=1).mean())
    silence_scale = compute_scale(lambda ratios: ratios[:, SILENCE].std() + 0.01)
    new_factors, old_factors = (
        _fit_inverse_temperatures(ratios, class_ids, is_boundary)
        for ratios in (new_ratios, old_ratios)
    )
    phone_scale, boundary_scale = (float(ratio**data_weight) for ratio in new_factors / old_factors)
    (match_slope, peak_slope), bias = (
        initial.clean_acceptance_margin.slopes,
        initial.clean_acceptance_margin.bias,
    )
    calibration = replace(
        initial,
        weighting=_scale_weighting(initial.weighting, phone_scale, boundary_scale),
        max_speech_silence_ratio=initial.max_speech_silence_ratio * silence_scale,
        min_clean_peak=initial.min_clean_peak * peak_scale,
        min_audio_only_match=initial.min_audio_only_match * match_scale,
        min_confident_match=initial.min_confident_match * match_scale,
        min_noisy_match=initial.min_noisy_match * match_scale,
        match_per_peak=initial.match_per_peak * match_scale / peak_scale,
        substitution_match_deficit=initial.substitution_match_deficit * match_scale,
        evidence_per_phone=initial.evidence_per_phone * match_scale,
        min_total_evidence=initial.min_total_evidence * match_scale,
        clean_acceptance_margin=Logistic(
            (match_slope, peak_slope * match_scale / peak_scale), bias * match_scale
        ),
    )
    return _fit_confidences(
        calibration,
        samples,
        confidence.compute_audio_margin,
        confidence.compute_audio_features,
        1 / match_scale,
    )


def _fit_closure_threshold(ratios: np.ndarray, class_ids: np.ndarray, initial: float) -> float:
    """Return the log-likelihood ratio of p, b and m that frames far from them rarely exceed.

    It is close to the network's maximum output, which the temperature does not determine.
    """
    kernel = np.ones(2 * CALIBRATION_OPTIONS.closure_radius_frames + 1)
    is_near_closure = np.convolve(np.isin(class_ids, BILABIAL_CLASS_IDS), kernel, "same") > 0
    if not len(negative_scores := ratios[~is_near_closure][:, BILABIAL_CLASS_IDS].mean(axis=1)):
        return initial
    threshold = float(np.quantile(negative_scores, 1 - CALIBRATION_OPTIONS.false_closure_rate))
    return initial + _compute_data_weight(negative_scores) * (threshold - initial)


def _compute_data_weight(frames: np.ndarray) -> float:
    """Return the weight, from 0 to 1, of an estimate from `frames` against the initial value."""
    return len(frames) / (len(frames) + CALIBRATION_OPTIONS.prior_weight_frames)


def _collect_frames(
    samples: Sequence[CalibrationSample], get_ratios: Callable[[CalibrationSample], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ratios, classes and phone-boundary mask of all trusted frames of `samples`."""
    is_trusted = np.concatenate([sample.labels.weights for sample in samples])
    class_ids = np.concatenate([sample.labels.class_ids for sample in samples])
    is_boundary = np.diff(class_ids, prepend=SILENCE) != 0
    ratios = np.concatenate(list(map(get_ratios, samples)))
    return ratios[is_trusted], class_ids[is_trusted], is_boundary[is_trusted]


def _fit_inverse_temperatures(
    ratios: np.ndarray, class_ids: np.ndarray, is_boundary: np.ndarray
) -> np.ndarray:
    """Return the maximum-likelihood factors on the phone ratios and on the boundary ratio."""

    def search_factor(logits: np.ndarray, targets: np.ndarray) -> float:
        log_prior = np.log(np.bincount(targets, minlength=logits.shape[1]) + 1.0)
        stride = len(targets) // 10_000 + 1
        logits, targets = logits[::stride], targets[::stride]
        target_sum = logits[np.arange(len(targets)), targets].sum()

        def compute_log_likelihood(factor: float) -> float:
            log_normalizers = np.logaddexp.reduce(factor * logits + log_prior, axis=1)
            return factor * target_sum - log_normalizers.sum()

        return max(np.geomspace(1 / 8, 8, 61).tolist(), key=compute_log_likelihood)

    phone_factor = search_factor(ratios[:, :-1], class_ids)
    return np.array([phone_factor, search_factor(ratios[:, -1:] * [0, 1], is_boundary.astype(int))])


def _scale_weighting(weighting: Weighting, phone_scale: float, boundary_scale: float) -> Weighting:
    """Scale both weights. The biases are in units of ratios, so they are scaled inversely."""
    biases = weighting.silence_bias / phone_scale, weighting.unscripted / phone_scale
    return Weighting(weighting.phones * phone_scale, weighting.change * boundary_scale, *biases)


def _pair_mismatched(
    samples: Sequence[CalibrationSample],
) -> Iterator[tuple[CalibrationSample, CalibrationSample]]:
    """Yield each sample with the sample of the closest length that has a different text."""
    for sample in samples:
        text, length = sample.recording.text, len(sample.model_ratios)
        if candidates := [candidate for candidate in samples if candidate.recording.text != text]:
            differences = [abs(len(candidate.model_ratios) - length) for candidate in candidates]
            yield sample, candidates[differences.index(min(differences))]


def _compute_agreement(
    lip_sample: CalibrationSample,
    audio_sample: CalibrationSample,
    acoustic_calibration: AcousticCalibration,
) -> float:
    """Return the mean agreement over frames with a visible mouth, at the best imperceptible lag."""
    max_lag = CALIBRATION_OPTIONS.imperceptible_lag_frames
    lip_ratios = lip_sample.model_ratios[: len(audio_sample.audio_ratios)]
    audio_posteriors = compute_posteriors(
        audio_sample.audio_ratios[: len(lip_ratios)], acoustic_calibration
    )
    padded_ratios = np.pad(lip_ratios, ((max_lag, max_lag), (0, 0)))
    lag_scores = compute_agreement_by_lag(audio_posteriors, padded_ratios)
    return float(lag_scores.max() / max(lip_ratios.any(axis=1).sum(), 1))


def _fit_confidences[Calibration: (LipCalibration, AcousticCalibration)](
    calibration: Calibration,
    samples: Sequence[CalibrationSample],
    score_line: Callable[[AlignedLine, Calibration], float],
    compute_word_features: Callable[[AlignedLine, Calibration], list[np.ndarray]],
    score_scale: float,
) -> Calibration:
    """Return `calibration` with `match` and `word` fitted under its weighting and thresholds."""

    def shorten_text(recording: Recording) -> Recording:
        """On lips, a wrong text scores highest if it is short enough to choose its position."""
        if not isinstance(calibration, LipCalibration):
            return recording
        tokens = (recording.text or "").split()
        token_count = math.ceil(CALIBRATION_OPTIONS.mismatched_text_fraction * len(tokens))
        return replace(recording, text=" ".join(tokens[:token_count]))

    alignments = [sample.align_text(sample.recording, calibration) for sample in samples]
    matched_lines = [line for lines in alignments for line in lines]
    mismatched_lines = [
        line
        for sample, text_sample in _pair_mismatched(samples)
        for line in sample.align_text(shorten_text(text_sample.recording), calibration)
    ]
    matched_scores, mismatched_scores = (
        [score_line(line, calibration) for line in lines]
        for lines in (matched_lines, mismatched_lines)
    )
    match_model = _fit_classifier(calibration.match, matched_scores, mismatched_scores, score_scale)
    targets = np.concatenate(
        [sample.score_words(lines) for sample, lines in zip(samples, alignments, strict=True)]
    )
    if (is_known := ~np.isnan(targets)).sum() < CALIBRATION_OPTIONS.min_word_count:
        return replace(calibration, match=match_model)
    features = np.concatenate(
        [np.column_stack(compute_word_features(line, calibration)) for line in matched_lines]
    )
    word_model = _fit_logistic_regression(calibration.word, features[is_known], targets[is_known])
    return replace(calibration, match=match_model, word=word_model)


def _fit_classifier(
    initial: Logistic,
    positive_scores: list[float],
    negative_scores: list[float],
    score_scale: float,
) -> Logistic:
    """Fit a one-feature classifier. `score_scale` converts the scores to the units of `initial`."""
    if min(len(positive_scores), len(negative_scores)) < CALIBRATION_OPTIONS.min_line_count:
        return initial
    targets = np.repeat([1.0, 0.0], [len(positive_scores), len(negative_scores)])
    prior = replace(initial, slopes=(initial.slopes[0] * score_scale,))
    features = np.array([*positive_scores, *negative_scores])[:, None]
    return _fit_logistic_regression(prior, features, targets)


def _fit_logistic_regression(
    prior: Logistic, features: np.ndarray, targets: np.ndarray
) -> Logistic:
    """Return the maximum a posteriori estimate, under a normal distribution centred on `prior`."""
    design_matrix = np.column_stack([features, np.ones(len(targets))])
    weights = prior_mean = np.array([*prior.slopes, prior.bias])
    slope_stds = CALIBRATION_OPTIONS.slope_prior_relative_std * np.abs(prior.slopes) + 0.01
    precision = np.append(slope_stds, CALIBRATION_OPTIONS.bias_prior_std_log_odds) ** -2
    # An upper bound on the Hessian: unlike Newton's method, these updates cannot overshoot.
    inverse_hessian = np.linalg.inv(design_matrix.T @ design_matrix / 4 + np.diag(precision))
    for _ in range(1000):
        residuals = targets - sigmoid(design_matrix @ weights)
        gradient = design_matrix.T @ residuals + precision * (prior_mean - weights)
        weights = weights + inverse_hessian @ gradient
    return Logistic(tuple(weights[:-1].tolist()), float(weights[-1]))

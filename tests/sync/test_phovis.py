"""Visemes, PhoVis distances, and the perceptual model."""

import csv
import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import skops.io
from opentimelineio.schema import Clip
from sklearn.ensemble import RandomForestClassifier

from otio_vfa.core.errors import InputError
from otio_vfa.core.sync_results import SyncLine
from otio_vfa.core.timings import TimedPhone
from otio_vfa.language.phones import PHONE_CLASSES
from otio_vfa.language.visemes import VISEME_SETS, get_viseme
from otio_vfa.sync.phovis.distances import DISTANCE_VERSION, DistanceScorer, VisemeReference
from otio_vfa.sync.phovis.legacy import LegacyDistanceScorer
from otio_vfa.sync.phovis.lip_shapes import LipMotion, LipShape, SpokenLine, extract_lip_shapes
from otio_vfa.sync.phovis.metrics import METRICS
from otio_vfa.sync.phovis.perceptual import (
    PerceptualModel,
    fit_forest,
    get_distance_version,
    list_measures,
)
from otio_vfa.sync.phovis.prior import VisemePrior, load_viseme_prior
from tests.helpers.builders import (
    FIRST_LINE,
    annotate_to_metadata,
    invoke_cli,
    make_time_range,
    make_timeline,
    save_otio,
)
from tests.helpers.synthetic_dubs import check_tracks, make_dub_words

ANGLES = np.linspace(0, 2 * np.pi, 20, endpoint=False)


def make_landmarks(height):
    return np.column_stack([0.25 * np.cos(ANGLES), height * np.sin(ANGLES)])


@pytest.mark.parametrize(
    ("language", "phones", "viseme"),
    [
        ("en", "p b m pʰ bʲ m̩", "p"),
        ("en", "t d n l ɫ ɲ ʎ", "t"),
        ("en", "æ ɑː aɪ aw", "a"),
        ("es", "t̪ d̪ ɾ", "t"),
        ("es", "ɲ ʎ ʝ ɟʝ", "J"),
        ("es", "β", "B"),
        ("it", "t͡s dz sː", "s"),
        ("de", "k g ŋ x ç", "k"),
        ("de", "ɐ aː", "a"),
        ("fr", "ɔ̃ œ̃ œ", "O"),
        ("fr", "y ɥ w", "u"),
        ("pt", "ĩ j", "i"),
        ("en", "ʔ sil spn", None),
    ],
)
def test_phones_map_to_polly_visemes(language, phones, viseme):
    assert {get_viseme(phone, language) for phone in phones.split()} == {viseme}


def test_every_class_has_a_viseme_and_the_sets_nest():
    assert {get_viseme(name, "en") for name in PHONE_CLASSES[1:]} <= VISEME_SETS["all"]
    assert VISEME_SETS["6"] < VISEME_SETS["8"] < VISEME_SETS["all"]


def test_equation_1_and_the_other_metrics():
    expected = make_landmarks(0.1)
    assert METRICS["l2"](expected + np.array([0.03, 0.04]), expected) == pytest.approx(0.05)
    assert METRICS["chebyshev"](expected + np.array([0.03, 0.04]), expected) == pytest.approx(0.04)
    assert METRICS["correlation"](2 * expected + 1, expected) == pytest.approx(0, abs=1e-9)
    for metric in METRICS.values():
        assert metric(expected, expected) == pytest.approx(0, abs=1e-9)
        assert metric(make_landmarks(0.12), expected) < metric(make_landmarks(0.2), expected)


def make_line(phones, frames, offset_seconds=0.0):
    """Return a line of `phones` on a face whose landmarks at 25 fps are `frames`."""
    frames = np.asarray(frames)

    def sample_landmarks(times):
        return frames[(25 * times).astype(int).clip(0, len(frames) - 1)]

    return SpokenLine(phones, "en", "face", sample_landmarks, offset_seconds)


def make_random_phones(rng, count=24):
    """Return alternating consonants and vowels, from 0.5 s."""
    boundaries = 0.5 + np.cumsum([0, *rng.uniform(0.06, 0.12, count)])
    return [
        TimedPhone(str(rng.choice(list("aieou" if index % 2 else "pmftnsk"))), start, end)
        for index, (start, end) in enumerate(pairwise(boundaries))
    ]


def render_frames(rng, phones):
    """Return noisy landmarks for `phones`, with a random mouth shape and range of motion."""
    openings = {"p": 0, "m": 0, "f": 0.1, "s": 0.4, "t": 0.4, "n": 0.4, "u": 0.3, "a": 1, "e": 0.9}
    midpoints = [(phone.start + phone.end) / 2 - 0.03 for phone in phones]
    targets = [openings.get(phone.ipa, 0.6) for phone in phones]
    heights = np.interp((np.arange(100) + 0.5) / 25, midpoints, targets)
    heights = rng.uniform(0.04, 0.1) + rng.uniform(0.01, 0.08) * (
        heights + rng.normal(0, 0.15, 100)
    )
    # The lips' landmarks run clockwise from the left corner: 12 outer ones, then 8 inner ones.
    angles = np.concatenate([np.linspace(0, 2 * np.pi, count, endpoint=False) for count in (12, 8)])
    return [
        np.column_stack([-0.25 * np.cos(angles), -height * np.sin(angles)]) for height in heights
    ]


def score_line(scorer, line, is_original=True):
    return scorer.compute_distances([line], is_original)[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_dub", [True, False])
def test_the_distance_separates_matching_audio_from_other_audio_across_speakers(seed, is_dub):
    rng, matched, mismatched = np.random.default_rng(seed), [], []
    for _ in range(20):
        phones, scorer = make_random_phones(rng), DistanceScorer("6", "l2")
        line = make_line(phones, render_frames(rng, phones))
        matched.append(np.mean(score_line(scorer, line)))
        other_line = replace(line, phones=make_random_phones(rng))
        mismatched.append(np.mean(score_line(scorer, other_line, is_original=not is_dub)))
    assert np.less.outer(matched, mismatched).mean() > 0.85


def test_the_distance_ignores_the_offset_and_the_range_of_motion():
    phones = make_random_phones(rng := np.random.default_rng(0))
    frames = np.array(render_frames(rng, phones))
    late_phones = [TimedPhone(phone.ipa, phone.start + 0.2, phone.end + 0.2) for phone in phones]
    late_line = make_line(late_phones, (frames + frames[0]) / 2, offset_seconds=0.2)
    expected = score_line(DistanceScorer("6", "l2"), make_line(phones, frames))
    assert len(expected) > 10
    assert score_line(DistanceScorer("6", "l2"), late_line) == pytest.approx(expected)


def test_there_is_no_distance_without_lip_motion_or_phones_or_an_original():
    phones, scorer = make_random_phones(rng := np.random.default_rng(0)), DistanceScorer("6", "l2")
    frames = render_frames(rng, phones)
    assert score_line(scorer, make_line(phones, frames[:1])) == ()
    assert score_line(scorer, make_line(phones, np.zeros((1, 20, 2)))) == ()
    assert score_line(scorer, make_line([], frames)) == ()
    assert score_line(scorer, make_line(phones, frames), is_original=False) == ()


def test_a_phone_is_interpolated_at_its_midpoint_and_outliers_are_dropped():
    frames = [make_landmarks(0.05), make_landmarks(0.1), 5 * make_landmarks(0.2)]
    phones = [TimedPhone("p", 0, 0.08), TimedPhone("a", 0.08, 0.12)]
    (shape,) = extract_lip_shapes(make_line(phones, frames), lip_lead_seconds=0)
    assert (shape.viseme, shape.neighbours) == ("p", ("-", "a"))
    np.testing.assert_allclose(shape.landmarks, make_landmarks(0.075), atol=1e-9)


def test_a_phone_is_excluded_from_its_own_reference():
    shapes = [LipShape("p", ("-", "-"), make_landmarks(height)) for height in (0.02, 0.06)]
    prior, motion = VisemePrior({"p": make_landmarks(0.1)}), LipMotion(np.zeros((20, 2)), 1)
    reference = VisemeReference(shapes, motion, prior, prior_weight=1)
    np.testing.assert_allclose(reference.predict_landmarks(shapes[0]), make_landmarks(0.08))
    dub_shape = replace(shapes[0])
    np.testing.assert_allclose(reference.predict_landmarks(dub_shape), make_landmarks(0.06))


def test_a_prior_is_recovered_from_its_predictions_and_saved(tmp_path):
    rng, expected = np.random.default_rng(0), load_viseme_prior()
    shapes = [
        LipShape(viseme, tuple(neighbours), np.zeros((20, 2)))
        for viseme, *neighbours in rng.choice(list("pfa"), (900, 3)).tolist()
    ]
    motion = LipMotion(np.zeros((20, 2)), 1)
    samples = [
        (replace(shape, landmarks=expected.predict_landmarks(shape)), motion) for shape in shapes
    ]
    VisemePrior.fit(samples).save(tmp_path / "prior.json")
    for viseme, landmarks in load_viseme_prior(tmp_path / "prior.json").landmarks.items():
        np.testing.assert_allclose(landmarks, expected.landmarks[viseme], atol=0.05)


@pytest.mark.parametrize("count", [4, 5])
def test_version_1_compares_each_maximum_with_the_median_of_the_others(count):
    frames = make_landmarks(0.1) + np.random.default_rng(0).normal(0, 0.01, (2 * count, 20, 2))
    frames -= frames.mean(axis=1, keepdims=True)
    maxima = frames.reshape(count, 2, 20, 2).max(axis=1)
    medians = [np.median(np.delete(maxima, index, axis=0), axis=0) for index in range(count)]
    expected = [
        np.linalg.norm(maximum - median, axis=1).mean() / np.ptp(median, axis=0).max()
        for maximum, median in zip(maxima, medians, strict=True)
    ]
    phones = [TimedPhone("p", 0.08 * index, 0.08 * (index + 1)) for index in range(count)]
    line = make_line(phones, frames, offset_seconds=1)
    assert score_line(LegacyDistanceScorer("6", "l2"), line) == pytest.approx(expected)


@pytest.mark.parametrize(("format_version", "expected"), [(2, "good"), (3, "bad")])
def test_a_model_reads_the_version_of_the_distances_that_it_was_fitted_on(
    tmp_path, format_version, expected
):
    features = np.zeros((20, 64))
    features[:10, 0] = 1
    forest = RandomForestClassifier(5, max_features=None, random_state=0)
    forest.fit(features, 1 - features[:, 0].astype(int))
    PerceptualModel(forest, 2, [], "6", "l2").save(path := tmp_path / "a.skops")
    if format_version == 2:
        fields = {"forest": forest, "classes": 2, "measures": [], "visemes": "6", "metric": "l2"}
        skops.io.dump({"format": 2, **fields}, path)
    line = SyncLine("", 0, 1, 50, distances=(0.9,), legacy_distances=(0.03,))
    (rated_line,) = PerceptualModel.load(path).predict_ratings([line])
    assert (rated_line.rating, rated_line.distances) == (expected, (0.9,))


def test_lines_with_different_distance_versions_cannot_be_fitted_together():
    old_line, empty_line = SyncLine("", 0, 1, 50, distances=(0.03,)), SyncLine("", 0, 1, 50)
    new_line = replace(old_line, distance_version=DISTANCE_VERSION)
    assert get_distance_version([old_line, empty_line]) == 1
    assert get_distance_version([new_line, empty_line]) == DISTANCE_VERSION
    with pytest.raises(InputError, match="Annotate the older timelines again"):
        get_distance_version([old_line, new_line])


@pytest.fixture
def rated_files(tmp_path):
    """The paths of a ratings sheet and its timeline. Ratings decrease as distances increase."""
    generator = np.random.default_rng(0)
    ratings = np.resize([1, 2, 3, 4, 5], 60)
    lines = [
        {
            "text": "line",
            "start": 2 * index,
            "end": 2 * index + 1,
            "score": 50,
            "agreement": rating / 4 - 0.6,
            "findings": [],
        }
        | {"distances": generator.normal(0.15 - 0.025 * rating, 0.003, 12).tolist()}
        for index, rating in enumerate(ratings.tolist())
    ]
    unmeasured = dict.fromkeys(
        ["sound_late_ms", "sound_late_frames", "offset_confidence", "drift_ms_per_minute"]
    )
    entry = {"track": "A2", "language": "fr", "is_original": False, "lines": lines, **unmeasured}
    fields = {
        "format": 1,
        "status": "ok",
        "clock": {"zero": "0", "scale": "1"},
        "words": [],
        "lines": [],
    }
    clip = Clip("a", None, make_time_range(0, 3000), {"otio_vfa": fields | {"sync": [entry]}})
    with (tmp_path / "ratings.csv").open("w", newline="") as sheet:
        rows = [
            ("a2", f"01:{2 * index // 60:02}:{2 * index % 60:02}:00", f"{rating},0")
            for index, rating in enumerate(ratings)
        ]
        csv.writer(sheet, delimiter=";").writerows([("Track", "Timecode", "Rating"), *rows])
    return tmp_path / "ratings.csv", save_otio(
        make_timeline(90_000, V1=[clip]), tmp_path / "rated.otio"
    )


@pytest.mark.parametrize(("classes", "top_rating"), [(2, "good"), (3, "good"), (5, "5")])
def test_calibrate_then_annotate(rated_files, shot, tmp_path, classes, top_rating):
    model = tmp_path / "studio.skops"
    invocation = invoke_cli(
        "calibrate", *rated_files, "-o", model, "--classes", classes, "--searches", 2
    )
    metrics = json.loads(invocation.output[invocation.output.index("{") :])
    assert min(metrics["f1"], metrics["error_f1"]) > 0.8
    root = make_timeline(V1=[shot.clip()], A1=[shot.clip(transcript=FIRST_LINE)])
    (line,) = annotate_to_metadata(root, ratings_model=model)[0]["sync"][0]["lines"]
    assert line["rating"] in (top_rating, "4")
    assert line["score"] > 50
    assert PerceptualModel.load(model).distance_version == 1  # that of the rated timeline
    assert line["distance_version"] == DISTANCE_VERSION


def test_timing_and_shape_feed_the_model_and_its_score_decides_the_verdict(tmp_path):
    lines = [
        SyncLine("", 0, 1, 50, figures={"timing": 100 * (index % 2), "shape": 0.0})
        for index in range(40)
    ]
    forest, _ = fit_forest(
        lines, [5 - 4 * (index % 2) for index in range(40)], 2, list_measures(lines), 1
    )
    PerceptualModel(forest, 2, list_measures(lines), "6", "l2").save(tmp_path / "a.skops")
    model = PerceptualModel.load(tmp_path / "a.skops")
    assert model.measures == ["agreement", "shape", "timing"]
    assert [line.rating for line in model.predict_ratings(lines[:2])] == ["good", "bad"]
    assert [
        fault.kind
        for fault in check_tracks(make_dub_words(), ratings_model=tmp_path / "a.skops")[1].faults
    ] == ["misplaced"]


def test_a_model_of_format_1_gives_the_same_scores(tmp_path):
    features = np.zeros((20, 65))
    features[10:, -1] = 1
    forest = RandomForestClassifier(5, max_features=None, random_state=0).fit(
        features, features[:, -1].astype(int)
    )
    model_fields = {
        "format": 1,
        "forest": forest,
        "classes": 2,
        "distances_only": False,
        "visemes": "6",
        "metric": "l2",
    }
    skops.io.dump(model_fields, tmp_path / "a.skops")
    lines = [SyncLine("", 0, 1, 50, agreement=agreement) for agreement in (0.0, 1.0)]
    assert [
        line.score for line in PerceptualModel.load(tmp_path / "a.skops").predict_ratings(lines)
    ] == [
        0,
        100,
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("A2,01:00:00:00,six", "Row 2: the rating 'six'"),
        ("A2,02:00:00:00,3", "Row 2: on A2 at 02:00:00:00 there is no line"),
        ("A2,01:00:00:00,3", "Each class needs 8"),
    ],
)
def test_invalid_sheet_reports_the_cause(rated_files, tmp_path, rows, cause):
    rated_files[0].write_text(f"track,timecode,rating\n{rows}")
    assert cause in invoke_cli("calibrate", *rated_files, "-o", tmp_path / "a.skops").output


def test_a_model_file_with_untrusted_code_is_rejected(shot, tmp_path):
    skops.io.dump({"format": 1, "forest": json.loads}, tmp_path / "a.skops")
    invocation = invoke_cli(
        "annotate", shot.path, "-o", tmp_path / "a.otio", "--ratings-model", tmp_path / "a.skops"
    )
    assert invocation.exit_code == 1
    assert "not a model" in invocation.output

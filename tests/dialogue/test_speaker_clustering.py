"""Speaker clustering on seeded random conversations of synthetic embeddings."""

from dataclasses import replace

import numpy as np
import pytest

from otio_vfa.dialogue.speaker_clustering import (
    UNKNOWN,
    ClusteringOptions,
    Links,
    SpeakerEvidence,
    cluster_speakers,
)

SEEDS = range(8)
DIMENSION_COUNT, TURN_WINDOW_COUNT = 256, 3


def make_conversation(seed, speaker_count, turn_count=30, speaker_variance=0.2):
    """Return evidence with one line for each turn, and each window's true speaker."""
    rng = np.random.default_rng(seed)
    expected = rng.permutation(np.arange(turn_count) % speaker_count).repeat(TURN_WINDOW_COUNT)
    seconds = rng.uniform(0.8, 2.4, len(expected))
    voices = rng.normal(size=(speaker_count, DIMENSION_COUNT)) * speaker_variance**0.5
    noise = rng.normal(size=(len(expected), DIMENSION_COUNT)) * (0.35 / seconds[:, None]) ** 0.5
    evidence = SpeakerEvidence(
        embeddings=(voices[expected] + noise) / DIMENSION_COUNT**0.5,
        seconds=seconds,
        line_indices=np.arange(turn_count).repeat(TURN_WINDOW_COUNT),
        is_divisible=np.ones(len(expected), bool),
        known_speakers=np.full(len(expected), UNKNOWN),
        links=Links.from_rows([]),
    )
    return evidence, expected


def assert_same_partition(actual, expected):
    assert UNKNOWN not in actual
    assert np.array_equal(np.equal.outer(actual, actual), np.equal.outer(expected, expected))


@pytest.mark.parametrize("speaker_count", [1, 2, 3, 6])
def test_speakers_and_their_number_are_found(speaker_count):
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, speaker_count)
        assert_same_partition(cluster_speakers(evidence), expected)


def test_the_block_size_does_not_change_the_result():
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, 4)
        options = ClusteringOptions(block_turn_count=7)
        assert_same_partition(cluster_speakers(evidence, options=options), expected)


@pytest.mark.parametrize("is_divisible", [True, False])
def test_a_line_of_two_speakers_is_split_only_if_it_is_divisible(is_divisible):
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, 3)
        lines = evidence.line_indices // 2
        mask = np.full(len(lines), is_divisible)
        actual = cluster_speakers(replace(evidence, line_indices=lines, is_divisible=mask))
        if is_divisible:
            assert_same_partition(actual, expected)
        else:
            assert len(set(zip(lines, actual, strict=True))) == len(set(lines))


def test_links_distinguish_identical_voices():
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, 2, speaker_variance=0)
        pairs = zip(*np.triu_indices(len(expected), 1), strict=True)
        rows = [
            (left, right, 10 - 30 * (expected[left] != expected[right])) for left, right in pairs
        ]
        actual = cluster_speakers(replace(evidence, links=Links.from_rows(rows)))
        assert_same_partition(actual, expected)


def test_a_given_count_separates_similar_voices():
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, 3, speaker_variance=0.06)
        assert len(set(cluster_speakers(evidence)) - {UNKNOWN}) < 3
        assert_same_partition(cluster_speakers(evidence, speaker_count=3), expected)


def test_known_speakers_keep_their_indices_and_name_the_other_lines():
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, 3)
        known = np.where(evidence.line_indices < 15, expected, UNKNOWN)
        actual = cluster_speakers(replace(evidence, known_speakers=known))
        assert np.array_equal(actual, expected)


def test_a_moment_of_an_unfamiliar_voice_gets_no_speaker():
    for seed in SEEDS:
        evidence, expected = make_conversation(seed, 2)
        evidence.seconds[:TURN_WINDOW_COUNT] = 0.8
        evidence.embeddings[:TURN_WINDOW_COUNT] += 0.7 / DIMENSION_COUNT**0.5
        actual = cluster_speakers(evidence)
        assert set(actual[:TURN_WINDOW_COUNT]) == {UNKNOWN}
        assert_same_partition(actual[TURN_WINDOW_COUNT:], expected[TURN_WINDOW_COUNT:])

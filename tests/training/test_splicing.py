"""Spliced examples, on one-pixel crops whose brightness encodes the viseme."""

import numpy as np

from otio_vfa.alignment.labels import Labels
from otio_vfa.language.phones import PHONE_CLASSES, VISEME_ID_BY_CLASS
from otio_vfa.training.lip_task import LipExample
from otio_vfa.training.splice import splice_examples

FRAMES_PER_PHONE = 4


def make_labels(phones):
    class_ids = np.repeat([PHONE_CLASSES.index(phone) for phone in phones], 4 * FRAMES_PER_PHONE)
    return Labels(class_ids.astype(np.uint8), np.ones(len(class_ids), np.float32))


def render_visemes(labels):
    return 10 * np.array(VISEME_ID_BY_CLASS, np.uint8)[labels.class_ids[::4]]


def make_example(is_in_sync=True):
    labels = make_labels(np.random.default_rng(0).choice(["sil", "p", "f", "u", "a", "s"], 400))
    brightness = render_visemes(labels)
    return LipExample(
        "lead", brightness[:, None, None], brightness[:, None] * 1.0, labels, is_in_sync
    )


def test_new_phones_get_frames_of_the_same_viseme():
    target_labels = make_labels(["m", "ɑ", "v", "w", "z", "b", "æ"])
    (example,) = splice_examples([make_example()], [target_labels])
    assert np.array_equal(example.labels.class_ids, target_labels.class_ids)
    assert np.mean(example.crops[:, 0, 0] == render_visemes(target_labels)) > 0.85
    assert np.allclose(example.geometry[:, 0], example.crops[:, 0, 0], atol=0.51)


def test_footage_of_unknown_sync_is_not_spliced():
    assert list(splice_examples([make_example(is_in_sync=False)], [make_labels(["p", "a"])])) == []

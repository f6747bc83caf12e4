"""The usual duration of words in conversation, in any language."""

import tomllib
from collections.abc import Sequence
from importlib import resources

import numpy as np

from otio_vfa.alignment.durations import DurationModel
from otio_vfa.core.rates import FEATURE_RATE
from otio_vfa.language.pronunciation import get_base_language
from otio_vfa.language.segmentation import Word

# The duration of conversation over that of read speech, from English training clips.
_CONVERSATION_DURATION_RATIO = 0.83
_DURATION_RATIOS: dict[str, float] = tomllib.loads(
    resources.files(__package__).joinpath("duration_ratios.toml").read_text("utf-8")
)


def predict_word_seconds(
    words: Sequence[Word], language: str, durations: DurationModel
) -> np.ndarray:
    """Return the duration (words,) of each of `words` in `language`, without long pauses.

    `durations` is the acoustic model's, which is fitted to several languages. The remaining
    difference in speaking rate is in duration_ratios.toml.
    """
    ratio = _DURATION_RATIOS.get(get_base_language(language), _DURATION_RATIOS["default"])
    frame_counts = np.array([durations.predict_mean_frames(word) for word in words])
    return _CONVERSATION_DURATION_RATIO * ratio * frame_counts / FEATURE_RATE

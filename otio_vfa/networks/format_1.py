"""The calibrations for model files of format 1, which store none and were used with these values."""

from typing import Any

CALIBRATIONS: dict[str, dict[str, Any]] = {
    "sound": {
        "weighting": {"phones": 0.12, "change": 0.35, "silence_bias": 0.0, "unscripted": -1.5},
        "speech_below": -1.0,
        "clear_peak": 3.25,
        "clear_match": 1.2,
        "sure_match": 0.9,
        "heard_match": 0.45,
        "heard_when_clean": {"slopes": [1.0, 0.68], "bias": -2.0},
        "match": {"slopes": [3.0], "bias": 1.0},
        "word": {"slopes": [-3.2, 2.0], "bias": -8.3},
    },
    "lip": {
        "weighting": {"phones": 0.18, "change": 0.3, "silence_bias": -0.5, "unscripted": -0.2},
        "match": {"slopes": [10.0], "bias": -2.5},
        "word": {"slopes": [0.6, 0.63, -1.42, -1.47, -0.82], "bias": -8.59},
        "sync": {"slopes": [9.3], "bias": -0.34},
        "step_worth": 0.1,
        "at_rest": 0.9,
        "speaking": -1.0,
        "surely_open": -1.0,
        "surely_closed": 2.3,
    },
}

"""The prior that a line is spoken, from how well its neighbours match the lips.

A transcript is mostly right or mostly wrong over a few lines. So a weakly supported line among
confirmed ones is probably spoken, and a line that happens to fit among mismatches is probably not.
"""

from dataclasses import dataclass

import numpy as np

from otio_vfa.alignment.calibration import sigmoid


@dataclass(frozen=True)
class LineContextOptions:
    # Of the lines of a right transcript that are spoken, and of a wrong one that are not.
    consistent_fraction: float = 0.85
    radius_lines: int = 3


_OPTIONS = LineContextOptions()


def compute_prior_log_odds(line_log_odds: np.ndarray) -> np.ndarray:
    """Return the log-odds (lines,) that each line is spoken, given only its neighbours.

    `line_log_odds` is the evidence of each of some consecutive lines, with 0 for none.
    """
    if not len(line_log_odds):
        return line_log_odds
    radius = _OPTIONS.radius_lines
    transcript_log_odds = _attenuate_log_odds(line_log_odds)
    window_sums = np.convolve(transcript_log_odds, np.ones(2 * radius + 1))[radius:-radius]
    return _attenuate_log_odds(window_sums - transcript_log_odds)


def _attenuate_log_odds(log_odds: np.ndarray) -> np.ndarray:
    """Convert evidence about a line to evidence about its transcript, or the reverse."""
    fraction = _OPTIONS.consistent_fraction
    probabilities = 1 - fraction + (2 * fraction - 1) * sigmoid(log_odds)
    return np.log(probabilities / (1 - probabilities))

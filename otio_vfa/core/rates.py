"""The analysis rates, and the only function that rounds exact time to a frame index."""

from fractions import Fraction

VIDEO_FRAME_RATE = 25  # analysed video frames per second
FEATURE_RATE = 100  # feature frames per second
FEATURE_FRAMES_PER_VIDEO_FRAME = FEATURE_RATE // VIDEO_FRAME_RATE
SAMPLE_RATE = 16_000  # audio samples per second

# Accepts "23.98" and "29.97", and is a fifth of the difference between 23.976 and 24.
_MAX_NTSC_ROUNDING_ERROR_FPS = 0.005


def round_to_frame(seconds: Fraction | float, rate: Fraction | int) -> int:
    """Return the index of the frame boundary nearest to `seconds`, at `rate` frames per second.

    Ties round up, so that equal durations have equal frame counts at any position.
    """
    numerator, denominator = seconds.as_integer_ratio()
    divisor = denominator * rate.denominator
    return (2 * numerator * rate.numerator + divisor) // (2 * divisor)


def snap_frame_rate(rate: float) -> Fraction:
    """Return the exact frame rate that a rounded `rate` denotes: 24000/1001 for 23.976 or 23.98."""
    nominal_rate = round(rate)
    ntsc_rate = Fraction(nominal_rate * 1000, 1001)
    if (
        nominal_rate in (24, 30, 48, 60, 120)
        and abs(rate - ntsc_rate) < _MAX_NTSC_ROUNDING_ERROR_FPS
    ):
        return ntsc_rate
    return Fraction(rate).limit_denominator(1001)

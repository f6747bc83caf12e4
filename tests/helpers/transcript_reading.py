"""Helpers shared by the tests of the transcript readers."""

from fractions import Fraction

from otio_vfa.core.timecode import Timebase
from otio_vfa.transcripts.readers import read_transcript


def read_cues(path):
    """Return the cues of the transcript at `path`, with timecodes read at 25 fps."""
    return read_transcript(path, Timebase(Fraction(25))).cues

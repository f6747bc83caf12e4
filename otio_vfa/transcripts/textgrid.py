"""Praat TextGrids, in the long or short text format."""

import re

from praatio.utilities import errors, textgrid_io

from otio_vfa.core.errors import InputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.language.segmentation import Cue
from otio_vfa.transcripts.options import PARSING_OPTIONS
from otio_vfa.transcripts.transcript import Transcript

_NON_SPEECH_LABELS = {"", "sp", "sil", "spn", "#", "<sil>", "<eps>", "<unk>", "<p:>"}
_PHONE_TIER = re.compile(r"phon|segment|syll|^mau$|^kan", re.IGNORECASE)
_WORD_TIER = re.compile(r"word|\bmots?\b|^ort", re.IGNORECASE)


def read(text: str, timebase: Timebase) -> Transcript:
    """Return the cues of the word tiers in `text`, or else of all non-phone interval tiers.

    `timebase` is unused.

    Raises:
        InputError: `text` is not a TextGrid, or has no word or sentence tier.
    """
    try:
        tiers = textgrid_io.parseTextgridStr(text + "\n", includeEmptyIntervals=False)["tiers"]
        intervals_by_tier = {
            tier["name"]: [
                (float(start), float(end), label) for start, end, label in tier["entries"]
            ]
            for tier in tiers
            if tier["class"] == "IntervalTier" and not _PHONE_TIER.search(tier["name"])
        }
    except (errors.PraatioException, ValueError, IndexError, KeyError, TypeError) as error:
        raise InputError("The file is not a TextGrid in Praat's text format.") from error
    if not intervals_by_tier:
        raise InputError("The TextGrid has no tier of words or sentences. Add one, named `words`.")
    word_tier_names = [name for name in intervals_by_tier if _WORD_TIER.search(name)]
    tier_names = word_tier_names or list(intervals_by_tier)
    cues = [cue for name in tier_names for cue in _group_intervals(intervals_by_tier[name])]
    return Transcript(sorted(cues, key=lambda cue: cue.start or 0))


def _group_intervals(intervals: list[tuple[float, float, str]]) -> list[Cue]:
    groups: list[list[tuple[float, float, str]]] = []
    for start, end, label in intervals:
        if label.strip().lower() in _NON_SPEECH_LABELS:
            continue
        is_phrase = " " in label.strip()
        if (
            not groups
            or is_phrase
            or start - groups[-1][-1][1] >= PARSING_OPTIONS.min_pause_seconds
        ):
            groups.append([])
        groups[-1].append((start, end, label))
    return [
        Cue(" ".join(label for _, _, label in group), group[0][0], group[-1][1]) for group in groups
    ]

"""Faults where a dub says something other than its script."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from otio_vfa.core.dub_text import DubSentence, UnalignedText
from otio_vfa.core.interval import Interval, compute_extent
from otio_vfa.core.sync_results import Finding
from otio_vfa.core.timings import join_words
from otio_vfa.language.normalization import normalize_word


@dataclass(frozen=True)
class ScriptFaultOptions:
    """The limits between a fault, text that is not aligned, and no finding.

    Attributes:
        min_speech_seconds: Of other speech in the position of the text. With less, it was omitted.
        min_word_count: Fewer words of a longer sentence may only have been hard to align.
        min_similarity: The text was spoken after all if Whisper's transcription is this similar
            to it, as a fraction of characters.
    """

    min_speech_seconds: float = 0.5
    min_word_count: int = 3
    min_similarity: float = 0.65


_OPTIONS = ScriptFaultOptions()


def compare_with_script(
    sentences: Sequence[DubSentence], other_speech: Sequence[Interval[float]]
) -> tuple[Finding | None, list[UnalignedText]]:
    """Return the fault of one cue's `sentences`, if any, and else the texts that they omit.

    `other_speech` is the dub's speech in that cue that no sentence of the script covers.
    """
    unaligned = [(sentence, text) for sentence in sentences for text in sentence.unaligned]
    recorded = (word for sentence in sentences if not sentence.script for word in sentence.words)
    transcription = join_words(word for word in recorded if word.is_transcribed)
    if not unaligned or _is_similar(" ".join(text.text for _, text in unaligned), transcription):
        return None, []
    for sentence, text in unaligned:
        speech = [part for interval in other_speech if (part := interval & text.window).duration]
        is_significant = not sentence.words or text.word_count >= _OPTIONS.min_word_count
        if is_significant and sum(part.duration for part in speech) >= _OPTIONS.min_speech_seconds:
            message = f'This dub says something other than its script: "{text.text}"'
            return Finding("off_script", *compute_extent(speech), message), []
    return None, [text for _, text in unaligned]


def _is_similar(script: str, transcription: str) -> bool:
    matcher = SequenceMatcher(None, normalize_word(script), normalize_word(transcription), False)
    return matcher.ratio() >= _OPTIONS.min_similarity

"""Annotated timelines with known word times, which need no media and no analysis."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count

import opentimelineio as otio

from otio_vfa.core.results import ClipResult, TimedLine
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.language.pronunciation import pronounce
from otio_vfa.timeline.flatten import flatten_timeline
from otio_vfa.timeline.metadata import read_timeline_results, write_result
from otio_vfa.timeline.sentences import build_sentences
from tests.helpers.builders import make_time_range, make_timeline

WORD_SECONDS, WORD_PAUSE_SECONDS, SENTENCE_PAUSE_SECONDS = 0.3, 0.1, 0.7
SOURCE_START_FRAME = 14 * 3600 * 25


@dataclass(frozen=True)
class Take:
    """`sentences` are (speaker, text). A bar in a text separates words that have no space."""

    name: str
    sentences: list[tuple[str | None, str]]
    language: str = "en"


def make_interview(*takes, has_phones=False):
    """Return a timeline at 25 fps that plays `takes` in turn, on V1 and A1, over music on A2."""
    results = [_build_result(take, has_phones) for take in takes]
    frame_counts = [round(25 * (result.lines[-1].end + 1)) for result in results]

    def make_clip(name, suffix, frame_count, start_frame=SOURCE_START_FRAME):
        time_range = make_time_range(start_frame, frame_count)
        media = otio.schema.ExternalReference(f"/offline/{name}{suffix}", time_range)
        return otio.schema.Clip(name, media, time_range)

    pairs = list(zip(takes, frame_counts, strict=True))
    root = make_timeline(
        3600 * 25,
        V1=[make_clip(take.name, ".mov", frame_count) for take, frame_count in pairs],
        A1=[make_clip(take.name, ".wav", frame_count) for take, frame_count in pairs],
        A2=[make_clip("music", ".wav", sum(frame_counts), 0)],
    )
    for timeline_clip, result in zip(next(flatten_timeline(root)).clips, results, strict=False):
        write_result(
            timeline_clip, result, replace(timeline_clip.time_map, source_start=Fraction(0))
        )
    return root


def list_played_words(root):
    """Return (clip name, source timecode, text) of each word that `root` plays, in order."""
    sentences = build_sentences(read_timeline_results(next(flatten_timeline(root))))
    return [
        (word.clip.name, word.clip.format_source_timecode(word.start), word.text)
        for sentence in sentences
        for word in sentence.words
    ]


def _build_result(take, has_phones):
    lines, time = [], 1.01
    for line_number, (speaker, text) in zip(count(1), take.sentences):
        tokens, words = text.replace("|", " ").split(), []
        pronunciations = pronounce(tokens, take.language) if has_phones else [()] * len(tokens)
        for token, phones in zip(tokens, pronunciations, strict=True):
            symbols = [phone.ipa for phone in phones] or ["a"]
            duration = WORD_SECONDS / len(symbols)
            timed_phones = (
                TimedPhone(symbol, time + index * duration, time + (index + 1) * duration)
                for index, symbol in enumerate(symbols)
            )
            words.append(TimedWord(token, tuple(timed_phones), is_joined=take.language == "zh"))
            time += WORD_SECONDS + WORD_PAUSE_SECONDS
        cue_id = f"c{take.name}{line_number}"
        lines.append(
            TimedLine(tuple(words), take.language, speaker, cue_id=cue_id, line_id=f"{cue_id}.1")
        )
        time += SENTENCE_PAUSE_SECONDS - WORD_PAUSE_SECONDS
    return ClipResult("ok", lines=tuple(lines))

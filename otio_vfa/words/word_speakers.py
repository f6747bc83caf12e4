"""Aligned words with the speakers that `dialogue` finds for them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from otio_vfa.dialogue.concurrent_speakers import ConcurrentSpeakers
from otio_vfa.dialogue.tracks import Tracks
from otio_vfa.words.aligned_spans import AlignedSpan
from otio_vfa.words.alignment import AlignedWords


def add_dub_characters(words: AlignedWords, tracks: Tracks) -> AlignedWords:
    """Return `words` in playing order, with the names that only the script of a dub gives."""
    dubs = [
        ConcurrentSpeakers(lines)
        for track_path, lines in words.track_lines.items()
        if tracks[track_path].is_dub and any(line.speaker for line in lines)
    ]

    def add_character(span: AlignedSpan) -> AlignedSpan:
        names = {dub.find_speaker(span.timed_line) for dub in dubs} - {None}
        return replace(span, speaker=names.pop()) if len(names) == 1 else span

    spans = sorted(words.lines, key=lambda span: span.start)
    return replace(words, lines=list(map(add_character, spans)))


def apply_speakers(words: AlignedWords, speakers: Sequence[Sequence[str | None]]) -> AlignedWords:
    """Return `words` with each line divided by `speakers`, which has one value for each word.

    The lines of every track, including dubs, get the speaker of the dialogue at their time.
    """
    spans = []
    for span, word_speakers in zip(words.lines, speakers, strict=True):
        end = 0
        for speaker, group in groupby(word_speakers):
            start, end = end, end + len(list(group))
            (part,) = span.select_words(start <= index < end for index in range(len(span.words)))
            spans.append(replace(part, speaker=speaker))
    dialogue, track_lines = ConcurrentSpeakers(span.timed_line for span in spans), {}
    for track_path, lines in words.track_lines.items():
        # Where two people talk at once, only a track's own dialogue says which of them it holds.
        same_track = ConcurrentSpeakers(
            span.timed_line for span in spans if span.track_path == track_path
        )
        track_lines[track_path] = [
            replace(
                line,
                speaker=line.speaker
                or same_track.find_speaker(line)
                or dialogue.find_speaker(line),
            )
            for line in lines
        ]
    return replace(words, lines=spans, track_lines=track_lines)

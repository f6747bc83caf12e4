"""Markers for lines, words and phones."""

from collections.abc import Iterator
from functools import partial

from otio_vfa.core.results import MIN_WORD_CONFIDENCE, TimedLine
from otio_vfa.core.sync_results import TrackSync, compute_mean_score
from otio_vfa.core.timings import TimedWord
from otio_vfa.language.direction import embed_right_to_left, is_right_to_left
from otio_vfa.timeline.marker import Marker
from otio_vfa.timeline.results import TimelineResults

_MISMATCH_PREFIX = "This may not be what is said here: "
_EVIDENCE_NAMES = {"lips": "the lips", "audio": "the sound", "both": "sound and lips"}


def build_word_markers(results: TimelineResults, with_phones: bool) -> Iterator[Marker]:
    """Yield markers for lines, words and unscripted speech, and for phones if `with_phones`."""
    for clip in results.clips:
        make_marker = partial(Marker.from_interval, results.timebase, clip=clip.index)
        for line in clip.result.lines:
            text = embed_right_to_left(line.text) if is_right_to_left(line.text) else line.text
            comment = f"{line.speaker}: {text}" if line.speaker else text
            comment += " (transcribed)" * line.words[0].is_transcribed
            comment += "".join(_format_scores(line, clip.result.sync))
            colour, comment = (
                ("BLUE", comment)
                if line.match >= MIN_WORD_CONFIDENCE
                else ("YELLOW", _MISMATCH_PREFIX + comment)
            )
            yield make_marker(
                line.start,
                line.end,
                name=line.text,
                comment=comment,
                colour=colour,
                kind="lines",
                cue_ids=line.cue_ids,
            )
            for word in line.words:
                colour, comment = (
                    "YELLOW" if word.confidence < MIN_WORD_CONFIDENCE else "BLUE",
                    _describe_word(word),
                )
                yield make_marker(
                    word.start,
                    word.end,
                    name=word.text,
                    comment=comment,
                    colour=colour,
                    kind="words",
                )
                for phone in word.phones if with_phones else ():
                    name, comment = f"/{phone.ipa}/", f"/{phone.ipa}/ in {word.text}"
                    yield make_marker(
                        phone.start,
                        phone.end,
                        name=name,
                        comment=comment,
                        colour="CYAN",
                        kind="phones",
                    )
        for start, end in clip.result.unscripted:
            name, comment = "Not in the script", "Speech that the script lacks"
            yield make_marker(start, end, name=name, comment=comment, colour="YELLOW", kind="lines")


def _format_scores(line: TimedLine, tracks: tuple[TrackSync, ...]) -> Iterator[str]:
    for track in tracks:
        overlapping_lines = (
            sync_line
            for sync_line in track.lines
            if sync_line.start < line.end and line.start < sync_line.end
        )
        if (score := compute_mean_score(overlapping_lines)) is not None:
            yield f" (sync of {track.track}: {score})"


def _describe_word(word: TimedWord) -> str:
    source = _EVIDENCE_NAMES.get(word.evidence, word.evidence)
    origin = "transcribed, " * word.is_transcribed
    return f"{word.text} ({origin}timed from {source}, {word.confidence:.0%} sure)"

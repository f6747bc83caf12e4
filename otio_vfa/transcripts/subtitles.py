"""SRT, WebVTT and ASS subtitles."""

import html
import re

import pysubs2

from otio_vfa.core.errors import InputError
from otio_vfa.core.timecode import Timebase
from otio_vfa.language.segmentation import Cue
from otio_vfa.transcripts.speaker_labels import extract_speakers, has_speaker_prefix
from otio_vfa.transcripts.transcript import Transcript

# Without a header, cue numbers or SRT's comma, a timing line is a timestamp in plain text.
_TIMING = re.compile(
    r"\A\s*WEBVTT|^\[Events\]|^ *\d+:\d+:\d+,\d+ *-->|^\d+ *\n *[\d:.]+ *-->", re.MULTILINE
)
# A digits-only line is text unless it is the next cue's number, but pysubs2 drops it from the end
# of a cue.
_CUE_NUMBER = re.compile(r"(?<=\n\n)(\d+)\n\n(?=[\d:]+,\d+ ?-->)")
_DIGITS_ONLY_LINE = re.compile(r"^\d+$(?!\n.*-->)", re.MULTILINE)
_INLINE_TIME = re.compile(r"<[\d:.]+>")
_VOICE_TAG = re.compile(r"<v(?:\.[^\s>]+)?\s+([^<>]+)>")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_SPEAKER_DASH = re.compile(r"^(?:[-–—]+|>>)\s*")


def has_subtitle_timing(text: str) -> bool:
    """Return whether `text` is SRT, WebVTT or ASS."""
    return bool(_TIMING.search(text))


def read(text: str, timebase: Timebase) -> Transcript:
    """Return one cue per speaker turn of each subtitle in `text`. `timebase` is unused.

    Raises:
        InputError: `text` is malformed or has no subtitles.
    """
    text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    text = re.sub(r"\n{3,}", "\n\n", text)
    format_name = _detect_format(text)
    is_roll_up = bool(_INLINE_TIME.search(text))
    cues: list[Cue] = []
    previous_lines: list[str] = []
    for event in _parse_events(text, format_name):
        # In WebVTT an empty line ends a cue; notes and the next cue's identifier follow it.
        payload = event.plaintext.split("\n\n")[0] if format_name == "vtt" else event.plaintext
        lines = payload.splitlines()
        # In automatic roll-up captions, each cue repeats the previous line.
        new_lines = [
            line for line in lines if not (is_roll_up and _strip_tags(line) in previous_lines)
        ]
        previous_lines = list(map(_strip_tags, lines))
        for speaker, turn_text in _split_turns(new_lines):
            cues.append(
                Cue(turn_text, event.start / 1000, event.end / 1000, speaker or event.name or None)
            )
    return Transcript(extract_speakers(cues))


def _detect_format(text: str) -> str:
    if "[events]" in text.lower():
        return "ass" if "v4+" in text.lower() else "ssa"
    return "vtt" if text.lstrip().startswith("WEBVTT") else "srt"


def _parse_events(text: str, format_name: str) -> list[pysubs2.SSAEvent]:
    options = {}
    if format_name in ("srt", "vtt"):
        format_name = "srt" if re.search(r",\d+ ?-->", text) else "vtt"  # by timestamp syntax
        options = {"keep_html_tags": True}  # voice tags name the speakers
        text = _DIGITS_ONLY_LINE.sub(
            r"\g<0><c>", _CUE_NUMBER.sub(r"\1\n", _INLINE_TIME.sub("", text))
        )
    try:
        events = pysubs2.SSAFile.from_string(text, format_name, **options).get_text_events()
    except (pysubs2.Pysubs2Error, ValueError, IndexError, KeyError) as error:
        raise InputError(f"The subtitles cannot be read ({error}). Export them again.") from error
    if not events:
        raise InputError("The file contains no subtitles. Export it again as SRT, WebVTT or ASS.")
    return sorted(events, key=lambda event: event.start)


def _strip_tags(line: str) -> str:
    return html.unescape(_TAG.sub("", line)).strip()


def _split_turns(lines: list[str]) -> list[tuple[str | None, str]]:
    """Join `lines` into (speaker, text) turns. A dash, a name or a voice tag starts a new turn."""
    turns: list[tuple[str | None, str]] = []
    for line in lines:
        voice_tag, text = _VOICE_TAG.search(line), _strip_tags(line)
        if not text:
            continue
        if voice_tag or not turns or _SPEAKER_DASH.match(text) or has_speaker_prefix(text):
            turns.append((voice_tag[1] if voice_tag else None, _SPEAKER_DASH.sub("", text)))
        else:
            turns[-1] = turns[-1][0], f"{turns[-1][1]} {text}"
    return turns

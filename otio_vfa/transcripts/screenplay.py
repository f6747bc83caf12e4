"""Dialogue extraction from screenplays, by paragraph style or by line layout."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import median_low

from otio_vfa.language.config import collect_from_all_languages, find_language_config
from otio_vfa.language.detection import classify_language
from otio_vfa.language.normalization import normalize_words
from otio_vfa.language.segmentation import Cue
from otio_vfa.transcripts.options import PARSING_OPTIONS

POINTS_PER_COLUMN = 7.2  # the character width of 12-point Courier
CHARACTER_NAME_INDENT_COLUMNS = 22
TEXT_FRAGMENT = re.compile(r"\S+(?: {1,2}\S+)*")  # one column's text in a multi-column line

_SCENE_PREFIXES = "|".join(collect_from_all_languages(lambda config: config.scene_prefixes))
_TRANSITIONS = "|".join(collect_from_all_languages(lambda config: config.transitions))
_SECTION_PREFIXES = "|".join(collect_from_all_languages(lambda config: config.section_prefixes))
_SCENE_HEADING = re.compile(rf"(\w?\d+\w?\.?\s+)?({_SCENE_PREFIXES})\b[./ ]|\.[A-Z][^a-z]+$")
_TRANSITION = re.compile(rf"(\d+\w?\s+)?({_TRANSITIONS})[\W\d]*|[A-Z ]+ TO:")
_SECTION_HEADING = re.compile(rf"(END OF )?({_SECTION_PREFIXES}) \w+(\s?[:–—-].*)?", re.IGNORECASE)
_EXTENSIONS = r"(?:\s*\([^()]*\))*"
_CHARACTER_NAME = re.compile(
    rf"([^\W\d_][\w'’.#/&-]*(?: [\w'’.#/&-]+){{0,3}}){_EXTENSIONS}\s*[:^]?"
)
_PARENTHETICAL = re.compile(r"\([^()]*\)")
_FINAL_PUNCTUATION = re.compile(r"[.!?…)—–-][\"'”’»]*$")

type _Speech = tuple[str | None, list[str]]  # (speaker, dialogue lines)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextLine:
    """A non-blank line of text. `text` is stripped, and `indent` is in columns."""

    text: str
    indent: int
    follows_blank: bool
    follows_parenthetical: bool = False
    start: float | None = None  # seconds, from a timestamp
    speaker: str | None = None  # from a heading above it


def parse_styled_paragraphs(paragraphs: Iterable[tuple[str, str]]) -> list[Cue]:
    """Return the dialogue of `paragraphs`, which are (style name, text) pairs."""
    speeches: list[_Speech] = [(None, [])]
    for style, text in paragraphs:
        if re.search("charact", style, re.IGNORECASE):
            speeches.append((_PARENTHETICAL.sub("", text).strip().upper() or None, []))
        elif re.search("dialog|lyric|singing", style, re.IGNORECASE):
            speeches[-1][1].append(text)
    return _build_cues(speeches)


def is_heading(text: str) -> bool:
    """Return whether `text` is a scene heading, a transition, or a heading such as PART ONE."""
    if _SCENE_HEADING.match(text) or _TRANSITION.fullmatch(text):
        return True
    return text.isupper() and bool(_SECTION_HEADING.fullmatch(text))


def parse_character_name(text: str) -> str | None:
    """Return the character name in `text`, or None if `text` cannot be a character line.

    A name must be uppercase, unless it has Fountain's @ prefix.
    """
    if text.startswith("@") and len(text.split()) <= 4:
        return _PARENTHETICAL.sub("", text).strip("@ ^")
    match = _CHARACTER_NAME.fullmatch(text)
    if not match or not re.sub(r"\bMa?c", "", match[1]).isupper() or is_heading(text):
        return None
    is_sentence = match[1].endswith(".") and not re.search(r"\b(\w|JR|SR)\.$", match[1])
    return None if is_sentence else match[1]


def parse_lines(lines: list[TextLine], is_fountain: bool) -> list[Cue]:
    """Return the dialogue of `lines`, or no cues if they are not a screenplay or a stage play.

    If `is_fountain`, indents are ignored and a blank line ends a speech.
    """
    parser = _ScreenplayParser(list(_flatten_dual_dialogue(lines)), is_fountain)
    return _build_cues(parser.parse_speeches()) if parser.is_screenplay else []


class _ScreenplayParser:
    """Classifies lines by the layout conventions that the constructor infers from the script."""

    def __init__(self, lines: list[TextLine], is_fountain: bool) -> None:
        self._is_fountain = is_fountain
        self._lines = lines = list(_remove_parentheticals(lines))
        self._scene_indices = [
            index for index, line in enumerate(lines) if _SCENE_HEADING.match(line.text)
        ]
        # Without scene headings, there is no evidence that the script has action lines to omit.
        self._has_action = is_fountain or bool(self._scene_indices)
        # Each turn is a candidate character line and the first dialogue line after it.
        turns = [
            (line, next_line)
            for line, next_line in pairwise(lines)
            if parse_character_name(line.text) and not is_heading(next_line.text)
        ]
        unspaced_turns = [
            (name, dialogue) for name, dialogue in turns if not dialogue.follows_blank
        ]
        self._is_double_spaced = len(unspaced_turns) < len(turns) / 2 and not is_fountain
        self._turns = turns = turns if self._is_double_spaced else unspaced_turns
        self._turn_counts = Counter(parse_character_name(name.text) for name, _ in turns)
        spaced_lines = [name for name, _ in turns if name.follows_blank and name is not lines[0]]
        self._names_after_blank = {parse_character_name(name.text) for name in spaced_lines}
        self._has_blank_lines = len(spaced_lines) >= (1 if is_fountain else len(turns) / 2)
        self._name_indent = median_low([name.indent for name, _ in turns] or [0])
        self._dialogue_indent = median_low([dialogue.indent for _, dialogue in turns] or [0])
        left_margin = min((line.indent for line in lines), default=0)
        self._is_indented = (
            self._dialogue_indent > left_margin + PARSING_OPTIONS.indent_tolerance_columns
            and not is_fountain
        )

    @property
    def is_screenplay(self) -> bool:
        if all(dialogue.text.isupper() for _, dialogue in self._turns) and not self._scene_indices:
            return False
        if self._has_action:
            return bool(self._turns)
        if self._is_double_spaced:  # headings have the same layout as names, but do not repeat
            return max(self._turn_counts.values()) > 1
        return len(self._turns) > 1 or self._turns[0][0] is self._lines[0]

    def parse_speeches(self) -> list[_Speech]:
        speeches: list[_Speech] = [(None, [])]
        in_speech, assumed_action_lines = not self._has_action, []
        has_layout = self._has_blank_lines or self._is_indented
        for index, line in enumerate(self._lines):
            speaker, dialogue = speeches[-1]
            if in_speech and speaker and not dialogue and not _SCENE_HEADING.match(line.text):
                dialogue.append(line.text)  # the line after a name is dialogue, even if uppercase
            elif is_heading(line.text):
                in_speech = not self._has_action
            elif name := self._detect_speaker(index):
                speeches.append((name, []))
                in_speech = True
            elif in_speech and self._is_continuation(self._lines[index - 1], line):
                dialogue.append(line.text)
            else:
                if in_speech and not (has_layout or line.follows_blank):
                    assumed_action_lines.append(line.text)
                in_speech = False
        if assumed_action_lines:
            log.warning(
                "The screenplay has no blank lines or indents to mark where speeches end. Lines "
                'classified as action: %d, starting with "%s".',
                len(assumed_action_lines),
                assumed_action_lines[0],
            )
        return speeches

    def _detect_speaker(self, index: int) -> str | None:
        """Return the character name if the line at `index` starts a speech, and otherwise None."""
        line = self._lines[index]
        if index + 1 == len(self._lines) or (name := parse_character_name(line.text)) is None:
            return None
        next_line = self._lines[index + 1]
        if next_line.follows_blank and not self._is_double_spaced:
            return None
        if self._scene_indices and index < self._scene_indices[0] and self._turn_counts[name] < 2:
            # Before the first scene, a name that no complete sentence follows is the title.
            return name if _FINAL_PUNCTUATION.search(next_line.text) else None
        max_dialogue_indent = self._dialogue_indent + PARSING_OPTIONS.indent_tolerance_columns
        if self._name_indent > max_dialogue_indent and not self._is_fountain:
            return name if line.indent > max_dialogue_indent else None
        if self._has_blank_lines:
            starts_paragraph = line.follows_blank or is_heading(self._lines[index - 1].text)
            return name if starts_paragraph or name in self._names_after_blank else None
        # Of two uppercase lines, either the first is a sound effect or the second is dialogue.
        best_candidate = max(
            [name, parse_character_name(next_line.text) or name],
            key=lambda candidate: (self._turn_counts[candidate], -len(candidate.split())),
        )
        return name if best_candidate == name else None

    def _is_continuation(self, previous_line: TextLine, line: TextLine) -> bool:
        """Return whether `line` continues the speech that contains `previous_line`."""
        if self._is_indented:
            return line.indent >= self._dialogue_indent - PARSING_OPTIONS.indent_tolerance_columns
        if not self._has_action:
            return True
        if line.follows_blank:
            return not self._is_fountain and self._is_likely_dialogue(line.text)
        if self._has_blank_lines or line.follows_parenthetical:
            return True
        starts_paragraph = self._is_paragraph_end(previous_line, line)
        return not starts_paragraph or self._is_likely_dialogue(line.text)

    def _is_paragraph_end(self, line: TextLine, next_line: TextLine) -> bool:
        next_word = next_line.text.split()[0]
        if next_word.upper() in self._turn_counts and _FINAL_PUNCTUATION.search(line.text):
            return True  # action that starts with a character name, such as "Anna leaves."
        if next_word[0].islower() or line.text.endswith(","):
            return False
        return not self._wrap_width or len(line.text) + len(next_word) < self._wrap_width

    def _is_likely_dialogue(self, text: str) -> bool:
        return text.endswith("?") or not self._personal_pronouns.isdisjoint(normalize_words(text))

    @cached_property
    def _wrap_width(self) -> int:
        """The width in characters at which dialogue is hard-wrapped, or 0 if it is not."""
        texts = (dialogue.text for _, dialogue in self._turns)
        lengths = (len(text) for text in texts if not _FINAL_PUNCTUATION.search(text))
        is_wrapped = any(line.text[0].islower() for line in self._lines)
        return max(lengths, default=0) if is_wrapped else 0

    @cached_property
    def _personal_pronouns(self) -> set[str]:
        language, _ = classify_language(" ".join(dialogue.text for _, dialogue in self._turns))
        config = find_language_config(language)
        return set(normalize_words(" ".join(config.personal_pronouns if config else ())))


def _build_cues(speeches: list[_Speech]) -> list[Cue]:
    return [
        Cue(text, speaker=speaker)
        for speaker, dialogue in speeches
        if (text := " ".join(_PARENTHETICAL.sub(" ", " ".join(dialogue)).split()))
    ]


def _remove_parentheticals(lines: list[TextLine]) -> Iterator[TextLine]:
    """Drop lines such as (beat), and flag the next line because it continues the speech."""
    parenthetical: TextLine | None = None
    for line in lines:
        if _PARENTHETICAL.fullmatch(line.text):
            parenthetical = parenthetical or line
            continue
        if parenthetical and not (
            line.follows_blank or parse_character_name(line.text) or is_heading(line.text)
        ):
            line = replace(
                line, follows_blank=parenthetical.follows_blank, follows_parenthetical=True
            )
        parenthetical = None
        yield line


def _flatten_dual_dialogue(lines: list[TextLine]) -> Iterator[TextLine]:
    """Yield `lines` with each pair of side-by-side speeches converted to consecutive speeches."""
    turn_indents = [
        (line.indent, next_line.indent)
        for line, next_line in pairwise(lines)
        if parse_character_name(line.text)
    ] or [(0, 0)]
    name_indent, dialogue_indent = map(median_low, zip(*turn_indents, strict=True))
    index = 0
    while index < len(lines):
        line, index = lines[index], index + 1
        names = re.split(r" {4,}", line.text)
        if len(names) != 2 or not all(map(parse_character_name, names)):
            yield line
            continue
        split_column = line.indent + (len(line.text) - len(names[1])) / 2
        dialogues: tuple[list[str], list[str]] = ([], [])  # left, right
        while index < len(lines) and not lines[index].follows_blank:
            for fragment in TEXT_FRAGMENT.finditer(lines[index].text):
                dialogues[lines[index].indent + fragment.start() > split_column].append(fragment[0])
            index += 1
        for name, dialogue in zip(names, dialogues, strict=True):
            yield TextLine(name, name_indent, follows_blank=True)
            yield TextLine(" ".join(dialogue) or "…", dialogue_indent, follows_blank=False)

"""Speaker labels in dialogue: `Name: line` prefixes, and names on a line of their own.

Speech has the same forms ("Warning: the bridge is closed."), so a label is recognised from its
words, its case, and how the rest of the file is labelled.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from otio_vfa.language.config import collect_from_all_languages
from otio_vfa.language.segmentation import Cue
from otio_vfa.language.sentences import has_terminator
from otio_vfa.transcripts.options import PARSING_OPTIONS
from otio_vfa.transcripts.screenplay import TextLine

_ROLES = frozenset(collect_from_all_languages(lambda config: config.speaker_roles))
_LEAD_INS = frozenset(collect_from_all_languages(lambda config: config.spoken_lead_ins))
_NAME_PARTICLES = frozenset("and & al bin da de del der di do dos du la le van von y".split())  # noqa: SIM905
# \w excludes the vowel signs of Indic and Southeast Asian scripts.
_NAME_CHARACTER = r"[\w\u0300-\u036f\u0900-\u0963\u0970-\u0eff'’.#&-]"
_NAME = rf"[^\W\d_]{_NAME_CHARACTER}{{0,30}}(?:,? {_NAME_CHARACTER}{{1,30}}){{0,3}}"
_PREFIX = re.compile(rf"\[?({_NAME})\]? ?(?:\([^()]*\) ?)?(?:: |： ?)(\S.*)")
_HEADING = re.compile(rf"\[?({_NAME})\]?(?: +\([^()]*\))? ?([:：])?")
_NUMBERED_ROLE = rf"(?i:{'|'.join(sorted(_ROLES))})[ _]?#?(?:\d+|(?<=[ _])(?-i:[A-Z]))"
# After a timestamp, a name may be set off from its dialogue only by a tab or by being numbered.
_NAME_COLUMN = re.compile(rf"({_NUMBERED_ROLE}(?= [^a-z])|{_NAME}(?=\s\s))\s+(?!\([^()]*\)$)(\S.*)")
_CLAUSE_CONTINUES = re.compile(r"[\w,]$")


def is_name(text: str) -> bool:
    """Return whether `text` is written like a name or a role, such as "Anna de Vries" or "man 2"."""
    if not re.fullmatch(_NAME, text) or _is_lead_in(text):
        return False
    words = text.split()
    is_capitalized = not any(word[0].islower() and word not in _NAME_PARTICLES for word in words)
    return (is_capitalized and not text[0].islower()) or _is_role(text)


def has_speaker_prefix(text: str) -> bool:
    """Return whether `text` begins with a name and a colon."""
    return bool((match := _PREFIX.fullmatch(" ".join(text.split()))) and is_name(match[1]))


def extract_speakers(cues: list[Cue]) -> list[Cue]:
    """Return `cues` with each `Name:` prefix that is a label moved from the text to the speaker."""
    matches = [_PREFIX.fullmatch(cue.text) for cue in cues]
    candidates = {
        index: match
        for index, match in enumerate(matches)
        if match and not _is_lead_in(match[1]) and not _is_mid_sentence(cues, index, match)
    }
    counts = Counter(match[1].casefold() for match in candidates.values())
    # Where most lines start with a capital after the colon, a lowercase one continues a sentence.
    has_capitals = 2 * sum(match[2][0].islower() for match in candidates.values()) < len(candidates)
    is_dialogue = len(candidates) >= max(2, PARSING_OPTIONS.min_labelled_fraction * len(cues))
    is_fully_labelled = is_dialogue and 2 * len(candidates) > len(cues)

    def is_certain(match: re.Match[str]) -> bool:
        name, is_recurring = match[1], counts[match[1].casefold()] > 1
        if _is_role(name) and (name.islower() or not match[2][0].islower() or is_recurring):
            return True
        return name.isupper() or (is_recurring and is_name(name) and not name.islower())

    has_cased_labels = any(
        is_certain(match) and not match[1].isupper() for match in candidates.values()
    )

    def is_label(match: re.Match[str]) -> bool:
        name, text = match[1], match[2]
        if is_certain(match):
            return True
        if text[0].islower() and (has_capitals or not is_fully_labelled):
            return False
        if name.islower() and len(name.split()) <= 2:
            return is_fully_labelled or (" " not in name and counts[name] > 1) or has_cased_labels
        return is_name(name) and (is_dialogue or has_cased_labels)

    labels = {index: match for index, match in candidates.items() if is_label(match)}
    return [
        replace(cue, text=labels[index][2], speaker=labels[index][1]) if index in labels else cue
        for index, cue in enumerate(cues)
    ]


def apply_speaker_headings(lines: list[TextLine]) -> tuple[list[TextLine], int]:
    """Remove the `lines` that only name a speaker, and give that speaker to the lines that follow.

    Returns:
        The remaining lines, and the number of headings.
    """
    lines = list(_split_name_columns(lines))
    names = _find_headings(lines)
    first_index = min(names, default=0)
    if any(has_terminator(line.text) for line in lines[:first_index]) or len(names) < 2:
        first_index = 0  # otherwise those lines are a title, a date and the like
    dialogue_lines, speaker = [], None
    for index, line in enumerate(lines[first_index:], first_index):
        if index in names:
            speaker = names[index]
        elif index - 1 in names:
            start = lines[index - 1].start if line.start is None else line.start
            dialogue_lines.append(replace(line, speaker=speaker, start=start, follows_blank=True))
        else:
            dialogue_lines.append(replace(line, speaker=speaker))
    return dialogue_lines, len(names)


def _split_name_columns(lines: list[TextLine]) -> Iterator[TextLine]:
    for line in lines:
        match = _NAME_COLUMN.fullmatch(line.text) if line.start is not None else None
        if match and is_name(match[1]) and not has_terminator(match[1]):
            yield replace(line, text=f"{match[1]}:")
            yield TextLine(match[2], line.indent, follows_blank=False)
        else:
            yield line


def _find_headings(lines: list[TextLine]) -> dict[int, str]:
    """Return the name of each line that is a speaker heading, by index."""
    certain: dict[int, str] = {}
    timed: dict[int, str] = {}  # beside a timestamp
    untimed: dict[int, str] = {}
    for index, line in enumerate(lines):
        match = _HEADING.fullmatch(line.text)
        if not match or not is_name(match[1]) or has_terminator(match[1]):
            continue
        if re.fullmatch(_NUMBERED_ROLE, match[1]) or (match[2] and _is_role(match[1])):
            certain[index] = match[1]
            continue
        follows_heading = any(index - 1 in names for names in (certain, timed, untimed))
        if follows_heading or index + 1 == len(lines):
            continue
        next_line = lines[index + 1]
        starts_block = not index or line.follows_blank or has_terminator(lines[index - 1].text)
        # An uppercase name is for the screenplay parser, and one in brackets is a sound: [Music].
        is_bare_name = not (
            line.text.isupper() or line.text[0] == "[" or next_line.text[0].islower()
        )
        if (line.start is None) != (next_line.start is None):
            timed[index] = match[1]
        elif starts_block and (match[2] or is_bare_name):
            untimed[index] = match[1]
    timestamp_count = sum(line.start is not None for line in lines)
    if 2 * len(timed | certain) > timestamp_count and len(timed | certain) > 1:
        return certain | timed
    counts = Counter(untimed.values())
    has_colons = all(lines[index].text[-1] in ":：" for index in untimed)
    is_frequent = len(untimed) >= PARSING_OPTIONS.min_labelled_fraction * len(lines) / 2
    is_dialogue = is_frequent and len(counts) > 1 and (has_colons or max(counts.values()) > 1)
    return certain | (untimed if is_dialogue else {})


def _is_mid_sentence(cues: list[Cue], index: int, match: re.Match[str]) -> bool:
    """Detect a subtitle that continues the previous one, as in "I met an old / man: my father"."""
    if not (index and match[1].islower() and _CLAUSE_CONTINUES.search(cues[index - 1].text)):
        return False
    previous_text = cues[index - 1].text
    return not previous_text.islower() and (match[2][0].islower() or not _is_role(match[1]))


def _list_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold()) or [""]


def _is_role(name: str) -> bool:
    """A role may be qualified, as in "Speaker one", "old man" and "man on radio"."""
    first_word, *other_words = _list_words(name)
    if first_word in _ROLES:
        return _is_ordinal_label(other_words) or other_words[0] in ("on", "over", *_ROLES)
    return len(other_words) == 1 and other_words[0] in _ROLES and name.islower()


def _is_lead_in(name: str) -> bool:
    words = _list_words(name)
    return " ".join(words) in _LEAD_INS or (words[0] in _LEAD_INS and _is_ordinal_label(words[1:]))


def _is_ordinal_label(words: list[str]) -> bool:
    """Return whether `words`, which exclude digits, only number the word before them."""
    return all(len(word) == 1 or word in ("one", "two", "three", "four") for word in words)

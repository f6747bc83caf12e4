"""Segmentation of transcript cues into lines of pronounced words, the input of alignment."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from otio_vfa.core.errors import NoEvidenceError
from otio_vfa.core.timings import SpacedWord, join_words
from otio_vfa.language.config import LanguageConfig
from otio_vfa.language.direction import remove_direction_controls
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.numbers.tokens import CURRENCY_SYMBOL_PATTERN, SIGN_PATTERN
from otio_vfa.language.phones import Phone
from otio_vfa.language.pronunciation import (
    generate_pronunciations,
    get_base_language,
    require_language_config,
)
from otio_vfa.language.sentences import has_terminator, is_sentence_end
from otio_vfa.language.unspaced import WrittenWord, is_unspaced, split_token

MAX_LINE_WORDS = 24  # a longer sentence is split, at punctuation if it has any

_STAGE_DIRECTION = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）")
_UNSPACED_SEPARATOR = re.compile(r"(—|(?<!\d)–|–(?!\d)|--|…|\.\.\.)(?=\w)")
# A token may contain spaces: "« Oui", "R$ 5", and "61 000" in languages that do not group digits
# with commas. %s is replaced by the digit group separators.
_TOKEN_TEMPLATE = (
    rf"(?:«\s)?(?:(?<!\d\s){CURRENCY_SYMBOL_PATTERN}\s(?=\d))?"
    r"(?:[1-9]\d?\d?(?:[%s]\d{3})+(?!\d)\S*|\S+)"
)
_TYPOGRAPHIC_SPACES = "\u00a0\u202f\u2009"
_SPOKEN_CHARACTER = re.compile(rf"[\w&%‰°℃℉$£€¥]|^(?:{SIGN_PATTERN}|−)$")
_CLAUSE_END = re.compile(r"[,;:.!?…—–،؛՝፣፤၊、，；：-][\"'”’»」』\s]*$")


@dataclass(frozen=True)
class Cue:
    """A unit of transcript text. `start` and `end` are approximate seconds, if its file has them."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    number: str | None = field(default=None, compare=False)  # the cue sheet's cue number


@dataclass(frozen=True, slots=True)
class Word:
    """A written word, with its most probable pronunciation in `phones`."""

    text: str
    phones: tuple[Phone, ...]
    before_break: bool  # clause punctuation or the end of the sentence follows
    alternative_pronunciations: tuple[
        tuple[Phone, ...], ...
    ] = ()  # for numbers; the aligner selects one
    is_joined: bool = False  # no space separates it from the next word


@dataclass(frozen=True)
class Line:
    """A sentence of `cue`, or part of a sentence that exceeds `MAX_LINE_WORDS`."""

    words: tuple[Word, ...]
    cue: Cue
    unpronounced_tokens: tuple[str, ...] = ()  # those in another script, in or next to this line

    @property
    def text(self) -> str:
        return join_words(self.words)


def build_pronounced_lines(cues: Iterable[Cue], language: str) -> list[Line]:
    """Split `cues` into one line per sentence, and pronounce the words in `language`.

    Bracketed stage directions are not spoken, so they are omitted.

    Raises:
        NoEvidenceError: `language` is not supported, or no token can be pronounced.
    """
    config = require_language_config(language)
    sentences = [
        (cue, written_words)
        for cue in cues
        for tokens in _split_sentences(remove_direction_controls(cue.text), language, config)
        for written_words in _split_words(tokens, get_base_language(language))
    ]
    pronunciations = generate_pronunciations(
        [[word.reading for word in written_words] for _, written_words in sentences], language
    )
    lines: list[Line] = []
    unpronounced: tuple[str, ...] = ()  # pending until there is a line to attach them to
    for (cue, written_words), word_candidates in zip(sentences, pronunciations, strict=True):
        entries = list(zip(written_words, word_candidates, strict=True))
        pronounced = [(word, candidates) for word, candidates in entries if candidates]
        unpronounced += tuple(
            word.text
            for word, candidates in entries
            if not candidates and normalize_word(word.text)
        )
        words = [
            Word(
                word.text,
                candidates[0],
                index == len(pronounced) - 1 or is_clause_end(word),
                candidates[1:],
                word.is_joined,
            )
            for index, (word, candidates) in enumerate(pronounced)
        ]
        for line_words in _split_long_sentence(words):
            lines.append(Line(tuple(line_words), cue, unpronounced_tokens=unpronounced))
            unpronounced = ()
    if lines and unpronounced:
        lines[-1] = replace(
            lines[-1], unpronounced_tokens=lines[-1].unpronounced_tokens + unpronounced
        )
    if sentences and not lines:
        raise NoEvidenceError(
            f"The transcript has no word that can be pronounced as '{language}'. "
            "Give its language with --language or in the clip's metadata."
        )
    return lines


def is_clause_end(word: SpacedWord) -> bool:
    """Return whether a pause is written after `word`, which is inside a sentence.

    A period inside a sentence belongs to an abbreviation or an ordinal, so it does not count.
    In a script without spaces between words, a space does.
    """
    if _CLAUSE_END.search(word.text):
        return not word.text.endswith(".")
    return not word.is_joined and is_unspaced(word.text[-1])


def _split_words(tokens: list[str], language: str) -> Iterator[list[WrittenWord]]:
    """Yield the words of `tokens`, by sentence: text without spaces may have several in a token."""
    words: list[WrittenWord] = []
    for word in (word for token in tokens for word in split_token(token, language)):
        words.append(word)
        if word.is_joined and has_terminator(word.text) and not word.text.endswith("."):
            yield words
            words = []
    yield words


def _split_sentences(text: str, language: str, config: LanguageConfig) -> Iterator[list[str]]:
    groups_with_comma = config.numbers and config.numbers.decimal_mark == "."
    group_separators = _TYPOGRAPHIC_SPACES if groups_with_comma else _TYPOGRAPHIC_SPACES + " "
    spoken_text = _UNSPACED_SEPARATOR.sub(r"\1 ", _STAGE_DIRECTION.sub(" ", text))
    base_language, has_capitals = get_base_language(language), not text.islower()
    tokens: list[str] = []
    for token in re.findall(_TOKEN_TEMPLATE % group_separators, spoken_text):
        if tokens and not _SPOKEN_CHARACTER.search(token):
            # Space-separated punctuation, as in French, is attached to the previous token.
            tokens[-1] += token if token in ",." else f" {token}" if token[0] in "?!;:»" else ""
            continue
        if tokens and is_sentence_end(tokens, token, base_language, config, has_capitals):
            yield tokens
            tokens = []
        tokens.append(token)
    if tokens:
        yield tokens


def _split_long_sentence(words: list[Word]) -> Iterator[list[Word]]:
    start_index, default_length = 0, MAX_LINE_WORDS // 2
    while len(words) - start_index > MAX_LINE_WORDS:
        split_indices = range(start_index + default_length // 2, start_index + MAX_LINE_WORDS - 3)
        end_index = max(
            (index for index in split_indices if words[index - 1].before_break),
            default=start_index + default_length,
        )
        yield words[start_index:end_index]
        start_index = end_index
    if words:
        yield words[start_index:]

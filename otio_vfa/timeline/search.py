"""Phrase search in annotated timelines, by spelling and by sound."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from otio_vfa.core.errors import ArgumentError, InputError, NoEvidenceError
from otio_vfa.language.comparison import list_token_keys
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.phones import get_phone_class_id
from otio_vfa.language.segmentation import Cue, build_pronounced_lines
from otio_vfa.timeline.hits import AnnotatedTimeline, Hit


@dataclass(frozen=True)
class SearchOptions:
    """A similarity is 1 minus the edit distance per letter or phone of the phrase.

    Attributes:
        min_similarity: Of a near match that is always listed.
        min_fallback_similarity: Of the nearest matches, which are listed if there is no other.
        min_phone_count: A shorter phrase is not compared by sound, or "two" would find every "to".
        homophone_similarity: Multiplies a similarity of sound, so that only equal letters give 1.
        max_word_pause_seconds: Between two words of a phrase.
    """

    min_similarity: float = 0.84
    min_fallback_similarity: float = 0.65
    min_phone_count: int = 4
    homophone_similarity: float = 0.99
    max_word_pause_seconds: float = 3.0


SEARCH_OPTIONS = SearchOptions()

type _Match = tuple[float, int, int]  # the similarity, and the indices of the first and last word


class PhraseIndex:
    """The letters and phones of one timeline's words."""

    def __init__(self, timeline: AnnotatedTimeline) -> None:
        self._timeline = timeline
        self._words = [word for sentence in timeline.sentences for word in sentence.words]
        self._sentences = [sentence for sentence in timeline.sentences for _ in sentence.words]
        self._letters = _SymbolSequence(
            [
                (key, word_index)
                for word_index, word in enumerate(self._words)
                for key in list_token_keys(word.text)
                if key[0].isalnum()
            ]
        )
        self._phones: dict[str, _SymbolSequence] = {}  # by language, built on first use

    @property
    def speakers(self) -> set[str]:
        return {sentence.speaker for sentence in self._timeline.sentences if sentence.speaker}

    def find_matches(
        self, phrase: str, min_similarity: float, speakers: Collection[str]
    ) -> list[_Match]:
        """Return the matches of `phrase` in playing order. Of overlapping ones, the best is kept."""
        letters = "".join(key for key in list_token_keys(phrase) if key[0].isalnum())
        matches = list(self._letters.find(letters, min_similarity))
        if min_similarity < 1:
            matches += self._find_by_phones(phrase, min_similarity)
        digits = _extract_digits(phrase)
        selected_matches, occupied_indices = [], set[int]()
        for match in sorted(matches, key=lambda match: (-match[0], match[2] - match[1], match[1])):
            indices = range(match[1], match[2] + 1)
            if (
                match[0] >= min_similarity
                and occupied_indices.isdisjoint(indices)
                and self._is_one_phrase(indices, speakers)
                and (match[0] == 1 or not digits or self._get_digits(indices) in ("", digits))
            ):
                selected_matches.append(match)
                occupied_indices.update(indices)
        return sorted(selected_matches, key=lambda match: match[1])

    def build_hits(self, matches: Sequence[_Match], whole_sentences: bool) -> Iterator[Hit]:
        """With `whole_sentences`, a sentence that has several of `matches` gives one hit."""
        previous_sentences = None
        for similarity, first_index, last_index in matches:
            words = self._words[first_index : last_index + 1]
            sentences = list(dict.fromkeys(self._sentences[first_index : last_index + 1]))
            if whole_sentences:
                words = [word for sentence in sentences for word in sentence.words]
            if not (whole_sentences and sentences == previous_sentences):
                yield self._timeline.build_hit(words, sentences, round(similarity, 2))
            previous_sentences = sentences

    def _find_by_phones(self, phrase: str, min_similarity: float) -> Iterator[_Match]:
        for language in {sentence.language for sentence in self._timeline.sentences}:
            phones = _pronounce_phrase(phrase, language)
            if len(phones) >= SEARCH_OPTIONS.min_phone_count:
                for similarity, *indices in self._get_phones(language).find(phones, min_similarity):
                    yield similarity * SEARCH_OPTIONS.homophone_similarity, indices[0], indices[1]

    def _get_phones(self, language: str) -> "_SymbolSequence":
        if language not in self._phones:
            units = [
                (
                    _encode_phones(
                        [get_phone_class_id(phone.ipa) for phone in word.timed_word.phones]
                    ),
                    index,
                )
                for index, word in enumerate(self._words)
                if self._sentences[index].language == language
            ]
            self._phones[language] = _SymbolSequence(units)
        return self._phones[language]

    def _is_one_phrase(self, indices: range, speakers: Collection[str]) -> bool:
        if speakers and any(self._sentences[index].speaker not in speakers for index in indices):
            return False
        return all(
            self._words[index].start - self._words[index - 1].end
            <= SEARCH_OPTIONS.max_word_pause_seconds
            for index in indices[1:]
        )

    def _get_digits(self, indices: range) -> str:
        return _extract_digits("".join(self._words[index].text for index in indices))


def find_hits(
    phrase: str,
    indices: Sequence[PhraseIndex],
    speakers: Collection[str] = (),
    is_exact: bool = False,
    whole_sentences: bool = False,
) -> list[Hit]:
    """Return each occurrence of `phrase`, ignoring case, accents, punctuation, spaces and cuts.

    Raises:
        InputError: `phrase` has no words, or one of `speakers` has none in the timelines.
    """
    if not normalize_word(phrase):
        raise InputError("The phrase has no words in it.")
    names = _resolve_speakers(speakers, {name for index in indices for name in index.speakers})
    min_similarity = 1.0 if is_exact else SEARCH_OPTIONS.min_similarity
    matches = [index.find_matches(phrase, min_similarity, names) for index in indices]
    if not (is_exact or any(matches)):
        min_similarity = SEARCH_OPTIONS.min_fallback_similarity
        matches = [index.find_matches(phrase, min_similarity, names) for index in indices]
        best_similarity = max((match[0] for group in matches for match in group), default=0)
        min_similarity = best_similarity * SEARCH_OPTIONS.homophone_similarity
        matches = [[match for match in group if match[0] >= min_similarity] for group in matches]
    return [
        hit
        for index, group in zip(indices, matches, strict=True)
        for hit in index.build_hits(group, whole_sentences)
    ]


class _SymbolSequence:
    """Letters or phones without spaces, so that "cofounder" matches "co-founder".

    `units` are (symbols, word index) pairs. A match starts and ends on their boundaries.
    """

    def __init__(self, units: list[tuple[str, int]]) -> None:
        self._symbols = "".join(symbols for symbols, _ in units)
        self._word_indices = [word_index for _, word_index in units]
        self._offsets = np.array(list(accumulate((len(text) for text, _ in units), initial=0)))

    def find(self, query: str, min_similarity: float) -> Iterator[_Match]:
        max_distance, offsets = int(len(query) * (1 - min_similarity)), self._offsets
        min_stops = offsets.searchsorted(offsets[:-1] + len(query) - max_distance)
        max_stops = offsets.searchsorted(offsets[:-1] + len(query) + max_distance, "right")
        for extra_count in range(int((max_stops - min_stops).max(initial=0))):
            starts = np.flatnonzero(min_stops + extra_count < max_stops)
            stops = min_stops[starts] + extra_count
            windows = map(slice, offsets[starts].tolist(), offsets[stops].tolist())
            texts = list(map(self._symbols.__getitem__, windows))
            for _, distance, index in process.extract(
                query, texts, scorer=OSA.distance, score_cutoff=max_distance, limit=None
            ):
                first_index, last_index = starts[index], stops[index] - 1
                similarity = 1 - distance / len(query)
                yield similarity, self._word_indices[first_index], self._word_indices[last_index]


def _pronounce_phrase(phrase: str, language: str) -> str:
    with suppress(NoEvidenceError):
        words = (
            word for line in build_pronounced_lines([Cue(phrase)], language) for word in line.words
        )
        return _encode_phones([phone.class_id for word in words for phone in word.phones])
    return ""


def _encode_phones(class_ids: Sequence[int | None]) -> str:
    return "".join(chr(class_id or 0) for class_id in class_ids)


def _extract_digits(text: str) -> str:
    """Digits must be equal in a near match: 1985 is no misspelling of 1984."""
    return "".join(filter(str.isdecimal, text))


def _resolve_speakers(requested_names: Collection[str], names: set[str]) -> set[str]:
    keys = {normalize_word(name): name for name in requested_names}
    if unknown_keys := keys.keys() - set(map(normalize_word, names)):
        remedy = (
            f"The speakers are {', '.join(sorted(names))}." if names else "No word has a speaker."
        )
        raise ArgumentError(f"There is no speaker '{keys[min(unknown_keys)]}'. {remedy}")
    return {name for name in names if normalize_word(name) in keys}

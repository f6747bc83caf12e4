"""The names and terms that guide transcription."""

from collections.abc import Sequence

from otio_vfa.core.errors import InputError
from otio_vfa.core.settings import WordSettings
from otio_vfa.core.text_files import read_text
from otio_vfa.language.normalization import normalize_word

MAX_TERM_COUNT, MAX_TERM_CHARACTERS = 5000, 80
_MIN_SIMILARITY_PERCENT = 55  # of a term to a part of a text that may be a misspelling of it


def load_vocabulary(settings: WordSettings) -> tuple[str, ...]:
    """Return the distinct terms of `settings.vocabulary` and `settings.vocabulary_file`, in order.

    Raises:
        InputError: The file is unreadable, or there are too many terms, or one is too long.
    """
    rows = read_text(settings.vocabulary_file).splitlines() if settings.vocabulary_file else []
    entries = (entry for row in (*settings.vocabulary, *rows) for entry in row.split(","))
    terms = tuple(dict.fromkeys(filter(None, (" ".join(entry.split()) for entry in entries))))
    if len(terms) > MAX_TERM_COUNT:
        raise InputError(
            f"The vocabulary has {len(terms):,} terms. Keep at most {MAX_TERM_COUNT:,}."
        )
    if long_term := next((term for term in terms if len(term) > MAX_TERM_CHARACTERS), None):
        raise InputError(
            f'The vocabulary term "{long_term[:30]}…" has more than {MAX_TERM_CHARACTERS} '
            "characters. Give one term on each line, and a script with --transcript."
        )
    return terms


def find_similar_terms(terms: Sequence[str], text: str) -> list[str]:
    """Return the `terms` that resemble a part of `text`, the most similar first."""
    from rapidfuzz import fuzz, process

    matches = process.extract(
        text,
        terms,
        scorer=fuzz.partial_ratio,
        processor=normalize_word,
        limit=None,
        score_cutoff=_MIN_SIMILARITY_PERCENT,
    )
    return [term for term, _, _ in matches]

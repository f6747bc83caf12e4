"""Language identification for transcripts that have no language tag."""

import logging
import textwrap
from dataclasses import dataclass
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from otio_vfa.language.config import LANGUAGES
from otio_vfa.language.pronunciation import is_language_supported, require_language_config
from otio_vfa.language.relatives import get_language_group

MAX_SAMPLE_CHARACTERS = 5000

_LATIN_LETTER, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"\p{L}")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DetectionOptions:
    """The prior and the thresholds of language identification.

    Attributes:
        default_language: The language that wins when a text is too short to identify.
        default_language_weight: The factor applied to the probability of `default_language`.
        configured_language_weight: A further factor for each language of languages.toml.
        confident_probability: Above this, after weighting, the best language is a confident result.
        unsupported_probability: Above this, the top language wins even if it cannot be pronounced.
    """

    default_language: str = "en"
    default_language_weight: float = 3.0
    configured_language_weight: float = 9.0
    confident_probability: float = 0.8
    unsupported_probability: float = 0.9


_OPTIONS = DetectionOptions()


def detect_text_language(text: str) -> str:
    """Return the language code of `text`, and log a warning if it is uncertain."""
    language, is_confident = classify_language(text)
    if text.strip() and not is_confident:
        log.warning(
            "The language of \"%s\" is uncertain, so '%s' is assumed. Set it with --language.",
            textwrap.shorten(text[:200], 50, placeholder="…"),
            language,
        )
    return language


def classify_language(text: str) -> tuple[str, bool]:
    """Return the most probable language code of `text`, and whether the result is confident."""
    sample = text[:MAX_SAMPLE_CHARACTERS].lower()
    ranking = _load_identifier().rank(sample)
    top_language, top_probability = ranking[0]
    is_latin = 2 * len(_LATIN_LETTER.findall(sample)) >= len(_LETTER.findall(sample))
    scores = {
        language: probability * _get_weight(language, is_latin) for language, probability in ranking
    }
    if is_latin and top_probability > _OPTIONS.unsupported_probability:
        return top_language, True
    language = max(scores, key=scores.__getitem__)
    group_score = sum(scores.get(relative, 0) for relative in get_language_group(language))
    return language, group_score > _OPTIONS.confident_probability * sum(scores.values())


@cache
def _get_weight(language: str, is_latin: bool) -> float:
    """Return the prior weight of `language`, for a text that is in the Latin script or is not."""
    if not is_language_supported(language):
        return 0
    if not is_latin:
        return float(require_language_config(language).script != "Latn")
    default_weight = (
        _OPTIONS.default_language_weight if language == _OPTIONS.default_language else 1
    )
    return default_weight * (_OPTIONS.configured_language_weight if language in LANGUAGES else 1)


@cache
def _load_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

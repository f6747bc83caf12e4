"""The phone-to-viseme mapping. The paper's is unpublished; this one follows Amazon Polly's."""

from otio_vfa.language.config import find_language_config
from otio_vfa.language.phones import (
    VISEME_ID_BY_CLASS,
    VISEMES,
    get_phone_class_id,
    normalize_phone,
)

VISEME_SETS = {
    "6": frozenset("fikpst"),  # the paper's default
    "8": frozenset("fikpstao"),
    "all": frozenset(VISEMES[1:]) | {"J", "B"},
}
# Phones whose viseme in Polly's table differs from the viseme of their phone class.
_VISEME_OVERRIDES = {
    "ɲ": "J",
    "ʎ": "J",
    "ʝ": "J",
    "ɟʝ": "J",
    "β": "B",
    "ɝ": "E",
    "ɚ": "@",
    "œ": "O",
    "ɒ": "O",
}


def get_viseme(ipa: str, language: str) -> str | None:
    """Return the viseme of the phone `ipa` in `language`.

    Returns None for a label with no mouth shape: silence, a glottal stop, or a non-phone.
    """
    symbol, class_id = normalize_phone(ipa), get_phone_class_id(ipa)
    if class_id is None or symbol in ("ʔ", "sil"):
        return None
    overrides = (
        _VISEME_OVERRIDES | config.viseme_overrides
        if (config := find_language_config(language))
        else _VISEME_OVERRIDES
    )
    return overrides.get(symbol, VISEMES[VISEME_ID_BY_CLASS[class_id]])

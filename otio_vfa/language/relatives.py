"""The languages that Whisper cannot be expected to tell apart, and those that it knows well."""

# Each group is one language for the purpose of a check. It includes codes that Whisper lacks.
_GROUPS = (
    ("hr", "bs", "sr", "cnr", "sh"),
    ("no", "nn", "nb"),
    ("id", "ms", "in"),
    ("hi", "ur"),
    ("zh", "yue", "cmn"),
    ("tl", "fil"),
    ("he", "iw"),
    ("jw", "jv"),
    ("ro", "mo"),
)
# Speech in the key's language is expected to be taken for these larger neighbours, but not the reverse.
_NEIGHBOURS = {
    "af": ("nl",),
    "as": ("bn",),
    "az": ("tr",),
    "be": ("ru", "uk"),
    "ca": ("es",),
    "gl": ("es", "pt"),
    "gsw": ("de",),
    "lb": ("de",),
    "lo": ("th",),
    "mk": ("bg", "hr", "sr"),
    "oc": ("ca", "fr"),
    "sk": ("cs",),
    "tg": ("fa",),
    "uk": ("ru",),
    "yi": ("de",),
}
_WELL_KNOWN = {
    *("ar", "ca", "cs", "da", "de", "el", "en", "es", "fi", "fr", "he", "hi", "hu", "id", "it"),
    *("ja", "ko", "nl", "no", "pl", "pt", "ro", "ru", "sv", "ta", "th", "tr", "uk", "vi", "zh"),
}


def get_language_group(language: str) -> tuple[str, ...]:
    """Return the codes that are the same language as the base code `language`, itself included."""
    return next((group for group in _GROUPS if language in group), (language,))


def get_accepted_languages(language: str) -> set[str]:
    """Return the codes that Whisper may give to correct speech in `language`."""
    return {*get_language_group(language), *_NEIGHBOURS.get(language, ())}


def is_well_known(language: str) -> bool:
    """Return whether Whisper's failure to recognize `language` is evidence against it."""
    return not _WELL_KNOWN.isdisjoint(get_language_group(language))

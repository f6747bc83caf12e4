"""Detection of unsupported formats, so that their markup is never aligned as dialogue."""

import re

from otio_vfa.core.errors import InputError

MAX_SNIFFED_CHARACTERS = 4096

_SCRIPT_REMEDY = "Save it as plain text, Fountain, .fdx, .docx or PDF."
_SUBTITLE_REMEDY = "Convert it to SRT or WebVTT."
_RENAME_REMEDY = "Rename it with the standard extension for its format."

# The values of these tables are (format description, remedy).
_FORMATS_BY_SUFFIX = {
    ".doc": ("a Word 97 document", _SCRIPT_REMEDY),
    ".odt": ("an OpenDocument text", _SCRIPT_REMEDY),
    ".pages": ("a Pages document", _SCRIPT_REMEDY),
    ".fdr": ("a script from Final Draft 7 or earlier", _SCRIPT_REMEDY),
    ".fadein": ("a Fade In script", _SCRIPT_REMEDY),
    ".celtx": ("a Celtx project", _SCRIPT_REMEDY),
    ".highland": ("a Highland script", _SCRIPT_REMEDY),
    ".numbers": ("a Numbers spreadsheet", "Export it as .xlsx or CSV."),
    ".stl": ("STL subtitles", _SUBTITLE_REMEDY),
}
_FORMATS_BY_SIGNATURE = {
    b"%PDF": ("a PDF", _RENAME_REMEDY),
    b"PK\x03\x04": ("a ZIP archive, as Word and Excel files are", _RENAME_REMEDY),
    b"{\\rtf": ("Rich Text (RTF)", _SCRIPT_REMEDY),
}
# Patterns for the start of the text, most specific first.
_FORMATS_BY_PATTERN = {
    r"(<[?!][^<>]*>\s*)*<FinalDraft": ("a Final Draft script", "Change its extension to .fdx."),
    r"(<[?!][^<>]*>\s*)*<(\w+:)?tt\b": ("TTML subtitles", _SUBTITLE_REMEDY),
    r"<sami\b": ("SAMI subtitles", _SUBTITLE_REMEDY),
    r"(<[?!][^<>]*>\s*)*<(!doctype html|html|head|body|div|p)\b": ("HTML", _SCRIPT_REMEDY),
    r"<\?xml|<(?![biu]>)(\w+)[^<>]*>(?=.*</\1>)": ("XML", _SCRIPT_REMEDY),
    r'(\[\s*)?\{\s*"|\[\s*"[^"]*"\s*,': ("JSON", "Export its text as SRT, WebVTT or CSV."),
    r"(%[^\n]*\n\s*)*\\(documentclass|begin)": ("LaTeX", _SCRIPT_REMEDY),
    r"Scenarist_SCC|File Format=MacCaption": ("broadcast captions", _SUBTITLE_REMEDY),
    r"\{\d+\}\{\d+\}": ("MicroDVD subtitles", _SUBTITLE_REMEDY),
    r"\[INFORMATION\]|\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\n": (
        "SubViewer subtitles",
        _SUBTITLE_REMEDY,
    ),
    r"TITLE:[^\n]*\n\s*(FCM:|\d{3} +\S+ +[VA])": ("an EDL", "Pass it as the input instead."),
}


def reject_unsupported_document(suffix: str, content: bytes) -> None:
    """Raise `InputError` if `suffix` or the signature of `content` is an unsupported format."""
    if suffix in _FORMATS_BY_SUFFIX:
        raise _build_error(*_FORMATS_BY_SUFFIX[suffix])
    for signature, (description, remedy) in _FORMATS_BY_SIGNATURE.items():
        if content.startswith(signature):
            raise _build_error(description, remedy)


def reject_unsupported_text(text: str) -> None:
    """Raise `InputError` if the start of `text` matches an unsupported text format."""
    prefix = text.lstrip()[:MAX_SNIFFED_CHARACTERS]
    for pattern, (description, remedy) in _FORMATS_BY_PATTERN.items():
        if re.match(pattern, prefix, re.IGNORECASE | re.DOTALL):
            raise _build_error(description, remedy)


def _build_error(description: str, remedy: str) -> InputError:
    return InputError(f"The file is {description}, not plain text. {remedy}")

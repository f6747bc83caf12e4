"""Reading text files of unknown encoding."""

import logging
import re
from pathlib import Path

import chardet

from otio_vfa.core.errors import InputError

MAX_TEXT_FILE_BYTES = 32 * 2**20
_UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = ["cp1252", "mac-roman"]
_OTHER_CODE_PAGES = [  # those of Windows
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
]
_SAMPLE_BYTES = 20_000
_UTF_8_ACCENT = re.compile(rb"\xc3[\xa0-\xbc]|\xe2\x80")

log = logging.getLogger(__name__)


def read_bytes(path: Path, max_bytes: int = MAX_TEXT_FILE_BYTES) -> bytes:
    """Return the content of `path`. Raises `InputError` if it is unreadable or over `max_bytes`."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than {max_bytes >> 20} MB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, max_bytes: int = MAX_TEXT_FILE_BYTES) -> str:
    """Return the decoded text of `path`, with normalized line endings.

    Logs a warning if the encoding is guessed. Raises `InputError` if the file is unreadable,
    binary, inconsistently encoded or larger than `max_bytes`.
    """
    content = read_bytes(path, max_bytes)
    # Most letters of another script are not ASCII. In Latin text, its code pages win by chance.
    sample = content[:_SAMPLE_BYTES]
    is_latin = sum(byte > 127 for byte in sample) <= len(re.findall(rb"[A-Za-z]", sample))
    code_pages = _CODE_PAGES + ([] if is_latin else _OTHER_CODE_PAGES)
    detection = chardet.detect(content, include_encodings=_UNICODE_ENCODINGS + code_pages)
    encoding = detection["encoding"] or "utf-8"
    is_encoding_guessed = not encoding.lower().startswith("utf") and not content.isascii()
    text = content.decode(encoding, errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not plain text. Save it as text, in UTF-8.")
    if text.count("\ufffd") > content.count("\ufffd".encode()) or (
        is_encoding_guessed and is_latin and _UTF_8_ACCENT.search(content)
    ):
        raise InputError(
            f"{path} mixes encodings or is truncated, so some characters cannot be decoded. "
            "Check its accents and save it as UTF-8."
        )
    if is_encoding_guessed:
        log.warning(
            '%s is not in UTF-8, so its encoding was guessed to be %s. If "%s" is misspelt, '
            "save it as UTF-8.",
            path,
            encoding,
            next((word for word in text.split() if not word.isascii()), "")[:40],
        )
    return re.sub(r"\r(?:\r{0,2}\n)?", "\n", text.lstrip("\ufeff"))

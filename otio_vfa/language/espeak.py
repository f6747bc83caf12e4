"""Bindings to eSpeak NG's C API: grapheme-to-phoneme conversion, and synthesis with timings."""

import ctypes
import os
import sys
import threading
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import Any

import espeakng_loader
import numpy as np

from otio_vfa.core.errors import ModelError

SYNTHESIS_SAMPLE_RATE = 22_050  # Hz
MAX_WINDOWS_PATH_CHARACTERS = 32_768

# Values from speak_lib.h.
_AUDIO_OUTPUT_SYNCHRONOUS, _CHARS_UTF8, _POS_CHARACTER, _PARAMETER_RATE = 2, 1, 1, 1
_INIT_FLAGS = 0x8003  # emit phoneme events, name them in IPA, and do not exit on errors
_IPA_WITH_UNDERSCORES = 2 | ord("_") << 8
_EVENT_LIST_TERMINATED, _EVENT_PHONEME = 0, 7

_lock = threading.Lock()  # the library has one global voice


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("identifier", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


class _Voice(ctypes.Structure):
    # `languages` is a list of (priority byte, C string), which ends with a zero byte.
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("languages", ctypes.c_void_p),
        ("identifier", ctypes.c_char_p),
    )


_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event)
)


@dataclass(frozen=True)
class SpokenPhone:
    """A phone of synthesized speech. `start` and `end` are seconds from the first sample."""

    ipa: str
    start: float
    end: float
    text_offset: int  # the character offset of the phone's word in the text


@cache
def _load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data_path = espeakng_loader.get_data_path()
    encoded_path = _encode_path(data_path)
    status = library.espeak_Initialize(_AUDIO_OUTPUT_SYNCHRONOUS, 0, encoded_path, _INIT_FLAGS)
    if status <= 0:
        raise ModelError(
            f"eSpeak NG cannot read {data_path}. Install otio-vfa under a shorter, ASCII-only path."
        )
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    return library


def _encode_path(path: str) -> bytes:
    """Encode `path` for the C runtime. On Windows, which is not UTF-8, use the ASCII short path."""
    if sys.platform == "win32":
        short_path = ctypes.create_unicode_buffer(MAX_WINDOWS_PATH_CHARACTERS)
        ctypes.windll.kernel32.GetShortPathNameW(path, short_path, MAX_WINDOWS_PATH_CHARACTERS)
        path = short_path.value or path
    return os.fsencode(path)


def _select_voice(voice: str) -> ctypes.CDLL:
    if _load_library().espeak_SetVoiceByName(voice.encode()):
        raise ModelError(f"eSpeak NG has no voice {voice}. Reinstall espeakng-loader.")
    return _load_library()


@cache
def list_voices() -> dict[str, str]:
    """Return the name of the preferred voice for each lowercase language tag that has one."""
    entries = []
    with _lock:
        for pointer in takewhile(bool, _load_library().espeak_ListVoices(None)):
            name = PureWindowsPath(pointer.contents.identifier.decode()).name  # either separator
            address = pointer.contents.languages
            while priority := ctypes.string_at(address, 1)[0]:
                tag = ctypes.string_at(address + 1)
                entries.append((priority, len(name), tag.decode().lower(), name))
                address += len(tag) + 2
    return {tag: name for *_, tag, name in sorted(entries, reverse=True)}


def transcribe(words: list[str], voice: str) -> list[str]:
    """Return the IPA of each of `words` in isolation, with underscores between phonemes.

    Raises:
        ModelError: eSpeak NG cannot be initialized, or does not have `voice`.
    """
    with _lock:
        library = _select_voice(voice)
        return [" ".join(_transcribe_clauses(library, word)) for word in words]


def _transcribe_clauses(library: ctypes.CDLL, text: str) -> list[str]:
    encoded = text.encode()
    cursor, clauses = ctypes.c_char_p(encoded), []
    while cursor.value:
        ipa = library.espeak_TextToPhonemes(
            ctypes.byref(cursor), _CHARS_UTF8, _IPA_WITH_UNDERSCORES
        )
        clauses.append(ipa.decode(errors="ignore"))
    return clauses


def synthesise(
    text: str, voice: str, words_per_minute: int = 150
) -> tuple[np.ndarray, list[SpokenPhone]]:
    """Synthesize `text` with `voice` at `words_per_minute`.

    Returns:
        The float32 waveform, of shape (samples,) at `SYNTHESIS_SAMPLE_RATE`, and its phones.

    Raises:
        ModelError: eSpeak NG cannot be initialized, or does not have `voice`.
    """
    chunks: list[np.ndarray] = []
    onsets: list[tuple[str, float, int]] = []

    def collect_chunk(samples: ctypes._Pointer, sample_count: int, events: Any) -> int:
        if sample_count:
            chunks.append(np.ctypeslib.as_array(samples, (sample_count,)).copy())
        for event in events:
            if event.type == _EVENT_LIST_TERMINATED:
                break
            if event.type == _EVENT_PHONEME:
                name = event.name.decode(errors="ignore")
                onsets.append((name, event.sample / SYNTHESIS_SAMPLE_RATE, event.text_position - 1))
        return 0

    callback = _Callback(collect_chunk)
    with _lock:
        library = _select_voice(voice)
        library.espeak_SetSynthCallback(callback)
        library.espeak_SetParameter(_PARAMETER_RATE, words_per_minute, 0)
        # The first synthesis after `transcribe` may omit its first phone event, so a warm-up
        # utterance is synthesized and discarded.
        for encoded in (b"a", text.encode()):
            chunks.clear()
            onsets.clear()
            byte_count = ctypes.c_size_t(len(encoded) + 1)
            library.espeak_Synth(encoded, byte_count, 0, _POS_CHARACTER, 0, _CHARS_UTF8, None, None)
    waveform = np.concatenate(chunks).astype(np.float32) / 32768
    end_times = [start for _, start, _ in onsets[1:]] + [len(waveform) / SYNTHESIS_SAMPLE_RATE]
    return waveform, [
        SpokenPhone(name, start, end, position)
        for (name, start, position), end in zip(onsets, end_times, strict=True)
        if name and not name.startswith("(") and end > start
    ]

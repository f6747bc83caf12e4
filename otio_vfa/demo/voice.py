"""Synthetic speech whose word and phone times are known."""

import re
from bisect import bisect
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.language import espeak
from otio_vfa.language.pronunciation import get_espeak_voice

SAMPLE_RATE = espeak.SYNTHESIS_SAMPLE_RATE
_MAX_CLOSURE_SECONDS = 0.08
_MAX_SILENCE_AMPLITUDE = 0.002


@dataclass(frozen=True)
class Speech:
    samples: np.ndarray  # at SAMPLE_RATE
    words: list[TimedWord]

    @property
    def duration(self) -> float:
        return len(self.samples) / SAMPLE_RATE


def synthesize_speech(
    text: str, language: str = "en", words_per_minute: int = 175, padding_seconds: float = 0.5
) -> Speech:
    """Synthesize `text` at `words_per_minute`, with `padding_seconds` of faint noise at each end."""
    samples, espeak_phones = espeak.synthesise(text, get_espeak_voice(language), words_per_minute)
    tokens = list(re.finditer(r"\S+", text))
    token_offsets = [token.start() for token in tokens]
    words = []
    phone_pairs = zip(espeak_phones, _add_stop_closures(espeak_phones, samples), strict=True)
    for index, group in groupby(
        phone_pairs, lambda pair: bisect(token_offsets, pair[0].text_offset) - 1
    ):
        words.append(
            TimedWord(tokens[index][0], tuple(phone for _, phone in group)).shift_times(
                padding_seconds
            )
        )
    padded_samples = np.pad(samples, round(padding_seconds * SAMPLE_RATE))
    return Speech(
        padded_samples + np.random.default_rng(0).normal(0, 5e-4, len(padded_samples)), words
    )


def _add_stop_closures(
    espeak_phones: list[espeak.SpokenPhone], samples: np.ndarray
) -> list[TimedPhone]:
    """Move each stop's start from the burst, where eSpeak puts it, to the closure, as lips show it."""
    phones: list[TimedPhone] = []
    for phone in espeak_phones:
        ipa, start = phone.ipa.lstrip("ˈˌ"), phone.start
        if phones:
            previous = phones.pop()
            audible_indices = np.flatnonzero(
                np.abs(samples[int(previous.start * SAMPLE_RATE) : int(previous.end * SAMPLE_RATE)])
                > _MAX_SILENCE_AMPLITUDE
            )
            end = (
                previous.start + (audible_indices[-1] + 1) / SAMPLE_RATE
                if len(audible_indices)
                else previous.end
            )
            if ipa[:1] in "ptkbdɡ":
                start = max(end, start - _MAX_CLOSURE_SECONDS)
            phones.append(
                TimedPhone(previous.ipa, previous.start, start if start - end < 0.03 else end)
            )
        phones.append(TimedPhone(ipa, start, phone.end))
    return phones

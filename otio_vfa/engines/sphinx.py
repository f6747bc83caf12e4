"""PocketSphinx as an aligner. It labels the training data of an acoustic model's first generation."""

from collections.abc import Iterable, Sequence

import numpy as np

from otio_vfa.core.errors import ModelError
from otio_vfa.core.rates import SAMPLE_RATE
from otio_vfa.core.timings import TimedPhone, TimedWord
from otio_vfa.engines.utterance import Utterance
from otio_vfa.language.phones import IPA_BY_ARPABET, PHONE_CLASSES
from otio_vfa.language.segmentation import Word

_ARPABET_BY_IPA = {ipa: label for label, ipa in IPA_BY_ARPABET.items()} | {
    **{"ɾ": "D", "x": "HH", "ʁ": "HH", "r": "R", "y": "UW", "a": "AA"},
    **{"e": "EY", "ʌ": "AH", "o": "OW", "ø": "UH"},
}
_PADDING_SECONDS = 0.3  # the phone pass fails if speech starts or ends at the input's boundary
_FRAME_OFFSET_SECONDS = 0.008  # its frame times refer to the start of a 26 ms window


class SphinxAligner:
    """An `ExternalAligner` for utterances of up to 30 s, with PocketSphinx's bundled English model.

    Raises:
        ModelError: PocketSphinx is not installed.
    """

    def __init__(self) -> None:
        self._reset_decoder()

    def __call__(self, utterances: Iterable[Utterance]) -> list[list[TimedWord] | None]:
        return [self._align_words(utterance.samples, utterance.words) for utterance in utterances]

    def _align_words(self, samples: np.ndarray, words: Sequence[Word]) -> list[TimedWord] | None:
        noise = np.random.default_rng(0).normal(0, 1e-4, int(_PADDING_SECONDS * SAMPLE_RATE))
        pcm = (np.concatenate([noise, samples, noise]).clip(-1, 1) * 32767).astype(np.int16)
        entry_names = [self._register_word(word) for word in words]
        try:
            self._decoder.set_align_text(" ".join(entry_names))
            self._decode_utterance(pcm)
            self._decoder.set_alignment()
            self._decode_utterance(pcm)
        except RuntimeError:
            self._reset_decoder()  # a failure corrupts the decoder's state
            return None
        phone_spans = [
            [(phone.start, phone.start + phone.duration) for phone in entry]
            for entry in self._decoder.get_alignment()
            if entry.name in entry_names
        ]
        if len(phone_spans) != len(words):
            return None
        return [
            TimedWord(
                word.text,
                tuple(
                    TimedPhone(phone.ipa, *span)
                    for phone, span in zip(word.phones, spans, strict=True)
                ),
            ).shift_times(_FRAME_OFFSET_SECONDS - _PADDING_SECONDS, 1 / 100)
            for word, spans in zip(words, phone_spans, strict=True)
        ]

    def _reset_decoder(self) -> None:
        try:
            from pocketsphinx import Decoder
        except ImportError as error:
            raise ModelError("PocketSphinx is not installed: pip install pocketsphinx") from error
        beams = {"beam": 1e-90, "wbeam": 1e-70, "pbeam": 1e-90}
        self._decoder = Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL", **beams)

    def _register_word(self, word: Word) -> str:
        """Add the pronunciation of `word` to the dictionary, and return its entry's name."""
        phones = [_ARPABET_BY_IPA[PHONE_CLASSES[phone.class_id]] for phone in word.phones]
        name = "_".join(phones)
        if self._decoder.lookup_word(name) is None:
            self._decoder.add_word(name, " ".join(phones), False)
        return name

    def _decode_utterance(self, pcm: np.ndarray) -> None:
        self._decoder.start_utt()
        self._decoder.process_raw(pcm.tobytes(), full_utt=True)
        self._decoder.end_utt()

"""IPA phones, the phone classes that the networks predict, and the viseme of each class."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

# Visemes as Amazon Polly's tables name them (case matters), each with its phone classes.
_CLASSES_BY_VISEME = {
    "-": "sil",
    "p": "p b m",
    "f": "f v",
    "T": "θ ð",
    "t": "t d n l ɾ",
    "s": "s z",
    "S": "ʃ ʒ tʃ dʒ",
    "k": "k ɡ ŋ h x ʁ",
    "r": "ɹ r ɝ",
    "u": "w u ʊ y",
    "i": "j i ɪ",
    "a": "a æ ɑ aɪ aʊ",
    "e": "e eɪ",
    "E": "ɛ ʌ",
    "@": "ə",
    "o": "o oʊ ø",
    "O": "ɔ ɔɪ",
}
VISEMES = tuple(_CLASSES_BY_VISEME)
PHONE_CLASSES = tuple(" ".join(_CLASSES_BY_VISEME.values()).split())
VISEME_ID_BY_CLASS = tuple(
    index for index, names in enumerate(_CLASSES_BY_VISEME.values()) for _ in names.split()
)
SILENCE = 0  # the class ID of silence
BILABIAL_CLASS_IDS, LABIAL_CLASS_IDS, OPEN_VOWEL_CLASS_IDS = (
    [PHONE_CLASSES.index(name) for name in names.split()]
    for names in ("p b m", "p b m f v", "a æ ɑ aɪ aʊ")
)

# Upper bounds on the speech rate, at twice the typical rate.
MAX_PHONES_PER_SECOND, MAX_WORDS_PER_SECOND = 25, 6

# Phones that have no class of their own, keyed by the nearest class.
_MERGED_PHONES = {
    "b": "β ɓ ʙ",
    "m": "ɱ",
    "f": "ɸ",
    "v": "ʋ ⱱ",
    "t": "ʔ ʈ ʡ ǀ ǃ ǂ ǁ",
    "d": "ɖ ɗ",
    "n": "ɲ ɳ",
    "ŋ": "ɴ",
    "l": "ɫ ɬ ɭ ʎ ɮ ʟ",
    "ɾ": "ɽ ɺ",
    "ɹ": "ɻ",
    "s": "ts",
    "z": "dz",
    "p": "pf ʘ",
    "ʃ": "ɕ ʂ",
    "ʒ": "ʑ ʐ",
    "tʃ": "tɕ ʧ ʨ",
    "dʒ": "dʑ ʤ ʥ ʄ",
    "k": "c q",
    "ɡ": "g ɣ ɟ ɢ ɠ ʛ",
    "h": "ɦ ħ ʜ ʕ ʢ",
    "x": "ç χ ɧ",
    "ʁ": "ʀ",
    "ɝ": "ɚ ɜ",
    "w": "ʍ ɰ",
    "u": "ʉ ɯ",
    "y": "ʏ ɥ",
    "j": "ʝ ɟʝ",
    "ɪ": "ᵻ ɨ",
    "a": "ɶ",
    "ʌ": "ɤ",
    "ɑ": "ɒ",
    "aɪ": "aj",
    "aʊ": "aw",
    "eɪ": "ej",
    "ə": "ɐ ɘ",
    "oʊ": "ow əʊ əw",
    "ø": "œ ɵ ɞ",
    "ɔɪ": "ɔj ɔʏ",
}
_CLASS_ID_BY_PHONE = {name: index for index, name in enumerate(PHONE_CLASSES)} | {
    phone: PHONE_CLASSES.index(name)
    for name, phones in _MERGED_PHONES.items()
    for phone in phones.split()
}
_ARPABET_IPA_PAIRS = (
    "AA ɑ AE æ AH ə AO ɔ AW aʊ AY aɪ B b CH tʃ D d DH ð EH ɛ ER ɝ EY eɪ F f G ɡ HH h IH ɪ IY i "
    "JH dʒ K k L l M m N n NG ŋ OW oʊ OY ɔɪ P p R ɹ S s SH ʃ T t TH θ UH ʊ UW u V v W w Y j Z z "
    "ZH ʒ"
)
IPA_BY_ARPABET = dict(re.findall(r"(\S+) (\S+)", _ARPABET_IPA_PAIRS))
_VOWEL_LETTERS = "aæɑeɛʌəɝioɔøuʊyɪ"
_DIACRITICS = re.compile("[\u0300-\u036fːˑʰʱʲʷˠˤˀʼⁿᵐᵑᵝ]")


def convert_to_ipa(label: str) -> str:
    """Convert an ARPAbet `label` to IPA. Any other label is returned unchanged."""
    return "ʌ" if label in ("AH1", "AH2") else IPA_BY_ARPABET.get(label.rstrip("012"), label)


@dataclass(frozen=True, slots=True)
class Phone:
    """One phone of a pronunciation."""

    ipa: str
    class_id: int  # index into PHONE_CLASSES
    stressed: bool = False

    @property
    def is_vowel(self) -> bool:
        return PHONE_CLASSES[self.class_id][0] in _VOWEL_LETTERS


def normalize_phone(label: str) -> str:
    """Return an IPA or ARPAbet `label` as IPA, without length marks or other diacritics."""
    ipa = convert_to_ipa(label)
    # NFD normalization would reduce ç to c, which is a different phone.
    return "ç" if ipa.startswith("ç") else _DIACRITICS.sub("", unicodedata.normalize("NFD", ipa))


@cache
def get_phone_class_id(label: str) -> int | None:
    """Return the class ID of an IPA or ARPAbet `label`, or None if `label` is not a phone."""
    return _CLASS_ID_BY_PHONE.get(normalize_phone(label))
